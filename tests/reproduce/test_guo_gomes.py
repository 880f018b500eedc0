from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.optimize import linprog

from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.errors import CancelledError, InputError
from subsetlab.core.learners.ddpref import DDPref
from subsetlab.core.learners.svmos import SVMOS
from subsetlab.core.reproduce.guo_gomes import study, tables, trials
from subsetlab.core.reproduce.guo_gomes.trials import C_VALUES, FULL, QUICK, block_data
from subsetlab.core.reproduce.report import Report
from subsetlab.core.reproduce.runner import run
from subsetlab.core.types import as_arrays, no_progress

TINY = replace(QUICK, face_sets=6, block_sets=6, test_sets=4, set_size=15, timed_sets=(3, 6))


def write_like_cmu(folder, files):
    folder.mkdir(exist_ok=True)
    for file in files:
        with Image.open(file.path) as picture:
            picture.convert("L").resize((32, 30)).save(folder / f"{file.path.stem}_4.pgm")
    return folder


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """A tiny run, cancelled at task 3 and run again: its report, folder and later messages."""
    faces = write_like_cmu(tmp_path_factory.mktemp("faces"), drawn_faces().files[::3])
    out, messages = tmp_path_factory.mktemp("out"), []

    def cancel(share, message):
        if message.startswith("Task 3"):
            raise CancelledError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "QUICK", TINY)
        with pytest.raises(CancelledError):
            run(partial(study.declare, faces, 0, True), out, cancel)
        report = run(
            partial(study.declare, faces, 0, True), out, lambda _, text: messages.append(text)
        )
    return report, out, messages


def test_a_cancelled_run_resumes(resumed):
    started = {text[:6] for text in resumed[2] if text.startswith("Task")}
    assert started == {f"Task {task}" for task in range(3, 9)}


def test_the_report_has_every_task_method_and_figure(resumed):
    report, out, _ = resumed
    scores = pd.read_csv(out / "scores.csv")
    assert len(scores) == 8 * 6 * 5
    assert scores[["mean", "sd"]].notna().all(axis=None)
    assert pd.read_csv(out / "f1.csv")["SVM_OS, published"][0] == 40.6
    titles = {item.title[:8] for item in Report.read(out).items}
    assert titles >= {"Figure 1", "Figure 2", "Figure 3", "Figure 4"}
    assert "quick run" in report.notes[0]
    assert "Tom Mitchell" in report.credits[0]


def test_the_tables_agree(resumed):
    frames = {name: table.frame for name, table in resumed[0].tables.items()}
    splits = frames["scores-by-split"].set_index(["method", "task", "split"]).sort_index()
    best = frames["fits"].groupby(["task", "split"])["test"].max()
    np.testing.assert_allclose(
        splits.loc["SVM_OS (best on test)", "set_accuracy"], best, atol=0.011
    )
    means = splits.loc["SVM_CV", "f1"].groupby("task").mean()
    np.testing.assert_allclose(frames["f1"]["SVM_CV"], means, atol=0.06)
    verdicts = frames["signed-rank-tests"][["better", "no different", "worse"]]
    assert set(verdicts.sum(axis=1)) == {TINY.splits}
    branches = frames["branches"].set_index(["task", "part"])
    assert branches.loc[(2, "training"), "sets"] == TINY.splits * TINY.face_sets


def test_cross_validation_never_sees_the_test_sets():
    data = block_data(7, 0, QUICK)
    contrary = replace(data, test=[replace(e, picked=set(e.shown) - e.picked) for e in data.test])
    (first, sweep), (second, other_sweep) = (
        trials.tune_svm(each, 2, no_progress) for each in (data, contrary)
    )
    assert [fit["held out"] for fit in sweep] == [fit["held out"] for fit in other_sweep]
    assert first["svmcv"]["chosen"] == second["svmcv"]["chosen"]
    assert first["svmos"]["chosen"] != second["svmos"]["chosen"]
    logistic = [trials.tune_logistic(each, 2, no_progress)["chosen"] for each in (data, contrary)]
    assert logistic[0] == logistic[1]


