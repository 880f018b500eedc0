"""Step through the solver: the cutting plane one constraint at a time, and the scores."""

from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.resources import shared_resources
from subsetlab.core.teaching.walkthrough import last_submitted
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching.markup import box, text, title_bar
from subsetlab.pages.widgets.teaching.scores_view import scores_screen
from subsetlab.pages.widgets.teaching.slide import Slide, chosen_view, slide_page
from subsetlab.pages.widgets.teaching.solver_view import submitted_screen, toy_screen

_VIEWS = {"toy": "A toy in the plane", "grid": "Your last grid", "scores": "The scores"}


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
    if submitted := last_submitted(shared_resources().labellers(project)):
        return submitted_screen(slide, submitted)
    advice = "Submit one on Label or in the lesson, then come back to see the constraint it added."
    return box(
        "screen", box("card column", text("No grid has been submitted yet", "h2"), text(advice))
    )
