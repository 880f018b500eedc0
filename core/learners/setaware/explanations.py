"""What a trained model has learned, in sentences, with items that show it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from subsetlab.core.learners.setaware.branches import Branching
from subsetlab.core.learners.setaware.choices import best_first
from subsetlab.core.learners.setaware.estimator import SetAwareSVM, learned
from subsetlab.core.learners.setaware.ranking import Interaction, Ranking
from subsetlab.core.learners.setaware.sizes import UNLIMITED, SizeRule
from subsetlab.core.learners.setaware.space import row_keys, squared_distances
from subsetlab.core.learners.validation import GroundSets, check_ground_sets
from subsetlab.core.types import FloatArray

Place: TypeAlias = tuple[int, int]  # a set, and an item in it
Group: TypeAlias = tuple[str, list[Place]]

TILES = 6
MOST_SETS = 60  # the latest are searched for examples
RELATIVE = ("above_mean", "near_best")


class Finding(NamedTuple):
    kind: str  # "items", or one of the mechanisms
    sentence: str
    groups: list[Group]


class Shown(NamedTuple):
    number: int
    coordinates: FloatArray
    keys: list[bytes]
    scores: FloatArray


def mechanisms(model: SetAwareSVM) -> tuple[str, ...]:
    """Which of context, size, variety and sameness the model uses."""
    chooser = learned(model).chooser
    rule = chooser.size_rule if isinstance(chooser, Ranking | Branching) else None
    ranking = chooser if isinstance(chooser, Ranking) else None
    leanings = ranking.interaction.leanings if ranking and ranking.interaction else np.zeros(1)
    used = {
        "context": isinstance(chooser, Branching) or bool(ranking and _compares(ranking)),
        "size": bool(rule and _size_sentence(rule)),
        "variety": (leanings < 0).any(),
        "sameness": (leanings > 0).any(),
    }
    return tuple(name for name, present in used.items() if present)


def explain(model: SetAwareSVM, ground_sets: GroundSets) -> list[Finding]:
    """One finding or more for each mechanism, illustrated from ``ground_sets``."""
    parts, used = learned(model), mechanisms(model)
    sets = list(enumerate(check_ground_sets(ground_sets, model.n_features_in_)))
    shown = [
        Shown(index, parts.space.coordinates(x), row_keys(x).tolist(), parts.scores(x))
        for index, x in sets[-MOST_SETS:]
        if len(x)
    ]
    chooser = parts.chooser
    findings: list[Finding] = []
    if isinstance(chooser, Branching):
        findings += branches(chooser, shown)
    if isinstance(chooser, Ranking) and _compares(chooser):
        findings.append(_comparison(chooser, shown))
    if isinstance(chooser, Ranking | Branching) and chooser.size_rule and "size" in used:
        findings.append(Finding("size", _size_sentence(chooser.size_rule), predictions(shown)))
    if isinstance(chooser, Ranking) and chooser.interaction:
        worths = [chooser.worth(one.coordinates) for one in shown]
        findings += interactions(chooser.interaction, shown, worths)
    if not isinstance(chooser, Branching):
        findings.append(likings(shown, [one.scores for one in shown], bool(used)))
    return tidy(findings)


def tidy(findings: Sequence[Finding]) -> list[Finding]:
    return [one._replace(groups=[group for group in one.groups if group[1]]) for one in findings]


def likings(shown: Sequence[Shown], worths: Sequence[FloatArray], set_matters: bool) -> Finding:
    sentence = "Other things being equal, you prefer the first kind to the second."
    if not set_matters:
        sentence = "Nothing so far shows that your picks depend on the rest of the grid."
    groups = [
        ("Most likely to be picked", _highest(shown, worths)),
        ("Least likely", _highest(shown, [-worth for worth in worths])),
    ]
    return Finding("items", sentence, groups)


def predictions(shown: Sequence[Shown]) -> list[Group]:
    return [("The model's picks from one grid", _picks(one)) for one in shown[-2:]]


def _compares(ranking: Ranking) -> bool:
    return bool(ranking.standings) or ranking.size_rule.kind in RELATIVE


def _size_sentence(rule: SizeRule) -> str:
    if rule.kind == "count":
        return f"You pick about {rule.value:.0f} whatever is shown."
    if rule.kind == "share":
        return f"You pick about {rule.value:.0%} of a grid whatever is shown."
    if rule.most == UNLIMITED:
        return ""
    if rule.least == 0:
        return f"You pick at most {rule.most}, however many would do."
    return f"You pick between {rule.least} and {rule.most}, however many would do."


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


def branches(model: Branching, shown: Sequence[Shown]) -> Iterator[Finding]:
    """For each branch, the items that tip a set towards it and the items it then picks."""
    count = len(model.experts)
    chances = [model.item_chances(one.coordinates) for one in shown]
    pulls = [model.gate.pulls(one.coordinates) for one in shown]
    for branch in range(count):
        own = [one[branch] - 0.1 * one.mean(axis=0) for one in chances]
        picks = _highest(shown, own, above=0.05)
        opening = (
            "In grids with more like these" if branch == 0 else "In grids with more like those"
        )
        outcome = "the kind shown beside them" if picks or not shown else "next to nothing"
        sentence = f"{opening}, you pick {outcome}."
        if branch == 0:
            sentence = f"You pick in {count} different ways, depending on the grid. {sentence}"
        groups = [
            ("When the grid has more like these", _highest(shown, [p[branch] for p in pulls], 0)),
            ("you pick these", picks),
        ]
        yield Finding("context", sentence, groups)


def _comparison(model: Ranking, shown: Sequence[Shown]) -> Finding:
    typical = [-np.linalg.norm(x.coordinates - x.coordinates.mean(axis=0), axis=1) for x in shown]
    agreement = [
        np.corrcoef(one.scores, central)[0, 1]
        for one, central in zip(shown, typical, strict=True)
        if min(np.ptp(one.scores), np.ptp(central)) > 1e-9
    ]
    leaning = np.mean(agreement) if agreement and model.standings else 0
    if leaning < -0.5:
        sentence = "You pick what stands out from the rest of the grid."
    elif leaning > 0.5:
        sentence = "You pick what is typical of the grid."
    elif model.standings:
        sentence = "What you look for in an item shifts with the rest of the grid."
    else:
        sentence = "Your standard rises and falls with what the grid offers."
    return Finding("context", sentence, contrasts(shown))


def contrasts(shown: Sequence[Shown]) -> list[Group]:
    groups = []
    for one in shown[-2:]:
        passed = [
            (one.number, int(i)) for i in best_first(-one.scores)[:TILES] if one.scores[i] <= 0
        ]
        groups += [("Picked from one grid", _picks(one)), ("Passed over in that grid", passed)]
    return groups


def interactions(
    interaction: Interaction, shown: Sequence[Shown], worths: Sequence[FloatArray]
) -> Iterator[Finding]:
    for kind, sign in (("variety", -1), ("sameness", 1)):
        overall, *separately = sign * interaction.leanings > 0
        features = [str(number) for number in np.flatnonzero(separately) + 1]
        if not overall and not features:
            continue
        named = f"feature{'s' * (len(features) > 1)} {', '.join(features)}"
        if kind == "variety":
            sentence = "You avoid near-duplicates" if overall else "You like your picks to differ"
            sets = zip(shown, worths, strict=True)
            pairs = sorted(pair for one in sets for pair in _crowded_out(interaction, *one))
            groups = [("The first is picked, so the second is not", p) for _, p in pairs[:3]]
        else:
            sentence = "You pick items that are alike"
            groups = [("Picked together", _picks(one)) for one in shown[-2:]]
        detail = f"{', above all' if overall else ''} in {named}" if features else ""
        yield Finding(kind, f"{sentence}{detail}.", groups)


def _crowded_out(
    interaction: Interaction, one: Shown, worth: FloatArray
) -> Iterator[tuple[float, list[Place]]]:
    """The best unpicked item that has a picked rival, and that rival, by their distance."""
    picked, others = np.flatnonzero(one.scores > 0), np.flatnonzero(one.scores <= 0)
    if len(picked) and len(others):
        between = interaction.between(one.coordinates)[picked][:, others]
        merited = np.minimum(worth[others] - worth[picked].min(), 0)
        first, second = np.unravel_index((merited - between).argmax(), between.shape)
        pair = [int(picked[first]), int(others[second])]
        distance = squared_distances(one.coordinates[pair], one.coordinates[pair])[0, 1]
        yield float(distance), [(one.number, item) for item in pair]
