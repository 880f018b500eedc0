"""SigLIP 2 (Tschannen et al., Google, Apache 2.0): unit vectors of images and texts, in one space.

Its one file of weights is 1.5 GB. The image half is a quarter of that, and the text half nearly
as much; the rest is a table of 256,000 tokens, of which a text needs a few rows.
"""

import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import UnavailableError
from subsetlab.core.features import hub
from subsetlab.core.paths import ASSETS
from subsetlab.core.types import FloatArray, Progress, no_progress

if TYPE_CHECKING:
    from subsetlab.core.features.transformer import SiglipImage, SiglipText

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
WEIGHTS_FILE, TOKENIZER_FILE = "model.safetensors", "tokenizer.model"
FOLDER_VARIABLE = "SUBSETLAB_SIGLIP2"
SIDE = 224
TEXT_TOKENS = 64

# Bytes of the weights at that revision. They are known here, to say a download's size beforehand.
_HEADER = range(245_640)  # with the texts' position embeddings
_TOKEN_TABLE = range(_HEADER.stop, 786_677_640)
_TEXT_HALF = range(_TOKEN_TABLE.stop, 1_129_264_008)
_IMAGE_HALF = range(_TEXT_HALF.stop, 1_500_800_904)
_ROW_BYTES = 768 * 4
_PADDING, _END = 0, 1  # tokens

Wanted = Mapping[str, Iterable[range]]  # ranges of bytes, by the name of their file
_FOR_IMAGES: Wanted = {WEIGHTS_FILE: [_HEADER, _IMAGE_HALF]}
_loading = threading.Lock()


def switched_off() -> bool:
    """Whether the user wants it neither downloaded nor run."""
    return os.environ.get(FOLDER_VARIABLE) == "off"


def weights_present() -> bool:
    """Whether images can be described with nothing downloaded first."""
    return not _missing(_FOR_IMAGES)


def fetch_weights(progress: Progress = no_progress) -> None:
    """Download what is missing of the image half. Offline, raises within seconds."""
    _fetch(_FOR_IMAGES, "SigLIP 2", progress)


def network(progress: Progress = no_progress, exact: bool = False) -> "SiglipImage":
    fetch_weights(progress)
    with _loading:
        return _load_image_half(_file(WEIGHTS_FILE), exact)


def describe(image: Image.Image, exact: bool = False) -> FloatArray:
    model = network(exact=exact)
    return model.masked_class_tokens(squeeze(image), np.empty((0, model.grid**2), bool))[0]


def squeeze(image: Image.Image) -> np.ndarray:
    """The whole image as (224, 224, 3) bytes."""
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def image_download_size() -> int:
    """The bytes that describing an image would download first."""
    return _size(_missing(_FOR_IMAGES))


def text_download_size(texts: Sequence[str]) -> int:
    """The bytes that describing these texts would download.

    Until the tokenizer is here, that leaves out their tokens, of about 4 MB a word.
    """
    return _size(_missing(_for_texts(texts)))


def fetch_text_weights(texts: Sequence[str] | None, progress: Progress = no_progress) -> None:
    """Download what these texts lack; or with None, what any text could."""
    for _ in range(2):  # which tokens are needed is known only once the tokenizer is here
        _fetch(_for_texts(texts), "SigLIP 2’s text model", progress)


def describe_texts(texts: Sequence[str], progress: Progress = no_progress) -> list[FloatArray]:
    """A unit vector of shape (768,) for each text, which should be in lower case."""
    fetch_text_weights(texts, progress)
    file = _file(WEIGHTS_FILE)
    with _loading:
        model = _load_text_half(file)
    rows = (b"".join(file.read(_row(token)) for token in _tokens(text)) for text in texts)
    return [model.vector(np.frombuffer(each, "<f4").reshape(TEXT_TOKENS, -1)) for each in rows]


def _for_texts(texts: Sequence[str] | None) -> Wanted:
    tokenizer = {TOKENIZER_FILE: [range(_file(TOKENIZER_FILE).size)]}
    if texts is None:
        rows = [_TOKEN_TABLE]
    else:
        rows = [] if _missing(tokenizer) else [_row(t) for text in texts for t in _tokens(text)]
    return tokenizer | {WEIGHTS_FILE: [_HEADER, _TEXT_HALF, *rows]}


def _tokens(text: str) -> list[int]:
    tokens = [*_tokenizer(_file(TOKENIZER_FILE)).encode(text)[: TEXT_TOKENS - 1], _END]
    return tokens + [_PADDING] * (TEXT_TOKENS - len(tokens))


def _row(token: int) -> range:
    return _TOKEN_TABLE[token * _ROW_BYTES : (token + 1) * _ROW_BYTES]


def _missing(wanted: Wanted) -> list[tuple[hub.PiecedFile, int]]:
    files = {_file(name): spans for name, spans in wanted.items()}
    return [(file, piece) for file, spans in files.items() for piece in file.missing(spans)]


def _size(pieces: Iterable[tuple[hub.PiecedFile, int]]) -> int:
    return sum(len(file.span(piece)) for file, piece in pieces)


def _fetch(wanted: Wanted, title: str, progress: Progress) -> None:
    if not (pieces := _missing(wanted)):
        return
    if switched_off():
        raise UnavailableError(f"{title} is not used, since {FOLDER_VARIABLE} is set to off.")
    if chosen := os.environ.get(FOLDER_VARIABLE):
        name = pieces[0][0].name
        raise UnavailableError(
            f"{FOLDER_VARIABLE} names {chosen}, which holds no {name} of {REPOSITORY}."
        )
    size, done = _size(pieces), 0

    def work(report: Progress) -> None:
        def received(count: int) -> None:
            nonlocal done
            done += count
            report(done / size, "")

        for file, piece in pieces:
            if file.missing([file.span(piece)]):
                file.fetch(piece, received)
            else:  # another thread or process has fetched it meanwhile
                received(len(file.span(piece)))

    advice = f"set {FOLDER_VARIABLE} to a folder with {REPOSITORY}'s {' and '.join(wanted)}"
    hub.download(work, title, size, advice, progress)


def _file(name: str) -> hub.PiecedFile:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        folder = Path(chosen).expanduser()
        whole = folder / name if (folder / name).is_file() else None
    else:
        folder = hub.pieces_folder(REPOSITORY, REVISION, name)
        whole = hub.cached_file(REPOSITORY, REVISION, name)
    size, digests = _checksums()[name]["size"], tuple(_checksums()[name]["sha256"])
    return hub.PiecedFile(REPOSITORY, REVISION, name, size, digests, folder, whole)


@cache
def _checksums() -> dict[str, Any]:
    return json.loads((ASSETS / "siglip2_checksums.json").read_bytes())


@lru_cache(maxsize=2)
def _load_image_half(file: hub.PiecedFile, exact: bool) -> "SiglipImage":
    return hub.runtime("SigLIP 2").SiglipImage(hub.Tensors(file), exact)


@lru_cache(maxsize=1)
def _load_text_half(file: hub.PiecedFile) -> "SiglipText":
    return hub.runtime("SigLIP 2").SiglipText(hub.Tensors(file))


@lru_cache(maxsize=1)
def _tokenizer(file: hub.PiecedFile) -> Any:
    model = file.read(range(file.size))
    return lazy.load("sentencepiece").SentencePieceProcessor(model_proto=model)
