"""Pictures of items that are only looked at."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import streamlit as st
from PIL import Image

from subsetlab.core.projects.collection import Collection

# Each mark has a word and a sign, so that none relies on colour.
BADGES = {
    "hit": "✓ hit",
    "miss": "○ miss",
    "false": "✕ false",
    "picked": "✓",
    "predicted": "★",
}


@dataclass(frozen=True)
class Tile:
    item: int
    mark: str = ""  # a key of BADGES, "faded", or nothing
    caption: str = ""
    picture: Image.Image | None = None  # shown instead of the thumbnail


def data_uri(content: bytes, kind: str = "jpeg") -> str:
    """Pictures travel inside the page, so no address serves them to anyone else."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture_uri(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.convert("RGB").save(encoded, "JPEG", quality=88)
    return data_uri(encoded.getvalue())


def outcome(picked: bool, predicted: bool) -> str:
    """The mark that compares a pick with a prediction."""
    if picked:
        return "hit" if predicted else "miss"
    return "false" if predicted else "faded"


def tiles(
    collection: Collection, shown: Iterable[Tile | int], size: int = 96, compact: bool = False
) -> None:
    """As many tiles across as fit, each at least ``size`` pixels wide.

    On a phone there are at least three across, or six if ``compact``.
    """
    figures = "".join(
        _figure(collection, tile if isinstance(tile, Tile) else Tile(int(tile))) for tile in shown
    )
    style = f"--tile:{size}px;--phone:{14 if compact else 30}%"
    st.html(f'<div class="sl-tiles" style="{style}">{figures}</div>')


def _figure(collection: Collection, tile: Tile) -> str:
    name = escape(collection.items[tile.item].name)
    source = (
        picture_uri(tile.picture) if tile.picture else data_uri(collection.thumbnail(tile.item))
    )
    badge = f"<b>{BADGES[tile.mark]}</b>" if tile.mark in BADGES else ""
    caption = f"<figcaption>{escape(tile.caption)}</figcaption>" if tile.caption else ""
    image = f'<img src="{source}" alt="{name}" title="{name}">'
    return f'<figure class="sl-tile {tile.mark}">{image}{badge}{caption}</figure>'
