"""The one list of learners, from which every page and command takes them."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.errors import InputError
from subsetlab.core.learners.model_selection import checkpoint, choose_C_multiple, tuning_examples
from subsetlab.core.learners.predictor import Linear, Predictor, SolverState, WarmStart
from subsetlab.core.learners.scaling import ScaledRows, Scaler
from subsetlab.core.learners.validation import check_groups, check_hints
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
_SAMPLE = 1000  # rows, from which the spread along a hint is measured

# A Predictor carries its gap and its warning, in words meant for the person labelling.
warnings.filterwarnings("ignore", module=r"subsetlab\.core\.learners\.(registry|model_selection)")


@dataclass(frozen=True)
class Learner:
    """A learner's name, how to build its estimator, and what that can do.

    An estimator needs ``fit(sets, picks)`` and ``decision_function(sets)``. To go in a model
    file it is linear (``coef_``, ``intercept_``), or has ``to_arrays`` and ``from_arrays``.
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
    hints: bool = False  # whether it takes ``hint`` and ``feature_groups``
    unlabelled: bool = False  # whether it takes a sample of the items that were never shown
    solver_trace: bool = False  # whether it reports the cutting plane's objective and gap
    # The estimator's method by which one fit continues from the last, if it has one. With
    # fit_rows the features are always scaled, and with partial_fit they must not need to be.
    continues_by: Literal["fit_rows", "partial_fit"] | None = None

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
    """SVM_OS's default C on scaled features. Cross-validation may choose a multiple of it."""
    return 0.9 * max(n_examples, 5) ** 0.5


