"""What a model has learned, in sentences, with items that show it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from subsetlab.core.learners.set_terms.branches import Mixture
from subsetlab.core.learners.set_terms.context import Typicality
from subsetlab.core.learners.set_terms.features import row_keys, squared_distances
from subsetlab.core.learners.set_terms.model import SetTerms
from subsetlab.core.learners.set_terms.sizes import SizeRule
from subsetlab.core.learners.set_terms.variety import Interaction
from subsetlab.core.learners.subset_learner import best_first
from subsetlab.core.types import FloatArray

Place: TypeAlias = tuple[int, int]  # a set, and an item in it
Group: TypeAlias = tuple[str, list[Place]]

TILES = 6
MAX_SETS = 60  # the latest are searched for examples
CLEAR_EVIDENCE = 3.0  # the log Bayes factor from which a preference is claimed
SIZE_FINDINGS = {
    "count": ("size", "You pick about {target:.0f} whatever is shown."),
    "share": ("size", "You pick about {target:.0%} of a grid whatever is shown."),
    "at most": ("size", "You pick at most {target:.0f}, however many would do."),
    "above mean": ("context", "Your standard rises and falls with what the grid offers."),
    "near best": ("context", "You pick what comes close to the best in the grid."),
}


class Finding(NamedTuple):
    kind: str  # "items", "size", "context", "variety" or "sameness"
    sentence: str
    groups: list[Group]


NO_PREFERENCE = Finding("items", "Nothing so far shows that you prefer one kind to another.", [])


class Shown(NamedTuple):
    number: int
    coordinates: FloatArray
    keys: list[bytes]
    scores: FloatArray


def explain(
    terms: SetTerms | None,
    rule: SizeRule | None,
    sets: Mapping[int, FloatArray],
    scores: Sequence[FloatArray],
    utilities: Sequence[FloatArray],
    evidence: float | None,
) -> list[Finding]:
    """A finding or more for each term in use, illustrated from ``sets``, which go by number.

    For each set, ``scores`` are above 0 for the model's picks, and ``utilities`` rank its items.
    ``evidence`` is the log Bayes factor for the utilities on held-out picks; older files have none.
    """
    shown = [
        Shown(number, terms.space.coordinates(x) if terms else x, row_keys(x).tolist(), own)
        for (number, x), own in zip(sets.items(), scores, strict=True)
    ]
    findings = list(_branches(terms.mixture, shown)) if terms and terms.mixture else []
    if terms and terms.context:
        findings.append(Finding("context", _context(terms, shown), _contrasts(shown)))
    if rule and rule.kind in SIZE_FINDINGS:
        kind, sentence = SIZE_FINDINGS[rule.kind]
        groups = [("The model's picks from one grid", _picks(one)) for one in shown[-2:]]
        findings.append(Finding(kind, sentence.format(target=rule.target), groups))
    if terms and terms.interaction:
        findings += _interactions(terms.interaction, shown, utilities)
    if not (terms and terms.mixture):
        clear = evidence is None or evidence > CLEAR_EVIDENCE
        findings.append(_items(shown, utilities, bool(findings)) if clear else NO_PREFERENCE)
    return [one._replace(groups=[group for group in one.groups if group[1]]) for one in findings]


def _items(shown: Sequence[Shown], utilities: Sequence[FloatArray], set_matters: bool) -> Finding:
    sentence = "Other things being equal, you prefer the first kind to the second."
    if not set_matters:
        sentence = "Nothing so far shows that your picks depend on the rest of the grid."
    groups = [
        ("Most likely to be picked", _highest(shown, utilities)),
        ("Least likely", _highest(shown, [-utility for utility in utilities])),
    ]
    return Finding("items", sentence, groups)


def _context(terms: SetTerms, shown: Sequence[Shown]) -> str:
    """The sentence for what the context features add to the items' scores."""
    added, dominance, central = [], [], []
    for one in shown:
        parts = [(term, term.features.transform(one.coordinates)) for term in terms.context]
        total = np.sum([columns @ term.weights for term, columns in parts], axis=0)
        added += list(total - total.mean())
        distance = np.linalg.norm(one.coordinates - one.coordinates.mean(axis=0), axis=1)
        central += list(distance.mean() - distance)
        for term, columns in parts:
            if isinstance(term.features, Typicality):
                dominance += list(columns[:, -1] * term.weights[-1])
    if dominance and min(dominance) < 0 and np.std(dominance) > np.std(added) / 2:
        return "You pass over an item when another in the grid is better in every way."
    correlation = np.dot(added, central) / (np.linalg.norm(added) * np.linalg.norm(central) + 1e-12)
    if correlation < -0.4:
        return "You pick what stands out from the rest of the grid."
    if correlation > 0.4:
        return "You pick what is typical of the grid."
    return "What you look for in an item shifts with the rest of the grid."


