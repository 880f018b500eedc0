"""The picker, wired to a labeller: the same on the Label page, the projector and a phone."""

from dataclasses import replace
from functools import partial

from subsetlab.core.cycle.record import OFF, Grid
from subsetlab.core.labelling import history, insight
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.pages.server import suggestions
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker


def label_grid(labeller: Labeller, grid: Grid, look: Look) -> None:
    view = replace(view_of(labeller, grid), look=look, suggest_at=suggestions.address(labeller))
    picker(view, "grid", partial(act, labeller))


def view_of(labeller: Labeller, grid: Grid, blind: bool = False) -> GridView:
    """With ``blind``, and on check grids, predictions never reach the browser."""
    controls = ["skip"]
    if labeller.journal.last_closed():
        controls.append("undo")
    if not blind and labeller.settings.learner != OFF:
        controls.append("marks")
    hidden = blind or grid.is_blind
    awaiting = not hidden and labeller.awaits_prediction(grid)
    grid = labeller.journal.find(grid.token)  # it may have been scored just now
    prediction = None if hidden else grid.prediction
    return GridView(
        labeller.collection,
        grid.items,
        token=grid.token,
        picked=grid.picked,
        predicted=prediction.predicted if prediction else None,
        probabilities=prediction.probabilities if prediction else None,
        awaiting=awaiting,
        model="" if hidden else labeller.model_key(grid),
        replaces=[earlier.token for earlier in history.replaced_by(labeller.journal, grid)],
        show_marks=labeller.settings.show_predictions,
        controls=controls,
        note=insight.grid_note(labeller, grid) if "marks" in controls and not awaiting else "",
    )


def act(labeller: Labeller, action: Action) -> str:
    """Carry out what was done on the grid. Returns anything that the person must be told."""
    if action.kind == "submit":
        outcome = labeller.submit(
            action.token,
            action.positions,
            action.response_ms,
            action.stars,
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
