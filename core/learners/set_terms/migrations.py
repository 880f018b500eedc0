"""The parts of version 1 model files, converted to today's as they are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from subsetlab.core.learners.set_terms.branches import Mixture
from subsetlab.core.learners.set_terms.context import Density, Products, Ranks, Typicality
from subsetlab.core.learners.set_terms.features import Features, Linear, Space
from subsetlab.core.learners.set_terms.model import SetTerms, Term
from subsetlab.core.learners.set_terms.scorers import Scorer
from subsetlab.core.learners.set_terms.sizes import SizeRule
from subsetlab.core.learners.set_terms.variety import MAX_SEPARATE, Interaction, Similarity
from subsetlab.core.types import FloatArray


@dataclass(frozen=True)
class BoundedSizeRule:
    """The set-aware SVM's size rule in version 1. No `SizeRule` gives exactly its counts."""

    kind: str
    value: float
    least: int
    most: int  # -1 for no limit

    def count(self, gains: FloatArray) -> int:
        """``gains`` are in the order that the items would be taken."""
        if self.kind == "above_mean":
            gains = (gains - gains.mean()) / max(float(gains.std()), 1e-12)
        elif self.kind == "near_best":
            gains = gains - gains[0]
        if self.kind in ("count", "share"):
            count = int(self.value * (len(gains) if self.kind == "share" else 1) + 0.5)
        elif self.kind == "until":
            count = int((np.minimum.accumulate(gains) > self.value).sum())
        else:
            count = int(np.append(0, np.cumsum(gains - self.value)).argmax())
        return min(max(count, self.least), len(gains), len(gains) if self.most < 0 else self.most)

    def nearest(self) -> SizeRule:
        """The rule of today's that is described in the same words."""
        if self.kind in ("level", "until") and self.most >= 0:
            return SizeRule("at most", target=self.most)
        return SizeRule(self.kind.replace("_", " "), target=self.value)


def _interaction(
    lens: FloatArray, separate: bool, weights: FloatArray, leanings: FloatArray
) -> Interaction:
    return Interaction(Similarity(None, lens, separate), weights, leanings)


def _automatic_terms(
    space: Space,
    branching: Any,
    slope: float,
    level: float,
    standing: Typicality | None,
    weights: FloatArray,
    metric: Any,
    interaction: Interaction | None,
) -> SetTerms:
    if interaction:
        similarity = replace(interaction.similarity, projection=metric.projection)
        interaction = replace(interaction, similarity=similarity)
    terms = (Term(standing, weights),) if standing else ()
    mixture = branching and Mixture(branching.experts, branching.gate)
    return SetTerms(space, slope, level, terms, interaction, mixture)


def _set_aware_model(space: Space, chooser: Any) -> tuple[Scorer, SetTerms, Any]:
    """The item scorer, the set terms and the size rule, from any of the three kinds of chooser."""
    if hasattr(chooser, "threshold"):
        return chooser.scorer, SetTerms(space, level=-chooser.threshold), None
    item = space.coordinates(space.mean[None])
    unused = Scorer(None, np.zeros(item.shape[1]), 0.0)
    if hasattr(chooser, "gate"):
        mixture = Mixture(chooser.experts, chooser.gate)
        return unused, SetTerms(space, mixture=mixture), chooser.size_rule
    separate = not space.wide and item.shape[1] <= MAX_SEPARATE
    context: dict[str, Features] = {
        "crowd": Density(Similarity(None, chooser.lens, separate)),
        "ranks": Ranks(space.wide),
        "products": Products(space.wide),
    }
    groups: list[Features] = [Linear(chooser.directions), *chooser.curves]
    groups += [context[kind] for kind in chooser.standings]
    edges = np.cumsum([group.transform(item).shape[1] for group in groups])
    terms = tuple(map(Term, groups, np.split(chooser.weights, edges[:-1])))
    return unused, SetTerms(space, terms=terms, interaction=chooser.interaction), chooser.size_rule


VERSION_1: dict[str, Callable[..., Any]] = {
    "model": _set_aware_model,
    "set_terms": _automatic_terms,
    "interaction": _interaction,
    # These are only ever inside one of the above, which takes them apart.
    **dict.fromkeys(("alone", "ranking", "branching", "metric"), SimpleNamespace),
}