def _contrasts(shown: Sequence[Shown]) -> list[Group]:
    groups = []
    for one in shown[-2:]:
        worst = best_first(-one.scores)[:TILES]
        passed = [(one.number, int(i)) for i in worst if one.scores[i] <= 0]
        groups += [("Picked from one grid", _picks(one)), ("Passed over in that grid", passed)]
    return groups


def _picks(one: Shown) -> list[Place]:
    return [(one.number, int(i)) for i in best_first(one.scores)[: 2 * TILES] if one.scores[i] > 0]


def _highest(
    shown: Sequence[Shown], values: Sequence[FloatArray], above: float = -np.inf
) -> list[Place]:
    """Where the distinct items with the highest values are."""
    entries = [
        (-value[item], one.keys[item], (one.number, int(item)))
        for one, value in zip(shown, values, strict=True)
        for item in best_first(value)[:TILES]
        if value[item] > above
    ]
    places: dict[bytes, Place] = {}
    for _, key, place in sorted(entries):
        places.setdefault(key, place)
    return list(places.values())[:TILES]


def _branches(model: Mixture, shown: Sequence[Shown]) -> Iterator[Finding]:
    """For each branch, the items that tip a set towards it and the items it then picks."""
    count = len(model.experts)
    probabilities = [model.item_probabilities(one.coordinates) for one in shown]
    influences = [model.gate.influences(one.coordinates) for one in shown]
    for branch in range(count):
        own = [one[branch] - 0.1 * one.mean(axis=0) for one in probabilities]
        picks = _highest(shown, own, above=0.05)
        opening = (
            "In grids with more like these" if branch == 0 else "In grids with more like those"
        )
        outcome = "the kind shown beside them" if picks or not shown else "next to nothing"
        sentence = f"{opening}, you pick {outcome}."
        if branch == 0:
            sentence = f"You pick in {count} different ways, depending on the grid. {sentence}"
        groups = [
            (
                "When the grid has more like these",
                _highest(shown, [p[branch] for p in influences], 0),
            ),
            ("you pick these", picks),
        ]
        yield Finding("context", sentence, groups)


def _interactions(
    interaction: Interaction, shown: Sequence[Shown], utilities: Sequence[FloatArray]
) -> Iterator[Finding]:
    for kind, sign in (("variety", -1), ("sameness", 1)):
        overall, *separately = sign * interaction.effects > 0
        features = [str(number) for number in np.flatnonzero(separately) + 1]
        if not overall and not features:
            continue
        named = f"feature{'s' * (len(features) > 1)} {', '.join(features)}"
        if kind == "variety":
            sentence = "You avoid near-duplicates" if overall else "You like your picks to differ"
            sets = zip(shown, utilities, strict=True)
            pairs = sorted(pair for one in sets for pair in _crowded_out(interaction, *one))
            groups = [("The first is picked, so the second is not", p) for _, p in pairs[:3]]
        else:
            sentence = "You pick items that are alike"
            groups = [("Picked together", _picks(one)) for one in shown[-2:]]
        detail = f"{', above all' if overall else ''} in {named}" if features else ""
        yield Finding(kind, f"{sentence}{detail}.", groups)


def _crowded_out(
    interaction: Interaction, one: Shown, utility: FloatArray
) -> Iterator[tuple[float, list[Place]]]:
    """The best unpicked item that has a picked rival, and that rival, by their distance."""
    picked, others = np.flatnonzero(one.scores > 0), np.flatnonzero(one.scores <= 0)
    if len(picked) and len(others):
        between = interaction.between(one.coordinates)[picked][:, others]
        merited = np.minimum(utility[others] - utility[picked].min(), 0)
        first, second = np.unravel_index((merited - between).argmax(), between.shape)
        pair = [int(picked[first]), int(others[second])]
        points = interaction.similarity.points(one.coordinates[pair])
        distance = squared_distances(points, points)[0, 1]
        yield float(distance), [(one.number, item) for item in pair]
