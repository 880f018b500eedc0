"""Shop photographs, each with a class and the group that the class belongs to."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from subsetlab.core.datasets.bundles import open_picture, read_bundle
from subsetlab.core.errors import InputError

CREDIT = (
    "Grocery photographs and their labels: Klasson, Zhang and Kjellström, "
    "Grocery Store Dataset (MIT licence)."
)


@dataclass(frozen=True)
class Photograph:
    split: str  # "train" or "test"
    group: str
    kind: str
    image: Image.Image


def load_grocery(data: Path) -> list[Photograph]:
    """The files at ``<train|test>/<group>/<class>/``, in order of their paths."""
    photographs = []
    for path, content in read_bundle(data, "grocery").items():
        in_a_class = len(path.parts) >= 4 and path.parts[-4] in ("train", "test")
        if in_a_class and path.suffix.lower() in (".jpg", ".jpeg", ".png"):
            split, group, kind = path.parts[-4:-1]
            photographs.append(Photograph(split, group, kind, open_picture(path, content)))
    for split in ("train", "test"):
        if not any(photograph.split == split for photograph in photographs):
            raise InputError(f"grocery has no photographs in {split}/<group>/<class>/.")
    return photographs
