"""The file format of a trained model: JSON and plain arrays, with no pickle."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from subsetlab.core.learners.set_terms import context, features, migrations, scorers, variety
from subsetlab.core.learners.set_terms.branches import Mixture
from subsetlab.core.learners.set_terms.gates import Gate
from subsetlab.core.learners.set_terms.model import SetTerms, Term
from subsetlab.core.learners.set_terms.sizes import SizeRule


class Part(NamedTuple):
    """A class, and the names under which files hold its attributes.

    ``fields`` is separated by spaces. Each is a name, or ``name:attribute`` where the two differ.
    """

    build: Callable[..., Any]
    fields: str

    @property
    def attributes(self) -> dict[str, str]:
        return {field.split(":")[0]: field.split(":")[-1] for field in self.fields.split()}


# The names here are in users' files. A part whose layout changes takes a new name, and the old
# name goes to `migrations`.
PARTS = {
    "space": Part(features.Space, "mean scale axes"),
    "linear": Part(features.Linear, "directions"),
    "bends": Part(features.Ramps, "columns starts ends height"),
    "bumps": Part(features.RBF, "landmarks sharpness:gamma mixing"),
    "scorer": Part(scorers.Scorer, "curves:expansion weights bias"),
    "correction": Part(scorers.Correction, "low high slope offset"),
    "detector": Part(scorers.Detector, "scorer correction centred"),
    "gate": Part(Gate, "detectors tally:pooling weights"),
    "mixture": Part(Mixture, "experts gate"),
    "standing": Part(context.Typicality, "usual:reference better"),
    "density": Part(context.Density, "similarity"),
    "ranks": Part(context.Ranks, "wide"),
    "products": Part(context.Products, "wide"),
    "similarity": Part(variety.Similarity, "projection scales separate"),
    "pairs": Part(variety.Interaction, "similarity weights effects rising"),
    "term": Part(Term, "features weights"),
    "terms": Part(SetTerms, "space slope level terms interaction mixture"),
    "size_chances": Part(SizeRule, "kind offset temperature aim:target pull:precision"),
    "size_rule": Part(migrations.BoundedSizeRule, "kind value least most"),
}


def write_parts(model: Any, parts: Mapping[str, Part]) -> tuple[Any, dict[str, np.ndarray]]:
    """``model`` as JSON, and the arrays that the JSON names."""
    names = {part.build: name for name, part in parts.items()}
    arrays: dict[str, np.ndarray] = {}

    def write(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"part{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if type(value) in names:
            name = names[type(value)]
            stored = parts[name].attributes.items()
            return {"part": name, "fields": {key: write(getattr(value, at)) for key, at in stored}}
        if isinstance(value, tuple):
            return [write(one) for one in value]
        return value.item() if isinstance(value, np.generic) else value

    return write(model), arrays


def read_parts(written: Any, arrays: Mapping[str, np.ndarray], parts: Mapping[str, Part]) -> Any:
    """The reverse of `write_parts`. It also reads the parts of earlier versions."""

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
        name, fields = value["part"], {key: read(one) for key, one in value["fields"].items()}
        if name in migrations.VERSION_1:
            return migrations.VERSION_1[name](**fields)
        return parts[name].build(**{parts[name].attributes[key]: fields[key] for key in fields})

    return read(written)
