"""The cycle on a collection of images, with a journal for its record."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from subsetlab.core.cycle.loop import Cycle, Plan, SharedModel
from subsetlab.core.cycle.record import (
    MAX_GRID,
    MAX_PROMPT,
    MIN_GRID,
    OFF,
    Grid,
    Settings,
    ShownGrid,
)
from subsetlab.core.errors import InputError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.labelling.audit import Audit, latest_audit
from subsetlab.core.labelling.hints import HintStore
from subsetlab.core.learners.registry import LEARNERS
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.journal import Journal

FEATURE_CHOICES = {
    "auto": "Automatic",
    "auto-1": "Automatic, without SigLIP 2",
    **{name: kind.title for name, kind in KINDS.items()},
}
SAMPLER_CHOICES = {
    "random": "Learn my taste",
    "mixed": "Learn my taste, asking about uncertain images too",
    "likeliest": "Find every one",
}
MIN_C, MAX_C = 1e-6, 1e4


def learner_titles() -> dict[str, str]:
    """By name. Asked each time, since a student's learner may have joined the registry."""
    return {name: learner.title for name, learner in LEARNERS.items()}


def learner_choices() -> dict[str, str]:
    return {**learner_titles(), OFF: "Off: only collect picks"}


class Labeller(Cycle):
    """One person labelling one collection. A pick is on disk when ``submit`` returns."""

    def __init__(
        self,
        collection: Collection,
        journal: Journal,
        plan: Plan | None = None,
        settings: Callable[[], Settings] | None = None,
        shared: SharedModel | None = None,
        **options: Any,
    ) -> None:
        """``options`` are the keywords of ``Cycle``."""
        self.hints = HintStore(collection, journal)
        super().__init__(collection, self.hints, journal, plan, settings, shared, **options)
        self.collection = collection
        self.journal = journal

    def change_settings(self, **changes: Any) -> None:
        """Store these settings. A new size or search replaces the open grid."""
        old = self.settings
        changes = {name: new for name, new in changes.items() if new != getattr(old, name)}
        _check(replace(Settings(), **changes))
        if changes:
            self.journal.store(**changes)
        searching = "likeliest" in (old.sampler, self.settings.sampler)
        if "grid_size" in changes:
            self.journal.replace_open_grid()
        elif searching and ("sampler" in changes or "hints" in changes):
            self.journal.withdraw()
        if "features" in changes:
            self.collection.work(changes["features"])

    def current(self, score: bool = True) -> Grid | None:
        self.collection.refresh()  # another process may have added images
        return super().current(score)

    def skip(self, token: str) -> None:
        self.journal.skip(token)

    def undo(self, token: str) -> None:
        self.journal.undo(token)

    def conditions(self) -> tuple[object, ...]:
        """All that the model's labels for the collection depend on, besides the person's."""
        kind = self.collection.usable_kind(self.settings.features)
        return kind, self.hints.usable(self.settings.hints, kind), self.collection.count

    def audit(self) -> Audit | None:
        """The last audit that was started."""
        return latest_audit(self.journal, self.conditions)

    def _planned(self, number: int) -> ShownGrid | Sequence[int] | None:
        if not ((audit := self.audit()) and audit.running):
            return super()._planned(number)
        # The whole sample must be answered, so a skipped grid only goes to the back.
        grids, settings = self.journal.grids(), self.settings
        skips = Counter(item for g in grids if g.state == "skipped" for item in g.items)
        items = sorted(audit.waiting, key=skips.__getitem__)[: settings.grid_size]
        return ShownGrid(tuple(items), "audit", settings.seed)


def _check(settings: Settings) -> None:
    if not MIN_GRID <= settings.grid_size <= MAX_GRID:
        raise InputError(f"A grid holds {MIN_GRID} to {MAX_GRID} images, not {settings.grid_size}.")
    if settings.C is not None and not (math.isfinite(settings.C) and MIN_C <= settings.C <= MAX_C):
        raise InputError(f"C must lie between {MIN_C:g} and {MAX_C:g}, not {settings.C:g}.")
    if len(settings.looking_for) > MAX_PROMPT:
        raise InputError(f"Say what you are looking for in at most {MAX_PROMPT} characters.")
    for name, value, choices in (
        ("learner", settings.learner, learner_choices()),
        ("features", settings.features, FEATURE_CHOICES),
        ("sampler", settings.sampler, SAMPLER_CHOICES),
    ):
        if value not in choices:
            raise InputError(f"Unknown {name} {value!r}: choose from {', '.join(choices)}.")
