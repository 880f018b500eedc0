import numpy as np
import pytest
from PIL import Image
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances

from subsetlab.core.datasets.ratings import Ratings, load_ratings
from subsetlab.core.errors import InputError
from subsetlab.core.reproduce import real_people
from subsetlab.core.reproduce.real_people import Condition, Knowledge, draw_grids


@pytest.fixture(scope="module")
def data():
    """Simulated raters who share a liking for the first feature, and each skip some pictures."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(70, 5))
    ratings = np.round(2 * features[:, 0] + rng.normal(size=(12, 70)))
    return Ratings(features, np.where(rng.random(ratings.shape) < 0.1, np.nan, ratings))


def shown(examples):
    return {row for one in examples for row in one.shown}


def test_test_images_are_new_and_the_best_rated_are_picked(data):
    new, seen = (draw_grids(data, 3, Condition("", 5, kind), seed=0) for kind in ("new", "seen"))
    assert not shown(new.tests) & shown(new.own + new.others)
    assert shown(seen.tests) & shown(seen.others)
    assert not shown(seen.tests) & shown(seen.own)
    assert {one.person for one in new.others} == {"1", "5", "7", "9", "11"}
    for one in new.own + new.others + new.tests:
        ratings = data.ratings[int(one.person), list(one.shown)]
        assert one.mask.sum() == 3
        assert ratings[one.mask].min() >= ratings[~one.mask].max()
    assert not set(real_people.raters(data)) & set(real_people.raters(data, tuning=True))


def test_the_reference_is_kernel_ridge_regression(data):
    grids = draw_grids(data, 1, Condition("", 15), seed=0)
    distances = euclidean_distances(data.features, squared=True)
    kernel = np.exp(-distances / np.median(distances[np.triu_indices(70, 1)])) + 0.1 * np.eye(70)
    rows = np.concatenate([one.shown for one in grids.own])
    targets = np.concatenate([one.mask - 0.25 for one in grids.own])
    ridge = KernelRidge(alpha=1, kernel="precomputed").fit(kernel[np.ix_(rows, rows)], targets)
    predictions = real_people.reference(real_people.reference_kernel(data.features), grids)
    for one, found in zip(grids.tests, predictions, strict=True):
        assert set(found) == set(np.argsort(ridge.predict(kernel[np.ix_(one.shown, rows)]))[-3:])


def test_calibration_error_is_the_weighted_gap_of_the_bins():
    probabilities = np.array([0.05, 0.05, 0.05, 1.0])
    bins = real_people.calibration_bins(probabilities, np.array([0, 0, 1, 0]))
    assert real_people.calibration_error([bins, bins]) == pytest.approx((0.85 + 1) / 4)


def test_the_report_puts_each_method_beside_chance(data):
    conditions = [Condition("alone", 5), Condition("class", 0, "seen")]
    results = {
        ("Toy", one, 0): real_people.trials(data, [1, 3], one, Knowledge(), 0) for one in conditions
    }
    frame = real_people.write_up(0, "toy", results).tables["real_people"].frame
    assert frame["chance"].tolist() == ["0.250 ± 0.000"] * 2
    assert all(float(cell.split()[0]) > 0.5 for cell in [*frame["Automatic"], *frame["reference"]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("rater,item,rating\n7,b,2\n7,a,5\n3,b,1\n", None),
        ("rater,item,rating\n7,c,2\n", "no such picture"),
        ("rater,item,rating\n7,a,2\n7,a,3\n", "duplicate"),
        ("rater,item,rating\n7,a,\n", "is missing"),
        ("rater;item;rating\n7;a;2\n", "with commas"),
    ],
)
def test_ratings_are_matched_to_their_pictures(tmp_path, table, message):
    folder = tmp_path / "oasis" / "images"
    folder.mkdir(parents=True)
    for name, grey in (("a", 0), ("b", 255)):
        Image.new("L", (40, 40), grey).save(folder / f"{name}.png")
    (folder.parent / "ratings.csv").write_text(table)
    if message:
        with pytest.raises(InputError, match=message):
            load_ratings(tmp_path, "oasis", "pixels")
    else:
        features, ratings = load_ratings(tmp_path, "oasis", "pixels")
        assert features[:, 0].tolist() == [0, 255]
        np.testing.assert_array_equal(ratings, [[np.nan, 1], [5, 2]])
