"""Where a room agrees and where it splits, in the vocabulary's words.

Each student's liking for a word is how far their picks' scores for it exceed their grids' means.
The room splits if those likings differ by more than chance (Cochran's Q), even without the students
who differ most. So a split always has several on each side, and points at nobody.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from subsetlab.core.cycle.naming import NamedWord, name_picks, word_scores
from subsetlab.core.cycle.training import Features
from subsetlab.core.types import Example, FloatArray

_DISPUTED = 0.3  # the share of those who saw an image that is on its smaller side
_ENOUGH_TO_DISPUTE = 6  # sightings of an image, in a room that is known to be split
_SET_ASIDE = 2  # the students who differ most
_SIGNIFICANCE = 0.01


class Consensus(NamedTuple):
    agrees: tuple[str, ...]  # such as "smiling" and "no sunglasses"
    splits: tuple[str, ...]  # one word at most


def find_consensus(features: Features, examples: Sequence[Example]) -> Consensus | None:
    """The words for a room's examples, each of which has a person; None if the kind has none."""
    tiles = pd.DataFrame(
        [
            (each.person, grid, row, float(row in each.picked))
            for grid, each in enumerate(examples)
            for row in each.shown
        ],
        columns=["person", "grid", "row", "picked"],
    )
    rows = np.unique(tiles["row"])
    words, scores = word_scores(features.matrix[rows], features.kind, linear=True)
    if not words:
        return None
    scores = scores[np.searchsorted(rows, tiles["row"])]
    split = np.log(_SIGNIFICANCE / len(words))
    log_p, _ = _split_test(tiles, scores)
    is_split = log_p.min() < split

    # It agrees on what names the images that nearly all picked, against those that nearly none did.
    shares, seen = (tiles.groupby("row")["picked"].agg(how) for how in ("mean", "size"))
    clear = (np.minimum(shares, 1 - shares) < _DISPUTED) & (seen >= _ENOUGH_TO_DISPUTE * is_split)
    agreed = _words_for(features, shares[clear] > 0.5)
    if not is_split:
        return Consensus(tuple(map(str, agreed)), ())
    # Leaving out the disputed images can make a disputed word look agreed.
    undisputed = {word for word, each in zip(words, log_p, strict=True) if each > log_p.min() / 2}
    agreed = tuple(each for each in agreed if each.word in undisputed)[:1]

    # The agreed word is taken out of the others, which may partly stand for it.
    common = scores[:, [words.index(each.word) for each in agreed]]
    log_p, residuals = _split_test(tiles, scores - common @ np.linalg.lstsq(common, scores)[0])
    # Some word always tells the sides apart, so it is given only if words predict their contrast.
    side = tiles["person"].map(np.sign(residuals[log_p.argmin()]))
    excess = tiles["picked"] - tiles.groupby("grid")["picked"].transform("mean")
    contrast = (side * excess).groupby(tiles["row"]).mean()
    has_words = _words_for(features, contrast > contrast.quantile([0.1, 0.9]).mean())
    splits = (words[log_p.argmin()],) if has_words and log_p.min() < split else ()
    return Consensus(tuple(map(str, agreed)), splits)


def _words_for(features: Features, verdicts: pd.Series) -> tuple[NamedWord, ...]:
    """The words that predict a verdict on each row, if any do."""
    whole = Example(tuple(verdicts.index), frozenset(verdicts.index[verdicts]))
    return name_picks(features, [whole]).words


def _split_test(tiles: pd.DataFrame, scores: FloatArray) -> tuple[FloatArray, pd.DataFrame]:
    """For each column of the (tiles, words) scores, the log of the p-value against everyone liking
    it equally; and by person, how far their liking is from the room's, in standard errors."""
    grid, values = tiles["grid"].to_numpy(), pd.DataFrame(scores, tiles.index)
    centred = values - values.groupby(grid).transform("mean")
    share, size = (tiles.groupby(grid)["picked"].transform(how) for how in ("mean", "size"))
    weight = share * (1 - share) * size / (size - 1).clip(lower=1)
    liking = centred.mul(tiles["picked"], axis=0).groupby(tiles["person"]).sum()
    variance = (centred**2).mul(weight, axis=0).groupby(tiles["person"]).sum().to_numpy()
    excess, kept = liking.to_numpy(), variance > 1e-9

    def residuals() -> FloatArray:
        shared = (excess * kept).sum(axis=0) / ((variance * kept).sum(axis=0) + 1e-12)
        return kept * (excess - shared * variance) / np.sqrt(variance + 1e-12)

    by_person = pd.DataFrame(residuals(), liking.index)
    for _ in range(_SET_ASIDE):
        kept[np.abs(residuals()).argmax(axis=0), np.arange(scores.shape[1])] = False
    freedom = np.maximum(kept.sum(axis=0) - 1, 1)
    # Wilson and Hilferty's normal form of chi-square, whose far tail does not round to 0.
    spread = 2 / (9 * freedom)
    root = np.cbrt((residuals() ** 2).sum(axis=0) / freedom)
    return stats.norm.logsf((root - 1 + spread) / np.sqrt(spread)), by_person
