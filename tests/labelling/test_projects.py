import shutil
from pathlib import PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest
from PIL import Image

from subsetlab.core.errors import InputError, StorageError, SubsetLabError
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.labelling import comparison, insight
from subsetlab.core.labelling.exporting import save_project
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace, project_folder, project_titles, set_up
from subsetlab.core.projects.database import file_uri
from support.projects import album_of, contents, label, make_photos, names_of, ready_project


@pytest.fixture(autouse=True)
def quick_features(monkeypatch):
    monkeypatch.setattr("subsetlab.core.projects.collection.WITH_QUALITY", "classic")


@pytest.fixture
def workspace(project):
    workspace = Workspace(project.folder)
    workspace.choose(project.folder)
    return workspace


def ask(workspace, colour):
    question = workspace.choose(workspace.add_question(workspace.project(), f"The {colour} ones"))
    question.labeller.change_settings(learner="svmos", seed=1)
    label(question.labeller, 2, likes=lambda name: colour in name)
    return question


def test_another_question_reads_nothing_again_and_has_its_own_model(
    workspace, tmp_path, monkeypatch
):
    first = workspace.project()
    label(first.labeller, 3)
    with monkeypatch.context() as patch:
        for reader in ("datasets.sources.make_thumbnail", "features.embedding.decode"):
            patch.setattr(f"subsetlab.core.{reader}", lambda *_: pytest.fail("read again"))
        second = ask(workspace, "blue")
    assert {name[:4] for name in names_of(album_of(first))} == {"red-"}
    assert {name[:4] for name in names_of(album_of(second))} == {"blue"}
    second.add_images(make_photos(tmp_path / "more", 3, start=100))
    second.start()
    second.collection.wait()
    assert (first.collection.count, second.title) == (63, "photos")
    assert Workspace().project().journal.answered() == second.journal.answered()

    there = Project(project_folder(save_project(second, tmp_path / "both.subsetlab", False)))
    (_, one), (folder, two) = there.questions().items()
    assert (one, two) == ("1. Unnamed", "2. The blue ones")
    assert Project(folder).journal.answered() == second.journal.answered()

    assert workspace.delete(second.folder) == first.folder
    assert (len(first.questions()), len(first.journal.answered())) == (1, 3)


def test_a_deleted_project_takes_no_original_with_it(tmp_path):
    work = make_photos(tmp_path / "work" / "images", 12).parent
    make_photos(work / "comparison", 2, start=50)
    before = contents(work)
    ready_project(work, work / "images").close()
    workspace = Workspace(work)
    workspace.add_uploads([("a.png", (work / "images" / "red-0.png").read_bytes())], work)
    question = workspace.add_question(opened := workspace.choose(work), "Blue")
    fallback = workspace.delete(work)
    assert contents(work) == before
    # A tab that still shows it must not make it again.
    for stale in (
        lambda: workspace.project(question),
        lambda: workspace.add_path(work / "comparison", work),
        lambda: workspace.add_uploads([("a.png", b"")], work),
        lambda: opened.rename("Back again"),
    ):
        with pytest.raises(SubsetLabError, match="has been deleted"):
            stale()
    assert workspace.project().folder == fallback
    assert contents(work) == before


def test_a_deleted_project_leaves_nothing_of_its_own(photos):
    workspace = Workspace()
    folder = workspace.add_uploads([("a.png", (photos / "red-0.png").read_bytes())], None)
    (table := comparison.table_path(workspace.choose(folder))).parent.mkdir()
    table.write_text("learner,F1")
    workspace.delete(folder)
    assert (folder.exists(), project_titles()) == (False, {})


