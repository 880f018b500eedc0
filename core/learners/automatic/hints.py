"""The prior on a hint's weight: the hint is apt, beside the point, or the wrong way round."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from subsetlab.core.types import FloatArray

# For each of the three cases. A weight is in units of an apt hint's.
MEANS, DEVIATIONS = np.array([1.0, 0.0, -1.0]), np.array([0.4, 0.05, 0.4])
LOG_PRIOR = np.log([0.2, 0.73, 0.07])
PRAISE_LOG_PRIOR = np.log([0.2, 0.76, 0.04])  # for the hint that nobody gave
HEAD_START = 36.0  # over the number of observations, it is added to the log odds on an apt hint


class HintPrior(NamedTuple):
    """Independent Gaussians that stand in for the mixture, one for each hint."""

    unit: float  # an apt hint's weight, for each standard deviation along it
    means: FloatArray
    variances: FloatArray
    given: int  # how many of them were given; praise may follow

    @classmethod
    def initial(cls, unit: float, count: int, given: int) -> "HintPrior":
        return cls(unit, np.zeros(count), np.full(count, unit**2), given)

    def updated(self, slopes: FloatArray, curvatures: FloatArray, observed: int) -> "HintPrior":
        """The three cases averaged by their probability, given ``observed`` picks and passes.

        ``slopes`` and ``curvatures`` are the log evidence's derivatives in the present means.
        """
        spreads = 1 / np.maximum(curvatures, 1e-6)
        measured, noise = self.means + slopes * spreads, np.maximum(spreads - self.variances, 0)
        means, variances = self.unit * MEANS, (self.unit * DEVIATIONS) ** 2
        totals = noise[:, None] + variances
        fits = -((measured[:, None] - means) ** 2 / totals + np.log(totals)) / 2
        fits[: self.given] += LOG_PRIOR + (MEANS > 0) * HEAD_START / observed
        fits[self.given :] += PRAISE_LOG_PRIOR
        beliefs = softmax(fits, axis=1)
        return self._replace(means=beliefs @ means, variances=beliefs @ variances)