_HERE = "subsetlab.core.learners"
LEARNERS = {
    learner.name: learner
    for learner in (
        Learner(
            "automatic", "Automatic", f"{_HERE}.automatic.learner:AutomaticLearner",
            probabilities=True, people=True, hints=True, continues_by="partial_fit",
        ),
        Learner(
            "svmos", "SVM_OS", f"{_HERE}.svmos:SVMOS", {"fit_intercept": True, "tol": TOLERANCE},
            usual_C=svmos_C, tunes_C=True, scaled=True, solver_trace=True, continues_by="fit_rows",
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
        Learner("finder", "Finder", f"{_HERE}.baselines:Finder", hints=True, unlabelled=True),
    )
}  # fmt: skip
DEFAULT = "automatic"
FINDER = "finder"  # takes the default's place while every match is being looked for
# Trained after every grid beside whichever learner is chosen, for comparison.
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
    previous: Predictor | None = None,
    hint: FloatArray | None = None,
    groups: Sequence[int] | None = None,
    unlabelled: FloatArray | None = None,
) -> Predictor:
    """The learner's model of these examples. Only the rows that they show are read.

    ``C`` is ignored by a learner that has none. ``mixed_units`` says that each column has a unit
    of its own, as in a table; ``groups`` gives the widths of the kinds of features in a row.
    ``hint`` is for a learner whose entry has ``hints``, which then needs no examples, and
    ``unlabelled`` rows of the collection are for one whose entry has ``unlabelled``.

    ``previous`` only saves time: the model is the same, to the solver's tolerance. It is an
    earlier result for the same learner, ``C`` and features, to which rows may have been appended.
    Its examples may be any. It predicts as before, but should not be continued from twice.
    """
    learner = find_learner(learner) if isinstance(learner, str) else learner
    listed = [each for each in examples if each.shown]
    width = features.shape[1]
    hint, groups = check_hints(hint, width) if learner.hints else None, check_groups(groups, width)
    if not listed and hint is None:
        raise InputError("There are no examples to learn from.")
    if not listed and hint is not None:
        # With no picks to weigh them, hints count alike by their spread over the collection.
        spreads = (features[:: -(-len(features) // _SAMPLE)] @ hint.T).std(axis=0)
        hint /= np.where(spreads > 0, spreads, 1)[:, None]
    options, last = dict(learner.options), previous.warm_start if previous else None
    if learner.hints:
        options |= {"hint": hint, "feature_groups": groups}
        last = last if last and np.array_equal(last.estimator.hint, np.asarray(hint)) else None
    if learner.unlabelled:
        options["unlabelled"] = unlabelled
    learner = replace(learner, options=options)
    fit_scaler = partial(Scaler.fit, by_column=mixed_units, groups=groups)
    multiple = 1.0
    if learner.usual_C is None:
        C = None
    elif C is None:
        if learner.tunes_C and (tuning := tuning_examples(listed)):
            if last and tuning == tuning_examples(last.examples):
                multiple = last.C_multiple
            else:
                search = learner.build, learner.usual_C(len(tuning)), features, tuning
                multiple = choose_C_multiple(*search, fit_scaler, progress)
                progress = stage(progress, 0.6, 1.0)
        C = multiple * learner.usual_C(len(listed))

    progress(0.0, f"Training {learner.title}")
    fit = _fit_sets
    if learner.continues_by == "fit_rows":
        fit = partial(_fit_rows, mixed_units=mixed_units)
    model, rows = fit(learner, features, listed, C, fit_scaler, progress, last)
    scaler = rows.scaler if rows else None
    predictor = Predictor(
        learner.name, learner.title, model, width, len(listed), C,
        solver=_solver_state(model) if learner.solver_trace else None,
        scaler=scaler,
        warm_start=WarmStart(listed, model, rows, multiple) if learner.continues_by else None,
    )  # fmt: skip
    first = np.array(listed[0].shown if listed else [0])
    if linear := _as_linear(model, (rows or features)[first]):
        linear = Linear(*scaler.unscale(linear.weights, linear.intercept)) if scaler else linear
        flat = learner.solver_trace and _is_flat(linear, features, listed)
        warning = _flat_warning(learner) if flat else ""
        predictor = replace(predictor, model=linear, scaler=None, warning=warning)
    return predictor


def _fit_rows(
    learner: Learner,
    features: FloatArray,
    examples: list[Example],
    C: float | None,
    fit_scaler: Callable[[FloatArray], Scaler],
    progress: Progress,
    last: WarmStart | None,
    mixed_units: bool,
) -> tuple[Any, ScaledRows | None]:
    """The estimator fitted by ``fit_rows``, and its features. It follows edits and undos too.

    Working sets hold only under one scaling, so that is estimated from a checkpoint.
    """
    sample = _scaling_examples(features, examples, mixed_units)
    if last and last.rows and sample == _scaling_examples(features, last.examples, mixed_units):
        model, rows = last.estimator.set_params(C=C), last.rows
        rows.features = features
    else:
        scaler = fit_scaler(features[rows_shown(sample)])
        model, rows = learner.build(C), ScaledRows(features, scaler)
    return model.fit_rows(rows, examples, progress), rows


def _scaling_examples(
    features: FloatArray, examples: list[Example], mixed_units: bool
) -> Sequence[Example]:
    """The checkpoint; or all, if it gives no scale for a column that varies only after it."""
    first = checkpoint(examples)
    if mixed_units:
        early, late = (np.ptp(features[rows_shown(each)], axis=0) > 0 for each in (first, examples))
        return first if np.array_equal(early, late) else examples
    return first


def _fit_sets(
    learner: Learner,
    features: FloatArray,
    examples: list[Example],
    C: float | None,
    fit_scaler: Callable[[FloatArray], Scaler],
    progress: Progress,
    last: WarmStart | None,
) -> tuple[Any, ScaledRows | None]:
    """The estimator fitted by ``fit`` or ``partial_fit``, and its features if they are scaled."""
    named = learner.people and any(each.person for each in examples)
    if (
        last
        and last.examples == examples[: len(last.examples)]
        and named == (learner.people and any(each.person for each in last.examples))
    ):
        model, examples = copy.copy(last.estimator), examples[len(last.examples) :]
        if not examples:
            return model, None
        fit = model.partial_fit
    else:
        model = learner.build(C)
        fit = model.fit
    sets, picks = as_arrays(features, examples)
    rows = None
    if learner.scaled:
        rows = ScaledRows(features, fit_scaler(features[rows_shown(examples)]))
        sets = [rows.scaler.apply(each) for each in sets]
    extras: dict[str, Any] = {"people": [each.person for each in examples]} if named else {}
    if "targeted" in inspect.signature(fit).parameters:
        extras["targeted"] = [each.targeted for each in examples]
    if "progress" in inspect.signature(fit).parameters:
        extras["progress"] = progress
    fit(sets, picks, **extras)
    return model, rows


def _solver_state(model: Any) -> SolverState:
    return SolverState(
        model.objective_, model.gap_, model.n_constraints_,
        model.n_added_, model.n_iter_, model.warm_,
    )  # fmt: skip


def _as_linear(model: Any, items: FloatArray) -> Linear | None:
    """The model's weights alone, if they give its scores for these items."""
    if np.shape(getattr(model, "coef_", 0)) != items.shape[1:]:
        return None
    weights, intercept = np.asarray(model.coef_, float), float(getattr(model, "intercept_", 0))
    linear = Linear(weights, intercept, getattr(model, "hint_weights_", ()))
    return (
        linear if np.allclose(linear.scores(items), model.decision_function([items])[0]) else None
    )


def _is_flat(linear: Linear, features: FloatArray, examples: list[Example]) -> bool:
    """Whether all items score nearly the same, though some were picked over others."""
    low, high = np.inf, -np.inf
    for example in examples:
        scores = linear.scores(features[list(example.shown)])
        low, high = min(low, scores.min()), max(high, scores.max())
        if high - low >= _FLAT_SCORES:
            return False
    return any(0 < len(each.picked) < len(each.shown) for each in examples)


def _flat_warning(learner: Learner) -> str:
    return (
        f"{learner.title}'s weights are close to 0, so its predictions mean little. Noisy picks, "
        f"or a taste that no straight line fits, can do this. Try {LEARNERS[DEFAULT].title}."
    )
