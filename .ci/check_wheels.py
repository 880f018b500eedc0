"""Prove that the lock is complete, and is wheels alone, on every supported platform and Python."""

import os
import re
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
PYTHONS = ("3.11", "3.12", "3.13")
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
OLDEST_MACOS = "13.0"


def pins(text: str) -> set[str]:
    return set(re.findall(r"^\S+==\S+", text, re.MULTILINE))


def fault(requirements: str, platform: str, python: str) -> str | None:
    resolved = subprocess.run(
        [
            *(find_uv_bin(), "pip", "compile", "-", "--constraints", LOCK, "--system-certs"),
            *("--no-python-downloads", "--no-header"),
            *("--only-binary", ":all:", "--python-platform", platform, "--python-version", python),
        ],
        input=requirements,
        capture_output=True,
        text=True,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
    )
    if resolved.returncode:
        return resolved.stderr
    if unlocked := pins(resolved.stdout) - pins(LOCK.read_text()):
        return f"not in the lock, so run scripts/lock: {', '.join(sorted(unlocked))}"
    return None


def main() -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    requirements = "\n".join([
        (ROOT / "requirements.txt").read_text(),
        *project["project"]["optional-dependencies"]["test"],
        *project["dependency-groups"]["installers"],
    ])  # fmt: skip
    faults = {target: fault(requirements, *target) for target in product(PLATFORMS, PYTHONS)}
    for (platform, python), found in faults.items():
        print(f"{platform}, Python {python}: {found or 'wheels alone'}")
    return 1 if any(faults.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
