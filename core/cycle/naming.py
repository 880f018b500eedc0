"""Name a taste in the vocabulary's words, but only when words predict the picks.

A word's score for an image is their cosine. Kinds of thing exclude each other, so theirs is a share
of a softmax: "milk" is low where "soy milk" fits better. Words are chosen one at a time, each to
explain what the earlier ones left. The choosing is cross-validated over images, and compared with
kernel ridge regression on the features themselves.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from subsetlab.core.cycle.training import Features, Trained
from subsetlab.core.features import text
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.types import Example, FloatArray

MOST_WORDS, TILES_PER_WORD = 3, 6
_LATEST_TILES = 480
_FEWEST_PICKS = 3
_SHARPNESS = 50.0  # of the softmax, for each unit of cosine
_FOLDS = 6
_RELEVANT_WORDS = 80  # only those that fit some of the images best can name a taste
# Of two words that agree, prefer the one on which the images differ more; for later words, firmly.
_SPREAD_POWERS = (0.25, 0.75, 0.75)
_TRUE_ALONE = 0.2  # the correlation that a word needs by itself, or it only corrects another
_ADJECTIVES = ("expression", "gaze and pose", "colour", "photographic style")  # topics
_THINGS = ("vehicle", "object", "fruit", "vegetable", "groceries", "food", "animal", "plant")
_CLEAR = 3.6  # standard errors by which a held-out correlation must exceed 0
_AS_WELL = 0.58  # the share of the features' held-out correlation that words must reach
_GAIN_PER_WORD = 0.04  # the gain in held-out correlation that each further word must bring


class NamedWord(NamedTuple):
    word: str
    sign: int  # -1: the picks avoid it
    items: tuple[int, ...] = ()  # rows that show it: picked ones, or if it is avoided, others

    def __str__(self) -> str:
        if self.sign > 0:
            return self.word
        return f"{'not' if text.words()[self.word].topic in _ADJECTIVES else 'no'} {self.word}"


class Taste(NamedTuple):
    status: Literal["unknown", "wordless", "named"]
    words: tuple[NamedWord, ...] = ()

    def __str__(self) -> str:
        return {
            "unknown": "I can't tell yet",
            "wordless": "I have learnt it, but not in words",
            "named": "; ".join(map(str, self.words)),
        }[self.status]


def name_taste(trained: Trained, without: Iterable[str] = ()) -> Taste:
    """What a model's examples have in common, never using the words in ``without``."""
    return name_picks(trained.features, list(trained.examples.values()), without)


def name_picks(
    features: Features, examples: Sequence[Example], without: Iterable[str] = ()
) -> Taste:
    """The same for any examples, such as a whole class's. Only the latest are read."""
    rows, targets, picked = _targets(examples)
    if min(picked.sum(), (~picked).sum()) < _FEWEST_PICKS:
        return Taste("unknown")
    items = features.matrix[rows]
    words, scores = word_scores(items, features.kind, without)
    learnt, chosen = _explained(items, features.groups, scores, targets)
    if not chosen:
        return Taste("wordless" if learnt else "unknown")
    named = []
    for column, sign in chosen:
        order = np.argsort(-scores[:, column])
        showing = rows[order[picked[order] == (sign > 0)]][:TILES_PER_WORD]
        named.append(NamedWord(words[column], sign, tuple(showing.tolist())))
    return Taste("named", tuple(named))


def words_for(items: FloatArray, kind: str, scores: FloatArray) -> tuple[NamedWord, ...]:
    """The words for a model's scores on these items, where there are no picks to go by."""
    items, scores = items[-_LATEST_TILES:], scores[-_LATEST_TILES:]
    words, word_columns = word_scores(items, kind)
    _, chosen = _explained(items, KINDS[kind].groups, word_columns, scores - scores.mean())
    return tuple(NamedWord(words[column], sign) for column, sign in chosen)


def _explained(
    items: FloatArray, groups: Sequence[int] | None, scores: FloatArray, targets: FloatArray
) -> tuple[bool, list[tuple[int, int]]]:
    """Whether the features predict the targets; and the columns of ``scores``, with their signs,
    that predict them about as well, if any do."""
    if len(targets) < 2 * _FOLDS:
        return False, []
    folds = np.argsort(np.argsort(targets, kind="stable"), kind="stable") % _FOLDS
    parts = np.split(items, np.cumsum(groups or [items.shape[1]])[:-1], axis=1)
    kernels = [_kernel(part) for part in parts]
    kernels += [np.mean(kernels, axis=0)] * (len(kernels) > 1)
    learnt = max(_correlation(_ridge(kernel, targets, folds), targets) for kernel in kernels)
    clear = _CLEAR / np.sqrt(len(targets))
    if scores.size:
        held_out = _held_out_correlations(scores, targets, folds)
        count = 1 + int(np.argmax(held_out - _GAIN_PER_WORD * np.arange(MOST_WORDS)))
        if held_out[count - 1] >= max(clear, _AS_WELL * learnt):
            return True, _signed_columns(scores, targets, count)
    return learnt > clear, []


