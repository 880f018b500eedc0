"""The collections that ship in ``sample_data``, drawn by ``scripts/draw_samples.py``."""

import csv

from subsetlab.core.datasets.listing import Listing, SourceFile
from subsetlab.core.paths import SAMPLE_DATA

FACES_CREDIT = "Faces drawn by Subset Lab’s own generator. They show no real people."
BLOCKS_CREDIT = "Blocks drawn by Subset Lab’s own generator."


def drawn_faces() -> Listing:
    """20 people in 32 shots each, with the attributes pose, expression, eyes and lighting."""
    return _listing("faces", "drawn", FACES_CREDIT)


def drawn_blocks() -> Listing:
    """360 blocks, with the attributes size, sides, colour and bin."""
    return _listing("blocks", "blocks", BLOCKS_CREDIT)


def _listing(folder: str, kind: str, credit: str) -> Listing:
    root = SAMPLE_DATA / folder
    files = []
    with root.with_suffix(".csv").open(encoding="utf-8", newline="") as index:
        for attributes in csv.DictReader(index):
            name, person = attributes.pop("file"), attributes.pop("person", None)
            files.append(SourceFile(root / name, name, person, attributes))
    return Listing(root, files, kind=kind, credit=credit)
