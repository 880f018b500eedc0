"""The picnic: the class packs a basket, then two learners do, and show why they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from subsetlab.core.teaching import picnic
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.picnic import Food, Packer
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.markup import box, figure, signed, text
from subsetlab.pages.widgets.teaching.slide import Slide, beat_buttons, kept
from subsetlab.pages.widgets.text import asset
from subsetlab.pages.widgets.tiles import data_uri

_PLURALS = {"water": "bottles", "sandwich": "sandwiches"}
_HOW = ("SVM_OS scores each item alone.", "This learner scores an item beside the rest.")


@dataclass
class _Table:
    """The table that this tab shows the learners."""

    number: int = 0
    removed: int | None = None

    def lay_another(self) -> None:
        self.number, self.removed = self.number + 1, None

    def toggle(self, position: int) -> None:
        self.removed = None if position == self.removed else position


def picnic_screen(slide: Slide, lesson: Lesson) -> str:
    job = lesson.packers
    if lesson.beat == 0:
        return _class_packs(slide, lesson)
    explaining, table = lesson.beat > 1, kept("picnic-table", lesson.restarts, _Table)
    buttons = beat_buttons(slide, lesson, "Next" if explaining else "Why?")
    if job.result is None:
        if not job.error:
            slide.after(500)
        words = text(job.error or "Two learners are studying simulated baskets.", "h2", "card")
        return box("screen", box("column fill", words), markup.controls(buttons))
    sides = [
        _learner_packs(slide, table, packer, colour, how * explaining)
        for packer, colour, how in zip(job.result.packers, ("svmos", "setaware"), _HOW, strict=True)
    ]
    hint = text("★ packed. Click an item to take it off the table.", "small")
    another = slide.button("Another table", table.lay_another, "G")
    taught = (
        f"Both saw {picnic.TRAINING_TABLES} simulated baskets, each with the bigger item of "
        f"every pair. Tossing a coin for each item would score {job.result.chance:.0%}."
    )
    return box(
        "screen picnic",
        text("Each packs whatever it scores above 0." if explaining else taught, "p", "muted"),
        box("pair", *sides),
        markup.controls(buttons, [hint, another]),
    )


def _class_packs(slide: Slide, lesson: Lesson) -> str:
    table, basket, tiles = picnic.FIRST_TABLE, lesson.basket, []
    for at, food in enumerate(table):
        packing = slide.clickable(f"pack {at}", partial(lesson.pack, at), str(at + 1), at in basket)
        number = text(str(at + 1), "kbd")
        tiles.append(markup.tile(_picture(food) + number, packing, ticked=at in basket))
    panel = box(
        "card column story",
        text("Lunch for one", "h2"),
        text(_remark(table, basket)),
        box("basket low", *(_picture(table[at]) for at in basket)),
    )
    buttons = beat_buttons(slide, lesson, "Let two learners pack")
    return box(
        "screen picnic",
        box("split", box("column cloth", markup.tile_grid(tiles, columns=4)), panel),
        markup.controls(buttons, [text("Click an item, or press its number.", "small")]),
    )


def _remark(table: Sequence[Food], basket: Sequence[int]) -> str:
    repeated, missing = picnic.faults(table, basket)
    point = "An item's value depends on what else is in the basket."
    if len(basket) < 2:
        return "What would you take? Pack the basket together, one item at a time."
    if repeated:
        rival = f"as the {missing[0]} that you left" if missing else "as the first"
        return f"Is the second {repeated[0]} worth as much {rival}? {point}"
    biggest = max((table[at] for at in basket), key=lambda food: food.size)
    return f"No two alike. Why not the other {biggest.kind} too? {point}"


def _learner_packs(slide: Slide, table: _Table, packer: Packer, colour: str, how: str) -> str:
    laid = picnic.lay_table(table.number)
    present = {at: food for at, food in enumerate(laid) if at != table.removed}
    foods, tiles = list(present.values()), []
    scores = dict(zip(present, packer.scores(foods), strict=True))
    for at, food in enumerate(laid):
        score = scores.get(at)
        tag = text("gone" if score is None else signed(score), "b")
        picture = _picture(food) + tag * (bool(how) or score is None)
        taking = slide.clickable(f"take {at}", partial(table.toggle, at))
        marks = {"starred": scores.get(at, 0) > 0, "gone": score is None}
        tiles.append(markup.tile(picture, taking, **marks))
    repeated, missing = picnic.faults(foods, (n for n, s in enumerate(scores.values()) if s > 0))
    faults = [*(f"{kind} twice" for kind in repeated), *(f"no {kind}" for kind in missing)]
    if table.removed is None:
        why = f"{how} {_pair(laid, scores, repeated, missing)}"
    else:
        why = _change(laid, table.removed, packer.scores(laid), scores)
    detail = f"packs one of each kind, on {picnic.TEST_TABLES} new tables"
    return box(
        "column",
        figure(packer.one_of_each, packer.model.title, detail, colour),
        box("column fill cloth", markup.tile_grid(tiles, columns=len(tiles) // 2)),
        text(f"Here: {', '.join(faults) or 'one of each kind'}.", "h3"),
        text(why, "p", "why") * bool(how),
    )


def _pair(
    table: list[Food], scores: dict[int, float], repeated: list[str], missing: list[str]
) -> str:
    """What became of a kind that was packed wrongly, or else of the first on the table."""
    kind = [*repeated, *missing, table[0].kind][0]
    low, high = map(signed, sorted(scores[at] for at in scores if table[at].kind == kind))
    outcome = "both go in" if repeated else "both stay out" if missing else "one goes in"
    return f"The {_PLURALS.get(kind, f'{kind}s')} score {high} and {low}, so {outcome}."


def _change(table: list[Food], removed: int, before: list[float], after: dict[int, float]) -> str:
    kind = table[removed].kind
    other = next(at for at in after if table[at].kind == kind)
    was, now = signed(before[other]), signed(after[other])
    if was == now:
        return f"With one {kind} gone, the other still scores {now}."
    return f"With one {kind} gone, the other's score goes from {was} to {now}."


def _picture(food: Food) -> str:
    source = data_uri(asset(f"picnic/{food.kind}.svg").encode(), "svg+xml")
    name = f"{('small', 'medium', 'big')[int(3 * food.size)]} {food.kind}"
    return f'<img src="{source}" alt="{name}" style="--size:{0.5 + 0.42 * food.size:.2f}">'
