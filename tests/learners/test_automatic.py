import copy
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from subsetlab import Automatic, f1
from subsetlab.core.datasets import synthetic
from subsetlab.core.errors import InputError
from subsetlab.core.learners.automatic import fitting, observations, posterior, utility
from subsetlab.core.learners.automatic.observations import LabelledSet, gather
from subsetlab.core.learners.automatic.scaling import fit_scaling
from subsetlab.core.learners.set_terms.sizes import inclusion_probabilities, log_polynomials
from subsetlab.core.reproduce.real_people import calibration_bins, calibration_error


def rng():
    return np.random.default_rng(7)


def mean_f1(truths, predictions):
    return np.mean(list(map(f1, truths, predictions)))


def kinds(model, sets):
    return {finding.kind for finding in model.findings(sets)} - {"items"}


def best_three():
    return synthetic.top_three(rng(), 60)


def clusters():
    return synthetic.one_per_cluster(rng(), 60)[0]


def pareto():
    return synthetic.pareto_front(rng(), 60)


def majority():
    sets = rng().normal(size=(80, 15, 3))
    sets[..., 0] = np.sign(sets[..., 0])
    return list(sets), [x[:, 1] * x[:, 0].sum() > 0 for x in sets]


@pytest.mark.parametrize("scale", [0.1, 1, 30])
def test_probabilities_at_each_size_equal_brute_force(scale):
    log_odds = scale * rng().normal(size=7)
    polynomials = log_polynomials(log_odds)
    for size, probabilities in enumerate(inclusion_probabilities(log_odds, polynomials)):
        masks = np.array([np.isin(range(7), subset) for subset in combinations(range(7), size)])
        total = np.logaddexp.reduce(masks @ log_odds)
        assert polynomials[size] == pytest.approx(total)
        assert probabilities == pytest.approx(np.exp(masks @ log_odds - total) @ masks, abs=1e-7)


@pytest.mark.parametrize(
    ("world", "kind", "least"),
    [(best_three, "size", 0.85), (pareto, "context", 0.92), (majority, "context", 0.8)],
)
def test_it_learns_what_depends_on_the_set_and_is_saved_whole(world, kind, least):
    sets, picks = world()
    model = Automatic().fit(sets[20:], picks[20:])
    assert mean_f1(picks[:20], model.predict(sets[:20])) > least
    assert kind in kinds(model, sets)
    loaded = Automatic.from_arrays(*model.to_arrays())
    assert np.array_equal(loaded.predict_proba(sets[:3]), model.predict_proba(sets[:3]))


def test_once_one_is_taken_its_look_alikes_fade():
    (sets, picks), members = synthetic.one_per_cluster(rng(), 50)
    model = Automatic.from_arrays(*Automatic().fit(sets[10:], picks[10:]).to_arrays())
    assert "variety" in kinds(model, sets) and model.depends_on_set
    for items, cluster in zip(sets[:10], members, strict=False):
        same = np.flatnonzero(cluster == np.bincount(cluster).argmax())
        (before,), (after,) = (model.predict_proba([items], given=[g]) for g in ([], same[:1]))
        assert after[same[0]] == 1 and after[same[1:]].sum() < 0.3 < before[same[1:]].sum()
        (subset,) = model.predict([items], given=[same[:1]])
        assert same[0] in subset and sorted(cluster[subset]) == sorted(set(cluster))


@pytest.mark.parametrize("idle", [4, 33])
def test_idle_columns_bring_no_cliff_and_no_false_explanation(idle):
    sets = rng().normal(size=(50, 20, 1 + idle))
    picks = np.abs(sets[..., 0]) < 0.5
    model = Automatic().fit(sets[:25], picks[:25])
    assert mean_f1(picks[25:], model.predict(sets[25:])) > 0.93
    assert kinds(model, sets) == set() and not model.depends_on_set


@pytest.mark.parametrize("world", [best_three, clusters])
def test_a_few_examples_give_the_same_model_however_they_came(world):
    sets, picks = (part[:16] for part in world())
    whole = Automatic().fit(sets, picks).predict_proba(sets)
    flipped, flipped_picks = [x[::-1] for x in sets], [19 - y for y in picks]
    model = Automatic().fit(flipped[9:], flipped_picks[9:]).partial_fit(sets[8::-1], picks[8::-1])
    assert np.array_equal(model.predict_proba(sets), whole)
    assert np.array_equal(np.fliplr(model.predict_proba(flipped)), whole)


def noisy_grids(count, collection):
    draws = rng()
    items = draws.normal(size=(collection, 6)).astype(np.float32)
    sets = items[[draws.choice(collection, 6, replace=False) for _ in range(count)]]
    return sets, sets[..., 0] + draws.logistic(size=(count, 6)) / 2 > 0


