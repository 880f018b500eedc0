"""The model file, and the object that a loaded one becomes.

A model file is an ``.npz`` archive of plain arrays, with a header in ``model.json``. The header's
keys are the format, and ``save_model`` lists them. To change one, raise ``FORMAT_VERSION`` and
add a step to ``_upgraded``. Reading never changes the file, and trusts nothing in it.
"""

import io
import json
import math
import os
import tokenize
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from subsetlab import __version__
from subsetlab.core.atomic import replacing
from subsetlab.core.datasets import archives
from subsetlab.core.errors import InputError, LimitError, SubsetLabError
from subsetlab.core.features.kinds import FeatureKind, stored_kind
from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.learners.registry import LEARNERS, find_learner
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.tables.table import Source, quote, read_source, source_name
from subsetlab.core.types import FloatArray, IndexArray

FORMAT = "subsetlab-model"
FORMAT_VERSION = 2
TABLE = "table"
MAX_WIDTH = 100_000
MAX_BYTES = 200_000_000  # packed, and unpacked
MAX_HEADER_BYTES = 10_000_000
MAX_MEMBERS = 1_000
_HEADER = "model.json"
_CENTRE, _FACTOR = "scaler_centre", "scaler_factor"
_DIRECTORY_ENTRY = b"PK\x01\x02"
# What zipfile, json and NumPy raise between them on damaged input.
_DAMAGE = (
    *archives.DAMAGE, tokenize.TokenError, AttributeError, RuntimeError, SyntaxError, TypeError,
    LookupError, ArithmeticError,
)  # fmt: skip


@dataclass(frozen=True)
class SavedModel:
    """What a model file holds."""

    predictor: Predictor
    features: str  # a kind of image features, or TABLE
    features_version: str
    columns: tuple[str, ...]
    grid_size: int

    def image_features(self) -> FeatureKind:
        """The kind and version of features trained on. Raises if they cannot be computed here."""
        if self.features == TABLE:
            raise InputError(
                "This model was trained on a table, so it cannot score images. "
                "Give it a table with the same columns."
            )
        kind = stored_kind(self.features, self.features_version)
        if kind is None or kind.width != self.predictor.width:
            raise InputError(
                f"This model needs version {quote(self.features_version)} of the features "
                f"{quote(self.features)}, which this Subset Lab does not have; its scores would "
                "mean nothing. Export the model again from its project."
            )
        return kind


def save_model(
    file: Path | BinaryIO,
    predictor: Predictor,
    *,
    features: str,
    features_version: str = "",
    columns: Sequence[str] | None = None,
    grid_size: int,
) -> None:
    """Write to an open binary file, or to a path, all at once or not at all."""
    if isinstance(predictor.model, Linear):
        parameters = {"intercept": predictor.model.intercept}
        arrays = {"weights": predictor.model.weights}
    elif hasattr(predictor.model, "to_arrays"):
        parameters, arrays = predictor.model.to_arrays()
    else:
        raise InputError(
            f"{predictor.title} cannot be saved. Give it coef_ and intercept_ if it is linear, "
            "and otherwise to_arrays and from_arrays."
        )
    if scaler := predictor.scaler:
        arrays = {**arrays, _CENTRE: scaler.centre, _FACTOR: scaler.factor}
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "learner": predictor.name,
        "title": predictor.title,
        "linear": isinstance(predictor.model, Linear),
        "C": None if predictor.C is None else float(predictor.C),
        "trained_on": predictor.trained_on,
        "grid_size": int(grid_size),
        "features": features,
        "features_version": features_version,
        "width": predictor.width,
        "columns": list(columns or ()),
        "parameters": parameters,
    }
    content = _pack(header, arrays)
    if isinstance(file, Path):
        with replacing(file) as opened:
            opened.write(content)
    else:
        file.write(content)


