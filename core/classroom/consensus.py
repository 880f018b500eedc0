"""Where a room agrees and where it splits, in the vocabulary's words.

Each student's liking for a word is how far their picks' scores for it exceed their grids' means.
The room splits over a word if those likings differ by more than chance (Cochran's Q), even without
the students who differ most. So a split always has several on each side, and points at nobody.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from subsetlab.core.cycle.naming import name_picks, word_scores
from subsetlab.core.cycle.training import Features
from subsetlab.core.types import Example, FloatArray

MOST_SPLITS = 2
_SET_ASIDE = 2  # the students who differ most
_SIGNIFICANCE = 0.01


class Consensus(NamedTuple):
    agrees: tuple[str, ...]  # such as "smiling" and "no sunglasses"
    splits: tuple[str, ...]


def find_consensus(features: Features, examples: Sequence[Example]) -> Consensus | None:
    """The words for a room's examples, each of which has a person; None if the kind has none."""
    rows = sorted({row for example in examples for row in example.shown})
    words, shown = word_scores(features.matrix[rows], features.kind)
    if not words:
        return None
    scores = np.zeros((len(features.matrix), len(words)))
    scores[rows] = shown
    p_values = _log_p_of_a_split(scores, examples)
    undisputed = {words[at] for at in np.flatnonzero(p_values > np.log(_SIGNIFICANCE))}
    splits: list[str] = []
    while len(splits) < MOST_SPLITS and p_values.min() < np.log(_SIGNIFICANCE / len(words)):
        column = scores[:, p_values.argmin()]
        splits.append(words[p_values.argmin()])
        # The next split must be over something else, and not over a synonym.
        scores = scores - np.outer(column, column @ scores / (column @ column))
        p_values = _log_p_of_a_split(scores, examples)
    named = name_picks(features, examples).words
    agrees = (str(each) for each in named if each.word in undisputed.difference(splits))
    return Consensus(tuple(agrees), tuple(splits))


def _log_p_of_a_split(scores: FloatArray, examples: Sequence[Example]) -> FloatArray:
    """For each column of the (items, words) scores, against everyone liking it equally."""
    people = {name: at for at, name in enumerate(dict.fromkeys(each.person for each in examples))}
    excess, variance = np.zeros((2, len(people), scores.shape[1]))
    for each in examples:
        grid, size, picks = scores[list(each.shown)], len(each.shown), len(each.picked)
        excess[people[each.person]] += scores[list(each.picked)].sum(axis=0) - picks * grid.mean(0)
        variance[people[each.person]] += grid.var(axis=0) * picks * (size - picks) / (size - 1)
    kept = variance > 1e-9

    def squared_residuals() -> FloatArray:
        shared = (excess * kept).sum(axis=0) / ((variance * kept).sum(axis=0) + 1e-12)
        return kept * (excess - shared * variance) ** 2 / (variance + 1e-12)

    for _ in range(_SET_ASIDE):
        kept[squared_residuals().argmax(axis=0), np.arange(scores.shape[1])] = False
    freedom = np.maximum(kept.sum(axis=0) - 1, 1)
    # Wilson and Hilferty's normal form of chi-square, whose far tail does not round to 0.
    spread = 2 / (9 * freedom)
    root = np.cbrt(squared_residuals().sum(axis=0) / freedom)
    return stats.norm.logsf((root - 1 + spread) / np.sqrt(spread))
