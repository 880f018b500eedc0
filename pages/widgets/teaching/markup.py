"""The pieces of a screen. Containers take markup; the rest take text, and escape it."""

import math
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from html import escape

import plotly.graph_objects as go

from subsetlab.core.projects.collection import Collection
from subsetlab.core.teaching.faces import Guess
from subsetlab.pages.widgets.tiles import data_uri

_NONE: frozenset[int] = frozenset()
_BAR_ROOM = 68  # in letters of the title; a control takes about three


def box(classes: str, *children: str) -> str:
    return f'<div class="{classes}">{"".join(children)}</div>'


def text(words: str, tag: str = "p", classes: str = "") -> str:
    return f'<{tag} class="{classes}">{escape(words)}</{tag}>'


def title_bar(title: str, *controls: str) -> str:
    heading = text(title, "h1", "long" * (len(title) + 3 * len(controls) > _BAR_ROOM))
    return box("bar", heading, box("row", *controls))


def controls(*groups: Sequence[str]) -> str:
    """The foot of a screen: groups of buttons or remarks, spread across."""
    return box("controls row spread", *(box("row", *group) for group in groups))


def legend(*entries: str) -> str:
    return box("legend", *(text(entry, "span") for entry in entries))


def figure(share: float | None, name: str, detail: str, colour: str) -> str:
    """A large percentage."""
    return _large("–" if share is None else f"{share:.0%}", name, detail, colour)


def count(number: int, name: str, detail: str, colour: str) -> str:
    """A large whole number."""
    return _large(f"{number:,}", name, detail, colour)


def _large(value: str, name: str, detail: str, colour: str) -> str:
    caption = box("", text(name, "b"), text(detail, "small"))
    return box(f"figure {colour}", text(value, "strong"), caption)


def signed(score: float) -> str:
    return f"{score:+z.{2 if abs(score) < 10 else 0}f}".replace("-", "−")


def score_table(headings: Sequence[str], *rows: str) -> str:
    """A table of these rows, each the markup of ``score_row``."""
    head = "".join(text(heading, "th") for heading in headings)
    body = "".join(rows)
    return f'<table class="scores"><thead><tr><td></td>{head}</tr></thead>{body}</table>'


def score_row(name: str, colour: str, *cells: str) -> str:
    """A row for ``score_table``. Without a colour it is muted."""
    opening = f'<tr class="{colour}">' if colour else "<tr>"
    return f"{opening}{text(name, 'th')}{''.join(text(cell, 'td') for cell in cells)}</tr>"


def chart(drawn: go.Figure, label: str) -> str:
    """A figure that fills what is left of a column. ``label`` names it for a screen reader."""
    attributes = f'role="img" aria-label="{escape(label)}" figure="{escape(drawn.to_json())}"'
    return f"<plotly-chart {attributes}></plotly-chart>"


def meter(share: float, name: str, colour: str, written: str = "") -> str:
    bar = f'<i style="--share:{share:.1%}"></i>'
    return box(
        f"meter {colour}", text(name, "span"), text(written or f"{share:.0%}", "strong"), bar
    )


def board(
    collection: Collection,
    items: Sequence[int],
    *,
    ticked: AbstractSet[int] = _NONE,
    starred: AbstractSet[int] = _NONE,
    faded: AbstractSet[int] = _NONE,
    tags: Mapping[int, str] | None = None,
    columns: int = 0,
    clicking: Callable[[int], str] | None = None,
) -> str:
    """Tiles that fill their box. A tick is a person's or a rule's pick, and a star the model's.

    ``clicking`` gives the attributes of the control at each position.
    """
    tiles = []
    for position, item in enumerate(items):
        marks = {"ticked": item in ticked, "starred": item in starred, "faded": item in faded}
        picture = thumbnail(collection, item, position)
        if tags and item in tags:
            picture += text(tags[item], "b", tags[item])
        tiles.append(tile(picture, clicking(position) if clicking else "", **marks))
    return tile_grid(tiles, columns)


def thumbnail(collection: Collection, item: int, position: int) -> str:
    """An image that is named by its position, since its file's name may give a rule away."""
    return f'<img src="{data_uri(collection.thumbnail(item))}" alt="Image {position + 1}">'


def tile(picture: str, control: str = "", tick: str = "✓", /, **marks: bool) -> str:
    """A tile around the markup ``picture``. Each mark that is true becomes a class."""
    held = [mark for mark, holds in marks.items() if holds]
    badges = text(tick, "i", "tick") * ("ticked" in held)
    badges += text("★", "i", "star") * ("starred" in held)
    return f'<div class="tile {" ".join(held)}" {control}>{picture}{badges}</div>'


def tile_grid(tiles: Sequence[str], columns: int = 0) -> str:
    columns = columns or _tidy_columns(len(tiles))
    shape = f"--columns:{columns};--rows:{max(1, math.ceil(len(tiles) / columns))}"
    return box("board", f'<div class="tiles" style="{shape}">{"".join(tiles)}</div>')


def marked_board(collection: Collection, guess: Guess) -> str:
    """A prediction against the true picks, with its mistakes named."""
    shown, picked, predicted = guess.example.shown, guess.example.picked, guess.predicted
    tags = dict.fromkeys(picked - predicted, "miss") | dict.fromkeys(predicted - picked, "false")
    faded = set(shown) - picked - predicted
    return board(collection, shown, ticked=picked, starred=predicted, faded=faded, tags=tags)


def tally(picked: AbstractSet[int], predicted: AbstractSet[int]) -> str:
    hits, misses, false = len(picked & predicted), len(picked - predicted), len(predicted - picked)
    return f"{hits} right, {misses} missed, {false} false"


def _tidy_columns(count: int) -> int:
    """A little wider than high, with full rows where that is possible."""
    least = math.ceil(math.sqrt(1.3 * count)) or 1
    return next((n for n in range(least, least + 3) if count % n == 0), least + 1)
