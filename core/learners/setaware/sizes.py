"""How many to pick, given what each further item would add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import chi2

from subsetlab.core.types import FloatArray, IndexArray

UNLIMITED = -1
THRESHOLDS = ("level", "above_mean", "near_best")
IN_TURN = ("level", "until")  # for gains that depend on what was taken before, and may rise again


@dataclass(frozen=True)
class SizeRule:
    """A ``count``, a ``share`` of the set, or a threshold on the gains.

    The threshold is a fixed ``level``, a number of standard deviations ``above_mean``, or a
    distance ``near_best``; ``until`` is a level at which the first gain to fall short ends it.
    What it gives is then kept between ``least`` and ``most``.
    """

    kind: str
    value: float
    least: int = 0
    most: int = UNLIMITED

    def count(self, gains: FloatArray) -> int:
        """``gains`` has one entry per item of the set, in the order they would be taken."""
        return int(self.counts(gains, np.array([self.value]))[0])

    def counts(self, gains: FloatArray, values: FloatArray) -> IndexArray:
        if self.kind == "until":
            counts = (np.minimum.accumulate(gains) > values[:, None]).sum(axis=1)
        elif self.kind in THRESHOLDS:
            worth = np.concatenate([[0], np.cumsum(_measured(self.kind, gains))])
            counts = (worth - values[:, None] * np.arange(len(worth))).argmax(axis=1)
        else:
            counts = np.floor(values * (len(gains) if self.kind == "share" else 1) + 0.5)
        most = len(gains) if self.most == UNLIMITED else min(self.most, len(gains))
        return np.minimum(np.maximum(counts, self.least), most).astype(np.intp)


def _measured(kind: str, gains: FloatArray) -> FloatArray:
    if kind == "above_mean":
        return (gains - gains.mean()) / max(float(gains.std()), 1e-12)
    return gains - gains[0] if kind == "near_best" else gains


def fit_size_rule(gains: Sequence[FloatArray], counts: IndexArray, relative: bool) -> SizeRule:
    """The simplest rule whose counts are about as close to the true ones as any rule's."""
    sizes = np.array([len(one) for one in gains])
    plain = [SizeRule(kind, 0.0) for kind in (THRESHOLDS if relative else IN_TURN)]
    bounded = [replace(rule, least=int(counts.min()), most=int(counts.max())) for rule in plain]
    fixed = [SizeRule("count", 0.0), SizeRule("share", 0.0)]
    fits = []
    for rule in [*(fixed if counts_are_steady(counts, sizes) else ()), *plain, *bounded]:
        values = _values_to_try(rule.kind, gains, counts, sizes)
        predicted = np.array([rule.counts(one, values) for one in gains])
        errors = np.abs(predicted - counts[:, None]).sum(axis=0)
        best = values[errors == errors.min()]
        value = best[np.abs(best - (best[0] + best[-1]) / 2).argmin()]
        fits.append((replace(rule, value=float(value)), errors.min()))
    chosen, least = fits[0]
    for rule, error in fits[1:]:
        if error < least - max(0.15 * least, np.sqrt(least)):
            chosen, least = rule, error
    return chosen


def _values_to_try(
    kind: str, gains: Sequence[FloatArray], counts: IndexArray, sizes: IndexArray
) -> FloatArray:
    if kind == "count":
        return np.unique(counts).astype(float)
    if kind == "share":
        values = np.concatenate([counts / sizes, (counts + 0.45) / sizes, (counts - 0.45) / sizes])
    else:
        edges = [
            _measured(kind, one)[max(count - 1, 0) : count + 1]
            for one, count in zip(gains, counts, strict=True)
        ]
        values = np.concatenate(edges)
    spaced = np.linspace(values.min(), values.max(), 100)
    return np.unique([*np.quantile(values, np.linspace(0, 1, 100)), *spaced]) - 1e-9


def counts_are_steady(counts: IndexArray, sizes: IndexArray) -> bool:
    """Whether the number picked varies far less than it would if items were judged alone."""
    usual = np.minimum(np.median(counts), sizes), np.round(counts.sum() / sizes.sum() * sizes)
    return any(counts_follow(expected, counts, sizes) for expected in usual)


def counts_follow(expected: FloatArray | IndexArray, counts: IndexArray, sizes: IndexArray) -> bool:
    """Whether the number picked stays far nearer to ``expected`` than chance would keep it."""
    share, freedom = counts.sum() / sizes.sum(), len(counts) - 1
    if freedom < 2 or share in (0, 1):
        return False
    by_chance = sizes * share * (1 - share)
    rounding = 1 / 12
    ratio = (((counts - expected) ** 2 + rounding) / by_chance).mean()
    return bool(ratio < 0.35 and chi2.cdf(ratio * len(counts), freedom) < 0.005)
