"""How often the first word named after five grids of simulated picks is right, wrong or absent."""

import argparse
import tarfile
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from common import print_table, real_data

from subsetlab import datasets, embed
from subsetlab.core.cycle.naming import name_picks
from subsetlab.core.cycle.training import Features
from subsetlab.core.types import Example

GRIDS, SIZE = 5, 24
# What is picked, and the words that are true of it and of nothing else in the collection.
FACES = {
    ("expression", "happy"): ["smiling", "laughing"],
    ("expression", "sad"): ["sad"],
    ("expression", "angry"): ["angry"],
    ("eyes", "sunglasses"): ["sunglasses"],
    ("lighting", "dim"): ["dim light", "night", "no bright light"],
    ("pose", "up"): ["looking up"],
    ("pose", "left"): [],
}
GROCERY = {
    "Apple": "apples", "Banana": "bananas", "Melon": "melons watermelons", "Pear": "pears",
    "Juice": "juice", "Milk": "milk", "Soy-Milk": "soy_milk", "Yoghurt": "yoghurt",
    "Carrots": "carrots", "Pepper": "bell_peppers", "Potato": "potatoes", "Tomato": "tomatoes",
}  # fmt: skip


def row(title: str, features: Features, liked: np.ndarray, right: Sequence[str], seeds: range):
    """``liked`` is each item's probability of being picked."""
    firsts: Counter[str] = Counter()
    for rng in map(np.random.default_rng, seeds):
        grids = (rng.choice(len(liked), SIZE, replace=False) for _ in range(GRIDS))
        examples = [
            Example(tuple(grid.tolist()), frozenset(grid[rng.random(SIZE) < liked[grid]].tolist()))
            for grid in grids
        ]
        words = name_picks(features, examples).words
        firsts[str(words[0]) if words else ""] += 1
    wrong = Counter({word: count for word, count in firsts.items() if word not in ("", *right)})
    counts = sum(firsts[word] for word in right), wrong.total(), firsts[""]
    commonest = ", ".join(word for word, _ in wrong.most_common(2))
    return [title, *(f"{count / len(seeds):.0%}" for count in counts), commonest]


def face_rows(seeds: range):
    faces = datasets.load_faces(kind := "classic+siglip2")
    features, frame = Features.complete(faces.features, kind), faces.to_frame()
    for (name, value), right in FACES.items():
        yield row(f"{name}: {value}", features, (frame[name] == value).to_numpy(), right, seeds)
    for share in (0.25, 0.05):
        yield row(f"{share:.0%} at random", features, np.full(len(frame), share), [], seeds)


def grocery_rows(seeds: range):
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(real_data("grocery.tar.gz")) as tar:
        tar.extractall(scratch, filter="data")
        paths = sorted(Path(scratch).rglob("*.jpg"))
        features = Features.complete(embed(paths, kind := "dinov2+siglip2"), kind)
    yield row("5% at random", features, np.full(len(paths), 0.05), [], seeds)
    for name, words in GROCERY.items():
        liked = np.array([path.parent.name == name for path in paths])
        yield row(name, features, liked, [w.replace("_", " ") for w in words.split()], seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["faces", "grocery"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    for data in options.data:
        rows = {"faces": face_rows, "grocery": grocery_rows}[data](seeds)
        print_table(["picked", "right", "wrong", "no word", "commonest wrong words"], rows)


if __name__ == "__main__":
    main()