def test_a_removed_source_is_neither_dealt_nor_kept_and_can_come_back(labelled, photos, tmp_path):
    before, answered = contents(photos), labelled.journal.answered()
    with pytest.raises(InputError, match="only source"):
        labelled.remove_source(labelled.collection.sources[0])
    labelled.add_images(make_photos(tmp_path / "more", 30, start=100))
    labelled.labeller.current()
    labelled.start()
    labelled.collection.wait()
    labelled.remove_source(labelled.collection.sources[0])
    assert min(labelled.labeller.current().items) >= 60
    assert sorted(verdict.item for verdict in album_of(labelled).verdicts()) == [*range(60, 90)]
    labelled.collection.wait()
    trained, collection = labelled.labeller.model(), labelled.collection
    assert min(insight.fresh_items(labelled.labeller, trained, 0)) >= 60
    assert sorted(insight.ranking(trained).among(collection.present).items) == [*range(60, 90)]
    assert len(collection.named("RED")) == 10
    assert (labelled.title, labelled.collection.missing()) == ("photos", [])
    assert (labelled.journal.answered(), contents(photos)) == (answered, before)
    labelled.add_images(photos)
    labelled.start()
    labelled.collection.wait()
    assert album_of(labelled).count == 90


def test_a_project_is_renamed_unless_the_name_is_taken(workspace, tmp_path):
    other = workspace.project(workspace.add_path(make_photos(tmp_path / "trip", 3), None))
    for name, cause in ((" photos ", "Another project"), (" ", "needs a name")):
        with pytest.raises(InputError, match=cause):
            workspace.rename(other, name)
    workspace.rename(other, "Wales")
    assert list(project_titles().values()) == ["photos", "Wales"]


def test_an_emptied_database_is_damage_and_not_a_new_project(project):
    project.close()
    (project.folder / "project.sqlite").write_bytes(b"")
    with pytest.raises(StorageError, match=r"project\.sqlite is damaged \(the file is empty"):
        set_up(project.folder)
    assert (project.folder / "project.sqlite").read_bytes() == b""


@pytest.mark.parametrize("name", ["x.subsetlab", "x.SubsetLab", "x.zip", "x/project.sqlite"])
def test_a_mistyped_file_is_not_a_new_project(tmp_path, name):
    with pytest.raises(InputError, match="There is no file"):
        Workspace(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_an_export_opened_again_has_the_file_s_contents(labelled, tmp_path, caplog):
    export, workspace = save_project(labelled, tmp_path / "x.subsetlab", False), Workspace()
    first = workspace.project(workspace.open_path(export))
    first.labeller.current()
    assert workspace.open_path(export) == first.folder
    first.journal.start_afresh()
    again = workspace.project(workspace.open_path(export))
    assert (len(again.journal.answered()), first.journal.answered()) == (3, [])
    assert str(first.folder) in caplog.text


def test_opened_exports_keep_their_names(project, tmp_path):
    titles = {}
    for number in range(4):
        project.journal.store(seed=number)
        folder = project_folder(save_project(project, tmp_path / f"{number}.subsetlab", False))
        titles[folder] = f"photos ({number + 1})" if number else "photos"
        assert project_titles() == titles


def test_a_deleted_project_s_features_go_unless_another_has_the_image(tmp_path):
    own, other = make_photos(tmp_path / "own", 3, start=800), tmp_path / "other"
    other.mkdir()
    shutil.copy(own / "red-801.png", other)
    workspace = Workspace()
    workspace.add_path(other, None)
    project = workspace.project(workspace.add_path(own, None))
    project.collection.wait()
    workspace.project(workspace.add_path(other, None)).collection.wait()
    digests = {item.name: item.digest for item in project.collection.items}
    project.collection.features.complete("pixels")
    assert len(FeatureCache().get("pixels", digests.values())) == 3
    Image.open(own / "blue-800.png").copy().save(own / "blue-800.png", dpi=(300, 300))
    project.find_renamed()
    workspace.delete(project.folder)
    for kind in ("pixels", "classic"):
        assert list(FeatureCache().get(kind, digests.values())) == [digests["red-801.png"]]


@pytest.mark.parametrize("path", [r"\\nas\photos\a #1?\project.sqlite", r"C:\Été 100%\p.sqlite"])
def test_a_windows_path_reaches_sqlite_whole_and_names_no_host(path):
    uri = urlsplit(file_uri(PureWindowsPath(path), "ro"))
    assert (uri.netloc, unquote(uri.path), uri.query) == ("", path, "mode=ro")
