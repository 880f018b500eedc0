import io
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from subsetlab.core.album import keepers
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import workspace
from subsetlab.core.labelling.exporting import project_bytes, save_project
from subsetlab.core.labelling.project import Project
from support.projects import label, ready_project, scored
from support.released import FIXTURES


def rewritten(content, change):
    """The bundle, after ``change`` has been given its members as a dictionary."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


@pytest.mark.parametrize("with_originals", [True, False])
def test_an_export_opens_on_another_machine(project, photos, tmp_path, monkeypatch, with_originals):
    label(project.labeller, 4)
    shown, weights = scored(project.labeller), project.labeller.model().predictor.weights
    bundle = save_project(project, tmp_path / "away.subsetlab", with_originals)
    assert os.fsencode(tmp_path) not in bundle.read_bytes()
    shutil.rmtree(photos)
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "another cache"))
    there = ready_project(workspace.project_folder(bundle))
    assert (there.labeller.current(), there.title) == (shown, "photos")
    assert there.journal.events() == project.journal.events()
    assert there.collection.items == project.collection.items
    assert len(there.collection.catalog.originals()) == 60 * with_originals
    assert (
        there.labeller.model().features.matrix == project.labeller.model().features.matrix
    ).all()
    assert there.labeller.model().predictor.weights == pytest.approx(weights, abs=0.02)


def test_an_export_overwrites_nothing(project, photos):
    with pytest.raises(InputError, match="exists already"):
        save_project(project, photos / "red-0.png", True)


def test_a_bundle_writes_nothing_outside_its_folder(project, tmp_path):
    stray = {"../../stray.png": b"x", "images/source-1/../../../stray.png": b"x"}
    (tmp_path / "b").write_bytes(
        rewritten(project_bytes(project, False), lambda m: m.update(stray))
    )
    assert workspace.is_project(workspace.project_folder(tmp_path / "b"))
    assert list(tmp_path.rglob("stray.png")) == []


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2000", "newer Subset Lab"),
        ("UPDATE sources SET anchor = 'disk'", "outside itself"),
        ("UPDATE files SET path = CAST('../../' || rowid AS BLOB)", "outside itself"),
    ],
)
def test_a_newer_or_prying_bundle_is_refused(project, tmp_path, statement, cause):
    def change(members):
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(members["project.sqlite"])
            connection.execute(statement)
            members["project.sqlite"] = connection.serialize()

    (tmp_path / "b").write_bytes(rewritten(project_bytes(project, False), change))
    with pytest.raises(InputError, match=cause):
        workspace.project_folder(tmp_path / "b")
    assert list(workspace.projects_home().iterdir()) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1), st.binary(min_size=1, max_size=40), st.sampled_from(["cut", "zip", "db"]))
def test_a_damaged_bundle_opens_or_is_refused_clearly(tmp_path, share, noise, where):
    def spoil(content):
        at = int(share * len(content))
        return content[:at] + (b"" if where == "cut" else noise + content[at + len(noise) :])

    def spoil_database(members):
        members["project.sqlite"] = spoil(members["project.sqlite"])

    content = (FIXTURES / "project-v1.subsetlab").read_bytes()
    (tmp_path / "b").write_bytes(
        rewritten(content, spoil_database) if where == "db" else spoil(content)
    )
    try:
        folder = workspace.project_folder(tmp_path / "b")
    except InputError as error:
        assert str(tmp_path / "home") not in str(error)
    else:
        with closing(Project(folder)) as project:
            assert len(project.collection.items) == 18
            assert len(project.journal.grids()) > 0
    assert not list(workspace.projects_home().glob(".opening-*"))


def test_an_export_of_format_1_brings_its_dinov2_features(project, tmp_path):
    digests = [item.digest for item in project.collection.items]
    vectors = np.random.default_rng(0).normal(size=(len(digests), 384)).astype("<f4")
    old = {"features/dinov2-1.f32": vectors.tobytes()}
    bundle = tmp_path / "old.subsetlab"
    bundle.write_bytes(rewritten(project_bytes(project, False), lambda parts: parts.update(old)))
    there = Project(workspace.project_folder(bundle))
    assert (there.collection.features.known("dinov2").matrix == vectors).all()


def test_a_project_of_format_1_opens_whole():
    project = ready_project(workspace.project_folder(FIXTURES / "project-v1.subsetlab"))
    grids, items = project.journal.grids(), project.collection.items
    assert [grid.state for grid in grids] == [
        "archived", "answered", "deleted", "answered", "skipped", "answered", "open",
    ]  # fmt: skip
    assert project.journal.settings().looking_for == "the red ones, «rouge» 赤"
    for grid in project.journal.answered():
        assert grid.picked == {item for item in grid.items if "red" in items[item].name}
    assert grids[-2].prediction.learner == "svmos"
    assert keepers.culling(project).budget == 4
    assert len(keepers.reviewed(project.journal)) == 1
    assert len(project.collection.catalog.originals()) == 18
    assert [name for name, _ in project.collection.catalog.refused()] == ["broken.jpg"]
    assert label(project.labeller, 2).number == grids[-1].number + 1


def test_an_export_is_laid_out_as_the_released_one(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "empty cache"))
    released = FIXTURES / "project-v2.subsetlab"
    with closing(Project(workspace.project_folder(released))) as project:
        assert not list(project.home.rglob("*.format-*"))
        again = io.BytesIO(project_bytes(project, True))
    with zipfile.ZipFile(released) as old, zipfile.ZipFile(again) as new:
        assert sorted(new.namelist()) == sorted(old.namelist())
        for name in old.namelist():
            assert name.endswith(".sqlite") or new.read(name) == old.read(name)
