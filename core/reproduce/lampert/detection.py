"""Detection: a micrograph's answer is the set of boxes around its platelets, often empty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from subsetlab.core.datasets.bundles import Micrograph
from subsetlab.core.errors import InputError
from subsetlab.core.learners.mlsp.measures import set_scores
from subsetlab.core.reproduce.lampert.boxes import (
    N_WORDS,
    RADIUS,
    SHAPES,
    Box,
    BoxSpace,
    WordMap,
    box_cost,
    match,
)
from subsetlab.core.reproduce.lampert.fitting import JointFit, fit_joint
from subsetlab.core.types import BoolArray, FloatArray, Progress

# One image's merged boxes, best first, with their scores.
Ranking: TypeAlias = tuple[list[Box], FloatArray]

_CS = (1e2, 1e3, 1e4, 1e5)
SETTINGS = {"MLSP": _CS, "JKSE": (0.05, 0.2, 0.5, 0.9), "SSVM": _CS}
QUICK_SETTINGS = {"MLSP": (1e3,), "JKSE": (0.5,), "SSVM": (1e3,)}
_QUICK_IMAGES = {"train": 64, "test": 24}
_QUICK_SHAPES = ((17, 17), (20, 20), (24, 24))
_SAMPLES_PER_IMAGE = 120


@dataclass(frozen=True)
class DetectionData:
    """Each of the two dictionaries has the keys train, validation and test."""

    space: BoxSpace
    words: dict[str, list[WordMap]]
    truths: dict[str, list[list[Box]]]


def split(micrographs: Sequence[Micrograph], seed: int, quick: bool) -> dict[str, list[Micrograph]]:
    """The data's own test images; a quarter of the rest, drawn by the seed, is for validation."""
    rng = np.random.default_rng(seed)
    drawn = {}
    for part in ("train", "test"):
        pool = [micrograph for micrograph in micrographs if micrograph.split == part]
        order = rng.permutation(len(pool))[: _QUICK_IMAGES[part] if quick else None]
        drawn[part] = [pool[position] for position in order]
    held_out = len(drawn["train"]) // 4
    parts = {
        "train": drawn["train"][held_out:],
        "validation": drawn["train"][:held_out],
        "test": sorted(drawn["test"], key=lambda micrograph: micrograph.name),
    }
    for part, members in parts.items():
        if not any(micrograph.platelets for micrograph in members):
            raise InputError(f"blood-cells has too few images: no platelet is left for {part}.")
    for micrograph in micrographs:
        if min(micrograph.image.size) < np.max(SHAPES):
            raise InputError(f"{micrograph.name} is smaller than the largest candidate box.")
    return parts


def prepare(
    parts: dict[str, list[Micrograph]], seed: int, quick: bool, progress: Progress
) -> DetectionData:
    truths = {part: [member.platelets for member in members] for part, members in parts.items()}
    progress(0.0, "Learning visual words from the training micrographs")
    images = [np.asarray(member.image) for member in parts["train"]]
    vocabulary = Vocabulary.learn(images, truths["train"], seed)
    words: dict[str, list[WordMap]] = {part: [] for part in parts}
    members = [(part, member) for part in parts for member in parts[part]]
    for done, (part, member) in enumerate(members):
        progress(0.3 + 0.7 * done / len(members), "Turning the micrographs into visual words")
        words[part].append(vocabulary.words(np.asarray(member.image)))
    return DetectionData(BoxSpace(_QUICK_SHAPES if quick else SHAPES), words, truths)


def trial(data: DetectionData, method: str, setting: float, progress: Progress) -> dict[str, Any]:
    """Train one method with one setting. The test scores play no part in any choice."""
    fit = train(data, method, setting, progress)
    validation, test = (detect(data.space, data.words[p], fit) for p in ("validation", "test"))
    threshold = 0.0 if method == "MLSP" else best_threshold(validation, data.truths["validation"])
    _, precisions, recalls = pooled_curve(test, data.truths["test"])
    return {
        "method": method,
        "setting": setting,
        "threshold": threshold,
        **fit.facts,
        "validation": measure(validation, data.truths["validation"], threshold),
        "test": measure(test, data.truths["test"], threshold),
        "curve": {"precision": precisions, "recall": recalls},
        "detections": [
            [(*box, score) for box, score in zip(boxes, scores, strict=True) if score > threshold]
            for boxes, scores in test
        ],
    }


def train(data: DetectionData, method: str, setting: float, progress: Progress) -> JointFit:
    space, inputs = data.space, data.words["train"]
    right = [
        frozenset(space.nearest(words, box) for box in truth)
        for words, truth in zip(inputs, data.truths["train"], strict=True)
    ]
    limits = {"n_labels": max(map(space.size, inputs)), "radius": RADIUS}
    return fit_joint(method, setting, space, inputs, list(right), box_cost, progress, **limits)


