"""What the benchmarks share: the real data, and the table they print."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("SUBSETLAB_DATA") or ROOT.parent / "shared" / "data")


def real_data(name: str) -> Path:
    """The path of a data set; without it, the benchmark ends as skipped."""
    path = DATA / name
    if not path.exists():
        print(f"Skipped: {name} is absent. Set SUBSETLAB_DATA to the folder that holds it.")
        sys.exit(0)
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
