import os
import threading
from importlib import import_module
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from subsetlab.core.classroom import board, class_model, codes
from subsetlab.core.classroom.analysis.results import Included, round_file
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.class_model import BATCH, Answered, batched_answers
from subsetlab.core.classroom.images import pictures_of
from subsetlab.core.errors import AccessError, SubsetLabError
from subsetlab.core.paths import cache_home
from subsetlab.core.projects.database import earlier_formats
from subsetlab.core.workers import POOL
from support.classroom import admit, answer, files_holding, read_rows, scored, study_source
from support.released import unpack


def busy_class(room, tastes, grids=3):
    room.switch(training=False)  # the class's model is fitted only when a test asks for it
    students = [admit(room) for _ in tastes]
    for student, taste in zip(students, tastes, strict=True):
        answer(student, taste, grids)
    return students


def test_erasure_leaves_no_byte_behind(open_class, tmp_path):
    room, device = open_class(), codes.new_token()
    leaver, stayer = admit(room, device), admit(room)
    first = answer(leaver, response_ms=918273645)
    room.start_round(Round())
    answer(leaver), answer(stayer)
    grid = leaver.current()
    room.export(1)
    file = leaver.database.path
    file.with_name("backup.sqlite").write_bytes(file.read_bytes())
    os.link(file, tmp_path / "the-same-blocks")
    traces = [leaver.pseudonym, codes.digest(device), first.uid, "918273645"]
    assert all(files_holding(tmp_path, trace.encode()) for trace in traces)
    assert not files_holding(tmp_path, device.encode())

    room.erase(leaver)
    with pytest.raises(AccessError, match="erased"):  # from a tab that was still open
        leaver.submit(grid.token, [0])
    with pytest.raises(AccessError, match="erased"):
        leaver.share(True, False)
    for trace in (*traces, leaver.folder.name):
        assert not files_holding(tmp_path, trace.encode())
        assert not files_holding(cache_home(), trace.encode())
    assert not leaver.folder.exists()
    room = open_class()
    assert room.student(device) is None
    assert room.plan.outdated_downloads == (1,)
    assert read_rows(room.export(1)) == []
    assert {row["participant"] for row in read_rows(room.export(2))} == {stayer.pseudonym}


def fits_in_workers():
    count = lambda: len(import_module("subsetlab.core.cycle.training")._in_this_worker)  # noqa: E731
    return sum(worker.call(count) for worker in POOL)


def test_erasure_reaches_the_model_in_the_worker(room):
    student = admit(room)
    answer(student)
    scored(student)
    scorer = student.labeller._scorer
    with_student = fits_in_workers()
    room.erase(student)
    scorer._thread.shutdown()
    assert fits_in_workers() == with_student - 1


def test_erasure_reaches_the_file_that_an_upgrade_kept(open_class, tmp_path):
    unpack("class-v1.zip", tmp_path)
    room = open_class()
    student = room.students[0]
    (kept,) = earlier_formats(student.database.path)
    os.link(kept, tmp_path / "classroom" / "the-same-blocks")
    assert kept in files_holding(room.folder.path, student.pseudonym.encode())
    room.erase(student)
    assert not files_holding(room.folder.path, student.pseudonym.encode())


def test_an_interrupted_erasure_is_finished_at_the_next_start(open_class, tmp_path, monkeypatch):
    room = open_class()
    student = admit(room)
    with monkeypatch.context() as patch:
        patch.setattr("subsetlab.core.classroom.class_folder._shred", lambda folder: None)
        room.erase(student)
    assert files_holding(tmp_path, student.pseudonym.encode())
    assert open_class().students == []
    assert not files_holding(tmp_path, student.pseudonym.encode())


def test_the_warning_names_each_download_that_holds_someone_erased(room):
    leaver, _ = busy_class(room, ["sad", "happy"], grids=1)
    room.start_round(Round())
    answer(leaver)
    room.export(1), room.export(2)
    (latecomer,) = busy_class(room, ["sad"], grids=1)
    room.erase(latecomer)
    assert room.warnings() == []
    room.erase(leaver)
    assert len(room.warnings()) == 2
    room.export(2), round_file(room, 1, "codebook", [], Included())
    (warning,) = room.warnings()
    assert "round 1" in warning


