from itertools import product

import numpy as np
import pytest
from scipy.stats import rankdata

from subsetlab.core.errors import InputError
from subsetlab.core.significance import signed_rank


@pytest.mark.parametrize("seed", range(4))
def test_p_is_the_share_of_sign_patterns_as_extreme(seed):
    first, second = np.random.default_rng(seed).normal([[0.5], [0]], size=(2, 9))
    ranks = rankdata(np.abs(first - second))
    totals = np.abs(np.array(list(product((-1, 1), repeat=9))) @ ranks)
    expected = np.mean(totals >= abs(np.sign(first - second) @ ranks))
    assert signed_rank(first, second).p_value == pytest.approx(expected)


def test_the_verdict_follows_the_ranks_and_not_an_outlier():
    differences, zeros = [*np.linspace(0.01, 0.02, 40), -5], np.zeros(41)
    assert signed_rank(differences, zeros).mean_difference < 0
    assert signed_rank(differences, zeros).verdict() == "better"
    assert signed_rank(zeros, differences).verdict() == "worse"


def test_rounding_error_is_no_difference():
    comparison = signed_rank([0.1 + 0.2] * 50, [0.3] * 50)
    assert (comparison.p_value, comparison.verdict()) == (1, "no different")


@pytest.mark.parametrize("pair", [([], []), ([1, 2], [1]), ([np.nan], [1])])
def test_unpaired_or_missing_scores_are_refused(pair):
    with pytest.raises(InputError):
        signed_rank(*pair)
