"""Step through the solver: the cutting plane one constraint at a time, and the scores."""

from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.resources import shared_resources
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching.markup import box, text, title_bar
from subsetlab.pages.widgets.teaching.scores_view import scores_screen
from subsetlab.pages.widgets.teaching.slide import Slide, chosen_view, slide_page
from subsetlab.pages.widgets.teaching.solver_view import last_grid_screen, toy_screen

_VIEWS = {"toy": "A toy in the plane", "grid": "The lesson's last grid", "scores": "The scores"}


def show() -> None:
    project = current_project()
    with slide_page():
        bar, slide = Slide("title-bar"), Slide("how-it-works")
        view, buttons = chosen_view(bar, _VIEWS)
        bar.show(title_bar("Step through the solver", *buttons, bar.full_screen()))
        if view == "toy":
            screen = toy_screen(slide)
        elif view == "scores":
            screen = scores_screen(slide)
        else:
            screen = _last_grid(slide, project)
        slide.show(screen)


def _last_grid(slide: Slide, project: Project) -> str:
    """Only the lesson's grids were picked in front of the room, so no others are shown."""
    labeller = shared_resources().lesson().projector_for(project).labeller
    if trained := labeller.model():
        return last_grid_screen(slide, trained, labeller.collection)
    advice = "Answer one in step 2 of Give a lesson. Grids from Label are never shown here."
    return box(
        "screen", box("card column", text("The class has answered no grid", "h2"), text(advice))
    )
