import os
import threading

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from subsetlab.core.errors import AccessError
from subsetlab.core.paths import cache_home
from subsetlab.core.storage.class_folder import Round
from subsetlab.core.workflows.classroom import board, codes, pooling
from subsetlab.core.workflows.classroom.images import pictures_of, principal_components
from subsetlab.core.workflows.classroom.seat import Sharing
from support.classroom import admit, answer, files_holding, read_rows


def busy_class(room, tastes, grids=3):
    seats = [admit(room) for _ in tastes]
    for seat, taste in zip(seats, tastes, strict=True):
        answer(seat, taste, grids)
    return seats


def test_erasure_leaves_no_byte_behind(open_class, tmp_path):
    room, device = open_class().room, codes.new_token()
    leaver, stayer = admit(room, device), admit(room)
    first = answer(leaver, response_ms=918273645)
    room.start_round(Round())
    answer(leaver), answer(stayer)
    labeller, grid = leaver.current()
    room.export(1)
    file = leaver.database.path
    file.with_name("backup.sqlite").write_bytes(file.read_bytes())
    os.link(file, tmp_path / "the-same-blocks")
    traces = [leaver.pseudonym, codes.digest(device), first.uid, "918273645"]
    assert all(files_holding(tmp_path, trace.encode()) for trace in traces)
    assert not files_holding(tmp_path, device.encode())

    room.erase(leaver)
    with pytest.raises(AccessError, match="erased"):  # from a tab that was still open
        labeller.submit(grid.token, [0])
    with pytest.raises(AccessError, match="erased"):
        leaver.share(Sharing(picks=True))
    for trace in (*traces, leaver.folder.name):
        assert not files_holding(tmp_path, trace.encode())
        assert not files_holding(cache_home(), trace.encode())
    assert not leaver.folder.exists()
    room = open_class().room
    assert room.seat(device) is None
    assert room.plan.erased_since_export == 1
    assert read_rows(room.export(1)) == []
    assert {row["participant"] for row in read_rows(room.export(2))} == {stayer.pseudonym}


def test_an_interrupted_erasure_is_finished_at_the_next_start(open_class, tmp_path, monkeypatch):
    room = open_class().room
    seat = admit(room)
    with monkeypatch.context() as patch:
        patch.setattr("subsetlab.core.storage.class_folder._shred", lambda folder: None)
        room.erase(seat)
    assert files_holding(tmp_path, seat.pseudonym.encode())
    assert open_class().room.seats == []
    assert not files_holding(tmp_path, seat.pseudonym.encode())


def test_the_pooled_model_after_erasure_is_the_one_without_that_student(room):
    seats = busy_class(room, ["sunglasses", "happy", "_up_"])
    without = room.pool.latest(wait=True).predictor.weights
    (leaver,) = busy_class(room, ["angry"])
    assert not np.allclose(room.pool.latest(wait=True).predictor.weights, without)
    room.erase(leaver)
    np.testing.assert_array_equal(room.pool.latest(wait=True).predictor.weights, without)
    room.erase(seats[0])
    assert room.pool.latest(wait=True) is None  # two students are too few to hide in


def test_a_fit_under_way_holds_nobody_up_and_dies_with_an_erasure(room, monkeypatch):
    seats = busy_class(room, ["sunglasses"] * 4, grids=2)
    started, release, fit = threading.Event(), threading.Event(), pooling.fit_pooled

    def slow_fit(*arguments):
        started.set()
        assert release.wait(60)
        return fit(*arguments)

    monkeypatch.setattr(pooling, "fit_pooled", slow_fit)
    old = room.pool
    assert old.latest() is None
    assert started.wait(60)
    answer(seats[0])
    room.erase(seats[1])
    release.set()
    old.latest(wait=True)
    assert room.pool.latest(wait=True).students == 3


def test_a_new_class_erases_the_old(room, tmp_path):
    seats, code = busy_class(room, ["sad", "happy"], grids=1), room.plan.code
    room.start_round(Round(rules=("a rule of the old class",)))
    room.start_new_class()
    assert (room.seats, len(room.plan.rounds)) == ([], 1)
    assert room.plan.code != code
    for trace in (*(seat.pseudonym for seat in seats), "a rule of the old class"):
        assert not files_holding(tmp_path, trace.encode())


def test_picks_and_agreement_are_shown_only_by_opting_in(room):
    one, two, silent, unlike = busy_class(room, ["sunglasses"] * 3 + ["_open"])
    assert board.shared_picks(room.seats) == board.agreements(room.seats) == {}
    one.share(Sharing(picks=True, agreement=True))
    two.share(Sharing(agreement=True))
    unlike.share(Sharing(agreement=True))
    ((name, picks),) = board.shared_picks(room.seats).items()
    assert name == one.pseudonym
    assert picks and all("sunglasses" in room.images.items[item].name for item in picks)
    agreeing = board.agreements(room.seats)
    assert agreeing == {name: [two.pseudonym], two.pseudonym: [name], unlike.pseudonym: []}
    assert silent.pseudonym not in str(agreeing)
    one.share(Sharing())
    assert name not in f"{board.shared_picks(room.seats)}{board.agreements(room.seats)}"


def test_neither_students_nor_photographs_are_ranked(room, photo_project):
    seats = busy_class(room, ["sad", "sunglasses", "angry"])
    assert [card.pseudonym for card in board.cards(room.seats)] == [s.pseudonym for s in seats]
    assert room.pool.latest(wait=True).favourites
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    for seat in seats:
        answer(seat, "light", grids=3)
    assert room.pool.latest(wait=True).favourites == ()


@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_cohens(seed):
    one, other = np.random.default_rng(seed).random((2, 40)) < [[0.3], [0.6]]
    measured = board.kappa(dict(enumerate(one.tolist())), dict(enumerate(other[:30].tolist())))
    assert measured == pytest.approx(cohen_kappa_score(one[:30], other[:30]))


def test_kappa_is_unknown_without_evidence():
    few, nothing_picked = {0: True, 1: False}, dict.fromkeys(range(50), False)
    assert board.kappa(few, few) is None
    assert board.kappa(nothing_picked, nothing_picked) is None


def test_the_class_curve_ends_where_most_students_do():
    curves = ([0.0, 1.0, 1.0], [0.5, 0.5], [1.0], [])
    cards = [board.Card("", True, len(curve), curve, "") for curve in curves]
    assert board.class_curve(cards) == [0.5, 0.75]


def test_principal_components_keep_the_distances_of_a_low_rank_matrix():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(20, 4)) @ rng.normal(size=(4, 50)) + 3
    reduced, centred = principal_components(matrix, 4), matrix - matrix.mean(axis=0)
    np.testing.assert_allclose(reduced @ reduced.T, centred @ centred.T, atol=1e-3)
