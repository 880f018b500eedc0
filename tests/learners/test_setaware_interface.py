import json
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.learners.automatic import learner as automatic
from subsetlab.core.learners.setaware import SetAwareSVM
from support.setaware import WORLDS, trained

each_kind_of_model = pytest.mark.parametrize(
    "world", ["band", "top", "odd one", "majority", "clusters", "one colour"]
)


def assert_same_scores(first, second, sets):
    for ours, theirs in zip(*(m.decision_function(sets) for m in (first, second)), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@each_kind_of_model
def test_scores_ignore_item_order_and_the_other_sets(world):
    model, sets, _ = trained(world)
    rng = np.random.default_rng(0)
    for items, scores in zip(sets[:8], model.decision_function(sets), strict=False):
        order = rng.permutation(len(items))
        np.testing.assert_array_equal(model.decision_function([items[order]])[0], scores[order])


@each_kind_of_model
def test_size_is_exact_even_among_identical_items(world):
    model, sets, _ = trained(world)
    awkward = [sets[0], sets[0][:1], sets[0][:0], np.repeat(sets[0][:1], 6, axis=0)]
    for size in (0, 1, 3, 500):
        counts = [len(picked) for picked in model.predict(awkward, size=size)]
        assert counts == [min(size, len(items)) for items in awkward]


@each_kind_of_model
def test_saved_model_scores_the_same(world):
    model, sets, picks = trained(world)
    description, arrays = model.to_arrays()
    loaded = SetAwareSVM.from_arrays(json.loads(json.dumps(description)), arrays)
    assert_same_scores(model, loaded, sets[:5])
    assert loaded.findings(sets[:5]) == model.findings(sets[:5])
    assert_same_scores(model, model.without_training_data(), sets[:5])
    for light in (loaded, model.without_training_data()):
        with pytest.raises(InputError, match="does not keep its examples"):
            light.partial_fit(sets, picks)


def test_the_file_format_names_every_attribute():
    for part in automatic.PARTS.values():
        assert [field.name for field in fields(part.build)] == list(part.attributes.values())


def test_damaged_and_newer_models_are_refused():
    description, arrays = trained("majority")[0].to_arrays()
    for name, array in arrays.items():
        for broken in (array[:-2], array * np.nan):
            with pytest.raises(InputError, match="damaged"):
                SetAwareSVM.from_arrays(description, arrays | {name: broken})
    with pytest.raises(InputError, match="damaged"):
        SetAwareSVM.from_arrays(
            description | {"model": {"part": "os.system", "fields": {}}}, arrays
        )
    with pytest.raises(InputError, match="newer"):
        SetAwareSVM.from_arrays(description | {"version": 99}, arrays)


def test_partial_fit_on_shuffled_items_gives_the_model_of_one_fit():
    sets, picks = (part[:16] for part in WORLDS["top"]())
    whole, stepwise = SetAwareSVM().fit(sets, picks), SetAwareSVM()
    for start in (0, 8):
        backwards = [items[::-1].copy() for items in sets[start : start + 8]]
        flipped = [len(x) - 1 - p for x, p in zip(backwards, picks[start:], strict=False)]
        stepwise.partial_fit(backwards, flipped)
        backwards[0][:] = 0  # the model must have kept a copy
    assert_same_scores(whole, stepwise, sets)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_sets=st.sampled_from([1, 2, 4, 7, 18]),
    largest=st.sampled_from([1, 2, 9]),
    width=st.sampled_from([1, 3, 40]),
    values=st.sampled_from([1, 2, 1000]),
    shares=st.sampled_from([(0,), (1,), (0.3,), (0, 1), (0.1, 0.9)]),
)
def test_degenerate_examples_give_a_usable_model(seed, n_sets, largest, width, values, shares):
    rng = np.random.default_rng(seed)
    sizes = [largest, *rng.integers(0, largest + 1, n_sets - 1)]
    sets = [rng.integers(values, size=(size, width)) for size in sizes]
    masks = [rng.random(size) < rng.choice(shares) for size in sizes]
    model = SetAwareSVM().fit(sets, masks)
    assert all(np.isfinite(scores).all() for scores in model.decision_function(sets))
    assert model.findings(sets)
    assert_same_scores(model, SetAwareSVM.from_arrays(*model.to_arrays()), sets)
    if shares in [(0,), (1,)]:
        assert model.score(sets, masks) == 1


def test_learns_from_one_example():
    items = np.array([[0.0, 1], [0.2, 0], [0.1, 0.5], [3, 1], [3.2, 0]])
    model = SetAwareSVM().fit([items], [[3, 4]])
    assert model.predict([items + 0.1])[0].tolist() == [3, 4]


def test_bad_calls_name_their_cause():
    model, sets, picks = trained("clusters")
    with pytest.raises(NotFittedError):
        clone(model).predict(sets)
    for size in (-1, 2.5, True, "3"):
        with pytest.raises(ValueError, match="size must be"):
            model.predict(sets, size=size)
    with pytest.raises(ValueError, match="C must be"):
        SetAwareSVM(C=0).fit(sets, picks)
    with pytest.raises(ValueError, match="example 1, items have 3 features"):
        model.predict([sets[0], np.zeros((2, 3))])
    with pytest.raises(ValueError, match="out of range"):
        model.partial_fit(sets[:1], [[99]])
    with pytest.raises(LimitError, match="2,000"):
        model.predict([np.zeros((2001, 10))])
