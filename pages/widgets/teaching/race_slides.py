"""The two learners side by side: their race, a grid to swap faces in, and what one has found."""

import re
from functools import partial

from subsetlab.core.charts import Series
from subsetlab.core.teaching.race import TEST_GRIDS, Pair, Playback, Scored, SwapGrid
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.charts import GREY, ORANGE, TEAL, line_chart
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.markup import box, figure, legend, text
from subsetlab.pages.widgets.teaching.slide import Slide, kept

_MOST_FINDINGS = 3
_COLOURS = ("svmos", "setaware")  # of a pair


def rule_line(words: str) -> str:
    aside = " Left and right are the sitter's own." if re.search(r"\b(left|right)\b", words) else ""
    opening = text("The simulated user picks: ", "span", "muted")
    return box("", opening, text(words, "b"), text(aside, "span", "muted"))


def race_picture(slide: Slide, playback: Playback) -> str:
    race, at, collection = playback.race, playback.at, playback.race.faces.collection
    sides = kept("starring", None, lambda: [0, 1])
    shown, other = (playback.pair[side].title for side in sides)
    if at == 0:
        slow = race.rule.depends_on_set
        title = "This rule depends on the set: run ahead" if slow else "Press Play, and both learn"
        tiles = markup.board(collection, race.grids[0].shown)
    elif at == 1:
        title = "Grid 1: there was no model yet to predict it"
        tiles = markup.board(collection, race.grids[0].shown, ticked=race.grids[0].picked)
    else:
        title = f"Grid {at}, as {shown} predicted it before learning it"
        tiles = markup.marked_board(collection, race.guess(at, sides[0]))
    switch = slide.button(f"Show {other}", sides.reverse, "M", name="Other model")
    key = legend("✓ the simulated user", f"★ {shown}")
    grid = box("column", text(title, "h3"), tiles, box("row spread", key, switch))
    return box("split even", grid, _curves(playback))


def _curves(playback: Playback) -> str:
    race, at = playback.race, playback.at
    learnt, ends = range(1, at + 1), (1, max(at, 10))
    series = [
        Series(now.title, learnt, [race.after[n][side].f1 or 0 for n in learnt], colour=colour)
        for side, (now, colour) in enumerate(zip(playback.pair, (ORANGE, TEAL), strict=True))
    ]
    series.append(Series("Pick everything", ends, [race.everything] * 2, colour=GREY, dash="dot"))
    series.append(Series("Chance", ends, [race.chance] * 2, colour=GREY, dash="dash"))
    people = len({race.faces.people[row] for row in race.test_rows})
    return box(
        "card column",
        text(f"F1 on {TEST_GRIDS} grids of {people} people never trained on", "h3"),
        box("row spread", *map(_score, playback.pair, _COLOURS)),
        markup.chart(line_chart(series, "Grids learnt"), "F1 by grids learnt"),
    )


def _score(scored: Scored, colour: str) -> str:
    learnt = f"from {counted(scored.model.trained_on, 'grid')}" if scored.model else "untrained"
    return figure(scored.f1, scored.title, learnt, colour)


def swap_picture(slide: Slide, swaps: SwapGrid, pair: Pair) -> str:
    """One grid twice over, with each model's stars, and the controls that swap its faces."""
    collection, columns = swaps.race.faces.collection, []

    def clicking(position: int) -> str:
        return slide.clickable(f"swap {position}", partial(swaps.swap, position))

    for (title, model, _), colour in zip(pair, _COLOURS, strict=True):
        guess, flipped = swaps.guess(model), swaps.flipped(model)
        picked, swapped = guess.example.picked, swaps.swapped
        tiles = markup.board(
            collection,
            swaps.shown,
            ticked=picked,
            starred=guess.predicted,
            faded=set(swaps.shown) - picked - guess.predicted - swapped,
            tags=dict.fromkeys(swapped, "swapped") | dict.fromkeys(flipped, "flipped"),
            clicking=clicking,
        )
        detail = markup.tally(picked, guess.predicted)
        if swapped:
            detail += f" · changed its mind on {counted(len(flipped), 'other face')}"
        score = (guess.f1, f"★ {title}: F1 on this grid", detail)
        heading = figure(*score, colour) if model else figure(None, title, "untrained", colour)
        columns.append(box("column", heading, tiles))
    return box("pair", *columns) + _swap_controls(slide, swaps)


def _swap_controls(slide: Slide, swaps: SwapGrid) -> str:
    (first, second), counts = swaps.titles, swaps.counts
    buttons = [
        slide.button(
            f"More {first}", partial(swaps.shift_majority, 0), "ArrowLeft", name="First kind"
        ),
        text(f"{counts[0]} : {counts[1]}", "b", "balance"),
        slide.button(
            f"More {second}", partial(swaps.shift_majority, 1), "ArrowRight", name="Second kind"
        ),
    ]
    hint = text("✓ the rule's picks. Click a face to swap it.", "small")
    return markup.controls(buttons, [hint, slide.button("Another grid", swaps.new_grid, "G")])


def findings_picture(playback: Playback) -> str:
    rival, findings = playback.pair.rival, playback.race.findings(playback.at)[:_MOST_FINDINGS]
    if not findings:
        title, advice = "Nothing is learnt yet", "Run some grids first."
        if rival.model:
            title, advice = f"{rival.title} gives no explanation", "Try another rival."
        return box("cards", box("card column middle", text(title, "h2"), text(advice)))
    collection, cards = playback.race.faces.collection, []
    for finding in findings:
        groups = [
            text(caption, "p", "muted") + markup.board(collection, items[:6], columns=6)
            for caption, items in finding.groups[:3]
        ]
        if finding.kind == "items" and not collection.drawn:
            groups = [text("These are real people, so they are not ranked.", "p", "muted")]
        cards.append(box("card column finding", text(finding.sentence, "h3"), *groups))
    aside = text("It never sees the rule: only images and picks.", "p", "muted")
    return box("row spread", _score(rival, _COLOURS[1]), aside) + box("cards", *cards)
