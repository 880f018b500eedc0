"""Guess the rule: the clues, the class's turn, and the reveal."""

from functools import partial

from subsetlab.core.learners.predictor import TITLES
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.teaching.faces import Guess
from subsetlab.core.workflows.teaching.guessing import CLUES, GuessTheRule, Reveal
from subsetlab.pages.widgets.picker import Action, Look, Sheet, picker
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.class_picks import RESERVE, picker_and_panel
from subsetlab.pages.widgets.teaching.markup import box, figure, legend, text
from subsetlab.pages.widgets.teaching.slide import Slide, announce

_REMEMBERED = 16


def guess_the_rule(slide: Slide, game: GuessTheRule, collection: Collection) -> None:
    if reveal := game.reveal():
        slide.show(_revealed(slide, game, reveal, collection))
    elif game.classes_turn:
        _classes_turn(game, collection)
    else:
        slide.show(_clue(slide, game, collection))


def _clue(slide: Slide, game: GuessTheRule, collection: Collection) -> str:
    clues = game.clues()
    shown, picked = clues[-1].shown, clues[-1].picked
    tiles = markup.board(collection, shown, ticked=picked)
    words = "A simulated user picked the ticked faces, by a hidden rule. SVM_OS is watching too."
    panel = _picked_so_far(game, collection, f"Clue {len(clues)} of {CLUES}", words)
    label = "Next clue" if len(clues) < CLUES else "The class guesses"
    buttons = [
        slide.button(
            label, partial(game.move, 1), "Enter ArrowRight Space", name="Next", primary=True
        ),
        slide.button("Back", partial(game.move, -1), "ArrowLeft", enabled=len(clues) > 1),
    ]
    another = slide.button("Another rule", game.new_round, "G")
    return box(
        "screen", box("split", box("column", tiles), panel), markup.controls(buttons, [another])
    )


def _classes_turn(game: GuessTheRule, collection: Collection) -> None:
    picking, beside = picker_and_panel()
    with picking:
        sheet = Sheet(
            collection,
            game.question(),
            token=game.token,
            note="SVM_OS guesses too, in secret",
            look=Look("Guess", RESERVE, large=True, numbered=True),
        )
        picker(sheet, "guess-grid", partial(_guessed, game))
    with beside:
        slide = Slide("guess-panel")
        words = "These are new people. Which would the simulated user pick?"
        buttons = box(
            "buttons",
            slide.button("Back to the clues", partial(game.move, -1)),
            slide.button("Another rule", game.new_round, "G"),
        )
        slide.show(box("screen", _picked_so_far(game, collection, "Your turn", words), buttons))


def _guessed(game: GuessTheRule, action: Action) -> None:
    if action.positions:
        game.submit(action.token, action.positions)
    else:  # most likely one Enter too many, which must not give the rule away
        announce("Pick at least one face first.")


def _picked_so_far(game: GuessTheRule, collection: Collection, title: str, words: str) -> str:
    picked = [item for clue in game.clues() for item in clue.shown if item in clue.picked]
    latest = list(dict.fromkeys(picked))[-_REMEMBERED:]
    tiles = markup.board(collection, latest, columns=3 if len(latest) <= 9 else 4)
    return box(
        "card column fill clues", text(title, "h2"), text(words), text("Picked so far", "h3"), tiles
    )


def _revealed(slide: Slide, game: GuessTheRule, reveal: Reveal, collection: Collection) -> str:
    def side(name: str, colour: str, guess: Guess) -> str:
        score = figure(
            guess.f1, f"★ {name}: F1", markup.tally(guess.example.picked, guess.predicted), colour
        )
        return box("column", score, markup.marked_board(collection, guess))

    ours, its = reveal.by_class.f1, reveal.by_model.f1
    verdict = "A draw." if ours == its else "The class wins." if ours > its else "SVM_OS wins."
    return box(
        "screen",
        text(f"The rule: everyone {reveal.rule.title}. {verdict}", "h2", "card"),
        box(
            "pair",
            side("The class", "person", reveal.by_class),
            side(TITLES["svmos"], "svmos", reveal.by_model),
        ),
        markup.controls(
            [legend("✓ the hidden rule", "★ the guess")],
            [slide.button("Another rule", game.new_round, "G")],
        ),
    )
