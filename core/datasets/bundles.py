"""The small public data sets of the studies, read into memory from a folder or an archive."""

import csv
import io
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from PIL import Image

from subsetlab.core.datasets.archives import (
    Member,
    UnreadableArchiveError,
    has_archive_name,
    members,
)
from subsetlab.core.datasets.listing import is_ignored
from subsetlab.core.errors import InputError, LimitError

MAX_BYTES = 2**29
MAX_FILES = 50_000
MAX_PIXELS = 1024 * 1024
GROCERY_CREDIT = (
    "Grocery photographs and their labels: Klasson, Zhang and Kjellström, "
    "Grocery Store Dataset (MIT licence)."
)
BLOOD_CELLS_CREDIT = (
    "Blood cells: BCCD; images and boxes by cosmicad and akshaylamba (MIT licence)."
)
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = ("image", "split", "kind", *_CORNERS)


def find_data_set(data: Path, name: str) -> Path:
    """The folder ``data/name``, or else an archive such as ``data/name.tar.gz``."""
    if not data.is_dir():
        raise InputError(f"{data} is not a folder. Give the folder that holds {name}.tar.gz.")
    if (data / name).is_dir():
        return data / name
    if archives := [path for path in data.glob(f"{name}.*") if has_archive_name(path.name)]:
        return min(archives)
    raise InputError(f"{data} holds neither a folder {name} nor the archive {name}.tar.gz.")


def read_data_set(data: Path, name: str) -> dict[PurePosixPath, bytes]:
    """The content of each file in ``find_data_set(data, name)``, in order of their paths."""
    source = find_data_set(data, name)
    if source.is_dir():
        paths = (path for path in source.rglob("*") if path.is_file())
        return _read_files(name, (_as_member(path, source) for path in paths))
    try:
        with source.open("rb") as file:
            return _read_files(name, members(file))
    except UnreadableArchiveError as error:
        raise InputError(f"{source} cannot be read as an archive: {error}.") from error


def _as_member(path: Path, folder: Path) -> Member:
    content = map(Path.read_bytes, [path])  # lazily, so that its size is checked first
    return Member(path.relative_to(folder).as_posix(), path.stat().st_size, content)


def _read_files(name: str, entries: Iterable[Member]) -> dict[PurePosixPath, bytes]:
    files: dict[PurePosixPath, bytes] = {}
    total = 0
    for entry in entries:
        total += entry.size
        if total > MAX_BYTES or len(files) >= MAX_FILES:
            raise LimitError(f"{name} is over {MAX_BYTES >> 20} MB or {MAX_FILES:,} files.")
        path = PurePosixPath(entry.name)
        is_file = path.parts and not (entry.problem or entry.name.endswith("/"))
        if is_file and not is_ignored(path.parts):
            files[path] = b"".join(entry.blocks)
    return dict(sorted(files.items()))


def _open_picture(path: PurePosixPath, content: bytes) -> Image.Image:
    """The image in RGB, without EXIF rotation, since boxes refer to the stored pixels."""
    try:
        image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG"])
        if image.width * image.height <= MAX_PIXELS:
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable JPEG or PNG image.") from error
    raise LimitError(f"{path} is over this study's limit of {MAX_PIXELS:,} pixels.")


@dataclass(frozen=True)
class Photograph:
    """A photograph of groceries, with its class and the group that the class belongs to."""

    split: str  # "train" or "test"
    group: str
    kind: str
    image: Image.Image


def load_grocery(data: Path) -> list[Photograph]:
    """The files at ``<train|test>/<group>/<class>/``, in order of their paths."""
    photographs = []
    for path, content in read_data_set(data, "grocery").items():
        in_a_class = len(path.parts) >= 4 and path.parts[-4] in ("train", "test")
        if in_a_class and path.suffix.lower() in (".jpg", ".jpeg", ".png"):
            split, group, kind = path.parts[-4:-1]
            photographs.append(Photograph(split, group, kind, _open_picture(path, content)))
    for split in ("train", "test"):
        if not any(photograph.split == split for photograph in photographs):
            raise InputError(f"grocery has no photographs in {split}/<group>/<class>/.")
    return photographs


@dataclass(frozen=True)
class Micrograph:
    """A micrograph of blood, with a box drawn around each platelet."""

    name: str
    split: str  # "train" or "test"
    image: Image.Image
    platelets: list[tuple[float, float, float, float]] = field(default_factory=list)


def load_blood_cells(data: Path) -> list[Micrograph]:
    """Every image named in ``boxes.csv``, in order of name. Boxes with no area are dropped."""
    files = {path.name: (path, body) for path, body in read_data_set(data, "blood-cells").items()}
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
            micrographs[name] = Micrograph(name, row["split"], _open_picture(*files[name]))
        left, top, right, bottom = (_number(row[corner], where) for corner in _CORNERS)
        width, height = micrographs[name].image.size
        box = max(left, 0.0), max(top, 0.0), float(min(right, width)), float(min(bottom, height))
        if row["kind"].lower().startswith("platelet") and box[0] < box[2] and box[1] < box[3]:
            micrographs[name].platelets.append(box)
    return [micrographs[name] for name in sorted(micrographs)]


def _number(text: str, where: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise InputError(f"{where} has {text!r} for a corner, which is not a number.")
