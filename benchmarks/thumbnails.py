"""Thumbnails of 12-megapixel JPEGs, against a full decode and resize with Pillow.

The files are mosaics of a real photograph at its own resolution, with sensor-like noise, since an
enlarged picture would be smooth and too easy. Times are processor time, on one thread.
"""

import io
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import print_table, real_data
from PIL import Image, ImageOps

from subsetlab.core.images.thumbnails import THUMBNAIL_SIZE, thumbnail

WIDTH, HEIGHT = 4032, 3024
ROUNDS = 7
SAVED_AS = {
    "quality 75": {"quality": 75},
    "quality 92, as phones save": {"quality": 92},
    "quality 98, full colour": {"quality": 98, "subsampling": 0},
    "quality 92, progressive": {"quality": 92, "progressive": True},
}


def photograph() -> Image.Image:
    with Image.open(real_data("exif-orientation") / "Landscape_1.jpg") as tile:
        mosaic = np.tile(np.asarray(tile), (3, 3, 1))[:HEIGHT, :WIDTH]
    noise = np.random.default_rng(0).normal(0, 2, (HEIGHT, WIDTH, 1)).astype(np.float32)
    return Image.fromarray(np.clip(mosaic + noise, 0, 255).astype(np.uint8))


def full_decode(path: Path) -> bytes:
    """The same filter and output as ours."""
    with Image.open(path) as image:
        image.load()
        small = ImageOps.contain(image, (THUMBNAIL_SIZE,) * 2, Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def milliseconds(make: Callable[[Path], bytes], path: Path) -> float:
    start = time.process_time()
    make(path)
    return 1000 * (time.process_time() - start)


def main() -> None:
    image, rows = photograph(), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "photograph.jpg"
        for title, options in SAVED_AS.items():
            image.save(path, **options)
            rounds = [
                (milliseconds(full_decode, path), milliseconds(thumbnail, path))
                for _ in range(ROUNDS)
            ]
            full, ours = map(statistics.median, zip(*rounds, strict=True))
            size = f"{path.stat().st_size / 1e6:.1f}"
            rows.append([title, size, f"{full:.0f}", f"{ours:.0f}", f"{full / ours:.1f}×"])
    print_table(["JPEG", "MB", "full decode, ms", "ours, ms", "speed-up"], rows)


if __name__ == "__main__":
    main()
