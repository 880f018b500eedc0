import numpy as np
import pytest

from subsetlab import SVMOS
from subsetlab.core.errors import InputError
from subsetlab.core.learners import registry
from subsetlab.core.learners.model_selection import assign_folds, f1_by_item
from subsetlab.core.learners.registry import LEARNERS, svmos_C
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.models.model_file import read_model
from subsetlab.core.types import rows_shown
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
