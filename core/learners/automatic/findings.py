"""What the model has learned, in sentences, with items that show it."""

from collections.abc import Iterator, Sequence

import numpy as np

from subsetlab.core.learners.automatic.model import Model
from subsetlab.core.learners.automatic.set_terms import SetTerms
from subsetlab.core.learners.automatic.sizes import SizeRule
from subsetlab.core.learners.setaware import explanations
from subsetlab.core.learners.setaware.explanations import Finding, Shown
from subsetlab.core.learners.setaware.space import row_keys
from subsetlab.core.types import FloatArray

SIZES = {
    "count": "You pick about {aim:.0f} whatever is shown.",
    "share": "You pick about {aim:.0%} of a grid whatever is shown.",
    "at most": "You pick at most {aim:.0f}, however many would do.",
    "above mean": "Your standard rises and falls with what the grid offers.",
    "near best": "You pick what comes close to the best in the grid.",
}


def explain(
    model: Model, sets: dict[int, FloatArray], scores: Sequence[FloatArray], person: str | None
) -> list[Finding]:
    """``scores`` are above 0 for the model's picks from ``sets``, which go by their numbers."""
    terms = model.set_terms
    shown = [
        Shown(index, terms.space.coordinates(x) if terms else x, row_keys(x).tolist(), score)
        for (index, x), score in zip(sets.items(), scores, strict=True)
    ]
    findings = list(_size(model.size_rules[model.row(person)], shown))
    if terms and terms.branching:
        return explanations.tidy([*explanations.branches(terms.branching, shown), *findings])
    if terms and terms.standing:
        findings.append(Finding("context", _standing(terms, shown), explanations.contrasts(shown)))
    worths = [model.utility(items, person) for items in sets.values()]
    if terms and terms.metric and terms.interaction:
        alike = [one._replace(coordinates=terms.metric.apply(one.coordinates)) for one in shown]
        findings += explanations.interactions(terms.interaction, alike, worths)
    return explanations.tidy([*findings, explanations.likings(shown, worths, bool(findings))])


def _size(rule: SizeRule, shown: Sequence[Shown]) -> Iterator[Finding]:
    if rule.kind in SIZES:
        sentence = SIZES[rule.kind].format(aim=rule.aim)
        yield Finding("size", sentence, explanations.predictions(shown))


def _standing(terms: SetTerms, shown: Sequence[Shown]) -> str:
    assert terms.standing is not None
    columns = np.vstack([terms.standing.columns(one.coordinates) for one in shown])
    typicality, dominance = columns[:, :-1] @ terms.weights[:-1], columns[:, -1] * terms.weights[-1]
    if dominance.std() > typicality.std():
        if terms.weights[-1] < 0:
            return "You pass over an item when another in the grid is better in every way."
        return "What you look for in an item shifts with the rest of the grid."
    if typicality @ columns[:, -2] < 0:
        return "You pick what stands out from the rest of the grid."
    return "You pick what is typical of the grid."
