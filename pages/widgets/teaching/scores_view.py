"""Edit a picked set and two predictions, and compare the three scores."""

from functools import partial

from subsetlab.core.labelling.curves import METRIC_TITLES
from subsetlab.core.labelling.insight import Comparison
from subsetlab.pages.widgets.teaching.markup import box, controls, meter, text
from subsetlab.pages.widgets.teaching.slide import Slide, kept

_ITEMS = range(1, 11)
# The case by which Guo and Gomes argue for set accuracy.
_PAPER = {"Picked": {1, 2, 3}, "Prediction A": {1}, "Prediction B": {1, 2, 4, 5, 6}}
_COLOURS = dict(zip(_PAPER, ("person", "svmos", "setaware"), strict=True))
_MEANINGS = {
    "set_accuracy": "In both, over the larger set",
    "jaccard": "In both, over in either",
    "f1": "In both, over the mean size",
}


def scores_screen(slide: Slide) -> str:
    sets = kept("scored-sets", None, _paper_case)
    rows = [
        box(
            f"line {_COLOURS[name]}",
            text(name, "b"),
            *(_item(slide, sets, name, item) for item in _ITEMS),
        )
        for name in sets
    ]
    back = slide.button("The paper's case", lambda: sets.update(_paper_case()), "R")
    remark = "Click a number to put it in or take it out."
    if sets == _PAPER:
        remark = f"Jaccard and F1 cannot tell A from B; set accuracy can. {remark}"
    return box(
        "screen",
        box("sets", *rows),
        box("cards", *(_card(metric, sets) for metric in _MEANINGS)),
        controls([text(remark)], [back]),
    )


def _paper_case() -> dict[str, set[int]]:
    return {name: set(items) for name, items in _PAPER.items()}


def _item(slide: Slide, sets: dict[str, set[int]], name: str, item: int) -> str:
    toggle = partial(sets[name].symmetric_difference_update, {item})
    hint = f"{name}: item {item}"
    return slide.button(str(item), toggle, name=hint, hint=hint, pressed=item in sets[name])


def _card(metric: str, sets: dict[str, set[int]]) -> str:
    picked, *predictions = map(frozenset, sets.values())
    a, b = (Comparison(picked, predicted).score(metric) for predicted in predictions)
    verdict = "A tie" if abs(a - b) < 1e-9 else "A is better" if a > b else "B is better"
    return box(
        "card column middle",
        box("", text(METRIC_TITLES[metric], "h2"), text(_MEANINGS[metric], "p", "muted")),
        meter(a, "Prediction A", "svmos", f"{a:.2f}"),
        meter(b, "Prediction B", "setaware", f"{b:.2f}"),
        text(verdict, "h3", "formula"),
    )
