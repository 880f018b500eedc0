"""Install from a built wheel and from a git URL, outside the checkout, and open the app."""

import site
import subprocess
import sys
import venv
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, open_page  # noqa: E402

SHIPPED = (":(glob)*.py", "core", "pages", "assets", "sample_data", ".streamlit", "py.typed")


def uv(*arguments: object) -> None:
    subprocess.run([find_uv_bin(), "--quiet", "--system-certs", *map(str, arguments)], check=True)


def install(requirement: str, folder: Path) -> Path:
    """Returns the new environment's site-packages."""
    venv.create(folder, symlinks=True)
    uv("pip", "install", "--python", folder / "bin" / "python", "--no-deps", requirement)
    (packages,) = folder.glob("lib/python*/site-packages")
    names = {path.name for path in packages.iterdir() if path.suffix != ".dist-info"}
    assert names == {"subsetlab"}, names
    return packages


def contents(package: Path) -> dict[str, bytes]:
    files = filter(Path.is_file, package.rglob("*"))
    return {file.relative_to(package).as_posix(): file.read_bytes() for file in files}


def open_app(folder: Path, packages: Path) -> None:
    # The dependencies are borrowed. Their folder's own .pth files, which lead to the checkout,
    # are not read.
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = [folder / "bin" / "python", "-c", "import subsetlab; print(subsetlab.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(packages))
    command = [str(folder / "bin" / "subsetlab")]
    with Server(folder / "home", command=command) as server, chromium() as browser:
        grid = GridView(open_page(browser, server.url))
        grid.answer()
        grid.answer()
        grid.root.locator(".tile.predicted").first.wait_for()
        colour = grid.button("Submit").evaluate("e => getComputedStyle(e).backgroundColor")
        assert colour == "rgb(79, 79, 208)", "the app's configuration was not installed"


def main(scratch: Path) -> None:
    clone = scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    uv("build", "--wheel", "--out-dir", scratch, clone)
    (wheel,) = scratch.glob("subsetlab-*.whl")
    from_wheel = install(str(wheel), scratch / "from-wheel")
    from_git = install(f"git+{clone.as_uri()}", scratch / "from-git")

    installed = contents(from_wheel / "subsetlab")
    assert installed == contents(from_git / "subsetlab"), "the two installs differ"
    tracked = subprocess.check_output(["git", "ls-files", *SHIPPED], cwd=clone, text=True)
    assert not (odd := installed.keys() ^ set(tracked.splitlines())), odd
    open_app(scratch / "from-wheel", from_wheel)
    print("The wheel and the git URL install the same files, and the app runs from them.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
