"""A project folder that d8aa6ae wrote, and its export, hold what they held then."""

import json
from contextlib import closing
from dataclasses import asdict, astuple

import pytest

from subsetlab.core.album import keepers
from subsetlab.core.labelling import exporting, history, insight, workspace
from subsetlab.core.projects.project_folder import delete_folder
from support.projects import label, ready_project
from support.released import FIXTURES, unpack

EXPECTED = json.loads((FIXTURES / "project-v2.json").read_bytes())


def as_json(value):
    return json.loads(json.dumps(value, default=sorted))


def check_grid(grid, old):
    deal, setup, prediction = old["deal"], old["deal"]["setup"], grid.prediction
    assert all(getattr(grid, name) == old[name] for name in old.keys() - {"deal", "answer"})
    assert as_json(asdict(grid.shown)).items() <= deal.items()
    assert astuple(grid.model_settings) == (*map(setup.get, ("learner", "fixed_C", "features")), ())
    if old["answer"]:
        answer = as_json(asdict(grid.answer))
        shown = old["answer"]["predictions_shown"]
        assert answer.pop("stars") == (deal["predicted"] if shown else None)
        assert answer | {"predictions_shown": shown} == old["answer"]
    if deal["scores"] is None or (grid.state == "open" and not grid.answer):
        assert prediction is None
        return
    stored = as_json(asdict(prediction))
    assert all(stored[name] == deal[name] for name in ("scores", "predicted", "seen"))
    assert stored["probabilities"] == deal["probabilities"]
    assert (prediction.learner, prediction.title) == (setup["model"], setup["model_title"])
    assert all(stored[name] == setup[name] for name in ("features_version", "trained_on"))
    assert sorted((grid.baseline or prediction).predicted) == deal["svmos_predicted"]
    solver = asdict(insight.solver_report(grid)[1])
    assert all(solver[name] == setup[name] for name in ("C", "objective", "gap", "constraints"))


@pytest.fixture(params=["folder", "export"])
def home(request, tmp_path):
    if request.param == "folder":
        return unpack("project-v2.zip", tmp_path) / "project"
    return workspace.project_folder(FIXTURES / "project-v2.subsetlab")


@pytest.mark.parametrize(("question", "folder"), [(0, "."), (1, "questions/2")])
def test_a_question_opens_whole_and_carries_on(home, question, folder):
    expected = EXPECTED["questions"][question]
    with closing(ready_project(home / folder)) as project:
        journal, items = project.journal, project.collection.items
        assert project.title == EXPECTED["title"]
        assert as_json([*map(asdict, items)]) == EXPECTED["items"]
        assert as_json(project.collection.catalog.refused()) == EXPECTED["refused"]
        assert len(project.collection.catalog.originals()) == len(items)
        assert asdict(journal.settings()) == expected["settings"] | {"hints": ()}
        for grid, old in zip(journal.grids(), expected["grids"], strict=True):
            check_grid(grid, old)
        for event, old in zip(journal.events(), expected["events"], strict=True):
            if "predictions_shown" in old["detail"]:
                event.detail["predictions_shown"] = event.detail.pop("stars") is not None
            assert as_json(asdict(event)) == old
        choices = exporting.choices_csv(journal, items).decode("utf-8-sig").splitlines()
        assert [row.rsplit(",", 2)[0] for row in choices] == expected["choices_csv"].splitlines()
        earlier = {
            grid: [[one.picked, one.late] for one in picks]
            for grid, picks in history.earlier_picks(journal).items()
            if picks
        }
        assert as_json(earlier) == expected["earlier_picks"]
        assert project.rounds() == expected["rounds"]
        assert asdict(keepers.culling(project)) == expected["culling"]
        assert as_json(keepers.reviewed(journal)) == expected["reviewed"]

        last = expected["grids"][-1]
        assert label(project.labeller).uid == last["uid"]
        assert project.labeller.current().number == last["number"] + 1


def test_the_old_files_are_kept_until_the_project_is_deleted(tmp_path):
    home = unpack("project-v2.zip", tmp_path) / "project"
    before = [path.read_bytes() for path in sorted(home.rglob("project.sqlite"))]
    ready_project(home / "questions/2").close()
    assert [path.read_bytes() for path in sorted(home.rglob("*.format-2.sqlite"))] == before
    delete_folder(home)
    assert not list(home.rglob("*.sqlite"))
