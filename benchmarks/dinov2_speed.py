"""12-megapixel JPEGs to features on two threads: `embed` against PyTorch with transformers.

    python benchmarks/dinov2_speed.py [dinov2|siglip2] [--photos N] [--rounds N] [--cpu]

Needs ``pip install torch transformers``. The files are OASIS photographs, enlarged to 4032×3024
and given a sensor's grain, so that they weigh what a phone's do. PyTorch runs in two ways: as its
documentation shows, and with each thread taking whole batches, so that decoding uses both.
"""

import argparse
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import print_table, real_data
from PIL import Image

from subsetlab import embed
from subsetlab.core.features import dinov2, siglip2

try:
    import torch
    from transformers import (
        BitImageProcessorPil,
        Dinov2Model,
        SiglipImageProcessorPil,
        SiglipVisionModel,
    )
except ImportError:
    print("Skipped: the comparison needs `pip install torch transformers`.")
    sys.exit(0)

THREADS, BATCH = 2, 4
NETWORKS = {
    "dinov2": (dinov2, BitImageProcessorPil, Dinov2Model),
    "siglip2": (siglip2, SiglipImageProcessorPil, SiglipVisionModel),
}
SIZE = 4032, 3024


def write_photos(folder: Path, count: int) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, 6, (*SIZE[::-1], 1)).astype(np.int16)
    paths = [folder / f"{index}.jpg" for index in range(count)]
    with tarfile.open(real_data("oasis.tar.gz")) as archive:
        members = [member for member in archive if member.name.endswith(".jpg")]
        for path, member in zip(paths, members[:: len(members) // count], strict=False):
            large = Image.open(archive.extractfile(member)).convert("RGB").resize(SIZE)
            Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return paths


def sides(paths: list[Path], features: str) -> dict[str, Callable[[], np.ndarray]]:
    ours_module, processor_class, model_class = NETWORKS[features]
    source = os.environ.get(ours_module.FOLDER_VARIABLE) or ours_module.REPOSITORY
    processor = processor_class.from_pretrained(source, revision=ours_module.REVISION)
    model = model_class.from_pretrained(source, revision=ours_module.REVISION).eval()
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]

    def forward(batch: list[Path]) -> np.ndarray:
        inputs = processor(images=[*map(Image.open, batch)], return_tensors="pt")
        with torch.inference_mode():
            return model(**inputs).pooler_output.numpy()

    def documented() -> np.ndarray:
        torch.set_num_threads(THREADS)
        return np.vstack([*map(forward, batches)])

    def threaded() -> np.ndarray:
        with ThreadPoolExecutor(THREADS, initializer=torch.set_num_threads, initargs=[1]) as pool:
            return np.vstack([*pool.map(forward, batches)])

    def ours(exact: bool) -> np.ndarray:
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(SUBSETLAB_CACHE=cache, OMP_NUM_THREADS=str(THREADS))
            return embed(paths, features, exact=exact)

    return {
        "PyTorch, as documented": documented,
        "PyTorch, a batch per thread": threaded,
        "`embed(exact=True)`": lambda: ours(exact=True),
        "`embed`": lambda: ours(exact=False),
    }


def seconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return clock() - start


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="?", choices=NETWORKS, default="dinov2")
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    paths = write_photos(folder, options.photos)
    ways = sides(paths, options.features)
    features = torch.from_numpy(np.stack([way() for way in ways.values()]))  # and a warm-up
    cosines = torch.cosine_similarity(features, features[:1], dim=2)
    rounds = [[seconds(way, clock) for way in ways.values()] for _ in range(options.rounds)]
    rates = len(paths) / np.median(rounds, axis=0)
    megabytes = np.mean([path.stat().st_size for path in paths]) / 1e6
    print(f"{len(paths)} files of {megabytes:.1f} MB; PyTorch {torch.__version__}\n")
    print_table(
        ["way", "photos/s", "against the first", "against the second", "mean cosine", "lowest"],
        (
            [name, f"{rate:.1f}", *(f"{rate / peer:.2f}×" for peer in rates[:2]),
             f"{cosine.mean():.4f}", f"{cosine.min():.4f}"]
            for name, rate, cosine in zip(ways, rates, cosines, strict=True)
        ),
    )  # fmt: skip


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