def test_the_sweep_scores_as_the_public_estimator_does(monkeypatch):
    monkeypatch.setattr(trials, "SVMOS", partial(SVMOS, tol=1e-9))
    data = block_data(7, 1, QUICK)
    # Whole numbers would put test items exactly on the boundary, where rounding decides.
    jitter = np.random.default_rng(0).normal(0, 0.1, data.features.shape)
    data = replace(data, features=data.features + jitter)
    fit = trials.tune_svm(data, 2, no_progress)[1][C_VALUES.index(1)]
    model = SVMOS(C=1, tol=1e-9).fit(*as_arrays(data.features, data.train))
    assert fit["test"] == pytest.approx(model.score(*as_arrays(data.features, data.test)))


def test_ddpref_gets_its_best_alpha_and_size():
    data = block_data(6, 0, QUICK)
    uneven = [replace(e, picked=frozenset(e.shown[:n])) for n, e in enumerate(data.train[:6], 2)]
    data = replace(data, train=uneven + data.train[6:])
    training, test = (as_arrays(data.features, part) for part in (data.train, data.test))
    best = max(
        DDPref(alpha, size).fit(*training).score(*test) for alpha in (0, 1) for size in range(2, 8)
    )
    tuned = trials.tune_ddpref(data, (1, 0), no_progress)
    assert np.mean(tuned["scores"]["set_accuracy"]) == pytest.approx(best)


def test_fits_that_stop_short_are_marked(monkeypatch):
    class StopsShort(SVMOS):
        def fit_rows(self, features, examples):
            super().fit_rows(features, examples).converged_ = False

    monkeypatch.setattr(trials, "SVMOS", StopsShort)
    short = [trials.run_trial(6, None, 0, TINY)]
    assert set(tables.sweep(short)["converged"]) == {"no"}
    assert tables.by_split(short)["converged"].tolist() == ["no", "no", "", "", "", ""]
    assert tables.headline(tables.scores(short))["not converged"].tolist() == [2]
    assert "33 of 33" in study.notes(short, drawn_faces(), TINY)[-1]


@pytest.mark.parametrize(("task", "at_zero"), [(6, True), (7, False)])
def test_the_report_says_when_the_optimum_is_zero(task, at_zero):
    """It is when some weighting of the unpicked items has the same total as the picked."""
    plan = replace(TINY, block_sets=12, set_size=100)
    data = block_data(task, 0, plan)
    picked = np.concatenate([example.mask for example in data.train])
    liked, rest = (data.features[: len(picked)][side] for side in (picked, ~picked))
    certificate = linprog(np.zeros(len(rest)), A_eq=rest.T, b_eq=liked.sum(axis=0), bounds=(0, 1))
    notes = study.notes([trials.run_trial(task, None, 0, plan)], drawn_faces(), plan)
    assert certificate.success == any("optimum is w = 0" in note for note in notes) == at_zero


def test_the_set_loss_follows_recall_and_then_precision():
    loss = {line.name: dict(zip(line.x, line.y, strict=True)) for line in study.losses().data}
    assert [loss["1 − set accuracy"][size] for size in (10, 20, 40)] == [0.5, 0.5, 0.75]
    assert loss["1 − Jaccard"][20] == pytest.approx(2 / 3)


def test_seeds_share_no_split():
    assert list(FULL.split_seeds(0)) == [0, 1, 2, 3, 4]
    assert not set(FULL.split_seeds(0)) & set(FULL.split_seeds(1))


def test_too_few_people_are_refused(tmp_path):
    faces = write_like_cmu(tmp_path / "faces", drawn_faces().files[:40])
    with pytest.raises(InputError, match="40 photographs of 2 people"):
        study.declare(faces, 0, True, no_progress)
