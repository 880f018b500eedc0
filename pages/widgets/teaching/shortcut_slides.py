"""The shortcut: a model that is taught sunglasses, and learns the light."""

from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.shortcut import SHORTCUT_GRIDS, SHORTCUT_TESTS, Shortcut
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.markup import box, legend, meter, text
from subsetlab.pages.widgets.teaching.slide import Slide, beat_buttons


def shortcut_screen(slide: Slide, lesson: Lesson) -> str:
    shortcut, beat, collection = lesson.shortcut, lesson.beat, lesson.faces.collection
    trials = [
        ("Same lighting", "svmos", shortcut.same_light),
        ("Lighting reversed", "wrong", shortcut.light_reversed),
        ("Reversed, with pretrained features", "person", shortcut.pretrained),
        ("Reversed, after fair grids", "setaware", shortcut.retrained),
    ][:beat]
    if trials:
        tiles = markup.marked_board(collection, trials[-1][2].first)
    else:
        tiles = markup.board(collection, shortcut.training.shown, ticked=shortcut.training.picked)
    title, words = _story(shortcut)[beat]
    scores = [meter(trial.f1, name, colour) for name, colour, trial in trials]
    if scores:
        scores.append(text(f"Mean F1 on {SHORTCUT_TESTS} grids of people it never saw", "small"))
    panel = box("card column story", text(title, "h2"), text(words), box("column low", *scores))
    buttons = beat_buttons(slide, lesson)
    key = legend("✓ the simulated user", "★ SVM_OS")
    return box(
        "screen", box("split even", box("column", tiles), panel), markup.controls(buttons, [key])
    )


def _story(shortcut: Shortcut) -> list[tuple[str, str]]:
    return [
        (
            "Teach it sunglasses",
            f"A simulated user picks everyone in sunglasses, in {SHORTCUT_GRIDS} grids like this "
            "one, and SVM_OS learns from their edges and colours. What else do the ticked "
            "pictures have in common?",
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
            "Would better features help?",
            "The same biased grids, but SVM_OS also gets the features of a network trained on "
            f"captioned pictures. It scores {shortcut.pretrained.f1:.0%}: nothing in the grids "
            "tells it to ignore the light.",
        ),
        (
            "Mend the grids, not the model",
            f"Edges and colours again, and {SHORTCUT_GRIDS} grids in which light and sunglasses "
            "are unrelated. Skin colour, age or identity can become a shortcut in just this way.",
        ),
    ]
