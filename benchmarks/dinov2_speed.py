"""DINOv2 images per second: our NumPy forward pass against PyTorch's, on the same threads.

Needs ``pip install torch transformers``. Both sides start from the same 224×224 crops and end
at class tokens. Each tries every batch size, then the two best are timed in turn.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import print_table
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from subsetlab.core.features import dinov2
from subsetlab.core.features.threads import MAX_THREADS, map_batches

try:
    import torch
    from transformers import Dinov2Model
except ImportError:
    print("Skipped: the comparison needs `pip install torch transformers`.")
    sys.exit(0)

TARGET = 0.8
BATCH_SIZES = (1, 2, 4, 8, 16)
ROUNDS = 3

Forward = Callable[[list[np.ndarray]], np.ndarray]


def ours(batches: list[np.ndarray]) -> np.ndarray:
    return np.vstack(list(map_batches(dinov2.network().class_tokens, batches)))


def pytorch(model: Dinov2Model, batches: list[np.ndarray]) -> np.ndarray:
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    with torch.inference_mode():
        inputs = ((torch.from_numpy(batch) / 255 - mean) / deviation for batch in batches)
        return np.vstack([model(batch.permute(0, 3, 1, 2)).pooler_output for batch in inputs])


def rate(forward: Forward, crops: np.ndarray, batch_size: int) -> float:
    start = time.perf_counter()
    forward(np.split(crops, len(crops) // batch_size))
    return len(crops) / (time.perf_counter() - start)


def compare(sides: list[Forward], threads: int) -> list[object]:
    shape = (max(BATCH_SIZES) * threads, dinov2.CROP_SIDE, dinov2.CROP_SIDE, 3)
    crops = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    torch.set_num_threads(threads)
    with threadpool_limits(threads, user_api="blas"):
        # This warms both up, too.
        np.testing.assert_allclose(*(side([crops[:1], crops[1:2]]) for side in sides), atol=1e-2)
        best = [max(BATCH_SIZES, key=partial(rate, side, crops)) for side in sides]
        rounds = [
            [rate(side, crops, size) for side, size in zip(sides, best, strict=True)]
            for _ in range(ROUNDS)
        ]
    rates = np.median(rounds, axis=0)
    cells = [f"{value:.1f} (batch {size})" for value, size in zip(rates, best, strict=True)]
    return [threads, *cells, f"{rates[0] / rates[1]:.2f}×", f"≥ {TARGET}×"]


def main() -> None:
    sides = [ours, partial(pytorch, Dinov2Model.from_pretrained(dinov2.REPOSITORY).eval())]
    counts = sorted({1, min(cpu_count(), MAX_THREADS)})
    header = ["threads", "ours, images/s", f"PyTorch {torch.__version__}", "ratio", "target"]
    print_table(header, [compare(sides, threads) for threads in counts])


if __name__ == "__main__":
    main()
