"""The lesson's own steps: guessing the rule, and the shortcut."""

from functools import partial

from subsetlab.core.projects.collection import Collection
from subsetlab.core.teaching.faces import Guess
from subsetlab.core.teaching.lesson import (
    CLUES,
    LAST_BEATS,
    SHORTCUT_GRIDS,
    SHORTCUT_TESTS,
    GuessTheRule,
    Lesson,
    Reveal,
    Shortcut,
)
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.class_picks import RESERVE, picker_and_panel
from subsetlab.pages.widgets.teaching.markup import box, figure, legend, meter, text
from subsetlab.pages.widgets.teaching.slide import Slide, announce

_REMEMBERED = 16


def guess_the_rule(slide: Slide, game: GuessTheRule, collection: Collection) -> None:
    if reveal := game.reveal():
        slide.show(_revealed(slide, game, reveal, collection))
    elif game.is_class_turn:
        _class_turn(game, collection)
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


def _class_turn(game: GuessTheRule, collection: Collection) -> None:
    picking, beside = picker_and_panel()
    with picking:
        view = GridView(
            collection,
            game.question(),
            token=game.token,
            note="SVM_OS guesses too, in secret",
            look=Look("Guess", RESERVE, large=True, numbered=True),
        )
        picker(view, "guess-grid", partial(_guessed, game))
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
            side("SVM_OS", "svmos", reveal.by_model),
        ),
        markup.controls(
            [legend("✓ the hidden rule", "★ the guess")],
            [slide.button("Another rule", game.new_round, "G")],
        ),
    )


def shortcut_screen(slide: Slide, lesson: Lesson) -> str:
    shortcut, beat, collection = lesson.shortcut, lesson.beat, lesson.faces.collection
    trials = [
        ("Same lighting", "svmos", shortcut.same_light),
        ("Lighting reversed", "wrong", shortcut.light_reversed),
        ("Reversed, after fair grids", "setaware", shortcut.retrained),
    ][:beat]
    if trials:
        tiles = markup.marked_board(collection, trials[-1][2].first)
    else:
        tiles = markup.board(collection, shortcut.training.shown, ticked=shortcut.training.picked)
    title, words = _story(shortcut)[beat]
    scores = [meter(trial.f1, name, colour) for name, colour, trial in trials]
    caption = text(f"Mean F1 on {SHORTCUT_TESTS} grids of people it never saw", "small") * bool(
        trials
    )
    panel = box(
        "card column story", text(title, "h2"), text(words), box("column low", *scores, caption)
    )
    buttons = beat_buttons(slide, lesson)
    key = legend("✓ the simulated user", "★ SVM_OS")
    return box("screen", box("split", box("column", tiles), panel), markup.controls(buttons, [key]))


def beat_buttons(slide: Slide, lesson: Lesson, label: str = "Next") -> list[str]:
    on, back, keys = partial(lesson.play, 1), partial(lesson.play, -1), "Enter ArrowRight Space"
    more = lesson.beat < LAST_BEATS[lesson.step]
    return [
        slide.button(label, on, keys, name="Next", primary=True, enabled=more),
        slide.button("Back", back, "ArrowLeft", enabled=lesson.beat > 0),
    ]


def _story(shortcut: Shortcut) -> list[tuple[str, str]]:
    return [
        (
            "Teach it sunglasses",
            f"A simulated user picks everyone in sunglasses, in {SHORTCUT_GRIDS} grids like this "
            "one, and SVM_OS learns from them. What else do the ticked pictures have in common?",
        ),
        (
            "Test it on new people",
            "They were photographed the same way: sunglasses in bright light, everyone else in "
            "dim. Would you trust this model?",
        ),
        (
            "Now reverse the lighting",
            f"The same model, with the sunglasses in dim light. Of its picks, "
            f"{shortcut.light_reversed.bright:.0%} are brightly lit. It learnt the light, which "
            "explained the picks just as well.",
        ),
        (
            "Mend the grids, not the model",
            f"The same learner, given {SHORTCUT_GRIDS} grids in which light and sunglasses are "
            "unrelated. Skin colour, age or identity can become a shortcut in just this way.",
        ),
    ]