def detect(space: BoxSpace, inputs: Sequence[WordMap], fit: JointFit) -> list[Ranking]:
    rankings: list[Ranking] = []
    for words in inputs:
        boxes = list(space.ranked(words, fit.weights))
        rankings.append((boxes, space.features(words, boxes) @ fit.weights + fit.intercept))
    return rankings


def pooled_curve(
    rankings: Sequence[Ranking], truths: Sequence[Sequence[Box]]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Every image's boxes in one list: falling scores, and precision and recall down to each."""
    hits: BoolArray = np.concatenate(
        [match(boxes, truth) for (boxes, _), truth in zip(rankings, truths, strict=True)]
    )
    scores = np.concatenate([scores for _, scores in rankings])
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum(hits[order])
    return scores[order], found / np.arange(1, len(found) + 1), found / sum(map(len, truths))


def best_threshold(rankings: Sequence[Ranking], truths: Sequence[Sequence[Box]]) -> float:
    scores, precisions, recalls = pooled_curve(rankings, truths)
    last_kept = int(np.argmax(_harmonic_mean(precisions, recalls)))
    return float(scores[last_kept : last_kept + 2].mean())


def measure(
    rankings: Sequence[Ranking], truths: Sequence[Sequence[Box]], threshold: float
) -> dict[str, float]:
    """Scores per image, as in the paper, and over all boxes pooled. Every mistake costs 1."""
    true_sets, predicted_sets = [], []
    for (boxes, scores), truth in zip(rankings, truths, strict=True):
        hits = match(boxes, truth)[scores > threshold]
        true_sets.append(frozenset(range(len(truth))))
        predicted_sets.append(frozenset(range(-int((~hits).sum()), int(hits.sum()))))
    scores, precisions, recalls = pooled_curve(rankings, truths)
    kept = np.count_nonzero(scores > threshold)
    precision, recall = (precisions[kept - 1], recalls[kept - 1]) if kept else (0.0, 0.0)
    pooled_f1 = float(_harmonic_mean(precision, recall))
    return set_scores(true_sets, predicted_sets) | {
        "pooled_precision": float(precision),
        "pooled_recall": float(recall),
        "pooled_f1": pooled_f1,
        "average_precision": float(precisions @ np.diff(recalls, prepend=0)),
        "criterion": pooled_f1,
        "n_examples": len(truths),
    }


def _harmonic_mean(precision: FloatArray | float, recall: FloatArray | float) -> FloatArray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)


@dataclass(frozen=True)
class Vocabulary:
    """Turns a micrograph into a map of visual words, one for each pixel."""

    spread: FloatArray
    centres: FloatArray

    @classmethod
    def learn(
        cls, images: Sequence[NDArray[np.uint8]], truths: Sequence[Sequence[Box]], seed: int
    ) -> "Vocabulary":
        """Platelets cover under 1% of the pixels, so their boxes are sampled on purpose."""
        rng = np.random.default_rng(seed)
        samples = []
        for image, truth in zip(images, truths, strict=True):
            height, width = image.shape[:2]
            descriptors = _describe(image)
            for left, top, right, bottom in [(0, 0, width, height), *truth]:
                rows = rng.integers(int(top), np.ceil(bottom), _SAMPLES_PER_IMAGE)
                columns = rng.integers(int(left), np.ceil(right), _SAMPLES_PER_IMAGE)
                samples.append(descriptors[rows.clip(0, height - 1), columns.clip(0, width - 1)])
        pixels = np.concatenate(samples)
        spread = pixels.std(axis=0) + 1e-6
        clusters = KMeans(N_WORDS, n_init=1, max_iter=50, random_state=seed)
        with threadpool_limits(1):  # threads sum in any order, and a resume needs the same words
            clusters.fit(pixels / spread)
        return cls(spread, clusters.cluster_centers_)

    def words(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        descriptors = (_describe(image) / self.spread).reshape(-1, len(self.spread))
        nearest = pairwise_distances_argmin(descriptors, self.centres)
        return nearest.astype(np.uint8).reshape(image.shape[:2])


def _describe(image: NDArray[np.uint8]) -> FloatArray:
    """Stain and its local contrast at each pixel, measured against the slide's bare glass."""
    density = -np.log(image.astype(np.float32) + 1)
    density -= np.percentile(density[::4, ::4], 15, axis=(0, 1)).astype(np.float32)
    red, green, blue = np.moveaxis(density, -1, 0)
    darkness, blueness, purpleness = green, red - blue, green - (red + blue) / 2
    channels = []
    for channel in (darkness, blueness, purpleness):
        fine = gaussian_filter(channel, 1.2)
        channels += [fine, fine - gaussian_filter(channel, 5, truncate=2.5)]
    stacked = np.stack(channels, axis=-1)
    # Without the root, the dark nuclei of white cells would claim most of the words.
    return stacked / np.sqrt(np.abs(stacked) + np.float32(0.02))
