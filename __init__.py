"""Learn what someone likes from the subsets they pick.

The names in ``__all__`` are the whole public surface; everything else is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from subsetlab import assignment, datasets
    from subsetlab.core.cycle.describing import describe
    from subsetlab.core.cycle.simulation import simulate
    from subsetlab.core.features.embedding import embed
    from subsetlab.core.features.text import embed_text
    from subsetlab.core.images.decode import load_image
    from subsetlab.core.learners.automatic.estimator import Automatic
    from subsetlab.core.learners.mlsp import MLSP
    from subsetlab.core.learners.setaware import SetAwareSVM
    from subsetlab.core.learners.structured import StructuredSVM, check_oracle
    from subsetlab.core.learners.svmos import SVMOS
    from subsetlab.core.metrics import f1, jaccard, precision, recall, set_accuracy
    from subsetlab.core.models.cross_validation import cross_val_predict
    from subsetlab.core.models.model_file import load_model
    from subsetlab.core.solver.problem import StructuredProblem

__version__ = "0.2.0"
__all__ = [
    "MLSP",
    "SVMOS",
    "Automatic",
    "SetAwareSVM",
    "StructuredProblem",
    "StructuredSVM",
    "assignment",
    "check_oracle",
    "cross_val_predict",
    "datasets",
    "describe",
    "embed",
    "embed_text",
    "f1",
    "jaccard",
    "load_image",
    "load_model",
    "precision",
    "recall",
    "set_accuracy",
    "simulate",
]

# Imported on first use, so that the command line starts without the numerical stack.
_HOMES = {
    "Automatic": "learners.automatic.estimator",
    "MLSP": "learners.mlsp",
    "SVMOS": "learners.svmos",
    "SetAwareSVM": "learners.setaware",
    "embed": "features.embedding",
    "embed_text": "features.text",
    "describe": "cycle.describing",
    "cross_val_predict": "models.cross_validation",
    "simulate": "cycle.simulation",
    "load_image": "images.decode",
    "load_model": "models.model_file",
    "StructuredProblem": "solver.problem",
    **dict.fromkeys(["StructuredSVM", "check_oracle"], "learners.structured"),
    **dict.fromkeys(["f1", "jaccard", "precision", "recall", "set_accuracy"], "metrics"),
}


def __getattr__(name: str) -> object:
    if name in ("assignment", "datasets"):
        return _import_module(f"subsetlab.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'subsetlab' has no attribute {name!r}")
    return getattr(_import_module(f"subsetlab.core.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