def test_an_erasure_in_a_study_pools_nobodys_answers(room):
    room.start_study(study_source())
    leaver, *others = (admit(room) for _ in range(BATCH + 1))
    for student in others:
        answer(student)
    room.erase(leaver)
    class_model._REFITS.submit(int).result()
    assert not any(student.batches for student in others)


def liking(room):
    fitted = room.model.up_to_date()
    return fitted and fitted.predictor.probabilities(fitted.features.matrix[:20]).tolist()


def test_the_class_model_after_erasure_is_the_one_from_before_that_student(room):
    students = busy_class(room, ["sunglasses"] * (BATCH - 1), grids=2)
    assert liking(room) is None and room.model.differences(students[0]) is None
    busy_class(room, ["happy"], grids=2)
    without = liking(room)
    leaver, *_ = busy_class(room, ["angry"] * BATCH, grids=2)
    assert without and liking(room) != without
    room.erase(leaver)
    assert liking(room) == without
    room.erase(students[0])
    assert liking(room) is None


def test_any_two_versions_of_the_class_model_differ_by_a_crowd(open_class):
    """Whatever happens, and in whichever order: answers, undoing, erasure, joining, a restart."""
    room, rng, versions = open_class(), np.random.default_rng(0), []
    busy_class(room, ["sad"] * (BATCH + 4), grids=1)
    for step in range(180):
        student, luck = rng.choice(room.students), rng.random()
        if step % 60 == 59:
            room = open_class()
        elif luck < 0.02:
            room.erase(student), admit(room)
        elif luck < 0.14:
            student.undo(student.current().token)
        else:
            answer(student)
        versions.append(
            {(g.number, name, g.token) for name, g in batched_answers(room.students, True)}
        )
    assert sum(bool(old - new) for old, new in pairwise(versions)) >= 2
    assert max(map(len, versions)) >= 30
    for one in set(map(frozenset, versions)):
        for other in versions:
            for turn in {number for number, _, _ in one - other}:
                assert len({name for number, name, _ in one - other if number == turn}) >= BATCH


def test_no_number_of_browsers_on_a_device_nor_four_devices_single_a_classmate_out(open_class):
    room = open_class()
    busy_class(room, ["sunglasses"] * 3, grids=1)
    for browser in range(2 * BATCH):
        answer(admit(room, address=f"192.0.2.{browser % 4}"), "nothing")
    assert room.model.up_to_date() is None and board.sharing_an_address(room.students) == 16
    assert open_class().model.up_to_date() is None  # a restart forgets the addresses

    room = open_class()
    classmates = {student.pseudonym for student in busy_class(room, ["sad"] * 4, grids=1)}
    for at, student in enumerate(room.students[3:-4]):
        student.source = f"192.0.2.{at % 4}"
    members = {name for name, _ in batched_answers(room.students)}
    assert len(members) == BATCH and classmates < members
    room.switch(shared_address=True)
    assert room.model.up_to_date().students == len(room.students)
    assert not files_holding(room.folder.path, b"192.0.2.")


def test_the_first_to_join_after_a_restart_starts_from_the_same_class_model(open_class):
    room = open_class()
    busy_class(room, ["sunglasses"] * BATCH, grids=1)
    before = liking(room)
    room.switch(training=True)
    room = open_class()
    assert scored(admit(room)).prediction.trained_on == 0
    assert liking(room) == before


def test_a_student_who_picks_fewer_sees_what_the_class_would_add(room):
    busy_class(room, ["sunglasses"] * BATCH, grids=2)
    fitted, sparing = room.model.up_to_date(), admit(room)
    grid = sparing.current()
    best = fitted.predictor.scores(fitted.features.matrix[list(grid.items)]).argmax()
    sparing.submit(grid.token, [int(best)])
    found = room.model.differences(sparing)
    assert (found.in_common, found.only_mine, found.sizes[0]) == (1, [], 1)
    assert found.only_theirs and found.sizes[1] > 1


def test_a_fit_under_way_holds_nobody_up_and_dies_with_an_erasure(room, monkeypatch):
    students = busy_class(room, ["sunglasses"] * BATCH, grids=1)
    started, release, train = threading.Event(), threading.Event(), class_model._train

    def slow(*arguments):
        started.set()
        assert release.wait(60)
        return train(*arguments)

    monkeypatch.setattr(class_model, "_train", slow)
    assert room.model.latest() is None
    assert started.wait(60)
    answer(students[0])
    room.erase(students[1])
    release.set()
    assert room.model.up_to_date() is None


