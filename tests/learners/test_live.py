from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from subsetlab.core.errors import InputError
from subsetlab.core.learners.automatic.comparison import Comparison, f1_by_item
from subsetlab.core.learners.automatic.fits import train_logistic
from subsetlab.core.learners.automatic.itemwise import LogisticSettings
from subsetlab.core.learners.automatic.review import Review, Tuning
from subsetlab.core.learners.automatic.slips import SLIP_RATE, Tallies, fit_slips
from subsetlab.core.learners.live import LEARNERS, LiveModel, svmos_setup, train
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.learners.svmos import SVMOS
from subsetlab.core.storage.model_file import read_model
from subsetlab.core.types import Example
from support.data import ROOT
from support.live import first, grids, mean_f1, plain, reviewed, top_three

pytestmark = pytest.mark.filterwarnings("ignore:MLSP's weights")


def flipped(example):
    return Example(example.shown, frozenset(example.shown) - example.picked)


def test_it_is_svmos_on_scaled_features_and_takes_raw_ones():
    features, examples = grids(plain, 10, seed=0)
    features = 500 + 40 * features
    predictor = LiveModel(features).update(examples)
    scaler, C = svmos_setup(features, examples)
    sets = [scaler.apply(features[list(each.shown)]) for each in examples.values()]
    exact = SVMOS(C, tol=1e-6, fit_intercept=True).fit(sets, [e.mask for e in examples.values()])
    assert (predictor.name, predictor.C, predictor.trained_on) == ("svmos", C, 10)
    assert predictor.solver.objective == pytest.approx(exact.objective_, rel=0.02)
    scores = exact.decision_function([scaler.apply(features)])[0]
    assert np.corrcoef(predictor.scores(features), scores)[0, 1] > 0.99
    assert mean_f1(predictor, features, examples) > 0.9


@pytest.mark.parametrize("learner", LEARNERS)
def test_rows_that_no_example_shows_are_never_read(learner):
    features, examples = grids(plain, 8, seed=0)
    padded = np.vstack([features, np.full((50, 6), np.nan)])
    expected = train(features, examples, learner)[0].scores(features)
    assert np.array_equal(train(padded, examples, learner)[0].scores(features), expected)


def test_after_edits_it_matches_a_restart():
    features, examples = grids(plain, 15, seed=1)
    model = LiveModel(features)
    for count in range(1, 16):
        model.update(first(examples, count))
    examples[11] = flipped(examples[11])
    model.update(examples)
    del examples[2]
    warm, fresh = model.update(examples), LiveModel(features).update(examples)
    assert warm.solver.objective == pytest.approx(fresh.solver.objective, rel=0.02)
    assert model.update({}) is None


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("count", [1, 8])
def test_picking_nothing_or_everything_is_learnt(learner, everything, count):
    features, examples = grids(lambda items: np.full(len(items), everything), count, seed=0)
    predictor, news = train(features, examples, learner)
    assert mean_f1(predictor, features, examples) == 1
    assert news is None


@pytest.mark.parametrize("learner", LEARNERS)
def test_identical_items_give_finite_scores(learner):
    features, examples = grids(plain, 8, seed=0)
    features[:] = 0.1
    assert np.isfinite(train(features, examples, learner)[0].scores(features)).all()


@pytest.mark.parametrize("options", [{"learner": "forest"}, {"C": 0}, {"C": float("nan")}])
def test_bad_options(options):
    with pytest.raises(InputError):
        LiveModel(np.zeros((3, 2)), **options)


def test_a_fixed_C_is_kept():
    features, examples = grids(plain, 10, seed=0)
    assert train(features, examples, "svmos", C=0.37)[0].C == 0.37
    assert train(features, examples, "mlsp", C=0.37)[0].C == 0.37


def test_C_rises_when_held_out_picks_call_for_it():
    features, examples = grids(plain, 30, seed=0)
    features[:, 2:] *= 30  # the columns that matter are now faint
    usual, tuned = LiveModel(features).update(examples), train(features, examples, "svmos")[0]
    assert tuned.C > usual.C
    assert mean_f1(tuned, features, examples) > mean_f1(usual, features, examples) + 0.1


@pytest.mark.parametrize("learner", ["mlsp", "setaware"])
def test_a_refit_speaks_only_while_its_examples_stand(learner):
    features, examples = grids(plain, 8, seed=0)
    model = LiveModel(features, learner)
    for count in (6, 7):
        assert model.update(first(examples, count)).name == ("svmos" if count == 6 else learner)
        assert model.review_due()
        assert model.adopt(model.review(first(examples, count))) is None
        assert not model.review_due()
    assert model.update(examples).trained_on == 7
    undone = model.update(first(examples, 6))
    assert (undone.name, undone.trained_on) == (learner, 6)
    assert model.update(examples | {0: flipped(examples[0])}).name == "svmos"
    assert model.review_due()


def test_a_review_overtaken_by_an_edit_is_dropped():
    features, examples = grids(plain, 5, seed=0)
    model = LiveModel(features, "mlsp")
    model.update(examples)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(model.review, examples)
        edited = examples | {3: flipped(examples[3])}
        model.update(edited)
    assert running.result().speaker == "mlsp"
    assert model.adopt(running.result()) is None
    assert model.update(edited).name == "svmos"


def test_mlsp_says_once_when_it_has_collapsed():
    features, examples = grids(plain, 30, seed=0, slips=0.2)
    model, news = reviewed(features, examples, "mlsp")
    assert "close to 0" in news
    assert model.adopt(model.review(examples)) is None


