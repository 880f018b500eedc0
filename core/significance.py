"""Whether one method's scores differ from another's on the same test sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata, wilcoxon

from subsetlab.core.errors import InputError

LEVEL = 0.01


@dataclass(frozen=True)
class Comparison:
    mean_difference: float
    p_value: float
    direction: int  # 1 when the ranks favour the first method, −1 the second, 0 neither

    def verdict(self) -> str:
        """Whether the first method is "better", "worse" or "no different"."""
        if self.p_value >= LEVEL:
            return "no different"
        return "better" if self.direction > 0 else "worse"


def signed_rank(first: ArrayLike, second: ArrayLike) -> Comparison:
    """Wilcoxon's two-sided signed-rank test on paired scores. Equal pairs are left out."""
    ours, theirs = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if ours.ndim != 1 or ours.shape != theirs.shape or not len(ours):
        raise InputError("A signed-rank test needs two lists of scores, one pair per test set.")
    if not np.isfinite([ours, theirs]).all():
        raise InputError("A signed-rank test needs finite scores.")
    # Scores are small fractions and often tie; rounding error must not break the ties.
    differences = np.round(ours - theirs, 12)
    unequal = differences[differences != 0]
    if not len(unequal):
        return Comparison(0.0, 1.0, 0)
    direction = np.sign(rankdata(np.abs(unequal)) @ np.sign(unequal))
    return Comparison(float(differences.mean()), float(wilcoxon(unequal).pvalue), int(direction))
