"""A trained model as JSON and plain arrays, with no pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.setaware.branches import Branching
from subsetlab.core.learners.setaware.choices import Alone
from subsetlab.core.learners.setaware.curves import Bends, Bumps
from subsetlab.core.learners.setaware.estimator import Learned, SetAwareSVM, learned
from subsetlab.core.learners.setaware.gating import Gate
from subsetlab.core.learners.setaware.ranking import Interaction, Ranking
from subsetlab.core.learners.setaware.scorers import Correction, Detector, Scorer
from subsetlab.core.learners.setaware.sizes import SizeRule
from subsetlab.core.learners.setaware.space import Space

# These names and the parts' fields are the file format: changing them needs a new version.
VERSION = 1
PARTS: dict[str, type] = {
    "model": Learned,
    "space": Space,
    "alone": Alone,
    "scorer": Scorer,
    "detector": Detector,
    "correction": Correction,
    "bends": Bends,
    "bumps": Bumps,
    "ranking": Ranking,
    "interaction": Interaction,
    "size_rule": SizeRule,
    "branching": Branching,
    "gate": Gate,
}


def write_parts(model: Any, parts: Mapping[str, type]) -> tuple[Any, dict[str, np.ndarray]]:
    names = {part: name for name, part in parts.items()}
    arrays: dict[str, np.ndarray] = {}

    def write(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"part{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if is_dataclass(value):
            content = {field.name: write(getattr(value, field.name)) for field in fields(value)}
            return {"part": names[type(value)], "fields": content}
        if isinstance(value, tuple):
            return [write(one) for one in value]
        return value.item() if isinstance(value, np.generic) else value

    return write(model), arrays


def to_arrays(model: SetAwareSVM) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    parameters = {name: write_parts(value, {})[0] for name, value in model.get_params().items()}
    written, arrays = write_parts(learned(model), PARTS)
    return {"version": VERSION, "parameters": parameters, "model": written}, arrays


def read_parts(written: Any, arrays: Mapping[str, np.ndarray], parts: Mapping[str, type]) -> Any:
    def read(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(read(one) for one in value)
        if not isinstance(value, dict):
            return value
        if "array" in value:
            array = np.asarray(arrays[value["array"]])
            if not np.isfinite(array).all():
                raise ValueError("a weight is not finite")
            return array
        return parts[value["part"]](**{name: read(one) for name, one in value["fields"].items()})

    return read(written)


def from_arrays(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> SetAwareSVM:
    version = description.get("version") if isinstance(description, Mapping) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError("This set-aware model was saved by a newer Subset Lab. Upgrade to use it.")
    try:
        parts = read_parts(description["model"], arrays, PARTS)
        # Parts that do not fit together fail here, rather than at the first real prediction.
        if not np.isfinite(parts.scores(np.tile(parts.space.mean, (3, 1)))).all():
            raise ValueError("it gives scores that are not finite")
        return SetAwareSVM(**description["parameters"])._adopt(parts)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The set-aware model is damaged: {error}") from error
