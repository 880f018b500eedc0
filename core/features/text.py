"""Texts as directions among SigLIP 2's image features, and the vocabulary that ships."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.features import siglip2
from subsetlab.core.features.kinds import KINDS, FeatureKind, feature_kind
from subsetlab.core.paths import SAMPLE_DATA
from subsetlab.core.types import FloatArray, Progress, no_progress

VOCABULARY_FILE = SAMPLE_DATA / "vocabulary.txt"
VECTORS_FILE = SAMPLE_DATA / "features" / "vocabulary.npz"
PRAISE = "beautiful gorgeous stunning lovely pretty attractive pleasant elegant amazing"

_computed: dict[str, FloatArray] = {}  # texts beyond the vocabulary, while this process runs


class Word(NamedTuple):
    topic: str
    head: str  # the first word of its line, which names the thing that all of them stand for


def embed_text(texts: Iterable[str], features: str | FeatureKind = "siglip2") -> FloatArray:
    """Describe texts as an (n, d) array of float32: unit directions among ``embed``'s features.

    ``features`` must include SigLIP 2, and the other columns are 0. Case and spacing do not
    matter, and only the first 63 tokens count. Some hundreds of English words ship with Subset
    Lab. Any other text, in any language, downloads the text model on first use (360 MB, and about
    4 MB for a new word); offline, that raises a ``RuntimeError``.
    """
    kind = feature_kind(features)
    if kind.text_columns is None:
        able = ", ".join(name for name, other in KINDS.items() if other.text_columns)
        raise InputError(f"{kind.name} features cannot be compared with text. Use one of: {able}.")
    texts = _normalised(texts)
    if new := _unknown(texts):
        _computed.update(zip(new, siglip2.describe_texts(new), strict=True))
    matrix = np.zeros((len(texts), kind.width), np.float32)
    for row, text in zip(matrix, texts, strict=True):
        row[kind.text_columns] = _computed[text] if text in _computed else _shipped()[text]
    return matrix


def needs_download(texts: Iterable[str]) -> int:
    """About how many bytes ``embed_text`` would download for these texts; 0 if none."""
    new = _unknown(_normalised(texts))
    return siglip2.text_download_size(new) if new else 0


def fetch_text_model(progress: Progress = no_progress, texts: Iterable[str] | None = ()) -> None:
    """Download the text model and these texts' tokens; with None, every token (786 MB more)."""
    siglip2.fetch_text_weights(None if texts is None else _normalised(texts), progress)


@cache
def vocabulary() -> tuple[list[str], FloatArray]:
    """The words that a taste may be named by, and unit vectors, (n, 768): their lines' means."""
    lines: dict[str, list[FloatArray]] = {}
    for word, entry in words().items():
        if entry.topic != "typed only":
            lines.setdefault(entry.head, []).append(_shipped()[word])
    sums = np.array([np.sum(line, axis=0) for line in lines.values()])
    return list(lines), sums / np.linalg.norm(sums, axis=1, keepdims=True)


@cache
def praise() -> FloatArray:
    """The mean vector of ``PRAISE``, (768,). No taste is ever named by it."""
    with np.load(VECTORS_FILE) as file:
        return file["praise"].astype(np.float32)


@cache
def words() -> dict[str, Word]:
    """Every word of ``vocabulary.txt``, in its order."""
    entries: dict[str, Word] = {}
    topic = ""
    for line in VOCABULARY_FILE.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            topic = line.strip("[]")
        elif line and not line.startswith("#"):
            phrases = line.split(", ")
            entries |= dict.fromkeys(phrases, Word(topic, phrases[0]))
    return entries


@cache
def _shipped() -> dict[str, FloatArray]:
    with np.load(VECTORS_FILE) as file:
        vectors = file["vectors"].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return dict(zip(file["words"].tolist(), vectors, strict=True))


def _normalised(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("embed_text takes a list of texts. For one text, pass [text].")
    result = []
    for text in texts:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"Each text must be a string with a word in it, not {text!r}.")
        spaced = " ".join(text.encode(errors="replace").decode().lower().split())
        result.append(unicodedata.normalize("NFC", spaced))
    return result


def _unknown(texts: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text not in words() and text not in _computed]
