"""SVM_OS (Guo and Gomes, 2009)."""

from typing import Self

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import SubsetEstimator, linear_scores
from subsetlab.core.learners.rows import DistinctRows
from subsetlab.core.learners.trainer import Trainer
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_examples,
    check_finite,
    check_flag,
    check_positive,
    usable,
)
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.problem import Solver
from subsetlab.core.solver.reference import Reference
from subsetlab.core.solver.result import warn_if_short
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

SOLVERS: dict[str, type[Solver]] = {"auto": CuttingPlane, "cvxopt": Reference}


class SVMOS(SubsetEstimator):
    """Learns which items someone picks out of a ground set, as a linear score per item.

    It predicts {v : w·v > 0}. Over m examples it minimises ½‖w‖² + (C/m) Σ ξ_i, where for every
    subset ŷ of ground set x_i

        w·φ(x_i, y_i) ≥ w·φ(x_i, ŷ) + 1 − set_accuracy(y_i, ŷ) − ξ_i,

    and φ(x, y) is the sum of the items in y less the sum of the rest. It never rescales its input.

    Parameters
    ----------
    C : float
        How much the training loss counts against the size of w.
    tol : float
        The relative duality gap to reach. Stopping short gives a `ConvergenceWarning`.
    fit_intercept : bool
        Whether to add a constant feature of 1. Its weight is regularised like the others.
    solver : {"auto", "cvxopt"}
        The fast active-set solver, or the paper's Algorithm 1 on cvxopt, for small problems.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    objective_ : float
        The objective at `coef_` and `intercept_`.
    gap_ : float
        `objective_` exceeds the optimum by at most this share of itself.
    n_constraints_ : int
        How many constraints the working sets hold.
    converged_ : bool
        Whether `gap_` is at most `tol`.
    """

    def __init__(
        self, C: float = 1.0, tol: float = 1e-3, fit_intercept: bool = False, solver: str = "auto"
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.solver = solver

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Train afresh. Ground sets are (n_i, d) arrays; subsets are indices or boolean masks."""
        return self._learn(*check_examples(ground_sets, subsets, raw=True), warm=False)

    def partial_fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Add examples, and train on all so far, starting from the last solution.

        The result is that of `fit` on them all, within `tol`. Parameters may change between
        calls; on a fitted model, two empty lists retrain it under the new parameters.
        """
        if not hasattr(self, "coef_"):
            return self._learn(*check_examples(ground_sets, subsets, raw=True), warm=False)
        if not hasattr(self, "_rows"):
            raise InputError("This model holds weights but not its examples: call fit instead.")
        ground_sets, subsets = as_list(ground_sets, "ground_sets"), as_list(subsets, "subsets")
        if not ground_sets and not subsets:
            return self._learn([], [], warm=True)
        examples = check_examples(ground_sets, subsets, self._rows.width, raw=True)
        return self._learn(*examples, warm=True)

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """One array of item scores per ground set. Items that score above 0 are picked."""
        return linear_scores(self, ground_sets)

    def _learn(self, arrays: list[FloatArray], masks: list[BoolArray], warm: bool) -> Self:
        C, tol = check_positive("C", self.C), check_positive("tol", self.tol)
        constant = check_flag("fit_intercept", self.fit_intercept)
        if not isinstance(self.solver, str) or self.solver not in SOLVERS:
            raise InputError(f"solver must be one of {list(SOLVERS)}, not {self.solver!r}.")

        shown: list[IndexArray] = []
        trainer: Trainer | None = None
        if not warm:
            rows = DistinctRows(arrays[0].shape[1], constant)
        elif constant == self._rows.constant:
            rows, shown, trainer = self._rows, self._shown, self._trainer
        else:
            rows = DistinctRows(self._rows.width, constant)
            numbers = rows.number(self._rows.matrix[:, : rows.width])
            shown = [numbers[each] for each in self._shown]
        if trainer is None or type(trainer.solver) is not SOLVERS[self.solver]:
            trainer = Trainer(SOLVERS[self.solver](0), rows.width + constant)
        masks = self._masks + masks if warm else masks

        known = rows.count
        try:
            shown = shown + [rows.number(items) for items in arrays]
            if not usable(rows.matrix[known:]):
                check_finite(arrays)
            # Were training interrupted, the solver would hold examples that the model does not.
            self._trainer: Trainer | None = None
            result = trainer.train(rows.matrix, shown, masks, C, tol)
            warn_if_short(result, tol, stacklevel=4)
        except BaseException:
            rows.truncate(known)
            raise
        self._rows: DistinctRows = rows
        self._shown: list[IndexArray] = shown
        self._masks: list[BoolArray] = masks
        self._trainer = trainer
        self.coef_, self.intercept_ = rows.split(result.weights)
        self.objective_, self.gap_ = result.objective, result.gap
        self.n_constraints_, self.converged_ = result.n_constraints, result.converged
        return self
