"""Sort a whole collection into keepers and rejects, always knowing who decided."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from subsetlab.core.images import likeness
from subsetlab.core.storage.journal import Journal
from subsetlab.core.types import FloatArray
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.insight import Ranking, ranking
from subsetlab.core.workflows.labelling import Labeller
from subsetlab.core.workflows.trainer import Trained

GROUPINGS = {"off": "Keep them all", "bursts": "One of each burst", "similar": "One of each look"}
VIEWS = {"Best first": None, "Keepers": True, "Rejects": False}
_LIKENESS = {"bursts": likeness.BURST, "similar": likeness.SIMILAR}


@dataclass(frozen=True)
class Culling:
    budget: int | None = None  # None: as many as are liked
    grouping: str = "off"


@dataclass(frozen=True)
class Verdict:
    item: int
    score: float | None  # None until its features are ready
    model_pick: bool | None
    person_pick: bool | None  # None if the person has not seen it
    keep: bool | None = None
    reason: str = "not scored yet"
    twin: int | None = None  # the image that stands for its group of near-duplicates

    @property
    def decided_by(self) -> Literal["person", "model", ""]:
        if self.keep is None:
            return ""
        return "person" if self.keep == self.person_pick else "model"


def culling(journal: Journal) -> Culling:
    return Culling(**journal.value("culling", {}))


def change_culling(journal: Journal, wanted: Culling) -> None:
    if wanted != culling(journal):
        journal.store(culling=asdict(wanted))


def review(journal: Journal, shown: Sequence[Verdict], kept: frozenset[int]) -> None:
    """Record the verdicts that the person has turned round. They are final, and not trained on."""
    changed = [verdict.item for verdict in shown if (verdict.item in kept) != bool(verdict.keep)]
    if changed:
        journal.record("reviewed", keep=kept.intersection(changed), reject=set(changed) - kept)


def reviewed(journal: Journal) -> dict[int, bool]:
    final: dict[int, bool] = {}
    for event in journal.events("reviewed"):
        final |= dict.fromkeys(event.detail["keep"], True)
        final |= dict.fromkeys(event.detail["reject"], False)
    return final


def verdicts(labeller: Labeller, trained: Trained) -> list[Verdict]:
    """A verdict for every image, best score first, then those not yet scored."""
    journal, collection = labeller.journal, labeller.collection
    wanted, final = culling(journal), reviewed(journal)
    person = {item: item in grid.picked for grid in journal.answered() for item in grid.deal.items}
    person |= final
    ranked = ranking(trained)
    scored = zip(ranked.items.tolist(), ranked.scores.tolist(), ranked.picks.tolist(), strict=True)
    found = {item: Verdict(item, score, pick, person.get(item)) for item, score, pick in scored}
    for item in range(len(collection.items)):
        found.setdefault(item, Verdict(item, None, None, person.get(item)))
    groups = _groups(collection, ranked, wanted.grouping) if wanted.grouping in _LIKENESS else {}
    return decide(list(found.values()), final, groups, wanted.budget)


def decide(
    best_first: Sequence[Verdict],
    final: Mapping[int, bool],
    groups: Mapping[int, int],
    budget: int | None,
) -> list[Verdict]:
    """Reviewed images come first, then the person's picks, then the model's, each by score."""

    def precedence(verdict: Verdict) -> int:
        return 0 if verdict.item in final else {True: 1, None: 2, False: 3}[verdict.person_pick]

    decided: dict[int, Verdict] = {}
    kept_of_group: dict[int, int] = {}
    kept = 0
    for verdict in sorted(best_first, key=precedence):
        group = groups.get(verdict.item, verdict.item)
        twin = kept_of_group.get(group)
        keep: bool | None
        if verdict.item in final:
            keep, reason = final[verdict.item], "reviewed"
        else:
            keep, reason = _ruling(verdict, twin is not None, budget, kept)
        if keep:
            kept += 1
            kept_of_group.setdefault(group, verdict.item)
        decided[verdict.item] = replace(verdict, keep=keep, reason=reason, twin=twin)
    return [decided[verdict.item] for verdict in best_first]


def in_view(all_verdicts: Sequence[Verdict], view: str) -> list[Verdict]:
    return [verdict for verdict in all_verdicts if VIEWS[view] in (None, verdict.keep)]


def bursts(all_verdicts: Sequence[Verdict]) -> list[list[Verdict]]:
    """Each keeper that has near-duplicates, followed by them."""
    by_item = {verdict.item: verdict for verdict in all_verdicts}
    groups: dict[int, list[Verdict]] = {}
    for verdict in all_verdicts:
        if verdict.twin is not None:
            groups.setdefault(verdict.twin, [by_item[verdict.twin]]).append(verdict)
    return list(groups.values())


def _ruling(
    verdict: Verdict, has_kept_twin: bool, budget: int | None, kept: int
) -> tuple[bool | None, str]:
    if verdict.person_pick is False:
        return False, "passed over"
    if verdict.person_pick is None and verdict.score is None:
        return None, "not scored yet"
    if has_kept_twin:
        return False, "near-duplicate"
    if budget is not None and kept >= budget:
        return False, "over budget"
    if verdict.person_pick:
        return True, "picked"
    if verdict.model_pick:
        return True, "predicted"
    return (False, "low score") if budget is None else (True, "fills the budget")


def _groups(collection: Collection, ranked: Ranking, grouping: str) -> dict[int, int]:
    """Each scored item's group. It depends on the images alone, so labelling never regroups."""
    leaders = _leaders(collection, len(collection.items), _LIKENESS[grouping])
    return {item: leaders[item] for item in ranked.items.tolist()}


@lru_cache(maxsize=2)
def _leaders(collection: Collection, count: int, threshold: float) -> list[int]:
    # In the order of their names, so that a burst's frames arrive one after another.
    order = sorted(range(count), key=lambda item: collection.items[item].name)
    leaders = likeness.group(_signatures(collection, count)[order], threshold)
    leader_of = {item: order[leader] for item, leader in zip(order, leaders, strict=True)}
    return [leader_of[item] for item in range(count)]


@lru_cache(maxsize=1)
def _signatures(collection: Collection, count: int) -> FloatArray:
    return np.array([likeness.signature(collection.catalog.preview(item)) for item in range(count)])
