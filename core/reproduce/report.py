"""What a study found, as a folder of CSV tables, figures and pictures with one page to read."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from PIL import Image
from plotly.offline import get_plotlyjs

from subsetlab.core.errors import StorageError
from subsetlab.core.spreadsheet import frame_csv, unprotect

FORMAT_VERSION = 1
INDEX = "report.json"
PAGE = "report.html"
_PLOTLY = "plotly.min.js"
_GUTTER = 8
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.15rem; margin: 2.5rem 0 .25rem }
img { max-width: 100% }
.aside { color: #555c6b; font-size: .9rem }
.table { overflow: auto; max-height: 40rem }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #dde; text-align: right }
"""


@dataclass
class Table:
    """``name`` is the file's stem. The frame's index is not written."""

    name: str
    title: str
    frame: pd.DataFrame
    caption: str = ""


@dataclass
class Figure:
    name: str
    title: str
    figure: go.Figure
    caption: str = ""


@dataclass
class Picture:
    name: str
    title: str
    image: Image.Image
    caption: str = ""


@dataclass
class Report:
    """Notes, then items in reading order, then credits. All text is plain, never Markdown."""

    title: str
    notes: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)
    items: list[Table | Figure | Picture] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Table]:
        return {item.name: item for item in self.items if isinstance(item, Table)}

    def write(self, folder: Path) -> None:
        """The index is written last, so a folder that has one is whole."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / INDEX).unlink(missing_ok=True)
            (folder / _PLOTLY).write_text(get_plotlyjs(), encoding="utf-8")
            entries = [_write_item(item, folder, self.credits) for item in self.items]
            page = _page(self.title, self.notes, self.items, self.credits)
            (folder / PAGE).write_text(page, encoding="utf-8")
            index = {"version": FORMAT_VERSION, **vars(self), "items": entries}
            write_json(folder / INDEX, index)
        except OSError as error:
            raise StorageError(f"Cannot write the report to {folder}: {error}") from error

    @classmethod
    def read(cls, folder: Path) -> "Report":
        try:
            index = json.loads((folder / INDEX).read_bytes())
            if index.pop("version") != FORMAT_VERSION:
                raise ValueError("another version of Subset Lab wrote it")
            return cls(**{**index, "items": [_read_item(e, folder) for e in index["items"]]})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StorageError(f"Cannot read the report in {folder}: {error}") from error


def number_formats(frame: pd.DataFrame) -> dict[str, Callable[[float], str]]:
    """For each column of floats: equal decimals if a few suffice, else significant figures."""
    formats: dict[str, Callable[[float], str]] = {}
    for name, column in frame.select_dtypes("float").items():
        values = column.dropna()
        exact = [places for places in range(4) if values.round(places).equals(values)]
        formats[name] = f"{{:,.{exact[0]}f}}".format if exact else _significant
    return formats


def with_spread(scores: ArrayLike) -> str:
    """The mean and, of several scores, their standard deviation: "71.2 ± 3.4"."""
    values = np.asarray(scores)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def montage(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    """Tiles of one size, in rows."""
    across, down = (side + _GUTTER for side in tiles[0].size)
    rows = -(-len(tiles) // columns)
    picture = Image.new("RGB", (columns * across + _GUTTER, rows * down + _GUTTER), "white")
    for position, tile in enumerate(tiles):
        row, column = divmod(position, columns)
        picture.paste(tile, (_GUTTER + column * across, _GUTTER + row * down))
    return picture


def write_json(path: Path, value: Any) -> None:
    """Write so that a reader, or a crash, never meets half a file."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_text(json.dumps(value, default=_plain), encoding="utf-8")
    partial.replace(path)


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be written as JSON.")


def _significant(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _write_item(item: Table | Figure | Picture, folder: Path, credits: list[str]) -> dict[str, str]:
    stem = _checked(item.name)
    if isinstance(item, Table):
        (folder / f"{stem}.csv").write_bytes(frame_csv(item.frame))
    elif isinstance(item, Figure):
        item.figure.write_json(folder / f"{stem}.json")
        page = _page(item.title, [], [Figure(stem, "", item.figure, item.caption)], credits)
        (folder / f"{stem}.html").write_text(page, encoding="utf-8")
    else:
        item.image.save(folder / f"{stem}.png")
    kind = type(item).__name__.lower()
    return {"kind": kind, "name": stem, "title": item.title, "caption": item.caption}


def _read_item(entry: dict[str, str], folder: Path) -> Table | Figure | Picture:
    stem, title, caption = _checked(entry["name"]), entry["title"], entry["caption"]
    if entry["kind"] == "table":
        frame = pd.read_csv(folder / f"{stem}.csv", keep_default_na=False, na_values=[""])
        frame = frame.map(lambda cell: unprotect(cell) if isinstance(cell, str) else cell)
        return Table(stem, title, frame.rename(columns=unprotect), caption)
    if entry["kind"] == "figure":
        figure = go.Figure(json.loads((folder / f"{stem}.json").read_bytes()))
        return Figure(stem, title, figure, caption)
    with Image.open(folder / f"{stem}.png") as image:
        return Picture(stem, title, image.copy(), caption)


def _checked(name: str) -> str:
    if name == "report" or not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"{name!r} cannot name a file of a report")
    return name


def _page(
    title: str, notes: list[str], items: list[Table | Figure | Picture], credits: list[str]
) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{escape(title)}</title><style>{_STYLE}</style><script src="{_PLOTLY}"></script>',
        f"<h1>{escape(title)}</h1>",
        *(f"<p>{escape(note)}</p>" for note in notes),
    ]
    for item in items:
        if item.title:
            parts.append(f"<h2>{escape(item.title)}</h2>")
        parts += [f'<p class="aside">{escape(item.caption)}</p>', _item_html(item)]
    parts += [f'<p class="aside">{escape(credit)}</p>' for credit in credits]
    return "\n".join([*parts, "</html>"])


def _item_html(item: Table | Figure | Picture) -> str:
    if isinstance(item, Table):
        table = item.frame.to_html(
            index=False, border=0, na_rep="", formatters=number_formats(item.frame)
        )
        return f'<div class="table">{table}</div><p><a href="{item.name}.csv">CSV</a></p>'
    if isinstance(item, Figure):
        return item.figure.to_html(
            full_html=False, include_plotlyjs=False, div_id=item.name, config={"displaylogo": False}
        )
    return f'<img src="{item.name}.png" alt="{escape(item.title)}">'
