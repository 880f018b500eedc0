"""Every box of an image as a label space, searched through integral images.

An input is a map of visual words. A box is described by the histograms of words in a few
concentric regions, so its score is a sum of rectangle sums: four look-ups a region.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

# Left, top, right and bottom, in pixels; the last two are exclusive.
Box: TypeAlias = tuple[float, float, float, float]
WordMap: TypeAlias = NDArray[np.uint8]

N_WORDS = 64
MATCHING_OVERLAP = 0.5
_SIDES = (14, 17, 20, 24, 29, 35)
SHAPES = tuple(
    (width, height)
    for across, width in enumerate(_SIDES)
    for down, height in enumerate(_SIDES)
    if abs(across - down) <= 1
)
REGION_SCALES = (0.3, 0.6, 1.0, 1.8)
MOST_DETECTIONS = 30
_SHAPE_SCALE = 0.1  # of the feature that says which shape a box has
RADIUS = (len(REGION_SCALES) + _SHAPE_SCALE**2) ** 0.5  # no ψ is longer
_OUTSIDE = N_WORDS  # the word of pixels beyond the image's edge
_TILE = 32
_RIVALS_PER_SEARCH = 4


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
    """The λ of training: the cost of missing a right box, or of detecting a wrong one."""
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


class BoxSpace:
    """All boxes of the given shapes, at every pixel where they fit."""

    def __init__(self, shapes: Sequence[tuple[int, int]] = SHAPES) -> None:
        self.shapes = np.array(shapes, dtype=np.intp)
        sides = self.shapes[:, None, :]
        insets = np.floor(sides * (1 - np.array(REGION_SCALES)[:, None]) / 2).astype(np.intp)
        self._border = int(-insets.min())
        # By shape and region: left, top, right, bottom from the box's corner in the padded map.
        self._regions = np.concatenate([insets, sides - insets], axis=2) + self._border

    def size(self, words: WordMap) -> int:
        return int(self._positions(words).prod(axis=1).sum())

    def nearest(self, words: WordMap, box: Box) -> Box:
        """The candidate that overlaps a drawn box most."""
        centre = np.array([box[0] + box[2], box[1] + box[3]]) / 2
        corners = np.clip(np.rint(centre - self.shapes / 2), 0, self._positions(words) - 1)
        candidates = [self._box(shape, *corner) for shape, corner in enumerate(corners)]
        return max(candidates, key=lambda candidate: overlap(candidate, box))

    def features(self, words: WordMap, labels: Sequence[Box]) -> FloatArray:
        padded = self._padded(words)
        histograms = np.zeros((len(labels), len(REGION_SCALES), N_WORDS + 1))
        shapes = np.zeros((len(labels), len(self.shapes)))
        for row, box in enumerate(labels):
            left, top, right, bottom = map(int, box)
            shape = self.shapes.tolist().index([right - left, bottom - top])
            shapes[row, shape] = 1
            for region, (x0, y0, x1, y1) in enumerate(self._regions[shape]):
                patch = padded[top + y0 : top + y1, left + x0 : left + x1].ravel()
                histograms[row, region] = np.bincount(patch, minlength=N_WORDS + 1) / patch.size
        flat = histograms.reshape(len(labels), len(REGION_SCALES) * (N_WORDS + 1))
        return np.hstack([flat, _SHAPE_SCALE * shapes])

    def scores(self, words: WordMap, weights: FloatArray) -> FloatArray:
        """Every box's score, by shape, top and left; minus infinity where it does not fit."""
        word_weights = weights[: -len(self.shapes)].reshape(len(REGION_SCALES), N_WORDS + 1)
        return _score_boxes(
            _integral_images(self._padded(words), word_weights),
            self._regions,
            _SHAPE_SCALE * weights[-len(self.shapes) :],
            self._positions(words),
        )

    def rivals(
        self, words: WordMap, right: Collection[Box], weights: FloatArray, margin: float
    ) -> list[Box]:
        """The box with the largest cost × (margin + score), and runners-up from other tiles."""
        values, places = _best_of_each_tile(
            self.scores(words, weights), self.shapes, as_array(right), margin
        )
        best = np.argsort(-values, kind="stable")[:_RIVALS_PER_SEARCH]
        return [self._box(*places[tile]) for tile in best if values[tile] > 0]

    def ranked(self, words: WordMap, weights: FloatArray) -> Iterator[Box]:
        """Best first, leaving out each box whose centre lies within a better one."""
        return islice(self._merged(self.scores(words, weights)), MOST_DETECTIONS)

    def _merged(self, scores: FloatArray) -> Iterator[Box]:
        row_maxima = scores.max(axis=2)
        while row_maxima.max() > -np.inf:
            best_shape, top = np.unravel_index(row_maxima.argmax(), row_maxima.shape)
            box = self._box(int(best_shape), scores[best_shape, top].argmax(), top)
            yield box
            for shape, (width, height) in enumerate(self.shapes):
                rows = _centred_within(box[1], box[3], height)
                scores[shape, rows, _centred_within(box[0], box[2], width)] = -np.inf
                row_maxima[shape, rows] = scores[shape, rows].max(axis=1)

    def _box(self, shape: int, left: float | np.integer, top: float | np.integer) -> Box:
        width, height = self.shapes[shape]
        return float(left), float(top), float(left + width), float(top + height)

    def _positions(self, words: WordMap) -> IndexArray:
        return np.maximum(np.array(words.shape[::-1]) - self.shapes + 1, 0)

    def _padded(self, words: WordMap) -> WordMap:
        return np.pad(words, self._border, constant_values=_OUTSIDE)


