"""The picker, wired to a labeller: the same on the Label page, the projector and a phone."""

from dataclasses import replace
from functools import partial

from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows.labelling import Labeller
from subsetlab.pages.widgets.picker import Action, Look, Sheet, picker
from subsetlab.pages.widgets.text import flash


def label_grid(labeller: Labeller, grid: Grid, look: Look, key: str = "grid") -> None:
    picker(replace(sheet_of(labeller, grid), look=look), key, partial(act, labeller))


def sheet_of(labeller: Labeller, grid: Grid, blind: bool = False) -> Sheet:
    """With ``blind``, and on check grids, predictions never reach the browser."""
    controls = ["skip"]
    if labeller.journal.last_closed():
        controls.append("undo")
    if not blind and labeller.settings.learner != "off":
        controls.append("marks")
    hidden = blind or grid.is_check or grid.deal.scores is None
    return Sheet(
        labeller.collection,
        grid.deal.items,
        token=grid.token,
        picked=grid.picked,
        predicted=None if hidden else grid.deal.predicted,
        show_marks=labeller.settings.show_predictions,
        controls=controls,
        note=_note(grid, predicting="marks" in controls),
    )


def _note(grid: Grid, predicting: bool) -> str:
    if grid.is_check and predicting:
        return "Check grid: held-back images, so predictions are hidden"
    if grid.deal.scores is None and predicting:
        return "Predictions start after the first grid"
    return ""


def act(labeller: Labeller, action: Action) -> None:
    if action.kind == "submit":
        outcome = labeller.submit(
            action.token,
            action.positions,
            action.response_ms,
            action.predictions_shown,
            action.predictions_accepted,
        )
        if outcome == "late":
            number = labeller.journal.find(action.token).number
            flash(
                f"Grid {number} had already been answered in another tab, and that answer stands. "
                "These picks are kept beside it in the history.",
                "warning",
            )
    elif action.kind == "skip":
        labeller.skip(action.token)
    elif action.kind == "undo":
        labeller.undo(action.token)
    elif action.kind == "marks":
        labeller.change_settings(show_predictions=action.show_marks)