@pytest.mark.parametrize(("collection", "limit"), [(40, 1000), (5000, 1000), (5000, 100)])
def test_adding_sets_one_by_one_equals_a_fresh_fit(collection, limit, monkeypatch):
    monkeypatch.setattr(observations, "MAX_OBSERVATIONS", limit)
    monkeypatch.setattr(utility, "MAX_LANDMARKS", 160)
    sets, picks = noisy_grids(33, collection)
    model = Automatic().fit(sets[:23], picks[:23])
    for count in range(24, 29):
        previous, before = model, model.predict_proba(sets[30:])
        model = copy.copy(previous).partial_fit([sets[count - 1]], [picks[count - 1]])
        assert np.array_equal(previous.predict_proba(sets[30:]), before)
        assert not np.array_equal(model.predict_proba(sets[30:]), before)
    fresh = Automatic().fit(sets[:28], picks[:28]).predict_proba(sets)
    light = model.without_training_data()
    for same in (model, light, Automatic.from_arrays(*light.to_arrays())):
        assert np.array_equal(same.predict_proba(sets), fresh)
    with pytest.raises(InputError, match="does not keep its examples"):
        light.partial_fit(sets[:1], picks[:1])


def test_between_checkpoints_a_new_item_is_learned_without_a_full_fit(monkeypatch):
    draws = rng()
    items, liked = draws.normal(size=(70, 200)), draws.random(70) < 0.5
    grids = np.array([draws.choice(40, 8, replace=False) for _ in range(20)])
    model = Automatic().fit(items[grids], liked[grids])
    monkeypatch.delattr(fitting, "fit_model")
    utilities = model.partial_fit([items[40:]], [liked[40:]]).utility(items[40:])
    assert utilities[liked[40:]].min() > utilities[~liked[40:]].max()


def test_a_second_person_is_told_apart_at_once():
    sets, picks = noisy_grids(23, 40)
    people = ["first"] * 22 + ["second"]
    model = Automatic().fit(sets[:22], picks[:22], people[:22])
    model.partial_fit(sets[22:], picks[22:], people[22:])
    fresh = Automatic().fit(sets, picks, people)
    assert np.array_equal(model.utility(sets[0], "second"), fresh.utility(sets[0], "second"))
    assert not np.allclose(model.utility(sets[0], "second"), model.utility(sets[0], "first"))


def test_checkpoints_are_geometric():
    counts = np.arange(1, 3000)
    checkpoints = np.array([fitting.last_checkpoint(count) for count in counts.tolist()])
    assert (checkpoints <= counts).all() and (checkpoints > 0.75 * counts).all()
    assert set(checkpoints) == set(counts[checkpoints == counts]) and len(set(checkpoints)) < 45


@pytest.mark.parametrize("people", ["aaaaaa", "aabbbc"])
def test_the_regression_equals_a_dense_gaussian_process(people, monkeypatch):
    monkeypatch.setattr(posterior, "BATCH", 10)
    draws = rng()
    data = gather(map(LabelledSet, *noisy_grids(6, 15), people))
    targets, precision = draws.normal(size=36), draws.uniform(0.2, 2, size=36)
    shared, personal = draws.uniform(0.2, 2, size=(2, 6))
    priors = (posterior.Prior(np.eye(len(v)), v, v) for v in (shared, personal, np.array([0.3])))
    fit = posterior.Regression(data.items, targets, precision, data, posterior.Priors(*priors))

    x, whose, same = data.items[data.rows], data.person[data.owner], np.equal.outer
    own = same(whose, whose) * (x * personal @ x.T) * (len(data.people) > 1)
    signal = x * shared @ x.T + own
    covariance = signal + 0.3 * same(data.owner, data.owner) + np.diag(1 / precision)
    inverse = np.linalg.inv(covariance)
    assert fit.weights()[0] == pytest.approx(shared * (x.T @ inverse @ targets))
    assert 1 - fit.explained == pytest.approx(np.diag(inverse) / precision)
    rest = data.owner > 0
    held_out = signal[~rest][:, rest] @ np.linalg.solve(covariance[rest][:, rest], targets[rest])
    assert fit.without_each_set()[~rest] == pytest.approx(held_out)


def test_new_landmarks_get_the_kernel_of_the_old():
    sets, picks = noisy_grids(5, 5000)
    data = gather(map(LabelledSet, sets[:3], picks[:3]))
    online = utility.fit_utility(data, utility.TASTE, fit_scaling(data)).online
    online = online.updated(LabelledSet(sets[3], picks[3])).updated(LabelledSet(sets[4], picks[4]))
    items = np.vstack(sets).astype(float)
    smooth = online.design.basis.functions(items)[0]
    order = smooth.argmax(axis=1)
    kernel = online.amplitude * (smooth[:, order] + online.design.nugget * np.eye(len(items)))
    columns = online.design.rows(items)[:, -len(online.kernel_variances) :]
    assert columns * online.kernel_variances @ columns.T == pytest.approx(kernel, abs=1e-8)


def test_likings_that_are_memorised_do_not_make_it_sure_of_new_items():
    items = rng().normal(size=(140, 200))
    liked, draws = rng().random(140) < 0.5, rng()
    grids = [draws.choice(40, 12, replace=False) for _ in range(20)]
    model = Automatic().fit([items[grid] for grid in grids], [liked[grid] for grid in grids])
    [seen], [new] = (model.predict_proba([part]) for part in (items[:40], items[40:]))
    assert np.mean((seen > 0.5) == liked[:40]) > 0.9
    assert np.abs(new - new.mean()).mean() < 0.1