def word_scores(
    items: FloatArray, kind: str, without: Iterable[str] = (), linear: bool = False
) -> tuple[list[str], FloatArray]:
    """The words that fit these items, and an (items, words) array of their centred scores.

    ``linear`` gives the cosines themselves, which are nearer to normal, for a test that needs that.
    There are no words for a kind of features that cannot be compared with text.
    """
    columns = KINDS[kind].text_columns if kind in KINDS else None
    if columns is None:
        return [], np.empty((len(items), 0))
    words, vectors = text.vocabulary()
    images, banned = items[:, columns].astype(float), set(without)
    cosines = images @ vectors.T / np.linalg.norm(images, axis=1, keepdims=True).clip(1e-12)
    scores = cosines if linear else _with_things_competing(words, cosines)
    best_fitting = np.argsort(-np.percentile(cosines, 95, axis=0))[:_RELEVANT_WORDS]
    kept = [at for at in best_fitting if words[at] not in banned]
    return [words[at] for at in kept], scores[:, kept] - scores[:, kept].mean(axis=0)


def _with_things_competing(words: list[str], cosines: FloatArray) -> FloatArray:
    """The (items, words) cosines, where a thing's are its softmax shares, at the same spread."""
    odds = np.exp(_SHARPNESS * cosines)
    shares = odds / odds.sum(axis=1, keepdims=True)
    shares *= cosines.std(axis=0) / shares.std(axis=0).clip(1e-12)
    return np.where([text.words()[word].topic in _THINGS for word in words], shares, cosines)


def _signed_columns(scores: FloatArray, targets: FloatArray, count: int) -> list[tuple[int, int]]:
    """The columns of ``scores`` that explain the targets best, in order, each with its sign."""
    columns = _forward_selection(scores, targets)[:count]
    signs = np.sign(np.linalg.lstsq(scores[:, columns], targets)[0]).astype(int).tolist()
    return [
        (column, sign)
        for column, sign in zip(columns, signs, strict=True)
        if sign * _correlation(scores[:, column], targets) > _TRUE_ALONE
    ]


def _targets(examples: Sequence[Example]) -> tuple[np.ndarray, FloatArray, np.ndarray]:
    """The distinct rows, how much more than their grids each was picked, and whether mostly."""
    tiles = [
        (row, row in each.picked, 0 if each.targeted else len(each.picked) / len(each.shown) - 0.5)
        for each in examples
        for row in each.shown
    ][-_LATEST_TILES:]
    shown, picked, level = np.array(tiles, dtype=float).reshape(-1, 3).T
    rows, place, counts = np.unique(shown.astype(int), return_inverse=True, return_counts=True)
    if len(rows) == 0:
        return rows, picked, picked > 0
    share = np.bincount(place, picked) / counts
    targets = share - np.bincount(place, level) / counts
    return rows, targets - targets.mean(), share >= 0.5


def _kernel(items: FloatArray) -> FloatArray:
    centred = items - items.mean(axis=0)
    products = (centred @ centred.T).astype(float)
    return products / (np.trace(products) / len(items) or 1.0)


def _ridge(kernel: FloatArray, targets: FloatArray, folds: np.ndarray) -> FloatArray:
    """Each item's prediction from the other folds."""
    inverse = np.linalg.inv(kernel + np.eye(len(kernel)))
    weights, predicted = inverse @ targets, targets.copy()
    for test in (folds == fold for fold in range(_FOLDS)):
        predicted[test] -= np.linalg.solve(inverse[np.ix_(test, test)], weights[test])
    return predicted


def _forward_selection(scores: FloatArray, targets: FloatArray) -> list[int]:
    left, rest = targets - targets.mean(), scores - scores.mean(axis=0)
    lengths, chosen = np.linalg.norm(rest, axis=0) + 1e-12, []
    for power in _SPREAD_POWERS:
        # Against each word's whole length, so that a synonym of a chosen word counts for little.
        chosen.append(int(np.argmax(np.abs(left @ rest) / lengths ** (1 - power))))
        unit = rest[:, chosen[-1]] / (np.linalg.norm(rest[:, chosen[-1]]) + 1e-12)
        left, rest = left - unit * (unit @ left), rest - np.outer(unit, unit @ rest)
    return chosen


def _held_out_correlations(
    scores: FloatArray, targets: FloatArray, folds: np.ndarray
) -> FloatArray:
    """With one word, two and so on, each time chosen without the items that it is scored on."""
    predicted = np.empty((MOST_WORDS, len(targets)))
    for fold in range(_FOLDS):
        test, train = folds == fold, folds != fold
        columns = _forward_selection(scores[train], targets[train])
        for count in range(MOST_WORDS):
            used = scores[:, columns[: count + 1]]
            predicted[count, test] = used[test] @ np.linalg.lstsq(used[train], targets[train])[0]
    return np.array([_correlation(row, targets) for row in predicted])


def _correlation(predicted: FloatArray, targets: FloatArray) -> float:
    spread = predicted.std() * targets.std()
    return (
        float((predicted - predicted.mean()) @ targets / len(targets) / spread) if spread else 0.0
    )