def read_model(source: Source) -> SavedModel:
    """The model in a path or an upload. A damaged, newer or oversized one raises ``InputError``."""
    name, content = source_name(source), read_source(source, MAX_BYTES)
    not_a_model = InputError(f"{name} is not a Subset Lab model.")
    if not content.startswith(b"PK"):
        raise not_a_model
    try:
        archive = _open_archive(name, content)
        if _HEADER not in archive.namelist():
            raise not_a_model
        header = json.loads(_read_member(archive, _HEADER, MAX_HEADER_BYTES))
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise not_a_model
        if (version := _count(header["version"])) > FORMAT_VERSION:
            raise InputError(
                f"{name} was saved by a newer Subset Lab (model format {version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade Subset Lab to use it."
            )
        arrays = {
            member.removesuffix(".npy"): _array(_read_member(archive, member, MAX_BYTES))
            for member in archive.namelist()
            if member.endswith(".npy")
        }
        return _rebuild(_upgraded(header), arrays)
    except SubsetLabError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged or incomplete. Copy it or save it again.") from error


def _upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """A header of any released format, in the current one."""
    if header["version"] == 1:  # its learners were all linear but one
        learner = header["learner"]
        header = header | {"title": find_learner(learner).title, "linear": learner != "setaware"}
    return header