def test_probabilities_are_calibrated():
    draws = rng()
    sets = draws.normal(size=(340, 12, 5))
    picks = sets[..., 0] - sets[..., 1] + draws.logistic(size=(340, 12)) > 1
    probabilities = np.ravel(Automatic().fit(sets[:40], picks[:40]).predict_proba(sets[40:]))
    assert probabilities.std() > 0.15
    assert calibration_error([calibration_bins(probabilities, picks[40:].ravel())]) < 0.05


def test_a_person_starts_from_the_class_and_moves_to_their_own_taste():
    sets = rng().normal(size=(80, 12, 4))
    shared, own = sets[..., 0] > 0.5, sets[..., 1] > 0.5
    people = [f"student {n // 5}" for n in range(40)] + ["odd"] * 10
    model = Automatic().fit(sets[:50], [*shared[:40], *own[40:50]], people)
    assert mean_f1(shared[50:], model.predict(sets[50:], person="new")) > 0.8
    assert mean_f1(own[50:], model.predict(sets[50:], person="odd")) > 0.7
    alone = (
        Automatic().fit(sets[:40], shared[:40], people[:40]).personalised(sets[40:50], own[40:50])
    )
    assert mean_f1(own[50:], alone.predict(sets[50:])) > mean_f1(own[50:], shared[50:]) + 0.1


def test_a_personal_model_is_the_same_whatever_it_continues_from():
    sets = rng().normal(size=(24, 12, 4))
    shared, own = sets[..., 0] > 0.5, sets[..., 1] > 0.5
    early, late = (
        Automatic().fit(sets[10:n], shared[10:n], [0, 1] * (n // 2 - 5)) for n in (14, 24)
    )
    for picks, other in ((own, shared), (shared, own)):
        fresh = late.personalised(sets[:9], picks[:9]).predict_proba(sets)
        for count, earlier in ((7, picks), (8, picks), (10, picks), (8, other)):
            previous = early.personalised(sets[:count], earlier[:count])
            model = late.personalised(sets[:9], picks[:9], previous)
            assert np.array_equal(model.predict_proba(sets), fresh)


def test_stray_clicks_do_not_bend_a_rule():
    draws = rng()
    items = draws.normal(size=(1200, 60))
    liked = draws.random(1200) < 0.15
    items[:, :20] += 1.2 * liked[:, None]
    clicked = liked ^ (draws.random(1200) < 0.05)
    model = Automatic().fit(items[:360].reshape(15, 24, 60), clicked[:360].reshape(15, 24))
    predicted = np.concatenate(model.decision_function(items[360:].reshape(-1, 24, 60))) > 0
    assert f1(np.flatnonzero(liked[360:]), np.flatnonzero(predicted)) > 0.95


@pytest.mark.parametrize("world", [best_three, clusters])
def test_size_and_given_are_obeyed(world):
    sets, picks = world()
    model = Automatic().fit(sets[:12], picks[:12])
    for size, given in [(0, []), (5, []), (5, [2, 7]), (1, [2, 7]), (99, [0]), (None, range(20))]:
        options = {"size": size, "given": [list(given)]}
        (subset,), (probabilities,) = (
            f(sets[-1:], **options) for f in (model.predict, model.predict_proba)
        )
        expected = max(min(size or 0, 20), len(given))
        assert set(given) <= set(subset) and len(subset) == expected
        assert probabilities.sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sets", "picks"),
    [
        ([np.eye(3)], [[]]),
        ([np.eye(3)], [[0, 1, 2]]),
        ([np.ones((1, 1))], [[0]]),
        ([np.ones((4, 40))] * 14, [[0]] * 14),
        ([np.eye(40)[:3], np.empty((0, 40))] * 14, [[1], []] * 14),
        ([1e90 * np.eye(3)] * 14, [[2]] * 14),
    ],
    ids=["none", "all", "one item", "identical", "empty sets", "huge"],
)
def test_odd_examples_give_a_model(sets, picks):
    model = Automatic().fit(sets, picks)
    probabilities = np.concatenate(model.predict_proba(sets))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert len(model.predict(sets)[0]) == len(picks[0])


def test_bad_input_names_its_cause_and_keeps_the_model():
    sets = rng().normal(size=(4, 6, 2))
    frames = [pd.DataFrame(x, columns=["size", "price"]) for x in sets]
    model = Automatic().fit(frames, sets[..., 0] > 0)
    before = model.predict_proba(frames)
    with pytest.raises(InputError, match="4 ground sets but 1 people"):
        model.fit(sets, sets[..., 0] > 0, ["one"])
    with pytest.raises(InputError, match="'price' stands where 'size'"):
        model.predict([frames[0][["price", "size"]]])
    with pytest.raises(InputError, match="size must be a whole number"):
        model.predict(frames, size=-1)
    assert np.array_equal(model.predict_proba(frames), before)
