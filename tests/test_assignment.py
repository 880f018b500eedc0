import runpy

import numpy as np
import pytest

from support.data import ROOT

SOLUTIONS = ROOT / "examples" / "assignment_solutions.py"


def test_the_solutions_pass_every_check(capsys):
    runpy.run_path(SOLUTIONS, run_name="__main__")
    assert "All five are right." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("exercise", "wrong", "message"),
    [
        (0, lambda y, predicted: np.mean(y != predicted), "set_loss"),
        (1, lambda scores, y: scores > 0, "differs from brute force"),
        (3, lambda grid: grid.pose == "left", "another rule"),
        (4, lambda x: np.hstack([x, x**2]), "Not yet"),
    ],
    ids=["loss", "oracle", "rule", "feature map"],
)
def test_a_wrong_answer_is_caught(exercise, wrong, message):
    solutions = runpy.run_path(SOLUTIONS)
    answers = list(solutions["ANSWERS"])
    answers[exercise] = wrong
    with pytest.raises(AssertionError, match=message):
        solutions["run"](answers)
