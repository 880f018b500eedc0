"""The finale: the class picks by a secret rule, hears it named, and sees what else would fit."""

from functools import partial

from subsetlab.core.cycle.naming import Taste
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.secret_rule import ENOUGH_GRIDS, SecretRule
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.class_picks import grid_and_panel
from subsetlab.pages.widgets.teaching.markup import box, text
from subsetlab.pages.widgets.teaching.slide import Slide, beat_buttons

_MOST_PICKS, _MOST_TRAITS = 24, 6
_MORALS = {
    "named": (
        "Right, or a shortcut?",
        "It chose the words that went best with your picks. If they are not your rule, they are "
        "a shortcut: something else that happened to go with it in these faces. Only more grids, "
        "in which the two part ways, can tell them apart.",
    ),
    "wordless": (
        "Learnt, but not in words",
        "The features predict picks that were hidden from them, and no word does nearly as well. "
        "Its words cannot tell left from right, for one. Naming the nearest word anyway would be "
        "a shortcut.",
    ),
    "unknown": (
        "Nothing to go on yet",
        "Neither features nor words predict picks that were hidden from them. There are too few "
        "picks, or the rule is not in the picture. Some traits lead by luck: trusting one would "
        "be a shortcut.",
    ),
}


def secret_rule(slide: Slide, lesson: Lesson) -> None:
    secret = lesson.secret
    if lesson.beat == 0:
        _picking(lesson)
        return
    taste = secret.taste()
    picture = _named(lesson, taste) if lesson.beat == 1 else _explained(secret, taste)
    buttons = beat_buttons(slide, lesson, "Reveal your rule" if lesson.beat == 1 else "Next")
    slide.show(box("screen", picture, markup.controls(buttons, [_another(slide, lesson)])))


def _picking(lesson: Lesson) -> None:
    secret = lesson.secret
    grid = secret.projector.current()
    assert grid
    with grid_and_panel(secret.projector, grid, "secret-grid"):
        slide = Slide("secret-panel")
        words = (
            "Agree on a rule about the pictures, and type it nowhere. Pick by it for "
            f"{ENOUGH_GRIDS} grids or more."
        )
        panel = box(
            "card column fill",
            text(f"{counted(secret.grids, 'grid')} answered", "h2"),
            text(words),
            _picks(lesson, columns=5),
        )
        naming = slide.button("Name it", partial(lesson.play, 1), "W", primary=True)
        slide.show(box("screen", panel, box("buttons", naming, _another(slide, lesson))))


def _another(slide: Slide, lesson: Lesson) -> str:
    def start_again() -> None:
        lesson.secret.projector.reset()
        lesson.play(-lesson.beat)

    return slide.button("Another rule", start_again, "G")


def _picks(lesson: Lesson, columns: int) -> str:
    latest = list(dict.fromkeys(lesson.secret.faces(picked=True)))[-_MOST_PICKS:]
    return markup.board(lesson.faces.collection, latest, columns=columns)


def _named(lesson: Lesson, taste: Taste) -> str:
    secret, columns = lesson.secret, 6 if len(taste.words) == 1 else 3
    verdict = f"You seem to like: {taste}" if taste.words else str(taste)
    cards = [
        box(
            "card column",
            text(str(word), "h2"),
            text(f"You {'picked' if word.sign > 0 else 'passed over'} these", "p", "muted"),
            markup.board(lesson.faces.collection, word.items, columns=columns),
        )
        for word in taste.words
    ] or [box("card column", text("Your picks", "h2"), _picks(lesson, columns=8))]
    source = f"From {counted(secret.grids, 'grid')} of clicks. Nobody typed a word."
    return box("", text(verdict, "h2", "verdict"), markup.legend(source)) + box("cards", *cards)


def _explained(secret: SecretRule, taste: Taste) -> str:
    rows = [
        markup.score_row(words, "person", f"{passed_over:.0%}", f"{picked:.0%}")
        for words, picked, passed_over in secret.traits()[:_MOST_TRAITS]
    ]
    passed, picked = (len(secret.faces(side)) for side in (False, True))
    table = box(
        "card column traits",
        text("What your picks had in common", "h2"),
        markup.score_table([f"Of {passed} passed over", f"Of {picked} picked"], *rows),
        text("We know how each face was drawn. The model sees only the pictures.", "small", "low"),
    )
    title, words = _MORALS[taste.status]
    said = text(f"It said: {taste}.", "p", "formula low")
    return box("split even", table, box("card column story", text(title, "h2"), text(words), said))