def test_a_student_starts_from_the_class_and_moves_toward_their_own_taste(room):
    room.start_round(Round(seed=100, same_grids=False))
    busy_class(room, ["sunglasses"] * BATCH, grids=4)
    room.switch(training=True)
    fitted = room.model.up_to_date()
    assert fitted.scores.shared > fitted.scores.chance
    newcomer = admit(room)
    assert scored(newcomer).prediction.trained_on == 0

    def share_in_sunglasses():
        names = [room.images.items[item].name for item in scored(newcomer).predicted]
        return np.mean(["sunglasses" in name for name in names])

    answer(newcomer, "sunglasses")
    assert share_in_sunglasses() >= 0.8
    answer(newcomer, "_open", grids=12)
    assert share_in_sunglasses() <= 0.4
    found = room.model.differences(newcomer)
    assert found.in_common < found.by_chance
    for items, word in ((found.only_mine, "_open"), (found.only_theirs, "sunglasses")):
        assert items and all(word in room.images.items[item].name for item in items)


def test_a_class_model_that_fails_says_so_and_students_learn_alone(room, monkeypatch):
    def fail(*_):
        raise SubsetLabError("Out of memory.")

    monkeypatch.setattr(class_model, "_train", fail)
    student, *_ = busy_class(room, ["sunglasses"] * BATCH, grids=1)
    room.switch(training=True)
    assert room.model.up_to_date() is None and "Out of memory." in room.model.failure
    assert scored(student).prediction.trained_on == 1


def test_the_rooms_agreement_is_fleiss_kappa():
    picks = np.random.default_rng(0).random((6, 30)) < np.linspace(0.05, 0.8, 30)
    answers = [
        Answered(str(at), SimpleNamespace(items=range(30), picked=[*row]))
        for at, row in enumerate(map(np.flatnonzero, picks))
    ]
    pairs = np.mean([(a == b).mean() for at, a in enumerate(picks) for b in picks[:at]])
    chance = picks.mean() ** 2 + (1 - picks.mean()) ** 2
    assert class_model.fleiss_kappa(answers) == pytest.approx((pairs - chance) / (1 - chance))
    assert class_model.fleiss_kappa(answers[:1]) is None


def test_a_new_class_erases_the_old(room, tmp_path):
    students, code = busy_class(room, ["sad", "happy"], grids=1), room.plan.code
    room.start_round(Round(rules=("a rule of the old class",)))
    room.start_new_class()
    assert (room.students, len(room.plan.rounds)) == ([], 1)
    assert room.plan.code != code
    for trace in (*(student.pseudonym for student in students), "a rule of the old class"):
        assert not files_holding(tmp_path, trace.encode())


def test_picks_and_agreement_are_shown_only_by_opting_in(room):
    one, two, silent, unlike = busy_class(room, ["sunglasses"] * 3 + ["_open"])
    assert board.shared_picks(room.students) == board.agreements(room.students) == {}
    one.share(True, True)
    two.share(False, True)
    unlike.share(False, True)
    ((name, picks),) = board.shared_picks(room.students).items()
    assert name == one.pseudonym
    assert picks and all("sunglasses" in room.images.items[item].name for item in picks)
    agreeing = board.agreements(room.students)
    assert agreeing == {name: [two.pseudonym], two.pseudonym: [name], unlike.pseudonym: []}
    assert silent.pseudonym not in str(agreeing)
    one.share(False, False)
    assert name not in f"{board.shared_picks(room.students)}{board.agreements(room.students)}"


def test_neither_students_nor_photographs_are_ranked(room, photo_project):
    students = busy_class(room, ["sad", "sunglasses", "angry", "sad"] * 2, grids=1)
    assert [card.pseudonym for card in board.cards(room.students)] == [
        s.pseudonym for s in students
    ]
    assert room.model.up_to_date().favourites
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    for student in students:
        answer(student, "light")
    assert room.model.up_to_date().favourites == ()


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
    cards = [board.Card("", True, len(curve), curve, [0.25] * len(curve), "") for curve in curves]
    mean, low, high, chance = board.class_curve(cards)
    assert (mean, chance) == ([0.5, 0.75], [0.25, 0.25])
    assert (low[1], high[1]) == (0.5, 1.0)
    assert board.class_curve(cards[2:]) == ([1.0], [1.0], [1.0], [0.25])
    assert board.class_curve(cards[3:]) == ([], [], [], [])
