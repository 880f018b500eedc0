"""Choosing an album: which photographs are near-copies, and the best varied set under a budget."""

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray, IndexArray

_LAYOUT_SIDE = 10
_BLOCK = 256
_MOMENT_SECONDS = 10
# How much less alike two frames may be if taken within a moment, and a frame and its burst's first.
_MOMENT_ALLOWANCE, _DRIFT_ALLOWANCE = 0.15, 0.15
_LANDMARKS, _NEIGHBOURS, _THEME_WIDTH = 200, 6, 32
_UNRELATED = 0.2  # themes with a lower cosine do not crowd each other
_TYPICAL_BUDGET = 20
_TIME_WEIGHT = 0.1


def unit(rows: FloatArray) -> FloatArray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-9)


def layout(image: Image.Image) -> FloatArray:
    """The coarse layout of light and colour, which blur, exposure and small shifts hardly move."""
    # Bilinear shrinking overlaps the cells, which is what forgives the shift.
    small = image.resize((_LAYOUT_SIDE, _LAYOUT_SIDE), Image.Resampling.BILINEAR)
    cells = np.asarray(small, dtype=np.float32)
    colour = cells.mean(axis=(0, 1))
    # The overall colour counts for little, but tells plain images apart.
    return unit(np.concatenate([(cells - colour).ravel(), 2 * (colour - 127.5)]))


def instants(clocks: FloatArray, known: FloatArray) -> FloatArray:
    """The instant of each capture, shape (n,), from its camera's clock where it is not ``known``.

    A clock with no time zone is taken to be in that of the photograph nearest to it in time, so
    that a camera stays in step with the phone beside it.
    """
    zoned = np.flatnonzero(np.isfinite(clocks + known))
    zoned = zoned[np.argsort(clocks[zoned])]
    if len(zoned):
        nearest = zoned[np.searchsorted((clocks[zoned[1:]] + clocks[zoned[:-1]]) / 2, clocks)]
        clocks = clocks + (known - clocks)[nearest]
    return np.where(np.isnan(known), clocks, known)


def find_bursts(looks: FloatArray, times: FloatArray, threshold: float) -> IndexArray:
    """For each of these unit vectors, the first row of its burst. An unknown time is NaN.

    A row joins the burst of the most similar earlier row that reaches the threshold. It must also
    resemble that burst's first row, so a slow pan does not chain unlike pictures together.
    """
    firsts = np.arange(len(looks))
    for start in range(0, len(looks), _BLOCK):
        block = looks[start : start + _BLOCK] @ looks[: start + _BLOCK].T
        for row, alike in enumerate(block, start):
            near = np.flatnonzero(alike[:row] >= threshold - _MOMENT_ALLOWANCE)
            together = np.abs(times[near] - times[row]) <= _MOMENT_SECONDS
            needed = threshold - _MOMENT_ALLOWANCE * together
            fits = (alike[near] >= needed) & (alike[firsts[near]] >= needed - _DRIFT_ALLOWANCE)
            if fits.any():
                firsts[row] = firsts[near[fits][alike[near[fits]].argmax()]]
    return firsts


def themes(embeddings: FloatArray) -> FloatArray:
    """A short unit vector for each scene, alike for scenes of one subject.

    An embedding puts two breeds of dog nearly as far apart as a dog and a lake. Averaging each
    scene with its neighbours, twice, leaves what they share. The neighbours come from a sample, so
    that a theme is about as broad in a large collection as in a small one.
    """
    sample = embeddings[np.random.default_rng(0).permutation(len(embeddings))[:_LANDMARKS]]
    count = min(_NEIGHBOURS, 1 + len(sample) // 16)

    def averaged(rows: FloatArray, values: FloatArray) -> FloatArray:
        nearest = np.argpartition(rows @ -sample.T, count - 1, axis=1)[:, :count]
        return sum((values[column] for column in nearest.T[1:]), values[nearest[:, 0]])

    smooth = averaged(sample, sample)
    left, sizes, _ = np.linalg.svd(smooth - smooth.mean(axis=0), full_matrices=False)
    return unit(averaged(embeddings, (left * sizes)[:, :_THEME_WIDTH]))


def best_set(
    utility: FloatArray,
    theme: FloatArray,
    times: FloatArray,
    budget: int,
    variety: float,
    pinned: IndexArray,
) -> list[int]:
    """The pinned rows, and others of finite utility up to ``budget``. Greedy, so approximate.

    Each step takes the row with the most utility − variety × crowding, where crowding is the square
    of how much of its theme, and of its hour, the album already holds. Pinning a row that would be
    chosen anyway changes nothing.
    """
    known = times[np.isfinite(times)]
    span = float(np.ptp(np.percentile(known, [5, 95]))) if len(known) else 0.0
    moments = ((times - known[0]) * 2 * budget / span).astype(np.float32) if span else None
    # Crowding is a share of the album, so a large album may hold more of one theme.
    step = np.float32(min(1, _TYPICAL_BUDGET / max(budget, 1)))

    def fill(first: list[int], promised: set[int]) -> list[int]:
        """The rows ``first``, then the greedy choice, which leaves room for those ``promised``."""
        remaining, chosen = utility.astype(np.float32), list[int]()
        of_theme, of_time = np.zeros((2, len(utility)), dtype=np.float32)
        while len(chosen) + len(promised) < budget:
            if first:
                row = first.pop()
            else:
                crowding = of_theme**2 + _TIME_WEIGHT * of_time**2
                row = int((remaining - variety * crowding).argmax())
                if remaining[row] == -np.inf:
                    break
            chosen.append(row)
            promised.discard(row)
            remaining[row] = -np.inf
            of_theme += step * ((theme @ theme[row] - _UNRELATED) / (1 - _UNRELATED)).clip(0)
            if moments is not None:
                of_time += step * np.fmax(np.exp(-np.abs(moments - moments[row])), 0)
        return chosen + sorted(promised)

    unaided = fill([], set()) if len(utility) else []
    outsiders = sorted(set(pinned.tolist()).difference(unaided))
    return fill(outsiders, set(pinned.tolist())) if outsiders else unaided
