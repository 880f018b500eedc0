"""Tiny drawn data sets in the layout that Lampert's study reads, and work for child processes."""

import os
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageDraw

from subsetlab.core.errors import InputError

CLASSES = {
    "Fruit/Apple": (200, 30, 30),
    "Fruit/Pear": (90, 200, 40),
    "Packages/Milk": (40, 60, 220),
}


def write_data(folder):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        for name, colour in CLASSES.items():
            (place := folder / "grocery" / split / name).mkdir(parents=True)
            for number in range(12):
                _noisy(rng, colour, (16, 16)).save(place / f"{number:02}.png")

    (images := folder / "blood-cells" / "images").mkdir(parents=True)
    lines = ["image,split,kind,xmin,ymin,xmax,ymax"]
    for number in range(24):
        image, start = _noisy(rng, (210, 215, 210), (80, 48)), f"{number:02}.png"
        start += ",train" if number < 18 else ",test"
        lines.append(f"{start},RBC,0,0,10,10")
        for left in (4, 48)[: number % 3]:
            x, y = left + rng.integers(8), rng.integers(2, 26)
            ImageDraw.Draw(image).ellipse((x + 4, y + 4, x + 15, y + 15), fill=(130, 110, 200))
            lines.append(f"{start},Platelets,{x},{y},{x + 20},{y + 20}")
        image.save(images / f"{number:02}.png")
    (images.parent / "boxes.csv").write_text("\n".join(lines) + "\n")
    return folder


def _noisy(rng, colour, size):
    return Image.fromarray((colour + rng.integers(-8, 8, (*size[::-1], 3))).astype(np.uint8))


def child_work(ending, note, progress):
    Path(note).write_text(f"{os.getpid()} {os.nice(0)}")
    print("output that is not progress")
    progress(0.5, "half")
    if ending == "refuse":
        raise InputError("no good")
    if ending == "crash":
        os._exit(3)
    if ending == "never":
        Parallel(2)(delayed(_sleep)(note) for _ in range(2))


def _sleep(note):
    Path(f"{note}.worker").write_text(str(os.getpid()))
    time.sleep(600)
