import numpy as np
import pytest

from subsetlab.core.errors import InputError
from subsetlab.core.labelling.comparison import cross_validate
from subsetlab.core.learners import learner_files
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.registry import LEARNERS, train
from subsetlab.core.types import Example, no_progress
from subsetlab.core.workers import run_in_subprocess
from support.data import ROOT

EXAMPLE = ROOT / "examples" / "my_learner.py"
FEATURES = np.random.default_rng(0).normal(0, 0.1, (60, 3)) + (np.arange(60) % 3 == 0)[:, None]
GRIDS = [Example(tuple(range(n, n + 6)), frozenset({n, n + 3})) for n in range(0, 60, 6)]
LEARNER = """class Mine:
    def fit(self, sets, picks):
        {fit}
    def decision_function(self, sets):
        return {scores}
"""


@pytest.fixture(autouse=True)
def built_in_learners_only(monkeypatch):
    monkeypatch.setenv(learner_files.VARIABLE, "")
    monkeypatch.setattr(learner_files, "_loaded", {})
    built_in = set(LEARNERS)
    yield
    for name in set(LEARNERS) - built_in:
        del LEARNERS[name]


def learner(fit="pass", scores="[items[:, 0] for items in sets]"):
    return LEARNER.format(fit=fit, scores=scores)


def test_the_example_learns_and_reaches_the_workers_of_a_comparison():
    assert load_learner_files([EXAMPLE, EXAMPLE]) == load_learner_files() == ["nearestmean"]
    own = [LEARNERS["nearestmean"]]
    best = run_in_subprocess(
        cross_validate, no_progress, features={"toy": FEATURES}, examples=GRIDS, learners=own
    ).iloc[0]
    assert (best.learner, best.F1) == ("Nearest mean", 1)


@pytest.mark.parametrize(
    "source",
    [
        learner(),
        "\ufeff" + learner().replace("\n", "\r\n"),
        f"from dataclasses import dataclass\n@dataclass\n{learner()}    rate: 'float' = 1.0\n",
        learner() + "if __name__ == '__main__':\n    raise SystemExit\n",
        learner(scores="[items[:, 0] > 0 for items in sets]"),
        learner(scores="[items[:, 0].clip(0, 0.4) for items in sets]"),
        "from subsetlab import SVMOS\nclass Mine(SVMOS):\n    pass\n",
    ],
)
def test_ordinary_files(source, tmp_path):
    (tmp_path / "é mine.py").write_bytes(source.encode())
    assert load_learner_files([tmp_path / "é mine.py"]) == ["mine"]
    assert train("mine", FEATURES, GRIDS).predict(FEATURES[:6]).tolist() == [0, 3]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef f(:\n", "mine.py, line 2: SyntaxError"),
        ("\nimport numpyy\n", "mine.py, line 2: ModuleNotFoundError: No module named 'numpyy'"),
        ("raise SystemExit(3)", "mine.py, line 1: SystemExit"),
        ("", "has no class with fit"),
        ("class A:\n    def fit(self): ...", "A lacks decision_function"),
        (learner() + "    def __init__(self, k): ...", "mine.py: TypeError: .* argument: 'k'"),
        (learner().replace("Mine", "SVMOS"), "called 'svmos' already"),
        (learner(fit="1 / 0"), "^mine.py, line 3: ZeroDivisionError"),
        (learner(scores="self.unset"), "^mine.py, line 5: AttributeError"),
        (learner(scores="sets[0][:, 0]"), "a list with an array for each set"),
        (learner(scores="None"), "a list with an array for each set"),
        (learner(scores="[[float('nan')] * 6 for _ in sets]"), "score NaN"),
        (learner(scores="[1 / (1 + 9 ** -x[:, 0]) for x in sets]"), "^Mine: .* probabilities"),
    ],
)
def test_a_fault_is_named(source, message, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_learner_files([tmp_path / "mine.py"])
        train("mine", FEATURES, GRIDS).predict(FEATURES[:6])


def test_what_is_no_python_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="There is no learner file"):
        load_learner_files([tmp_path / "absent.py"])
    (tmp_path / "mine.ipynb").write_text("{}")
    with pytest.raises(InputError, match="not a Python file"):
        load_learner_files([tmp_path / "mine.ipynb"])
