"""The real data sets, which live outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("SUBSETLAB_DATA") or ROOT.parent / "shared" / "data")


def real_data(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is absent: set SUBSETLAB_DATA to the folder that holds it")
    return path
