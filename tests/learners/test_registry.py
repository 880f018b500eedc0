import pickle
import subprocess
import sys

import numpy as np
import pytest

from subsetlab import SVMOS
from subsetlab.core.errors import InputError
from subsetlab.core.learners import registry
from subsetlab.core.learners.model_selection import assign_folds, f1_by_item
from subsetlab.core.learners.registry import LEARNERS, svmos_C
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.models.model_file import read_model
from subsetlab.core.types import Example, rows_shown
from support.data import ROOT
from support.live import grids, mean_f1, plain, top_three


def train(features, examples, learner="automatic", C=None):
    return registry.train(learner, features, examples.values(), C)


def test_svmos_is_the_public_estimator_on_scaled_features_and_takes_raw_ones():
    features, examples = grids(plain, 7, seed=0)
    features = 500 + 40 * features
    predictor = train(features, examples, "svmos")
    scaler, C = Scaler.fit(features[rows_shown([*examples.values()][:4])]), svmos_C(7)
    sets = [scaler.apply(features[list(each.shown)]) for each in examples.values()]
    public = SVMOS(C, tol=0.01, fit_intercept=True).fit(sets, [e.mask for e in examples.values()])
    assert (predictor.name, predictor.C, predictor.trained_on) == ("svmos", C, 7)
    assert predictor.solver.objective == public.objective_
    scores = public.decision_function([scaler.apply(features)])[0]
    assert predictor.scores(features) == pytest.approx(scores)
    assert mean_f1(predictor, features, examples) > 0.9


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_entry_tells_the_truth_and_unshown_rows_are_never_read(learner):
    features, examples = grids(plain, 8, seed=0)
    predictor, entry = train(features, examples, learner), LEARNERS[learner]
    assert (predictor.probabilities(features[:16]) is not None) == entry.probabilities
    assert (predictor.solver is not None) == entry.solver_trace
    assert (predictor.C is not None) == entry.takes_C
    padded = train(np.vstack([features, np.full((50, 6), np.nan)]), examples, learner)
    assert np.array_equal(padded.scores(features), predictor.scores(features))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("count", [1, 8])
def test_picking_nothing_or_everything_is_learnt(learner, everything, count):
    features, examples = grids(lambda items: np.full(len(items), everything), count, seed=0)
    predictor = train(features, examples, learner)
    assert mean_f1(predictor, features, examples) == 1
    assert not predictor.warning


@pytest.mark.parametrize("learner", LEARNERS)
def test_identical_items_give_finite_scores(learner):
    features, examples = grids(plain, 8, seed=0)
    features[:] = 0.1
    assert np.isfinite(train(features, examples, learner).scores(features)).all()


@pytest.mark.parametrize(("learner", "C"), [("forest", 1), ("svmos", 0), ("mlsp", float("nan"))])
def test_bad_options(learner, C):
    with pytest.raises(InputError):
        train(*grids(plain, 3, seed=0), learner, C)


def test_a_name_is_registered_once():
    with pytest.raises(InputError, match="already"):
        registry.register(LEARNERS["svmos"])


def test_a_fixed_C_is_kept():
    features, examples = grids(plain, 10, seed=0)
    assert train(features, examples, "svmos", C=0.37).C == 0.37
    assert train(features, examples, "mlsp", C=0.37).C == 0.37


def test_C_rises_when_held_out_picks_call_for_it():
    features, examples = grids(plain, 32, seed=0)
    features[:, 2:] *= 30  # the columns that matter are now faint
    usual, tuned = (train(features, examples, "svmos", C) for C in (svmos_C(32), None))
    assert tuned.C > usual.C
    assert mean_f1(tuned, features, examples) > mean_f1(usual, features, examples) + 0.1


def test_mlsp_says_when_it_has_collapsed():
    assert "close to 0" in train(*grids(plain, 30, seed=0, slips=0.2), "mlsp").warning


def test_folds_share_out_every_stratum():
    strata = np.arange(40) < 8
    folds = assign_folds(40, 4, seed=1, strata=strata)
    assert np.bincount(folds[strata]).tolist() == [2] * 4
    assert np.bincount(folds).tolist() == [10] * 4
    assert assign_folds(5, 3).tolist() == [0, 1, 2, 0, 1]


def test_a_set_aware_model_scores_a_collection_over_seeded_grids():
    predictor = read_model(ROOT / "tests" / "fixtures" / "model-v1-setaware.npz").predictor
    items = grids(top_three, 5, seed=1, shift=1.5)[0][:75]
    scores = predictor.collection_scores(items, 16)
    assert np.array_equal(scores, predictor.collection_scores(items, 16))
    assert not np.array_equal(scores, predictor.collection_scores(items, 16, seed=1))
    assert np.corrcoef(scores, items[:, 0])[0, 1] > 0.9
    assert 8 <= predictor.collection_picks(items, 16).sum() <= 20
    assert np.array_equal(predictor.collection_scores(items[:9], 16), predictor.scores(items[:9]))


def test_scaling_by_column_ignores_units_and_constant_columns():
    items = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1, 0] + 0.1
    in_other_units = items * [1e6, 1e-6, 3] + [5e6, 0, 7]
    scaled = [Scaler.fit(each, by_column=True).apply(each) for each in (items, in_other_units)]
    assert np.allclose(*scaled)
    assert np.square(scaled[0]).sum(axis=1).mean() == pytest.approx(1)


