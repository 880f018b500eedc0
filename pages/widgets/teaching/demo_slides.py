"""The two learners side by side: their race, a grid to swap faces in, and what one has found."""

from collections.abc import Sequence
from functools import partial

from subsetlab.core.learners.predictor import TITLES
from subsetlab.core.workflows.teaching.playback import Playback
from subsetlab.core.workflows.teaching.race import RIVALS, TEST_GRIDS, Lap, Standing
from subsetlab.core.workflows.teaching.swapping import SwapBoard
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.line_chart import GREY, Series, line_chart
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.markup import box, figure, legend, text
from subsetlab.pages.widgets.teaching.slide import Slide, kept

_MOST_FINDINGS = 3


def rule_line(words: str) -> str:
    aside = " Left and right are the sitter's own." * ("left" in words and "our" not in words)
    opening = text("The simulated user picks: ", "span", "muted")
    return box("", opening, text(words, "b"), text(aside, "span", "muted"))


def race_picture(slide: Slide, playback: Playback) -> str:
    race, at = playback.race, playback.at
    starring = kept("starring", None, lambda: list(RIVALS))
    collection = race.faces.collection
    if at:
        guess = race.guess(at, starring[0])
        title = f"Grid {at}, as {TITLES[starring[0]]} predicted it before learning it"
        tiles = markup.marked_board(collection, guess)
    else:
        title, tiles = (
            "This rule depends on the set: run ahead"
            if race.rule.depends_on_set
            else "Press Play, and watch both models learn",
            markup.board(collection, race.grids[0].shown),
        )
    switch = slide.button(f"Show {TITLES[starring[1]]}", starring.reverse, "M", name="Other model")
    key = legend("✓ the simulated user", f"★ {TITLES[starring[0]]}")
    grid = box("column", text(title, "h3"), tiles, box("row spread", key, switch))
    return box("split even", grid, _curves(playback))


def _curves(playback: Playback) -> str:
    race, at = playback.race, playback.at
    laps = race.laps[: at + 1]
    series = [
        Series(TITLES[rival], [lap[rival].f1 for lap in laps], f"var(--{rival})")
        for rival in RIVALS
    ]
    series.append(Series("Pick everything", [race.everything] * max(len(laps), 11), GREY, "dashed"))
    strangers = race.faces.count_people(race.strangers)
    return box(
        "card column",
        text(f"F1 on {TEST_GRIDS} grids of {strangers} people never trained on", "h3"),
        box("row spread", *(_score(rival, playback.lap[rival]) for rival in RIVALS)),
        line_chart(series, "F1 by grids learnt", x_title="Grids learnt", x_range=(0, 10)),
    )


def _score(rival: str, standing: Standing) -> str:
    learnt = f"from {counted(standing.model.trained_on, 'grid')}" if standing.model else "untrained"
    return figure(standing.f1, TITLES[rival], learnt, rival)


def swap_picture(slide: Slide, board: SwapBoard, lap: Lap) -> str:
    """One grid twice over, with each model's stars."""
    collection, columns = board.race.faces.collection, []

    def clicking(position: int) -> str:
        return slide.does(f"swap {position}", partial(board.swap, position))

    for rival, standing in lap.items():
        guess, flipped = board.guess(standing.model), board.flipped(standing.model)
        picked, swapped = guess.example.picked, board.swapped
        tiles = markup.board(
            collection,
            board.shown,
            ticked=picked,
            starred=guess.predicted,
            faded=set(board.shown) - picked - guess.predicted - swapped,
            tags=dict.fromkeys(swapped, "swapped") | dict.fromkeys(flipped, "flipped"),
            clicking=clicking,
        )
        detail = markup.tally(picked, guess.predicted)
        if swapped:
            detail += f" · changed its mind on {counted(len(flipped), 'other face')}"
        name = f"★ {TITLES[rival]}" + ("" if standing.model else ", untrained")
        columns.append(
            box("column", figure(guess.f1, f"{name}: F1 on this grid", detail, rival), tiles)
        )
    return box("pair", *columns)


def swap_controls(slide: Slide, board: SwapBoard, extras: Sequence[str] = ()) -> str:
    (first, second), counts = board.balance.titles, board.counts
    buttons = [
        slide.button(f"More {first}", partial(board.lean, 0), "ArrowLeft"),
        text(f"{counts[0]} {first} : {counts[1]} {second}", "b", "balance"),
        slide.button(f"More {second}", partial(board.lean, 1), "ArrowRight"),
    ]
    hint = text("✓ the rule's picks. Click a face to swap it.", "small")
    return markup.controls(buttons, [hint, slide.button("Another grid", board.deal, "G"), *extras])


def findings_picture(playback: Playback) -> str:
    findings = playback.race.findings(playback.at)[:_MOST_FINDINGS]
    if not findings:
        advice = text("Run some grids, and the set-aware learner will say what it has found.")
        return box("cards", box("card column middle", text("Nothing is learnt yet", "h2"), advice))
    collection, cards = playback.race.faces.collection, []
    for finding in findings:
        groups = [
            text(caption, "p", "muted") + markup.board(collection, items[:6], columns=6)
            for caption, items in finding.groups[:3]
        ]
        if finding.kind == "items" and not collection.drawn:
            groups = [text("These are real people, so they are not ranked.", "p", "muted")]
        cards.append(box("card column finding", text(finding.sentence, "h3"), *groups))
    speaker = _score("setaware", playback.lap["setaware"])
    return box(
        "row spread", speaker, text("It never sees the rule: only images and picks.", "p", "muted")
    ) + box("cards", *cards)
