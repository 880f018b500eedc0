"""Why a set's loss: the class drags the share picked and the overlap, under three learners."""

from dataclasses import dataclass
from functools import partial

from subsetlab.core.teaching import set_loss
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.set_loss import DRAWS, GRID_SIZE, Clouds, Comparison, Fits
from subsetlab.pages.widgets.teaching import drawings, markup
from subsetlab.pages.widgets.teaching.markup import box, legend, text
from subsetlab.pages.widgets.teaching.slide import Slide, beat_buttons, kept

_STARTS = (*[set_loss.FEW] * 3, set_loss.MANY, set_loss.RARE_AND_NOISY)  # by beat
_TIE = 0.02  # about two standard errors of a difference on 600 grids


@dataclass
class _Sliders:
    clouds: Clouds

    def drag(self, name: str, value: float) -> None:
        self.clouds = self.clouds._replace(**{name: value})


def set_loss_screen(slide: Slide, lesson: Lesson) -> str:
    beat = lesson.beat
    sliders = kept("clouds", (lesson.restarts, _STARTS[beat]), partial(_Sliders, _STARTS[beat]))
    clouds = sliders.clouds
    result = set_loss.compare(clouds)
    learners = [
        ("SVM on items", "wrong", result.single),
        ("SVM_OS", "svmos", result.svmos),
        ("Balanced SVM", "setaware", result.balanced),
    ][: beat + 1]
    lines = {colour: fits.weights for _, colour, fits in learners}
    key = legend(
        "Blue: picked",
        f"A line for each of {DRAWS} simulated draws of {set_loss.TRAINING_GRIDS} grids",
        "Each picks to its right",
    )
    title, words = story(result, beat)
    panel = box(
        "card column story",
        text(title, "h2"),
        text(words),
        box("column low", _table(result, learners), text(_footnote(learners), "small")),
    )
    share, distance = partial(sliders.drag, "share"), partial(sliders.drag, "distance")
    dragged = [
        slide.slider("Share picked", set_loss.SHARES, clouds.share, f"{clouds.share:.0%}", share),
        slide.slider(
            "Overlap", set_loss.DISTANCES, clouds.distance, f"{clouds.overlap:.0%}", distance
        ),
    ]
    picture = box("column", drawings.clouds(result.points, result.picked, lines), key)
    return box(
        "screen",
        box("split even", picture, panel),
        markup.controls(beat_buttons(slide, lesson), dragged),
    )


def story(result: Comparison, beat: int) -> tuple[str, str]:
    """A title and a paragraph that hold wherever the sliders are."""
    single, svmos, balanced = result.single, result.svmos, result.balanced
    if beat == 0:
        return (
            "Count mistakes item by item",
            f"An ordinary SVM gets {single.items_right:.0%} of the items right. It picks "
            f"{single.size:.1f} from a grid where the person picks {result.size:.1f}. Set accuracy "
            "is the items in both sets, over the size of the larger set: it scores "
            f"{single.set_accuracy:.2f}.",
        )
    if beat == 1:
        return (
            "Train on the set's loss",
            f"Missing a grid's only pick is one mistake in {GRID_SIZE} to an SVM, and a total "
            f"loss to SVM_OS. On the same data it gets {svmos.items_right:.0%} of the items "
            f"right, and on the set it {_against(svmos, single)} the SVM.",
        )
    if beat == 2:
        return (
            "Or just balance the classes?",
            "Let the picks together weigh as much as the rest. The line then goes midway between "
            f"the clouds, however rare picks are: it picks {balanced.size:.1f} where the person "
            f"picks {result.size:.1f}. Here it {_against(balanced, svmos)} SVM_OS.",
        )
    if beat == 3:
        return (
            "Balancing is a fair rival",
            "The more picks there are, the less it costs to draw the line midway. With "
            f"{result.size:.1f} in a grid, it {_against(balanced, svmos)} SVM_OS. What the set's "
            "loss gains is modest, and depends on the data.",
        )
    return (
        "SVM_OS can give up too" if svmos.picks_nothing else "Now make picks rare and noisy",
        "It minimises an upper bound on the loss, and each item on the wrong side adds to that "
        f"bound. The balanced lines lose {1 - balanced.set_accuracy:.2f} a grid, but their bound "
        f"is {balanced.slack:.1f}. With no line at all it is 1. "
        + (
            f"In {svmos.picks_nothing} of {DRAWS} draws no line does better, so it picks nothing."
            if svmos.picks_nothing
            else f"Here SVM_OS finds lines that bring it to {svmos.slack:.2f}."
        ),
    )


def _against(one: Fits, other: Fits) -> str:
    lead = one.set_accuracy - other.set_accuracy
    return "is level with" if abs(lead) < _TIE else "beats" if lead > 0 else "loses to"


def _footnote(learners: list[tuple[str, str, Fits]]) -> str:
    empty = [f"{name} in {fits.picks_nothing}" for name, _, fits in learners if fits.picks_nothing]
    gave_up = f" Picks nothing: {', '.join(empty)} of the {DRAWS} draws." * bool(empty)
    return f"Means on {DRAWS * set_loss.TEST_GRIDS} new grids.{gave_up}"


def _table(result: Comparison, learners: list[tuple[str, str, Fits]]) -> str:
    def row(name: str, colour: str, size: float, right: float, accuracy: float) -> str:
        return markup.score_row(name, colour, f"{size:.1f}", f"{right:.0%}", f"{accuracy:.2f}")

    return markup.score_table(
        [f"Picks, of {GRID_SIZE}", "Items right", "Set accuracy"],
        *(row(name, ink, it.size, it.items_right, it.set_accuracy) for name, ink, it in learners),
        row("Pick nothing", "", 0, 1 - result.share, 0),
        row("Pick everything", "", GRID_SIZE, result.share, result.share),
    )
