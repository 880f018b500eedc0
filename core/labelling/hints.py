"""A project's words and pictures as directions in its features.

A text outside the vocabulary, or a picture from outside, needs a pretrained model once. Its vector
is then kept in the project, so that the project's model never again depends on that download.
"""

import base64
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from subsetlab.core.cycle.hints import Hint, picture_direction
from subsetlab.core.features import text
from subsetlab.core.features.embedding import embed_images, fetch_weights
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.images.decode import load_image
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.importing import keep_upload
from subsetlab.core.projects.journal import Journal
from subsetlab.core.types import FloatArray, Progress, no_progress

_PREVIEW_SIDE = 448


@dataclass(frozen=True)
class HintStore:
    collection: Collection
    journal: Journal

    def usable(self, hints: Sequence[Hint], kind: str) -> tuple[Hint, ...]:
        """Those that have a direction in this kind of features now."""
        return tuple(hint for hint in hints if self._is_usable(hint, kind))

    def directions(self, hints: Sequence[Hint], kind: str) -> FloatArray:
        """A row for each of the usable hints, as wide as the features."""
        rows = [hint.sign * self._direction(hint, kind) for hint in self.usable(hints, kind)]
        return np.array(rows).reshape(-1, KINDS[kind].width)

    def prepare(self, hints: Sequence[Hint], kind: str, progress: Progress = no_progress) -> None:
        """Compute and keep the vectors that these hints lack, downloading a model if need be."""
        for hint in hints:
            if self._is_usable(hint, kind):
                continue
            if hint.picture and (preview := self.preview(hint)):
                fetch_weights(kind, progress)
                [vector] = embed_images([Image.open(io.BytesIO(preview))], kind)
            elif hint.text and KINDS[kind].text_columns:
                text.fetch_text_model(progress, [hint.text])
                [vector] = text.embed_text([hint.text])
            else:
                continue
            self._keep(_name(hint, kind), vector.astype("<f4").tobytes())

    def add_picture(self, name: str, content: bytes) -> Hint:
        """Keep a small copy of an uploaded picture. ``prepare`` must follow."""
        with TemporaryDirectory() as scratch:
            small, file = load_image(keep_upload(Path(scratch), name, content)), io.BytesIO()
        small.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
        small.save(file, "JPEG", quality=90)
        hint = Hint(picture=hashlib.sha256(file.getvalue()).hexdigest()[:16])
        self._keep(f"picture {hint.picture}", file.getvalue())
        return hint

    def preview(self, hint: Hint) -> bytes | None:
        """A JPEG of a hint that is a picture."""
        if hint.item is not None:
            return self.collection.thumbnail(hint.item)
        return self._kept(f"picture {hint.picture}")

    def _is_usable(self, hint: Hint, kind: str) -> bool:
        if hint.text and not KINDS[kind].text_columns:
            return False
        known = hint.item is not None or (hint.text and vocabulary_word(hint.text))
        return bool(known or self._kept(_name(hint, kind)))

    def _direction(self, hint: Hint, kind: str) -> FloatArray:
        kept = np.frombuffer(self._kept(_name(hint, kind)) or b"", "<f4")
        if hint.text:
            if word := vocabulary_word(hint.text):
                return text.embed_text([word], kind)[0]
            direction = np.zeros(KINDS[kind].width, np.float32)
            direction[KINDS[kind].text_columns] = kept
            return direction
        sample = list(self.collection.first_rows())
        own = [] if hint.item is None else [hint.item]
        matrix = self.collection.features.ensure(kind, sample + own).matrix
        vector = matrix[own[0]] if own else kept
        return picture_direction(vector, matrix[sample], KINDS[kind].groups)

    def _keep(self, name: str, content: bytes) -> None:
        self.journal.keep(name, base64.b64encode(content).decode())

    def _kept(self, name: str) -> bytes | None:
        stored = self.journal.value(name)
        return base64.b64decode(stored) if stored else None


def vocabulary_word(phrase: str) -> str | None:
    """The phrase or its English singular or plural, if the vocabulary has one of them."""
    forms = (phrase, phrase.removesuffix("s"), f"{phrase}s")
    return next((form for form in forms if form in text.words()), None)


def _name(hint: Hint, kind: str) -> str:
    return f"text {hint.text}" if hint.text else f"{kind} of picture {hint.picture}"
