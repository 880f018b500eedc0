"""A project folder that d8aa6ae wrote, and its export, hold what they held then."""

import json
from contextlib import closing
from dataclasses import asdict

import pytest

from subsetlab.core.album import keepers
from subsetlab.core.labelling import exporting, history, workspace
from support.projects import label, ready_project
from support.released import FIXTURES, unpack

EXPECTED = json.loads((FIXTURES / "project-v2.json").read_bytes())


def as_json(value):
    return json.loads(json.dumps(value, default=sorted))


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
        assert asdict(journal.settings()) == expected["settings"]
        assert as_json([*map(asdict, journal.grids())]) == expected["grids"]
        assert as_json([*map(asdict, journal.events())]) == expected["events"]
        assert exporting.choices_csv(journal, items).decode("utf-8-sig") == expected["choices_csv"]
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
