"""What is known of SigLIP 2's features before any pick: the directions that have words."""

from functools import cache
from typing import NamedTuple

import numpy as np

from subsetlab.core.features import text
from subsetlab.core.features.kinds import kind_with_text
from subsetlab.core.types import FloatArray

AXES = 96  # principal axes that stand for the vocabulary


class Vocabulary(NamedTuple):
    groups: tuple[int, ...]  # the widths of the kinds of features; the last is SigLIP 2
    axes: FloatArray  # (AXES, 768), each as long as the words spread along it
    praise: FloatArray  # (d,)


def vocabulary_for(items: FloatArray) -> Vocabulary | None:
    """None unless the (n, d) items are as wide as one of `embed`'s kinds with SigLIP 2, and its
    columns hold vectors of one length."""
    if (kind := kind_with_text(items.shape[1])) is None:
        return None
    lengths = np.linalg.norm(items[:, kind.text_columns], axis=1)
    if not np.ptp(lengths) < 0.01 * lengths.min():
        return None
    praise = np.zeros(kind.width)
    praise[kind.text_columns] = text.praise()
    return Vocabulary(kind.groups, _axes(), praise)


@cache
def _axes() -> FloatArray:
    centred = text.vocabulary()[1] - text.vocabulary()[1].mean(axis=0)
    return np.linalg.eigh(centred @ centred.T)[1][:, -AXES:].T @ centred
