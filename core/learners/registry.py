"""The one list of learners, from which every page and command takes them."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.errors import InputError
from subsetlab.core.learners.model_selection import choose_C_multiple
from subsetlab.core.learners.predictor import Linear, Predictor, SolverState
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import (
    Example,
    FloatArray,
    Progress,
    as_arrays,
    no_progress,
    rows_shown,
    stage,
)

TOLERANCE = 1e-2  # the relative duality gap at which the app's solvers stop
_FLAT_SCORES = 0.05

# A Predictor carries its gap and its warning, in words meant for the person labelling.
warnings.filterwarnings("ignore", module=r"subsetlab\.core\.learners\.(registry|model_selection)")


@dataclass(frozen=True)
class Learner:
    """An estimator needs ``fit(sets, picks)`` and ``decision_function(sets)``.

    To go in a model file it is linear (``coef_``, ``intercept_``), or has ``to_arrays`` and
    ``from_arrays``.
    """

    name: str
    title: str
    estimator: str | Callable[..., Any]  # a class, or "module:Class" to import when first needed
    options: Mapping[str, Any] = field(default_factory=dict)
    usual_C: Callable[[int], float] | None = None  # by the number of examples; None: it has no C
    tunes_C: bool = False  # whether to try multiples of that, warm, on held-out items
    scaled: bool = False  # whether its features must be brought to one scale for it
    probabilities: bool = False  # whether it has predict_proba, and takes ``size`` and ``given``
    people: bool = False  # whether it tells people apart
    solver_trace: bool = False  # whether it reports the cutting plane's objective and gap

    @property
    def takes_C(self) -> bool:
        return self.usual_C is not None

    def build(self, C: float | None = None) -> Any:
        """A new, unfitted estimator."""
        make = self.estimator
        if isinstance(make, str):
            module, name = make.split(":")
            make = getattr(lazy.load(module), name)
        return make(**{**self.options, **({} if C is None else {"C": C})})


def svmos_C(n_examples: int) -> float:
    """SVM_OS's C on scaled features, until someone's grids call for another."""
    return 0.9 * max(n_examples, 5) ** 0.5


_HERE = "subsetlab.core.learners"
LEARNERS = {
    learner.name: learner
    for learner in (
        Learner(
            "automatic", "Automatic", f"{_HERE}.automatic:Automatic",
            probabilities=True, people=True,
        ),
        Learner(
            "svmos", "SVM_OS", f"{_HERE}.svmos:SVMOS", {"fit_intercept": True, "tol": TOLERANCE},
            usual_C=svmos_C, tunes_C=True, scaled=True, solver_trace=True,
        ),
        Learner(
            "svmos_kernel", "SVM_OS with a kernel", f"{_HERE}.svmos:SVMOS",
            {"kernel": "rbf", "centre": True, "size": "median", "tol": TOLERANCE},
            usual_C=lambda count: 0.1, scaled=True, solver_trace=True,
        ),
        Learner(
            "mlsp", "MLSP", f"{_HERE}.mlsp:MLSP", {"tol": TOLERANCE},
            usual_C=lambda count: 30.0 * count, scaled=True, solver_trace=True,
        ),
        Learner("setaware", "Set-aware SVM", f"{_HERE}.setaware:SetAwareSVM"),
        Learner(
            "logistic", "Logistic regression", f"{_HERE}.baselines:ItemLogistic",
            usual_C=lambda count: 1.0, scaled=True,
        ),
    )
}  # fmt: skip
DEFAULT = "automatic"
# Trained after every grid beside whichever learner is chosen, and quick enough to stand in for it.
BASELINE = "svmos"


def register(learner: Learner) -> None:
    if learner.name in LEARNERS or learner.name == "off":
        raise InputError(f"There is a learner called {learner.name!r} already. Rename this one.")
    LEARNERS[learner.name] = learner


def find_learner(name: str) -> Learner:
    if name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}; choose from {', '.join(LEARNERS)}.")
    return LEARNERS[name]


def train(
    learner: str | Learner,
    features: FloatArray,
    examples: Iterable[Example],
    C: float | None = None,
    mixed_units: bool = False,
    progress: Progress = no_progress,
) -> Predictor:
    """The learner's model of these examples, which depends on nothing else.

    Only rows that they show are read. ``C`` is ignored by a learner that has none.
    ``mixed_units`` says that each column has a unit of its own, as in a table.
    """
    learner = find_learner(learner) if isinstance(learner, str) else learner
    listed = [each for each in examples if each.shown]
    if not listed:
        raise InputError("There are no examples to learn from.")
    done = 0.0
    if learner.usual_C is None:
        C = None
    elif C is None:
        C = learner.usual_C(len(listed))
        if learner.tunes_C:
            search = learner.build, learner.usual_C, features, listed
            C *= choose_C_multiple(*search, mixed_units, progress)
            done = 0.6
    progress(done, f"Training {learner.title}")
    items = features[rows_shown(listed)]
    scaler = Scaler.fit(items, mixed_units) if learner.scaled else None
    sets, picks = as_arrays(features, listed)
    sets = [scaler.apply(each) for each in sets] if scaler else sets
    people = [each.person for each in listed]
    model = learner.build(C)
    extras: dict[str, Any] = {"people": people} if learner.people and any(people) else {}
    if "progress" in inspect.signature(model.fit).parameters:
        extras["progress"] = stage(progress, done, 1.0)
    model.fit(sets, picks, **extras)

    predictor = Predictor(
        learner.name, learner.title, model, items.shape[1], len(listed), C, scaler=scaler
    )
    if learner.solver_trace:
        solver = SolverState(model.objective_, model.gap_, model.n_constraints_)
        predictor = replace(predictor, solver=solver)
    if linear := _as_linear(model, sets[0]):
        linear = Linear(*scaler.unscale(linear.weights, linear.intercept)) if scaler else linear
        contrasts = any(0 < len(each.picked) < len(each.shown) for each in listed)
        flat = learner.solver_trace and contrasts and np.ptp(linear.scores(items)) < _FLAT_SCORES
        warning = _collapsed(learner) if flat else ""
        predictor = replace(predictor, model=linear, scaler=None, warning=warning)
    return predictor


def _as_linear(model: Any, items: FloatArray) -> Linear | None:
    """The weights alone, if they give the model's scores. Its examples can then be let go."""
    if np.shape(getattr(model, "coef_", 0)) != items.shape[1:]:
        return None
    linear = Linear(np.asarray(model.coef_, dtype=float), float(getattr(model, "intercept_", 0)))
    return (
        linear if np.allclose(linear.scores(items), model.decision_function([items])[0]) else None
    )


def _collapsed(learner: Learner) -> str:
    return (
        f"{learner.title}'s weights are close to 0, so its predictions mean little. Stray picks, "
        f"or a taste that no straight line fits, can do this. Try {LEARNERS[DEFAULT].title}."
    )
