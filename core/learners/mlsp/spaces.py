"""The label-space protocol, with every answer from the caller's object checked.

A space has ``features(x, labels)``, and either ``labels(x)``, which lists it, or
``ranked(x, weights)``, which yields labels best first. It may add
``rivals(x, right, weights, margin)``: wrong labels that include the one with the largest
λ (margin + w·ψ), if that is positive.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.learners.validation import usable
from subsetlab.core.types import FloatArray

Labels: TypeAlias = frozenset[Hashable]
CostOption: TypeAlias = Sequence[float] | Callable[[Any, Any], float] | None

MAX_RANKED = 100_000


@dataclass(frozen=True)
class Cost:
    """λ(Y, y): a function, or one figure for a miss and one for a false alarm."""

    function: Callable[[Any, Any], float] | None = None
    miss: float = 1.0
    false_alarm: float = 1.0

    @classmethod
    def parse(cls, option: CostOption) -> Self:
        if option is None or callable(option):
            return cls(option)
        pair = list(option) if isinstance(option, Iterable) else []
        if len(pair) != 2 or not all(_is_cost(value) and value > 0 for value in pair):
            raise InputError(
                "cost must be (miss, false_alarm), both above 0, or a function of "
                f"(right_labels, label), not {option!r}."
            )
        return cls(None, float(pair[0]), float(pair[1]))

    def __call__(self, right: Labels, label: Hashable) -> float:
        if self.function is None:
            return self.miss if label in right else self.false_alarm
        value = self.function(right, label)
        if not _is_cost(value):
            raise InputError(f"The cost of label {label!r} is {value!r}, not a number from 0 up.")
        return float(value)

    def signed(self, right: Labels, labels: Sequence[Hashable]) -> tuple[FloatArray, FloatArray]:
        """Each label's sign v and cost λ."""
        signs = np.array([1.0 if label in right else -1.0 for label in labels])
        if self.function is None:
            return signs, np.where(signs > 0, self.miss, self.false_alarm)
        return signs, np.array([self(right, label) for label in labels])


class Space:
    def __init__(self, space: Any, width: int | None = None) -> None:
        self.listed = callable(getattr(space, "labels", None))
        searchable = callable(getattr(space, "ranked", None))
        if not callable(getattr(space, "features", None)) or not (self.listed or searchable):
            raise InputError(
                "label_space needs features(x, labels), and either labels(x) or ranked(x, weights)."
            )
        self._space, self.width = space, width

    def features(self, x: Any, labels: Sequence[Hashable]) -> FloatArray:
        if not labels:
            return np.zeros((0, self.width or 0))
        rows = np.asarray(self._space.features(x, labels), dtype=np.float64)
        if self.width is None and rows.ndim == 2:
            self.width = rows.shape[1]
        if rows.shape != (len(labels), self.width):
            raise InputError(
                f"label_space.features gave shape {rows.shape} for {len(labels)} labels; "
                f"expected one row of {self.width or 'd'} numbers for each."
            )
        if not usable(rows):
            raise InputError("label_space.features gave a value that is not finite.")
        return rows

    def labels(self, x: Any) -> list[Hashable]:
        labels = list(self._space.labels(x))
        if len(_as_labels(labels, "label_space.labels(x)")) < len(labels):
            raise InputError("label_space.labels(x) lists a label twice.")
        return labels

    def table(self, x: Any) -> tuple[list[Hashable], FloatArray]:
        """Every label of an input, and their ψ."""
        labels = self.labels(x)
        return labels, self.features(x, labels)

    def ranked(self, x: Any, weights: FloatArray) -> Iterator[tuple[Hashable, float]]:
        """Labels with w·ψ, best first."""
        previous = np.inf
        for count, label in enumerate(self._space.ranked(x, weights)):
            if count == MAX_RANKED:
                raise LimitError(
                    f"The search went past {MAX_RANKED:,} labels of one input. Let ranked() "
                    "merge near-duplicates, and give the space a rivals() method."
                )
            score = float(self.features(x, [label])[0] @ weights)
            if score > previous + 1e-5 * (1 + abs(score)):
                raise InputError("label_space.ranked must yield labels by falling w·ψ(x, y).")
            previous = score
            yield label, score

    def rivals(
        self, x: Any, right: Labels, weights: FloatArray, margin: float, cost: Cost
    ) -> list[Hashable]:
        """Wrong labels, among them the one with the largest λ (margin + w·ψ) if it is over 0."""
        if self.listed:
            return [label for label in self.labels(x) if label not in right]
        if hasattr(self._space, "rivals"):
            found = self._space.rivals(x, right, weights, margin)
            return [label for label in found if label not in right]
        best, best_value = [], 0.0
        for label, score in self.ranked(x, weights):
            if margin + score <= best_value:
                break
            if label in right:
                continue
            if cost.function is None:
                return [label]
            if (weight := cost(right, label)) > 1:
                raise InputError("Costs must be at most 1 when labels are searched by rank.")
            if weight * (margin + score) > best_value:
                best, best_value = [label], weight * (margin + score)
        return best


def check_label_sets(inputs: Iterable[Any], answers: Any) -> tuple[list[Any], list[Labels]]:
    inputs = list(inputs)
    truths = [_as_labels(answer, f"The answer of example {i}") for i, answer in enumerate(answers)]
    if len(inputs) != len(truths):
        raise InputError(f"Got {len(inputs)} inputs but {len(truths)} sets of labels.")
    if not inputs:
        raise InputError("There are no examples: pass at least one input and its labels.")
    return inputs, truths


def in_order(labels: Labels) -> list[Hashable]:
    """An order that does not change with Python's hash seed."""
    return sorted(labels, key=repr)


def _as_labels(labels: Any, what: str) -> Labels:
    try:
        if not isinstance(labels, str | bytes | Mapping):
            return frozenset(labels)
    except TypeError:
        pass
    raise InputError(f"{what} must be a collection of hashable labels, such as strings or tuples.")


def _is_cost(value: object) -> bool:
    return isinstance(value, Real | np.bool_) and 0 <= float(value) < np.inf
