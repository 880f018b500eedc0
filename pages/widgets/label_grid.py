"""The picker, wired to a labeller: the same on the Label page, the projector and a phone."""

from dataclasses import replace
from functools import partial

from subsetlab.core.labelling import history
from subsetlab.core.labelling.labeller import OFF, Grid, Labeller
from subsetlab.pages.server import suggestions
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker


def label_grid(
    labeller: Labeller, grid: Grid, look: Look, key: str = "grid", note: str = ""
) -> None:
    view = view_of(labeller, grid)
    # A model without probabilities judges each image alone, so its stars would never move.
    address = suggestions.address(labeller) if view.probabilities else None
    view = replace(view, look=look, note=view.note or note, suggest_at=address)
    picker(view, key, partial(act, labeller))


def view_of(labeller: Labeller, grid: Grid, blind: bool = False) -> GridView:
    """With ``blind``, and on check grids, predictions never reach the browser."""
    controls = ["skip"]
    if labeller.journal.last_closed():
        controls.append("undo")
    if not blind and labeller.settings.learner != OFF:
        controls.append("marks")
    hidden = blind or grid.is_check or grid.deal.scores is None
    return GridView(
        labeller.collection,
        grid.deal.items,
        token=grid.token,
        picked=grid.picked,
        predicted=None if hidden else grid.deal.predicted,
        probabilities=None if hidden else grid.deal.probabilities,
        replaces=[earlier.token for earlier in history.replaced_by(labeller.journal, grid)],
        show_marks=labeller.settings.show_predictions,
        controls=controls,
        note=_note(grid) if "marks" in controls else "",
    )


def _note(grid: Grid) -> str:
    if grid.is_check:
        return "A check grid: the stars are hidden, to test the model fairly"
    if grid.deal.scores is None:
        return "From the second grid on, stars mark the model's guesses"
    return ""


def act(labeller: Labeller, action: Action) -> str:
    """Carry out what was done on the grid. Returns anything that the person must be told."""
    if action.kind == "submit":
        outcome = labeller.submit(
            action.token,
            action.positions,
            action.response_ms,
            action.predictions_shown,
            accepted=action.accepted,
            clicks=action.clicks,
            shown_at=action.shown_at,
            columns=action.columns,
        )
        if outcome == "late":
            number = labeller.journal.find(action.token).number
            return (
                f"Grid {number} had already been answered in another tab, and that answer stands. "
                "These picks are kept beside it in the history."
            )
    elif action.kind == "skip":
        labeller.skip(action.token)
    elif action.kind == "undo":
        labeller.undo(action.token)
    elif action.kind == "marks":
        labeller.change_settings(show_predictions=action.show_marks)
    return ""
