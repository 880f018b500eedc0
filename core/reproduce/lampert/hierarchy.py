"""Hierarchical labels: a grocery photograph's answer is its class and that class's group."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import TruncatedSVD
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from subsetlab.core.datasets.bundles import Photograph
from subsetlab.core.errors import InputError
from subsetlab.core.features.embedding import embed_images
from subsetlab.core.learners.mlsp.baselines import train_independent
from subsetlab.core.learners.mlsp.measures import mean_auc, set_scores
from subsetlab.core.reproduce.lampert.fitting import fit_joint
from subsetlab.core.types import BoolArray, FloatArray, Progress

_DECADES = (1e2, 1e3, 1e4, 1e5, 1e6)
SETTINGS = {
    "MLSP": _DECADES,
    "JKSE": (0.05, 0.2, 0.5, 0.9),
    "SSVM": _DECADES,
    "P-SSVM": _DECADES,
    "independent": _DECADES,
}
QUICK_SETTINGS = {method: values[2:3] for method, values in SETTINGS.items()}


class Taxonomy:
    """ψ(x, y) = x ⊗ path(y), where path marks a label and its parent: siblings share weights."""

    def __init__(self, classes: Sequence[tuple[str, str]]) -> None:
        self.nodes: list[tuple[str, ...]] = sorted({(group,) for group, _ in classes} | {*classes})
        self.paths = np.array(
            [[node[: len(above)] == above for above in self.nodes] for node in self.nodes], float
        )

    def labels(self, x: FloatArray) -> range:
        return range(len(self.nodes))

    def features(self, x: FloatArray, labels: Sequence[int]) -> FloatArray:
        return (self.paths[list(labels), :, None] * x).reshape(len(labels), -1)


@dataclass(frozen=True)
class HierarchyData:
    """Each of the two dictionaries has the keys train, validation and test."""

    taxonomy: Taxonomy
    features: dict[str, FloatArray]
    is_right: dict[str, BoolArray]


def prepare(
    photographs: Sequence[Photograph], seed: int, quick: bool, progress: Progress
) -> HierarchyData:
    taxonomy = Taxonomy([(photo.group, photo.kind) for photo in photographs])
    described, is_right = {}, {}
    for number, (part, photos) in enumerate(_split(photographs, seed, quick).items()):
        progress(number / 3, f"Describing the grocery photographs ({part})")
        described[part] = embed_images([photo.image for photo in photos], "classic").astype(float)
        classes = [taxonomy.nodes.index((photo.group, photo.kind)) for photo in photos]
        is_right[part] = taxonomy.paths[classes] > 0
    return HierarchyData(taxonomy, _kernel_coordinates(described, 40 if quick else 150), is_right)


def trial(data: HierarchyData, method: str, setting: float, progress: Progress) -> dict[str, Any]:
    """Train one method with one setting. The test scores play no part in any choice."""
    inputs, is_right = data.features["train"], data.is_right["train"]
    if method == "independent":
        by_label, intercept = train_independent(inputs, is_right, setting)
        facts: dict[str, Any] = {}
    else:
        fit = fit_joint(method, setting, data.taxonomy, inputs, _sets(is_right), None, progress)
        by_label = data.taxonomy.paths @ fit.weights.reshape(is_right.shape[1], -1)
        intercept, facts = np.array(fit.intercept), fit.facts
    scores = {part: rows @ by_label.T + intercept for part, rows in data.features.items()}
    threshold = 0.0
    if method in ("SSVM", "JKSE"):
        threshold = _best_threshold(scores["validation"], data.is_right["validation"])
    return {"method": method, "setting": setting, "threshold": threshold, **facts} | {
        part: _measure(scores[part], threshold, data.is_right[part])
        for part in ("validation", "test")
    }


def _split(
    photographs: Sequence[Photograph], seed: int, quick: bool
) -> dict[str, list[Photograph]]:
    """The three parts. Neighbouring files often show one shelf, so validation takes a run."""
    rng = np.random.default_rng(seed)
    parts: dict[str, list[Photograph]] = {"train": [], "validation": [], "test": []}
    for (split, _, _), run in groupby(photographs, lambda p: (p.split, p.group, p.kind)):
        photos = list(run)[:: 3 if quick else 1]
        if split == "train":
            start, held_out = rng.integers(len(photos)), len(photos) // 4
            photos = photos[start:] + photos[:start]
            parts["validation"] += photos[:held_out]
            photos = photos[held_out:]
        parts[split] += photos
    if not parts["validation"]:
        raise InputError("grocery has too few training photographs to hold some out.")
    return parts


def _kernel_coordinates(described: dict[str, FloatArray], rank: int) -> dict[str, FloatArray]:
    """The leading components of a Gaussian kernel on the training photographs."""
    train = described["train"]
    gamma = 1 / (np.median(pdist(train, "sqeuclidean")) or 1.0)
    leading = make_pipeline(
        Nystroem(gamma=gamma, n_components=len(train), random_state=0),
        TruncatedSVD(min(rank, len(train) - 1), algorithm="arpack", random_state=0),
    ).fit(train)
    return {part: leading.transform(rows) for part, rows in described.items()}


def _sets(marks: BoolArray) -> list[frozenset[Any]]:
    return [frozenset(np.flatnonzero(row).tolist()) for row in marks]


def _best_threshold(scores: FloatArray, is_right: BoolArray) -> float:
    def mean_f1(threshold: float) -> float:
        picked = scores > threshold
        return np.mean(2 * (picked & is_right).sum(1) / (picked.sum(1) + is_right.sum(1)))

    return float(max(np.quantile(scores, np.linspace(0, 1, 401)), key=mean_f1))


def _measure(scores: FloatArray, threshold: float, is_right: BoolArray) -> dict[str, float]:
    rankings = [(marks, row, marks.sum()) for marks, row in zip(is_right, scores, strict=True)]
    measured = set_scores(_sets(is_right), _sets(scores > threshold))
    return measured | {
        "mauc": mean_auc(rankings),
        "criterion": measured["f1"],
        "n_examples": len(scores),
    }