def _centred_within(start: float, end: float, side: int) -> slice:
    return slice(max(0, int(np.ceil(start - side / 2))), max(0, int(np.floor(end - side / 2)) + 1))


@compiled
def _integral_images(words: WordMap, word_weights: FloatArray) -> FloatArray:
    height, width = words.shape
    integrals = np.zeros((len(word_weights), height + 1, width + 1))
    for region in range(len(word_weights)):
        for y in range(height):
            along_row = 0.0
            for x in range(width):
                along_row += word_weights[region, words[y, x]]
                integrals[region, y + 1, x + 1] = integrals[region, y, x + 1] + along_row
    return integrals


@compiled
def _score_boxes(
    integrals: FloatArray, regions: IndexArray, shape_scores: FloatArray, positions: IndexArray
) -> FloatArray:
    scores = np.empty((len(regions), positions[:, 1].max(), positions[:, 0].max()))
    for shape in range(len(regions)):
        across, down = positions[shape]
        scores[shape, down:] = -np.inf
        for top in range(down):
            row = scores[shape, top]
            row[:across] = shape_scores[shape]
            row[across:] = -np.inf
            for region in range(len(integrals)):
                x0, y0, x1, y1 = regions[shape, region]
                per_pixel = 1.0 / ((x1 - x0) * (y1 - y0))
                upper, lower = integrals[region, top + y0], integrals[region, top + y1]
                # Slices that start at 0 let the compiler use vector instructions.
                upper_left, upper_right = upper[x0:], upper[x1:]
                lower_left, lower_right = lower[x0:], lower[x1:]
                for left in range(across):
                    row[left] += per_pixel * (
                        lower_right[left] - lower_left[left] - upper_right[left] + upper_left[left]
                    )
    return scores


@compiled
def _best_of_each_tile(
    scores: FloatArray, shapes: IndexArray, truth: FloatArray, margin: float
) -> tuple[FloatArray, IndexArray]:
    n_shapes, down, across = scores.shape
    tiles_across = across // _TILE + 1
    values = np.zeros((down // _TILE + 1) * tiles_across)
    places = np.zeros((len(values), 3), dtype=np.intp)
    for shape in range(n_shapes):
        width, height = shapes[shape]
        for top in range(down):
            for column in range(tiles_across):
                tile = top // _TILE * tiles_across + column
                stretch = scores[shape, top, column * _TILE : (column + 1) * _TILE]
                # No cost is over 1, so most boxes are ruled out without working theirs out.
                to_beat = values[tile] - margin
                for step in range(len(stretch)):
                    if stretch[step] > to_beat:
                        left = column * _TILE + step
                        box = (float(left), float(top), float(left + width), float(top + height))
                        value = false_alarm_cost(box, truth) * (margin + stretch[step])
                        if value > values[tile]:
                            values[tile] = value
                            places[tile] = (shape, left, top)
                            to_beat = value - margin
    return values, places
