"""Micrographs of blood, with a box drawn around each platelet."""

import csv
import io
import math
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from subsetlab.core.datasets.bundles import open_picture, read_bundle
from subsetlab.core.errors import InputError

CREDIT = "Blood cells: BCCD; images and boxes by cosmicad and akshaylamba (MIT licence)."
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = ("image", "split", "kind", *_CORNERS)


@dataclass(frozen=True)
class Micrograph:
    name: str
    split: str  # "train" or "test"
    image: Image.Image
    platelets: list[tuple[float, float, float, float]] = field(default_factory=list)


def load_blood_cells(data: Path) -> list[Micrograph]:
    """Every image named in ``boxes.csv``, in order of name. Boxes with no area are dropped."""
    files = {path.name: (path, body) for path, body in read_bundle(data, "blood-cells").items()}
    if "boxes.csv" not in files:
        raise InputError("blood-cells has no boxes.csv.")
    text = files["boxes.csv"][1].decode("utf-8-sig", errors="replace")
    rows = csv.DictReader(io.StringIO(text, newline=""), restval="", skipinitialspace=True)
    if missing := [column for column in _COLUMNS if column not in (rows.fieldnames or ())]:
        raise InputError(f"boxes.csv lacks the columns {', '.join(missing)}.")

    micrographs: dict[str, Micrograph] = {}
    for row in rows:
        name, where = row["image"], f"Line {rows.line_num} of boxes.csv"
        if name not in files:
            raise InputError(f"{where} names the image {name!r}, which is missing.")
        if row["split"] not in ("train", "test"):
            raise InputError(f"{where} has the split {row['split']!r}, not train or test.")
        if name not in micrographs:
            micrographs[name] = Micrograph(name, row["split"], open_picture(*files[name]))
        left, top, right, bottom = (_number(row[corner], where) for corner in _CORNERS)
        width, height = micrographs[name].image.size
        box = max(left, 0.0), max(top, 0.0), float(min(right, width)), float(min(bottom, height))
        if row["kind"].lower().startswith("platelet") and box[0] < box[2] and box[1] < box[3]:
            micrographs[name].platelets.append(box)
    return [micrographs[name] for name in sorted(micrographs)]


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} has {text!r} for a corner, which is not a number.")
