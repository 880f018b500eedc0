"""What a person says that they like, and what the model makes of their picks, in words."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from subsetlab.core.cycle.hints import MAX_HINTS, Hint, hints_in
from subsetlab.core.cycle.naming import NamedWord, Taste, name_taste
from subsetlab.core.cycle.record import OFF, Grid
from subsetlab.core.cycle.training import Trained
from subsetlab.core.errors import InputError
from subsetlab.core.features import siglip2, text
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.learners.registry import LEARNERS
from subsetlab.core.projects.collection import Collection
from subsetlab.core.types import Progress

_REJECTED = "rejected_words"
_OVERRULED = 0.2  # of the weight that a hint starts with
_WALL_COLUMNS, _WALL_TILE, _WALL_GAP, _WALL_TITLE = 4, 256, 12, 72


@dataclass(frozen=True)
class Unread:
    """Hints that the model is not using, and why; or else what reading them would download."""

    hints: tuple[Hint, ...]
    reason: str = ""
    download_bytes: int = 0


def change_settings(labeller: Labeller, **changes: Any) -> None:
    """As the labeller's own, but new ``looking_for`` words replace the hints of the old ones."""
    old = labeller.settings
    if changes.get("looking_for", old.looking_for) != old.looking_for:
        others = [hint for hint in old.hints if hint not in hints_in(old.looking_for)]
        changes["hints"] = _distinct([*others, *hints_in(changes["looking_for"])])
    labeller.change_settings(**changes)


def add_hint(labeller: Labeller, hint: Hint) -> None:
    labeller.change_settings(hints=_distinct([*labeller.settings.hints, hint]))


def remove_hint(labeller: Labeller, hint: Hint) -> None:
    settings = labeller.settings
    changes: dict[str, Any] = {"hints": tuple(one for one in settings.hints if one != hint)}
    if hint in (typed := hints_in(settings.looking_for)):
        changes["looking_for"] = ", ".join(str(one) for one in typed if one != hint)
    labeller.change_settings(**changes)
    if hint.text in (rejected := rejected_words(labeller)):
        labeller.journal.store(**{_REJECTED: [word for word in rejected if word != hint.text]})


def confirm(labeller: Labeller, word: NamedWord) -> None:
    add_hint(labeller, Hint(word.word, word.sign))


def reject(labeller: Labeller, word: NamedWord) -> None:
    """The model starts from leaning the other way, and the word is not named again."""
    add_hint(labeller, Hint(word.word, -word.sign))
    labeller.journal.store(**{_REJECTED: [*rejected_words(labeller), word.word]})


def rejected_words(labeller: Labeller) -> tuple[str, ...]:
    return tuple(labeller.journal.value(_REJECTED, ()))


def taste_of(labeller: Labeller, trained: Trained | None) -> Taste:
    return _named(trained, rejected_words(labeller)) if trained else Taste("unknown")


_named = lru_cache(maxsize=2)(name_taste)


def overruled(labeller: Labeller, grid: Grid) -> list[Hint]:
    """The hints whose weight the picks have brought to nothing, or reversed."""
    weights = grid.prediction.hint_weights if grid.prediction else ()
    rejected = rejected_words(labeller)
    pairs = zip(grid.model_settings.hints, weights, strict=False)
    return [hint for hint, weight in pairs if weight < _OVERRULED and hint.text not in rejected]


def unread(labeller: Labeller) -> Unread | None:
    settings, collection = labeller.settings, labeller.collection
    used = labeller.model_settings.hints if settings.hints else ()
    hints = tuple(hint for hint in settings.hints if hint not in used)
    if not hints or settings.learner == OFF:
        return None
    learner, wanted = LEARNERS.get(settings.learner), collection.kind_for(settings.features)
    if learner and not learner.hints:
        return Unread(hints, f"{learner.title} does not read words or pictures. Automatic does.")
    texts = [hint.text for hint in hints if hint.text]
    if texts and not KINDS[wanted].text_columns:
        return Unread(hints, "Words need SigLIP 2: choose it under Settings → Advanced → Features.")
    if collection.usable_kind(settings.features) != wanted:
        return Unread(hints, "They will be read once the features have been downloaded.")
    dropped = KINDS[wanted].text_columns and any(hint.picture for hint in hints)
    for_pictures = siglip2.image_download_size() if dropped else 0
    return Unread(hints, download_bytes=text.needs_download(texts) + for_pictures)


def read_hints(labeller: Labeller, progress: Progress) -> bool:
    """Give every hint its direction, downloading what that needs."""
    settings = labeller.settings
    kind = labeller.collection.kind_for(settings.features)
    labeller.hints.prepare(settings.hints, kind, progress)
    return True


def wall_of_favourites(collection: Collection, items: list[int], title: str) -> bytes:
    """A PNG of these images under a title."""
    step, rows = _WALL_TILE + _WALL_GAP, -(-len(items) // _WALL_COLUMNS)
    wall = Image.new("RGB", (_WALL_COLUMNS * step + _WALL_GAP, _WALL_TITLE + rows * step), "white")
    font = ImageFont.load_default(32)
    ImageDraw.Draw(wall).text((_WALL_GAP, _WALL_TITLE / 2), title, "#23232e", font, anchor="lm")
    for at, item in enumerate(items):
        row, column = divmod(at, _WALL_COLUMNS)
        tile = ImageOps.fit(Image.open(io.BytesIO(collection.enlarged(item))), (_WALL_TILE,) * 2)
        wall.paste(tile, (_WALL_GAP + column * step, _WALL_TITLE + row * step))
    wall.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _distinct(hints: list[Hint]) -> tuple[Hint, ...]:
    """Of two hints about one thing, the later stands."""
    kept = tuple({hint._replace(sign=1): hint for hint in hints}.values())
    if len(kept) > MAX_HINTS:
        raise InputError(f"The model takes up to {MAX_HINTS} words and pictures. Remove some.")
    return kept
