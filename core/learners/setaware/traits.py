"""Finding the kind of item whose count decides the branch, when no item is labelled with it.

A regression of the branch on the set's mean gives a rough direction among the items. It is too
rough to count with: a small error on every item outweighs a narrow majority. So the search
assumes that the trait is discrete. It rounds the items' projections to two or three levels,
turns the direction towards the rounded values and towards the sets it still gets wrong, and
repeats. Starts that leave out a fold of the sets double as cross-validation.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from subsetlab.core.learners.setaware.curves import with_curves
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.space import whiten
from subsetlab.core.types import BoolArray, FloatArray

FOLDS = 5
RESAMPLES = 3  # starts per fold
STEPS = 14
SETTLING = 5  # further steps that ignore the branches, so that only a real trait survives
RANKS = (8, 16, 32, 64)
SETS_PER_COORDINATE = 3
COST_PER_COORDINATE = 0.1  # nats
# Where the levels start: two kinds; for, neutral and against; a rare kind on either side.
LEVELS = ((-1.0, 1.0), (-1.2, 0.0, 1.2), (-0.3, 2.5), (-2.5, 0.3))


class Trait(NamedTuple):
    kinds: list[BoolArray]  # over the distinct items: the top level and, of three, the bottom
    held_out: FloatArray  # each set's standardised count, by a trait found without that set


def find_trait(sample: Sample, taken: BoolArray) -> Trait:
    """``taken`` says which sets took the branch."""
    rng = sample.rng()
    folds = np.argsort(np.argsort(taken, kind="stable")) % FOLDS
    left_out = np.tile(np.arange(FOLDS + 1), RESAMPLES)  # the last fold is empty
    seen = (folds[:, None] != left_out).astype(float)
    resampled = seen * rng.exponential(size=seen.shape)
    resampled[:, -FOLDS - 1 :] = seen[:, -FOLDS - 1 :]

    least, held_out = np.full(FOLDS + 1, np.inf), np.zeros(sample.n_sets)
    kinds: list[BoolArray] = []
    carried: dict[tuple[float, ...], FloatArray] = {}
    for items in _bases(sample):
        means = _standardised(sample.shares @ items)
        rough = _regress(means, taken - taken.mean(), resampled)
        price = COST_PER_COORDINATE * items.shape[1]
        for start in LEVELS:
            begin = rough.copy()
            if start in carried and sample.space.wide:  # go on from the best in fewer dimensions
                begin[:, : FOLDS + 1] = 0
                begin[: len(carried[start]), : FOLDS + 1] = carried[start]
            if start in LEVELS[:2]:
                natural = _natural(sample, items, means, start, taken, seen)
                begin[:, FOLDS + 1 : 2 * (FOLDS + 1)] = natural
            levels, values, ended = _sharpen(sample, items, means, begin, start, taken, seen)
            counts = _standardised(sample.shares @ values)
            losses = _losses(counts, taken)
            # A fold may choose only among its own starts; the final choice may take any.
            costs = np.where(
                left_out == np.arange(FOLDS + 1)[:, None], (losses * seen).sum(0), np.inf
            )
            costs[FOLDS] = losses.sum(axis=0)
            winners, scores = costs.argmin(axis=1), costs.min(axis=1) + price
            carried[start] = ended[:, winners]
            for fold in np.flatnonzero(scores < least):
                held_out[folds == fold] = counts[folds == fold, winners[fold]]
            if scores[FOLDS] < least[FOLDS]:
                best = levels[:, winners[FOLDS]]
                kinds = [best == len(start) - 1, best == 0][: len(start) - 1]
            least = np.minimum(least, scores)
    return Trait(kinds, held_out)


def _natural(
    sample: Sample,
    items: FloatArray,
    means: FloatArray,
    start: tuple[float, ...],
    taken: BoolArray,
    seen: FloatArray,
) -> FloatArray:
    """For each fold, the most telling of the traits that the items show without any picks."""
    axes = np.eye(items.shape[1], min(items.shape[1], 32), dtype=np.float32)
    blind = np.zeros((sample.n_sets, axes.shape[1]))
    _, values, directions = _sharpen(sample, items, means, axes, start, taken, blind)
    telling = _standardised(sample.shares @ values).T @ ((taken - taken.mean())[:, None] * seen)
    best = np.abs(telling[:, : FOLDS + 1]).argmax(axis=0)
    return directions[:, best] * np.where(telling[best, np.arange(FOLDS + 1)] < 0, -1, 1)


def _bases(sample: Sample) -> Iterator[FloatArray]:
    """Whitened coordinates, in as many dimensions as the number of sets can pin down."""
    most = max(sample.n_sets // SETS_PER_COORDINATE, 32)
    if sample.space.wide:
        items = whiten(sample.items[:, : RANKS[-1]], most).astype(np.float32)
        yield from (items[:, :rank] for rank in sorted({min(r, items.shape[1]) for r in RANKS}))
        return
    yield whiten(sample.items, sample.items.shape[1]).astype(np.float32)
    bent = with_curves(sample.items, sample.curves[0])
    if bent.shape[1] <= most:
        yield whiten(bent, most).astype(np.float32)


def _standardised(columns: FloatArray) -> FloatArray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)


def _unit(directions: FloatArray) -> FloatArray:
    return (directions / (np.linalg.norm(directions, axis=0) + 1e-12)).astype(np.float32)


def _regress(means: FloatArray, target: FloatArray, weightings: FloatArray) -> FloatArray:
    ridge = 0.6 * means.shape[1] * np.eye(means.shape[1])
    fits = [
        np.linalg.solve(means.T * w @ means + ridge, means.T * w @ target) for w in weightings.T
    ]
    return _unit(np.column_stack(fits))


def _sharpen(
    sample: Sample,
    items: FloatArray,
    means: FloatArray,
    directions: FloatArray,
    start: tuple[float, ...],
    taken: BoolArray,
    seen: FloatArray,
) -> tuple[np.ndarray, FloatArray, FloatArray]:
    """Each item's level, that level's value, and the direction, with one column per start."""
    centres = np.tile(np.array(start, dtype=np.float32)[:, None], directions.shape[1])
    offset = 2.5 * np.log(taken.mean() / (1 - taken.mean()))
    pull = np.clip(len(taken) / 300, 0.4, 0.7)  # few sets would pull it towards their noise
    for step in range(STEPS + SETTLING):
        projections = items @ directions
        levels = np.zeros(projections.shape, dtype=np.int8)
        for edge in (centres[1:] + centres[:-1]) / 2:
            levels += projections > edge
        values = np.zeros_like(projections)
        for level, centre in enumerate(centres):
            members = (levels == level).astype(np.float32)
            total = np.einsum("ij,ij->j", members, projections)
            centre[:] = (total + 0.1 * centre) / (np.einsum("ij->j", members) + 0.1)
            values += members * centre
        towards = items.T @ values / len(items)
        if step < STEPS:
            wrong = taken[:, None] - expit(4 * _standardised(sample.shares @ values) + offset)
            # Taking off half the old direction doubles the step, which otherwise crawls.
            towards += (
                means.T @ (wrong * seen) * pull / np.maximum(seen.sum(axis=0), 1) - directions / 2
            )
        directions = _unit(towards)
    return levels, values, directions


def _losses(counts: FloatArray, taken: BoolArray) -> FloatArray:
    """Each set's loss under each column's best threshold and slope, from a coarse grid."""
    share = 1 - taken.mean()
    ordered = np.sort(counts, axis=0)
    place = int(np.clip(round(share * len(counts)), 1, len(counts) - 1))
    margins = (counts - (ordered[place - 1] + ordered[place]) / 2) * np.where(taken, 1, -1)[:, None]
    losses = np.logaddexp(0, -np.multiply.outer([0.3, 1, 2, 4, 8, 16], margins))
    return losses[losses.sum(axis=1).argmin(axis=0), :, np.arange(counts.shape[1])].T
