"""Install from a built wheel and from a git URL, outside the checkout, and open the app."""

import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, open_page  # noqa: E402


def pip(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def check(requirement: str, folder: Path) -> None:
    venv.create(folder)
    python = folder / "bin" / "python"
    pip("--python", python, "install", "--no-deps", requirement)
    # The dependencies are borrowed. Their folder's own .pth files, which lead to the checkout,
    # are not read.
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = [python, "-c", "import subsetlab; print(subsetlab.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(packages))
    command = [str(folder / "bin" / "subsetlab")]
    with Server(folder / "home", command=command) as server, chromium() as browser:
        grid = GridView(open_page(browser, server.url))
        grid.answer()
        grid.page.get_by_text("SVM_OS is predicting").wait_for()
        colour = grid.button("Submit").evaluate("e => getComputedStyle(e).backgroundColor")
        assert colour == "rgb(79, 79, 208)", "the app's configuration was not installed"
    print(f"Installs and runs: {requirement}")


def main(scratch: Path) -> None:
    subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "clone"], check=True)
    pip("wheel", "--no-deps", "--wheel-dir", scratch, scratch / "clone")
    (wheel,) = scratch.glob("subsetlab-*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"subsetlab"}, tops
    check(str(wheel), scratch / "from-wheel")
    check(f"git+{(scratch / 'clone').as_uri()}", scratch / "from-git")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
