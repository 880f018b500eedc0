import inspect
import sys
from itertools import pairwise, product

import numpy as np
import pytest

from subsetlab import SVMOS, set_accuracy
from subsetlab.core.solver import algorithm1
from subsetlab.core.teaching import walkthrough
from subsetlab.core.teaching.projector import Projector
from subsetlab.core.teaching.walkthrough import (
    CODE,
    EPSILON,
    joining_walk,
    last_grid_walk,
    toy_walk,
)
from subsetlab.pages.widgets.teaching.narration import of_last_grid, of_toy


def worst_violation(items, picked, weights):
    subsets = map(np.array, product([False, True], repeat=len(items)))
    return max(
        1 - set_accuracy(picked, subset) - 2 * (picked * 1.0 - subset) @ items @ weights
        for subset in subsets
    )


@pytest.mark.parametrize("flipped", [set(), {(0, 0)}, {(1, 3), (2, 0), (2, 1)}])
def test_each_toy_step_takes_the_most_violated_subset_and_the_gap_closes(flipped):
    walk = toy_walk(flipped)
    for beat in walk.beats:
        assert of_toy(walk, beat).title
        if beat.kind == "found":
            example = walk.ground_sets[beat.step.example], walk.masks[beat.step.example]
            assert beat.step.violation == pytest.approx(worst_violation(*example, beat.weights))
    bounds = walk.beats[-1].bounds
    assert all(a.dual <= b.dual + 1e-9 <= b.primal + 1e-6 for a, b in pairwise(bounds))
    assert bounds[0].gap == 1 and bounds[-1].gap < 0.05 and not walk.cut_short


def test_the_marked_lines_are_those_of_the_code_that_ran():
    tracer, walk = sys.gettrace(), toy_walk()
    assert sys.gettrace() is tracer
    assert all(line in inspect.getsource(algorithm1.algorithm_1) for line in CODE)
    assert {beat.kind: CODE[beat.line] for beat in walk.beats} == {
        "start": "w = solve_dual(S, C / m)",
        "found": "        ŷ = problem.most_violated(x[i], y[i], w)",
        "added": "            w = solve_dual(S, C / m)",
        "satisfied": "        if H > ξ + ε:",
        "end": "return w",
    }
    assert [beat.kind for beat in walk.beats[-4:-1]] == ["satisfied"] * 3


def test_a_long_walk_is_cut_short(monkeypatch):
    monkeypatch.setattr(walkthrough, "MAX_STEPS", 2)
    walk = toy_walk()
    assert walk.cut_short and of_toy(walk, walk.beats[-1]).title == "And so on, after 2 constraints"


def test_the_toy_is_the_same_without_cvxopt_and_says_so(monkeypatch):
    expected = toy_walk()
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    walk = toy_walk()
    assert "cvxopt is not installed" in walk.solver
    np.testing.assert_allclose(walk.beats[-1].weights, expected.beats[-1].weights, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_joining_example_leads_from_the_old_optimum_to_the_new(seed, monkeypatch):
    monkeypatch.setattr(walkthrough, "EPSILON", 1e-4)
    rng = np.random.default_rng(seed)
    rows, shown = rng.normal(size=(32, 5)), list(np.arange(32).reshape(4, 8))
    masks = [rows[one, 0] + 0.5 * rng.normal(size=8) > 0 for one in shown]
    sets = [rows[one] for one in shown]
    start, second, *_, end = [*(beats := joining_walk(rows, shown, masks, 4.0).beats), beats[-1]]
    first = start.weights
    old, new = (
        SVMOS(C=3.0, tol=1e-7).fit(sets[:3], masks[:3]),
        SVMOS(C=4.0, tol=1e-7).fit(sets, masks),
    )
    np.testing.assert_allclose(first, old.coef_, atol=0.03)
    violation = second.step.violation if second.step else 0
    assert violation == pytest.approx(worst_violation(sets[3], masks[3], first), abs=1e-4)
    assert end.bounds[-1].primal == pytest.approx(new.objective_, rel=1e-3)


def test_the_walk_on_a_submitted_grid_ends_at_the_model_on_the_page(faces):
    projector = Projector(None, faces.collection, faces)
    projector.load_rehearsal()
    trained = projector.labeller.model()
    walk = last_grid_walk(trained)
    scores = trained.predictor.scores(faces.matrix[list(projector.run().examples[-1].shown)])
    replayed = walk.ground_sets[0] @ walk.beats[-1].weights
    assert np.abs(replayed - scores).max() < 0.1 * np.abs(scores).max()
    title = of_last_grid(walk, walk.beats[1]).title
    assert title == "This is the constraint your click added"


def test_a_grid_that_the_model_already_gets_right_by_the_margin_adds_nothing(faces):
    projector = Projector(None, faces.collection, faces)
    items = projector.current().items
    projector.labeller.plan = lambda turn: items
    projector.labeller.change_settings(C=1e4)
    for _ in range(2):
        projector.labeller.submit(projector.current().token, [0, 1, 2])
    walk = last_grid_walk(projector.labeller.model())
    narration = of_last_grid(walk, walk.beats[1])
    assert walk.constraints == 0 and narration.title == "Your click added no constraint"
    assert str(EPSILON) in narration.words
