"""Solutions to assignment.ipynb. Keep this file from the students.

    python assignment_solutions.py                 runs the notebook with these answers
    python assignment_solutions.py THEIRS.ipynb    runs it with a student's, as a program

It is also a learner file, and so the answer to exercise 6.
"""

import ast
import json
import re
import sys
import tempfile
import traceback
from contextlib import chdir
from pathlib import Path

import numpy as np

from subsetlab import assignment

NOTEBOOK = Path(__file__).resolve().with_name("assignment.ipynb")
EXERCISES = ["set_loss", "most_violated", "train", "moody_user", "feature_map", "my_learner"]
WRITES = "%%writefile my_learner.py\n"


def set_loss(y, predicted):
    larger = max(y.sum(), predicted.sum())
    return 1 - (y & predicted).sum() / larger if larger else 0.0


def violation(scores, y, other):
    return set_loss(y, other) + 2 * (scores[other].sum() - scores[y].sum())


def most_violated(scores, y):
    # Whatever the numbers dropped and added, drop the lowest scores and add the highest.
    picked = sorted(np.flatnonzero(y), key=lambda item: scores[item])
    others = sorted(np.flatnonzero(~y), key=lambda item: -scores[item])
    candidates = []
    for dropped in range(len(picked) + 1):
        for added in range(len(others) + 1):
            mask = np.zeros(len(y), dtype=bool)
            mask[picked[dropped:] + others[:added]] = True
            candidates.append(mask)
    return max(candidates, key=lambda mask: violation(scores, y, mask))


def train(sets, picks, C, epsilon):
    w, working_sets = np.zeros(sets[0].shape[1]), [[] for _ in sets]
    changed = True
    while changed:
        changed = False
        for x, y, working_set in zip(sets, picks, working_sets, strict=True):
            scores = x @ w
            worst = most_violated(scores, y)
            slack = max([0] + [violation(scores, y, other) for other in working_set])
            if violation(scores, y, worst) > slack + epsilon:
                working_set.append(worst)
                w = assignment.solve_qp(sets, picks, working_sets, C)
                changed = True
    return w


def moody_user(grid):
    shaded = (grid.eyes == "sunglasses").sum()
    return grid.pose == ("left" if shaded > len(grid) - shaded else "right")


def feature_map(x, shaded):
    mostly = shaded.sum() > len(x) / 2
    return np.hstack([x * mostly, x * (not mostly)])


class TwoKinds:
    """Sorts the grids into two kinds by their picks, and learns to tell the kind from the grid.

    If that barely improves the fit, the user judges each face alone, and one kind is enough.
    """

    title = "Two kinds of grid"

    def fit(self, sets, picks):
        sets = [np.c_[x, np.ones(len(x))] for x in sets]
        signs = [np.isin(range(len(x)), at) * 2.0 - 1 for x, at in zip(sets, picks, strict=True)]
        tastes = np.array([(y - y.mean()) @ x for x, y in zip(sets, signs, strict=True)])
        tastes -= tastes.mean(axis=0)
        kinds = np.sign(tastes @ np.linalg.svd(tastes, full_matrices=False)[2][0])
        errors, weights = [], []
        for guess in (0 * kinds, kinds):
            rows = np.vstack([np.c_[x, x * kind] for x, kind in zip(sets, guess, strict=True)])
            weights.append(self._ridge(rows, np.hstack(signs), 0.3))
            errors.append(np.mean((rows @ weights[-1] - np.hstack(signs)) ** 2))
        self.w = weights[int(errors[1] < 0.75 * errors[0])]
        self.gate = self._ridge(np.array([x.mean(axis=0) for x in sets]), kinds, 0.03)
        return self

    def decision_function(self, sets):
        sets = [np.c_[x, np.ones(len(x))] for x in sets]
        kinds = [np.tanh(2 * x.mean(axis=0) @ self.gate) for x in sets]
        return [np.c_[x, x * kind] @ self.w + 0.2 for x, kind in zip(sets, kinds, strict=True)]

    @staticmethod
    def _ridge(X, y, penalty):
        return np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), X.T @ y)


def solutions():
    """The source of each exercise's cell, by the exercise's name."""
    text = Path(__file__).read_text(encoding="utf-8")
    source = {
        getattr(node, "name", ""): ast.get_source_segment(text, node) + "\n"
        for node in ast.parse(text).body
    }
    cells = {name: source[name] for name in EXERCISES[:-1]}
    return cells | {"my_learner": f"{WRITES}import numpy as np\n{source['TwoKinds']}"}


def code_cells(notebook):
    """Each code cell's source, with the name of the exercise that it answers, or None."""
    names = "|".join(EXERCISES)
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            found = re.search(rf"^(?:def|%%writefile) ({names})\b", source, re.MULTILINE)
            yield found and found[1], source


def run(answers, only=None):
    """Run the notebook with these cells in place of its own, and return each check's result.

    With ``only``, it checks that one exercise, and stops. As in a notebook, a cell that fails
    prints its traceback, and the others still run.
    """
    variables, results = {"__name__": "notebook"}, {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, source in code_cells(NOTEBOOK):
            source = answers.get(name, source)
            check = re.fullmatch(r'assignment\.check_\w+\("?(\w+).*', source)
            try:
                if source.startswith("%%writefile"):
                    Path("my_learner.py").write_text(source.partition("\n")[2], encoding="utf-8")
                elif not check:
                    exec(source, variables)
                elif only in (None, check[1]):
                    results[check[1]] = eval(source, variables)
            except Exception:
                traceback.print_exc()
            if only in results:
                break
    return results


if __name__ == "__main__":
    theirs = [cell for path in sys.argv[1:2] for cell in code_cells(Path(path)) if cell[0]]
    results = run(dict(theirs) if sys.argv[1:] else solutions())
    for exercise in EXERCISES:
        print(f"{exercise}: {results.get(exercise, 'Failed, with an error shown above.')}")
