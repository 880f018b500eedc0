"""Boxes: how they overlap, what a wrong one costs, and when one counts as found."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import BoolArray, FloatArray

# Left, top, right and bottom, in pixels; the last two are exclusive.
Box: TypeAlias = tuple[float, float, float, float]

MATCHING_OVERLAP = 0.5


def as_array(boxes: Collection[Box]) -> FloatArray:
    return np.array(list(boxes), dtype=np.float64).reshape(-1, 4)


@compiled
def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    first_area = (first[2] - first[0]) * (first[3] - first[1])
    second_area = (second[2] - second[0]) * (second[3] - second[1])
    return width * height / (first_area + second_area - width * height)


@compiled
def false_alarm_cost(box: Box, truth: FloatArray) -> float:
    """1 away from every true box, falling linearly to 0 where the box would match one."""
    closest = 0.0
    for row in truth:
        closest = max(closest, overlap(box, (row[0], row[1], row[2], row[3])))
    return max(0.0, 1 - closest / MATCHING_OVERLAP)


def box_cost(right: Collection[Box], box: Box) -> float:
    """The λ of training."""
    return 1.0 if box in right else false_alarm_cost(box, as_array(right))


def match(detections: Sequence[Box], truth: Sequence[Box]) -> BoolArray:
    """Which detections, given best first, find a true box that no better one has found."""
    unfound = list(truth)
    hits = np.zeros(len(detections), dtype=bool)
    for position, box in enumerate(detections):
        overlaps = [overlap(box, true_box) for true_box in unfound]
        if max(overlaps, default=0.0) >= MATCHING_OVERLAP:
            hits[position] = True
            del unfound[int(np.argmax(overlaps))]
    return hits