def _pack(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    """The file's bytes, which hold no date, so that the same model always gives the same."""
    members = {_HEADER: json.dumps(header, indent=2, allow_nan=False).encode()}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _open_archive(name: str, content: bytes) -> zipfile.ZipFile:
    if content.count(_DIRECTORY_ENTRY) > MAX_MEMBERS:  # counted before zipfile lists them all
        raise LimitError(f"{name} holds over {MAX_MEMBERS:,} files, so it is not a model.")
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise LimitError(f"{name} unpacks to over the limit of {MAX_BYTES // 10**6} MB.")
    return archive


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > max_bytes or member.compress_type not in archives.BOUNDED_METHODS:
        raise ValueError("a member is too long, or has an unknown compression")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _array(content: bytes) -> np.ndarray:
    """The array in a ``.npy`` file, whose stated shape is checked before NumPy allocates it."""
    file = io.BytesIO(content)
    if np.lib.format.read_magic(file) != (1, 0):
        raise ValueError("unknown array format")
    with warnings.catch_warnings(action="ignore"):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError("an array does not match its header")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if not np.isfinite(array).all():
        raise ValueError("an array is not finite")
    return array


def _count(value: object, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise ValueError("not a count")
    return value


def _rebuild(header: dict[str, Any], arrays: dict[str, Any]) -> SavedModel:
    learner, width = header["learner"], _count(header["width"])
    features, version = header["features"], header["features_version"]
    title, columns = header["title"], tuple(header["columns"])
    if width > MAX_WIDTH:
        raise ValueError("too wide")
    if not all(isinstance(text, str) for text in (learner, title, features, version, *columns)):
        raise ValueError("a name is not text")
    if features == TABLE and not width == len(columns) == len(set(columns)):
        raise ValueError("the columns do not match the width")
    scaler = Scaler(arrays.pop(_CENTRE), arrays.pop(_FACTOR)) if _CENTRE in arrays else None
    if header["linear"]:
        intercept = float(header["parameters"]["intercept"])
        model = Linear(arrays["weights"].astype(np.float64).reshape(width), intercept)
    else:
        model = find_learner(learner).build().from_arrays(header["parameters"], arrays)
    C = None if header["C"] is None else float(header["C"])
    trained_on = _count(header["trained_on"], 0)
    predictor = Predictor(learner, title, model, width, trained_on, C, scaler=scaler)
    # Parts that do not fit together fail here, and not in the middle of someone's work.
    if not math.isfinite(predictor.scores(np.eye(3, width)).sum()):
        raise ValueError("the model cannot score")
    return SavedModel(predictor, features, version, columns, _count(header["grid_size"]))


class Model:
    """A trained model, as ``load_model`` returns it.

    Wherever it takes items, they are image paths, an (n, d) array of the features that it was
    trained on, or a pandas DataFrame, whose columns are matched to a table model's by name.
    """

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    def __repr__(self) -> str:
        return f"<Subset Lab model: {self._saved.predictor.title} on {self.features} features>"

    @property
    def learner(self) -> str:
        """The name that ``subsetlab fit --learner`` takes, such as "automatic" or "svmos"."""
        return self._saved.predictor.name

    @property
    def features(self) -> str:
        """What ``embed`` calls the features that it reads, or "table"."""
        return self._saved.features

    @property
    def columns(self) -> tuple[str, ...]:
        """A table model's columns, in the order that arrays must have; empty for images."""
        return self._saved.columns

    def predict(self, ground_sets: Iterable[Any]) -> list[IndexArray]:
        """The positions picked from each ground set."""
        return [self._saved.predictor.predict(items) for items in self._ground_sets(ground_sets)]

    def decision_function(self, ground_sets: Iterable[Any]) -> list[FloatArray]:
        """Each item's score in its ground set."""
        return [self._saved.predictor.scores(items) for items in self._ground_sets(ground_sets)]

    def predict_proba(self, ground_sets: Iterable[Any]) -> list[FloatArray] | FloatArray:
        """Each item's probability of being picked: one array for each ground set.

        Given one collection of items in place of a list of sets, it returns one array, of each
        item's mean probability over seeded grids of the size trained on.
        """
        predictor = self._saved.predictor
        if not hasattr(predictor.model, "predict_proba"):
            able = " or ".join(each.title for each in LEARNERS.values() if each.probabilities)
            raise InputError(
                f"{predictor.title} gives scores, not probabilities. Use decision_function or "
                f"score_items, or train the model with {able}."
            )
        if isinstance(ground_sets, Iterator):
            ground_sets = list(ground_sets)
        if _is_one_collection(ground_sets):
            features = self._features_of(ground_sets, "The items")
            return np.asarray(predictor.collection_probabilities(features, self._saved.grid_size))
        return [np.asarray(predictor.probabilities(x)) for x in self._ground_sets(ground_sets)]

    def score_items(self, items: Any) -> FloatArray:
        """One score for each item of a collection; higher is better liked.

        A set-aware model gives each its mean score over seeded grids of the size trained on.
        """
        features = self._features_of(items, "The items")
        return self._saved.predictor.collection_scores(features, self._saved.grid_size)

    def _ground_sets(self, ground_sets: Iterable[Any]) -> list[FloatArray]:
        hint = " For a single ground set, pass [items]."
        return [
            self._features_of(items, f"Ground set {number}", hint)
            for number, items in enumerate(ground_sets)
        ]

    def _features_of(self, items: Any, label: str, hint: str = "") -> FloatArray:
        width = self._saved.predictor.width
        wrong = InputError(
            f"{label} must be a list of image paths or an array of shape (n, {width}).{hint}"
        )
        if isinstance(items, str | bytes) or not isinstance(items, Iterable):
            raise wrong
        if hasattr(items, "columns"):
            from subsetlab.core.tables.feature_table import feature_values

            items = (
                feature_values(items, self.columns, label) if self.columns else np.asarray(items)
            )
        listed = items if isinstance(items, np.ndarray) and items.ndim > 1 else list(items)
        if len(listed) == 0:
            return np.empty((0, width))
        if all(isinstance(item, str | os.PathLike) for item in listed):
            from subsetlab.core.features.embedding import embed_files

            return embed_files(listed, self._saved.image_features())
        try:
            features = np.asarray(listed, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise wrong from error
        if features.shape[1:] != (width,):
            raise wrong
        if not np.isfinite(features).all():
            raise InputError(f"{label}: a feature is NaN or infinite.")
        return features


def _is_one_collection(items: Any) -> bool:
    """Whether these are paths or rows of features, and not a list of such sets."""
    if getattr(items, "ndim", 0) == 2:
        return True
    first = next(iter(items), None) if isinstance(items, Iterable) else None
    if isinstance(first, str | os.PathLike):
        return True
    return (
        isinstance(first, Sequence | np.ndarray) and len(first) > 0 and isinstance(first[0], Real)
    )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load a model that the app exported or ``subsetlab fit`` wrote. No code in it is run.

    The result has ``predict``, ``decision_function`` and ``predict_proba`` of ground sets, and
    ``score_items(items)``, for image paths or feature arrays. A damaged, newer or oversized
    file raises ``ValueError``.
    """
    return Model(read_model(Path(path).expanduser()))
