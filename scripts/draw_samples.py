"""Draw the built-in collections: python scripts/draw_samples.py [faces|blocks] [--out DIR]."""

import argparse
import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

from drawing.cast import CAST
from drawing.faces import draw_person
from drawing.tiles import draw_block, sample_blocks
from PIL import ExifTags, Image

from subsetlab.core.datasets.blocks import block_attributes
from subsetlab.core.paths import SAMPLE_DATA

Drawing = tuple[dict[str, str], Image.Image]


def faces() -> Iterator[Drawing]:
    for number in range(len(CAST)):
        person = f"p{number + 1:02}"
        print(f"Drawing {person}", flush=True)
        for attributes, picture in draw_person(number):
            name = "{}_{pose}_{expression}_{eyes}.webp".format(person, **attributes)
            yield {"file": name, "person": person, **attributes}, picture


def blocks() -> Iterator[Drawing]:
    for number, block in enumerate(sample_blocks(), 1):
        attributes = block_attributes(block)
        name = "b{:03}_size{size}_sides{sides}_{colour}_bin{bin}.webp".format(number, **attributes)
        yield {"file": name, **attributes}, draw_block(block)


def write(drawings: Iterable[Drawing], folder: Path) -> None:
    """Save the pictures in the folder, and their attributes in a CSV file beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "Drawn by Subset Lab's generator. Not a photograph."
    rows = []
    for row, picture in drawings:
        picture.save(folder / row["file"], quality=90, method=6, exif=exif)
        rows.append(row)
    with folder.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    collections = {"faces": faces, "blocks": blocks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=collections)
    parser.add_argument("--out", type=Path, default=SAMPLE_DATA)
    options = parser.parse_args()
    for name in [options.only] if options.only else collections:
        write(collections[name](), options.out / name)


if __name__ == "__main__":
    main()
