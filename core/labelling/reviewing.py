"""Checking labels: the model's matches in bulk, one's own that it doubts, and a random audit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from subsetlab.core.cycle.loop import items_at
from subsetlab.core.cycle.record import Answer, Grid, ShownGrid
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import audit
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.labels import Labels, label_collection
from subsetlab.core.projects.grid_format import checksum, to_json
from subsetlab.core.types import IndexArray

PAGE = 96
_SURE = 0.8
_DOUBTED_BELOW = 0.1  # the held-out probability of the label that was given


@dataclass(frozen=True)
class Page:
    """A large grid that starts with ticks. It enters the journal only when it is submitted."""

    items: tuple[int, ...]
    ticked: frozenset[int]
    suggested: bool  # whether the ticks are the model's, and not the person's own
    total: int  # on this page and those after it
    token: str

    @classmethod
    def first_of(
        cls, labeller: Labeller, labels: Labels, rows: IndexArray, suggested: bool
    ) -> Self:
        items = tuple(rows[:PAGE].tolist())
        token = f"{checksum(to_json(items))}{_version(labeller)}"
        ticked = frozenset(item for item in items if labels.label[item])
        return cls(items, ticked, suggested, len(rows), token)


def sure_matches(labeller: Labeller, labels: Labels) -> Page:
    """The unseen images that the model is sure are matches, surest first."""
    rows = np.flatnonzero(labels.by_model & (labels.model_probability > _SURE))
    rows = rows[np.argsort(-labels.model_probability[rows], kind="stable")]
    return Page.first_of(labeller, labels, rows, suggested=True)


def doubted(labeller: Labeller, labels: Labels) -> Page:
    """The person's labels that the model finds least likely, and that had no second look."""
    agreement = np.where(labels.label, labels.model_probability, 1 - labels.model_probability)
    doubts = labels.by_person & (agreement < _DOUBTED_BELOW)
    for grid in _reviews(labeller):
        doubts[list(set(grid.items) - (grid.answer.accepted if grid.answer else set()))] = False
    rows = np.flatnonzero(doubts)
    rows = rows[np.argsort(agreement[rows], kind="stable")]
    return Page.first_of(labeller, labels, rows, suggested=False)


def submit(labeller: Labeller, page: Page, token: str, positions: list[int]) -> None:
    """Store a page, unless it has been stored already or has changed since it was shown."""
    with labeller.journal.database.transaction():
        if token != page.token or not token.endswith(_version(labeller)):
            for last in _reviews(labeller)[-1:]:
                sent_again = token.startswith(f"{checksum(to_json(last.items))}.")
                if sent_again and last.picked == items_at(last.items, positions):
                    return
            raise InputError("The labels changed in another tab, so that page was not saved.")
        picked = items_at(page.items, positions)
        accepted = picked if page.suggested else frozenset()
        stars = page.ticked if page.suggested else None
        answer = Answer(picked, None, stars, bool(accepted), accepted)
        labeller.journal.add([(ShownGrid(page.items, "review"), answer)])


def can_undo(labeller: Labeller) -> bool:
    return any(grid.shown.sampler == "review" for grid in labeller.journal.answered()[-1:])


def undo(labeller: Labeller, token: str) -> None:
    """Delete the last page, if the page with this token is still the one that follows it."""
    with labeller.journal.database.transaction():
        if can_undo(labeller) and token.endswith(_version(labeller)):
            labeller.journal.delete(labeller.journal.answered()[-1].id)


def audit_size(labeller: Labeller, goal: audit.Goal, confidence: int) -> int:
    """The number of images that an audit would show, in whole grids where there are enough."""
    labels, size = _to_audit(labeller), labeller.settings.grid_size
    by_person, by_model, matches = _counts(labels)
    needed = max(audit.sample_size(goal, by_person, by_model, matches, confidence), 1)
    return min(-(-needed // size) * size, by_model)


def start_audit(labeller: Labeller, goal: audit.Goal, confidence: int) -> None:
    """Fix the sample, whose grids the cycle then shows before any other."""
    journal, labels, last = labeller.journal, _to_audit(labeller), labeller.audit()
    if last and last.running:
        return
    if not (size := audit_size(labeller, goal, confidence)):
        raise InputError("You have labelled every image, so there is nothing to check.")
    rng = np.random.default_rng([labeller.settings.seed, last.number if last else 0, 2])
    sample = rng.choice(np.flatnonzero(labels.by_model), size, replace=False)
    with journal.database.transaction():
        journal.replace_open_grid()
        plan = audit.Plan(
            sample.tolist(),
            sample[labels.label[sample]].tolist(),
            *_counts(labels),
            confidence,
            max(grid.id for grid in journal.grids()),
            audit.basis(journal.answered(), labeller.conditions()),
        )
        journal.record("audit", **plan._asdict())


def stop_audit(labeller: Labeller) -> None:
    """Its answers stay as labels, and nothing is claimed from them."""
    if (last := labeller.audit()) and last.running:
        labeller.journal.record("audit stopped", audit=last.number)
        labeller.journal.withdraw()


def _to_audit(labeller: Labeller) -> Labels:
    labels = label_collection(labeller, keep_audited=False)
    if labels is None or (labels.source != "").sum() < labeller.collection.count:
        raise InputError("An audit needs some labels, and the features of every image.")
    return labels


def _counts(labels: Labels) -> tuple[int, int, int]:
    return int(labels.by_person.sum()), int(labels.by_model.sum()), int(labels.label.sum())


def _reviews(labeller: Labeller) -> list[Grid]:
    return [grid for grid in labeller.journal.answered() if grid.shown.sampler == "review"]


def _version(labeller: Labeller) -> str:
    """Changes whenever a page is stored or undone, and never comes back."""
    stored = sum(grid.shown.sampler == "review" for grid in labeller.journal.grids())
    return f".{stored}.{len(_reviews(labeller))}"