def test_reviews_are_rationed():
    features, examples = grids(plain, 300, seed=0, size=6)
    model, reviewed_at = LiveModel(features), []
    for count in range(1, 301):
        model.update(first(examples, count))
        if model.review_due():
            model.adopt(Review(first(examples, count), Tuning()))
            reviewed_at.append(count)
    assert reviewed_at[0] == 4
    assert 3 <= sum(count > 100 for count in reviewed_at) <= 7


def test_automatic_stays_simple_on_a_plain_rule():
    predictor, news = train(*grids(plain, 8, seed=0))
    assert (predictor.name, news) == ("svmos", None)
    assert mean_f1(predictor, *grids(plain, 50, seed=99)) > 0.85


def test_automatic_forgives_slips():
    features, examples = grids(plain, 40, seed=0, width=40, slips=0.1)
    model, news = reviewed(features, examples)
    clean = grids(plain, 50, seed=99, width=40)
    assert "logistic regression" in news
    svmos = train(features, examples, "svmos")[0]
    assert mean_f1(model.update(examples), *clean) > mean_f1(svmos, *clean) + 0.05


def test_logistic_regression_takes_in_the_latest_grid_without_a_review():
    features, examples = grids(plain, 21, seed=0, width=40, slips=0.1)
    features = 500 + 40 * features
    settings, early = LogisticSettings(C=30.0, threshold=-0.5), first(examples, 12)
    scaler = svmos_setup(features, examples)[0]
    behind = train_logistic(features, scaler, early, settings)
    model = LiveModel(features)
    model.update(early)
    model.adopt(Review(early, Tuning(logistic=settings), behind))
    assert model.update(early) is behind
    latest, afresh = model.update(examples), train_logistic(features, scaler, examples, settings)
    assert (latest.name, latest.trained_on) == ("logistic", 21)
    assert latest.scores(features) == pytest.approx(afresh.scores(features), abs=0.1)
    assert latest.scores(features) != pytest.approx(behind.scores(features), abs=0.1)


def by_majority(items):
    return items[:, 1] > 0.5 if items[:, 0].mean() > 0 else items[:, 1] < -0.5


@pytest.mark.parametrize(
    ("rule", "shift", "said"),
    [(top_three, 1.5, "keep to a number"), (by_majority, [2, 0, 0, 0, 0, 0], "what else")],
)
def test_automatic_moves_to_the_set_aware_model_when_the_rule_needs_it(rule, shift, said):
    features, examples = grids(rule, 30, seed=0, shift=np.array(shift))
    model, news = reviewed(features, examples)
    predictor, fresh = model.update(examples), grids(rule, 50, seed=99, shift=np.array(shift))
    assert predictor.name == "setaware"
    assert said in news
    svmos = train(features, examples, "svmos")[0]
    assert mean_f1(predictor, *fresh) > mean_f1(svmos, *fresh) + 0.15

    findings = predictor.explain(features, examples)
    tiles = [row for finding in findings for _, rows in finding.groups for row in rows]
    assert tiles and max(tiles) >= 16 and all(0 <= row < len(features) for row in tiles)


def test_automatic_notices_one_of_each_burst():
    rng = np.random.default_rng(0)
    sets, examples = [], {}
    for key in range(30):
        bursts = rng.integers(3, 6)
        sets.append(rng.normal(size=(bursts, 6))[np.arange(16) % bursts])
        rows = range(16 * key, 16 * key + 16)
        examples[key] = Example(tuple(rows), frozenset(rows[:bursts]))
    features = np.vstack(sets) + 0.1 * rng.normal(size=(480, 6))
    assert "avoid look-alikes" in train(features, examples)[1]


def test_a_restart_restores_the_choice_silently_and_starting_afresh_forgets_it():
    features, examples = grids(top_three, 13, seed=0, shift=1.5)
    model, news = reviewed(features, first(examples, 12), speaking="setaware")
    assert news is None
    assert model.update(examples).name == "setaware"
    assert model.update({12: examples[12]}).name == model.speaking == "svmos"


def test_automatic_steps_down_when_the_set_no_longer_matters():
    features, examples = grids(lambda items: items[:, 0] > 0, 12, seed=0)
    features[:, 0] += 2 * np.sign(features[:, 0])
    model, news = reviewed(features, examples, speaking="setaware")
    assert "no longer" in news
    assert model.update(examples).name == "svmos"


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


def test_the_slip_model_is_at_a_minimum_of_its_objective():
    rng = np.random.default_rng(0)
    items = rng.normal(size=(80, 3))
    picked = ((items[:, 0] > 0.4) ^ (rng.random(80) < 0.1)).astype(float)

    def objective(weights):
        liking = 1 / (1 + np.exp(-items @ weights[:3] - weights[3]))
        click = liking * (1 - SLIP_RATE) + (1 - liking) * SLIP_RATE
        return weights[:3] @ weights[:3] / 4 - np.log(np.where(picked, click, 1 - click)).sum()

    weights, value = fit_slips(items, Tallies(picked, 1 - picked), C=2)
    assert value == pytest.approx(objective(weights))
    assert np.abs(approx_fprime(weights, objective)).max() < 0.05


def test_item_merits_give_f1_and_its_standard_error():
    rng = np.random.default_rng(0)
    liked = rng.random((2000, 300)) < 0.2
    predicted = liked ^ (rng.random(liked.shape) < 0.1)
    pooled = 2 * (liked & predicted).sum(axis=1) / (liked.sum(axis=1) + predicted.sum(axis=1))
    merits = f1_by_item(predicted[0], liked[0].astype(float))
    assert merits.mean() == pytest.approx(pooled[0])
    assert merits.std() / np.sqrt(300) == pytest.approx(pooled.std(), rel=0.2)


def test_equals_seldom_win():
    pairs = np.random.default_rng(0).random((1000, 2, 12))
    assert 0.03 < np.mean([Comparison(*pair).wins(0.95) for pair in pairs]) < 0.07
