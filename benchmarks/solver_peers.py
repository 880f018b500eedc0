"""SVMOS against dlib's structural SVM and the cvxopt reference, at the paper's size."""

import multiprocessing
import time
from multiprocessing.connection import Connection

import dlib
import numpy as np
from common import print_table
from solver_data import examples, features, objective, timed

from subsetlab import SVMOS
from subsetlab.core.datasets.cmu_names import CREDIT
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.types import as_arrays

GAP = 0.01
REFERENCE_CAP_SECONDS = 15


def task() -> tuple[list, list]:
    return as_arrays(features("pixels") / 255, examples("task5"))


class DlibProblem:
    """Our oracle, with the shared images already found, behind dlib's callbacks.

    Reading a dlib vector into NumPy costs several times more than the oracle. The plain callback
    does so on every call; the tuned one only when the weights have changed.
    """

    def __init__(self, C: float, optimum: float, tuned: bool) -> None:
        sets = examples("task5")
        shown = [np.array(each.shown) for each in sets]
        self._problem = SubsetProblem(features("pixels") / 255, shown, [each.mask for each in sets])
        self.num_samples, self.num_dimensions = len(sets), self._problem.dimension
        self.C = C
        self.epsilon = GAP / (1 - GAP) * optimum / C  # dlib's gap is absolute, in units of C
        self.callback_seconds = 0.0
        self._tuned, self._fingerprint = tuned, None
        self._probe = dlib.vector(np.random.default_rng(0).normal(size=self.num_dimensions))

    def get_truth_joint_feature_vector(self, example: int) -> dlib.vector:
        """Joint features are measured from those of the true subset."""
        return dlib.vector([0.0] * self.num_dimensions)

    def separation_oracle(self, example: int, weights: dlib.vector) -> tuple[float, dlib.vector]:
        start = time.process_time()
        if not self._tuned:
            self._weights = np.array(weights)
        elif (fingerprint := dlib.dot(weights, self._probe)) != self._fingerprint:
            self._fingerprint, self._weights = fingerprint, np.array(weights)
        normals, losses = self._problem.cuts(np.array([example]), self._weights)
        answer = float(losses[0]), dlib.vector((-normals[0]).tolist())
        self.callback_seconds += time.process_time() - start
        return answer


def run_dlib(C: float, optimum: float, tuned: bool) -> tuple[float, float, np.ndarray]:
    problem = DlibProblem(C, optimum, tuned)
    seconds, weights = timed(lambda: dlib.solve_structural_svm_problem(problem))
    return seconds, problem.callback_seconds, np.array(weights)


def fit_reference(C: float, pipe: Connection) -> None:
    ground_sets, subsets = task()
    SVMOS(C, GAP, solver="cvxopt").fit(ground_sets[:1], subsets[:1])
    pipe.send("ready")
    pipe.send(timed(lambda: SVMOS(C, GAP, solver="cvxopt").fit(ground_sets, subsets).coef_))


def run_reference(C: float) -> tuple[float, np.ndarray | None]:
    """In a process of its own, since only that can be stopped in the middle of a QP."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=fit_reference, args=(C, theirs))
    process.start()
    theirs.close()
    ours.recv()
    result = ours.recv() if ours.poll(REFERENCE_CAP_SECONDS) else (REFERENCE_CAP_SECONDS, None)
    process.kill()
    process.join()
    return result


def compare(C: float, ground_sets: list, subsets: list) -> list[list[str]]:
    tight = SVMOS(C, tol=1e-4).fit(ground_sets, subsets)
    optimum = tight.objective_ * (1 - tight.gap_)
    ours, model = timed(lambda: SVMOS(C, GAP).fit(ground_sets, subsets), repeats=5)

    def excess(weights: np.ndarray) -> str:
        return f"{1 - optimum / objective(weights, ground_sets, subsets, C):.2%}"

    rows = [["SVMOS", f"{ours:.3f}", excess(model.coef_), ""]]
    for name, tuned in (("plain", False), ("tuned", True)):
        seconds, callbacks, weights = run_dlib(C, optimum, tuned)
        ratio = f"{seconds / ours:.1f}×"
        rows.append([f"dlib, {name} callbacks", f"{seconds:.2f}", excess(weights), ratio])
    alone = seconds - callbacks
    rows.append(["dlib, callbacks left out", f"{alone:.2f}", "", f"{alone / ours:.1f}×"])
    seconds, weights = run_reference(C)
    over, quality = ("> ", "stopped") if weights is None else ("", excess(weights))
    rows.append(["cvxopt", f"{over}{seconds:.1f}", quality, f"{over}{seconds / ours:.0f}×"])
    return [[f"{C:g}", *row] for row in rows]


def main() -> None:
    ground_sets, subsets = task()
    print(f"Task 5: 200 sets of 100 images, 960 pixels in [0, 1], to a gap of {GAP:.0%}.\n")
    print_table(
        ["C", "solver", "seconds", "above the optimum", "SVMOS is faster by"],
        [row for C in (1e-3, 0.1, 1.0) for row in compare(C, ground_sets, subsets)],
    )
    print(CREDIT)


if __name__ == "__main__":
    main()
