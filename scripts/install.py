"""Create or update the virtual environment: python scripts/install.py [EXTRA,EXTRA].

It holds the versions in requirements.lock, as wheels, and the checkout as an editable package.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / (os.environ.get("SUBSETLAB_VENV") or ".venv")
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
LOCK = "requirements.lock"


def pip_command() -> list[str]:
    """A pip that installs into the environment. This Python's own saves unpacking another."""
    if (pip := find_spec("pip")) and pip.origin:
        # The environment's Python runs pip's folder, since --python needs pip 22.3.
        return [str(PYTHON), str(Path(pip.origin).parent)]
    subprocess.run([PYTHON, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
    return [str(PYTHON), "-m", "pip"]


def mirror_of(pip: list[str]) -> dict[str, str]:
    """uv reads none of pip's settings, and some networks reach packages only through a mirror."""
    settings = subprocess.check_output([*pip, "config", "list"], text=True)
    indexes = re.findall(r"^(global|install|:env:)\.index-url='(.+)'$", settings, re.MULTILINE)
    found = dict(indexes)
    index = found.get(":env:") or found.get("install") or found.get("global")
    return {"UV_DEFAULT_INDEX": index} if index else {}


def install(extras: str) -> None:
    if not PYTHON.exists():
        venv.create(VENV, symlinks=os.name != "nt")
    pip = pip_command()
    print("1 of 2: fetching the installer, uv", file=sys.stderr)
    if not shutil.which("uv", path=PROGRAMS):
        # That pip also sees the packages beside it, which may include a uv of their own.
        flags = "--quiet", "--disable-pip-version-check", "--ignore-installed"
        subprocess.run([*pip, "install", *flags, "-c", LOCK, "uv"], check=True, cwd=ROOT)
    print("2 of 2: fetching the libraries", file=sys.stderr)
    subprocess.run(
        [
            *(PROGRAMS / "uv", "pip", "install", "--python", PYTHON, "--system-certs"),
            *("--constraints", LOCK, "--build-constraints", LOCK, "--only-binary", ":all:"),
            *("--no-binary", "subsetlab"),
            *("pip", "--editable", f".[{extras}]" if extras else "."),
        ],
        check=True,
        cwd=ROOT,
        env=mirror_of(pip) | os.environ,
    )


def main(extras: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Subset Lab needs Python 3.11 or newer.")
    inputs = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt", LOCK)]
    stamp = VENV / f"installed-{hashlib.sha256(repr((ROOT, inputs)).encode()).hexdigest()[:12]}"
    # Skipped while nothing has changed, so that later starts are quick and need no network.
    installed = set(stamp.read_text().split(",")) if stamp.exists() else set()
    wanted = {"", *extras.split(",")}
    if wanted <= installed:
        return
    print(f"Installing Subset Lab into {VENV}. This happens once.", file=sys.stderr)
    try:
        install(extras)
    except subprocess.CalledProcessError:
        sys.exit("The install failed, for the reason above. See docs/install.md for remedies.")
    for outdated in VENV.glob("installed-*"):
        outdated.unlink()
    stamp.write_text(",".join(installed | wanted))


if __name__ == "__main__":
    main(*sys.argv[1:])
