"""Albums of real photographs in made-up bursts, and people simulated from real ratings."""

import csv
import tarfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from common import real_data
from PIL import ExifTags, Image, ImageEnhance, ImageFilter

PHOTOS, LONGEST_BURST = 600, 8
FAULTS = ("blur", "crop", "shift", "exposure")


@dataclass(frozen=True)
class Scene:
    path: Path
    theme: str


@dataclass(frozen=True)
class Frame:
    scene: Scene
    fault: str  # one of FAULTS, or empty for the original


class Sources:
    def __init__(self, folder: Path) -> None:
        for name in ("oasis", "grocery"):
            with tarfile.open(real_data(f"{name}.tar.gz")) as archive:
                archive.extractall(folder, filter="data")
        oasis = folder / "oasis"
        self.oasis = {
            row["item"]: Scene(oasis / "images" / f"{row['item']}.jpg", row["theme"])
            for row in _rows(oasis / "items.csv")
        }
        self.grocery = [
            Scene(path, path.parent.name) for path in sorted((folder / "grocery").rglob("*.jpg"))
        ]
        self.ratings: dict[int, dict[Scene, float]] = defaultdict(dict)
        for row in _rows(oasis / "ratings.csv"):
            self.ratings[int(row["rater"])][self.oasis[row["item"]]] = float(row["rating"])

    def rated_sets(self) -> list[list[int]]:
        """The raters, grouped by the set of photographs that they were given."""
        groups = defaultdict(list)
        for rater, ratings in sorted(self.ratings.items()):
            groups[frozenset(ratings)].append(rater)
        return list(groups.values())

    def largest_themes(self) -> list[Scene]:
        sizes = Counter(scene.theme for scene in self.oasis.values())
        return sorted(self.oasis.values(), key=lambda scene: -sizes[scene.theme])

    def shuffled_grocery(self, rng: np.random.Generator) -> list[Scene]:
        return [self.grocery[at] for at in rng.permutation(len(self.grocery))]


def make_album(
    scenes: list[Scene], folder: Path, rng: np.random.Generator, timed: bool
) -> dict[str, Frame]:
    """Bursts of the first scenes, up to ``PHOTOS`` files. Names and order give nothing away."""
    folder.mkdir(parents=True)
    names, frames = iter(rng.permutation(PHOTOS)), {}
    for scene in scenes:
        size = min(int(rng.integers(1, LONGEST_BURST + 1)), PHOTOS - len(frames))
        start = datetime(2025, 6, 1) + timedelta(days=rng.uniform(0, 7))
        original = Image.open(scene.path).convert("RGB")
        faults = ["", *rng.choice(FAULTS, LONGEST_BURST - 1)][:size]
        for second, fault in enumerate(rng.permutation(faults)):
            name, exif = f"{next(names):04}.jpg", Image.Exif()
            if timed:
                taken = f"{start + timedelta(seconds=second):%Y:%m:%d %H:%M:%S}"
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
            _spoilt(original, fault, rng).save(folder / name, quality=90, exif=exif)
            frames[name] = Frame(scene, str(fault))
        if len(frames) == PHOTOS:
            break
    return frames


def _spoilt(image: Image.Image, fault: str, rng: np.random.Generator) -> Image.Image:
    if fault == "blur":
        return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.002, 0.01) * max(image.size)))
    if fault == "exposure":
        return ImageEnhance.Brightness(image).enhance(rng.uniform(0.6, 1.4))
    if not fault:
        return image
    cut = rng.uniform(0.03, 0.15)
    left, top = rng.uniform(0, cut, 2)
    box = np.array([left, top, left + 1 - cut, top + 1 - cut]) * (image.size * 2)
    part = image.crop(tuple(box.round().astype(int)))
    return part.resize(image.size, Image.Resampling.LANCZOS) if fault == "crop" else part


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