def test_item_merits_give_f1_and_its_standard_error():
    rng = np.random.default_rng(0)
    liked = rng.random((2000, 300)) < 0.2
    predicted = liked ^ (rng.random(liked.shape) < 0.1)
    pooled = 2 * (liked & predicted).sum(axis=1) / (liked.sum(axis=1) + predicted.sum(axis=1))
    merits = f1_by_item(predicted[0], liked[0].astype(float))
    assert merits.mean() == pytest.approx(pooled[0])
    assert merits.std() / np.sqrt(300) == pytest.approx(pooled.std(), rel=0.2)


def optimum_bounds(predictor):
    return predictor.solver.objective * (1 - predictor.solver.gap), predictor.solver.objective


def assert_same_problem(warm, afresh):
    """Each objective lies above the other's lower bound only if both solved one problem."""
    assert warm.C == afresh.C
    (low, high), (other_low, other_high) = optimum_bounds(warm), optimum_bounds(afresh)
    assert max(low, other_low) <= min(high, other_high) * (1 + 1e-9)
    assert max(warm.solver.gap, afresh.solver.gap) <= registry.TOLERANCE


@pytest.mark.parametrize("width", [6, 300])
def test_svmos_continues_from_grid_to_grid_as_the_features_grow(width):
    features, examples = grids(plain, 18, seed=0, width=width, slips=0.05)
    examples, model, started_afresh = [*examples.values()], None, []
    for count in range(1, 19):
        earlier, known = model, features[: 16 * count].copy()
        scores = earlier and earlier.scores(features)
        model = registry.train("svmos", known, examples[:count], previous=earlier)
        assert earlier is None or np.array_equal(earlier.scores(features), scores)
        if not model.solver.warm:
            started_afresh.append(count)
        if count in (3, 7, 9, 16, 18):
            afresh = registry.train("svmos", features, examples[:count])
            assert_same_problem(model, afresh)
    assert started_afresh == [1, 2, 4, 8, 16]
    assert 0 < model.solver.n_added < afresh.solver.n_added / 2
    again = registry.train("svmos", known, examples, previous=model)
    assert (again.solver.n_added, again.solver.n_iter) == (0, 1)


def test_one_more_grid_is_warm_after_a_fresh_fit_on_many():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 6))
    shown = [rng.permutation(60)[:16] for _ in range(141)]
    examples = [Example(tuple(rows), frozenset(rows[plain(features[rows])])) for rows in shown]
    model = registry.train("svmos", features, examples[:-1], C=0.05)
    assert registry.train("svmos", features, examples, C=0.05, previous=model).solver.warm


@pytest.mark.parametrize("learner", ["svmos", "automatic", "mlsp"])
@pytest.mark.parametrize("change", ["add", "undo", "undo many", "edit first", "edit last"])
def test_an_earlier_fit_does_not_change_the_model(learner, change):
    features, examples = grids(plain, 11, seed=0, slips=0.05)
    *examples, extra = examples.values()
    first, last = (Example(each.shown, frozenset(each.shown[:3])) for each in examples[::9])
    changed = {
        "add": [*examples, extra],
        "undo": examples[:-1],
        "undo many": examples[:5],
        "edit first": [first, *examples[1:]],
        "edit last": [*examples[:-1], last],
    }[change]
    earlier = registry.train(learner, features, examples)
    before = earlier.scores(features[:16])
    warm = registry.train(learner, features, changed, previous=earlier)
    afresh = registry.train(learner, features, changed)
    assert np.array_equal(earlier.scores(features[:16]), before)
    assert warm.trained_on == len(changed)
    if learner == "svmos":
        assert_same_problem(warm, afresh)
    else:
        assert warm.scores(features[:16]) == pytest.approx(afresh.scores(features[:16]), abs=0.02)


def test_a_column_that_varies_only_after_the_checkpoint_is_learnt():
    features, examples = grids(lambda items: items[:, 0] > 0, 7, seed=0)
    features[:64, 0] = -1.0
    examples = [*examples.values()]
    examples[:4] = [Example(each.shown, frozenset()) for each in examples[:4]]
    model = registry.train("svmos", features, examples, mixed_units=True)
    assert mean_f1(model, features, dict(enumerate(examples[4:]))) > 0.85


@pytest.mark.parametrize("learner", ["svmos", "svmos_kernel", "automatic", "mlsp", "logistic"])
def test_a_copy_for_prediction_pickles_and_predicts_the_same(learner):
    features, examples = grids(plain, 6, seed=0)
    model = train(features, examples, learner)
    copy = pickle.loads(pickle.dumps(model.for_prediction()))
    assert np.array_equal(copy.scores(features[:16]), model.scores(features[:16]))
    assert (copy.solver, copy.warm_start) == (model.solver, None)


def test_svmos_for_prediction_is_small_and_needs_only_numpy():
    pickled = pickle.dumps(train(*grids(plain, 6, seed=0), "svmos").for_prediction())
    assert len(pickled) < 1000
    program = (
        "import pickle, sys, numpy; pickle.load(sys.stdin.buffer).predict(numpy.eye(6));"
        "print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", program], input=pickled, capture_output=True)
    assert run.stdout.strip() == b"set()", run.stderr
