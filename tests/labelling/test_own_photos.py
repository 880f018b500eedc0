import io
import shutil
import zipfile

import pytest
from PIL import Image

from subsetlab.core.errors import InputError
from subsetlab.core.images.thumbnails import make_thumbnail
from subsetlab.core.labelling import workspace
from subsetlab.core.labelling.workspace import Workspace, set_up
from subsetlab.core.paths import typed_path
from support.projects import contents, label, make_photos, picture, ready_project


def finish(project):
    project.start()
    project.collection.wait()
    assert project.collection.job.error is None


def encoded(seed):
    file = io.BytesIO()
    picture(seed, "red").save(file, "PNG")
    return file.getvalue()


def test_a_messy_folder_loads_and_is_left_as_it_was(tmp_path, photos):
    (photos / "trip, 東京").mkdir()
    (photos / "trip, 東京" / "red-0.png").write_bytes(encoded(900))
    shutil.copy(photos / "red-3.png", photos / "copy.PNG")
    (photos / "broken.jpg").write_bytes(encoded(901)[:60])
    before = contents(photos)
    project = ready_project(tmp_path / "messy", photos)
    label(project.labeller, 2)
    catalog = project.collection.catalog
    assert len(project.collection.items) == 61
    assert [set(pair) for pair in catalog.duplicates()] == [{"copy.PNG", "red-3.png"}]
    assert [name for name, cause in catalog.refused() if cause] == ["broken.jpg"]
    assert contents(photos) == before


def test_one_file_that_breaks_the_decoder_is_named_and_the_rest_load(tmp_path, photos, monkeypatch):
    def decode(path):
        if path.name == "red-3.png":
            raise MemoryError
        return make_thumbnail(path)

    monkeypatch.setattr("subsetlab.core.datasets.sources.make_thumbnail", decode)
    Image.new("1", (50_000_000, 1)).save(photos / "thread.png")
    collection = ready_project(tmp_path / "odd", photos).collection
    assert collection.count == 59
    assert [name for name, _ in collection.catalog.refused()] == ["red-3.png", "thread.png"]


def test_images_added_later_join_without_disturbing_labels(project, photos):
    label(project.labeller, 3)
    items, answered = list(project.collection.items), project.journal.answered()
    make_photos(photos, 30, start=100)
    project.rescan()
    project.collection.wait()
    assert project.collection.items[:60] == items
    assert project.journal.answered() == answered
    label(project.labeller, 3)
    assert max(project.labeller.current().items) >= 60


def test_one_name_in_two_folders_stays_two_items(project, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "red-0.png").write_bytes(encoded(902))
    project.add_images(tmp_path / "more")
    finish(project)
    assert len({item.name for item in project.collection.items}) == 61


def test_a_moved_folder_is_relinked_by_content(project, photos, tmp_path):
    label(project.labeller, 3)
    items, answered = list(project.collection.items), project.journal.answered()
    workspace.remember(project.folder)
    moved = photos.rename(tmp_path / "elsewhere")
    (moved / "red-0.png").rename(moved / "renamed.png")
    catalog = project.collection.catalog
    assert catalog.originals() == {}
    assert workspace.starting_folder(images=moved) == project.folder
    project.add_images(moved)
    finish(project)
    assert (project.collection.items, project.journal.answered()) == (items, answered)
    assert set(catalog.originals().values()) == set(moved.iterdir())
    assert (catalog.duplicates(), len(catalog.sources()), project.title) == ([], 1, "photos")
    assert workspace.starting_folder(images=moved) == project.folder
    other = make_photos(tmp_path / "other", 20, start=300)
    assert workspace.starting_folder(images=other) != project.folder


def test_relinking_refuses_a_folder_of_other_images(project, photos, tmp_path):
    moved, other = photos.rename(tmp_path / "moved"), make_photos(tmp_path / "other", 9, start=300)
    with pytest.raises(InputError, match="none of the missing"):
        project.relink(other)
    shutil.copy(moved / "red-0.png", other)
    with pytest.raises(InputError, match="Most images"):
        project.relink(other)
    assert len(project.collection.catalog.sources()) == 1
    project.relink(moved)
    project.collection.wait()
    assert (project.collection.count, project.collection.missing()) == (60, [])


def test_labelling_goes_on_without_the_originals(project, photos):
    shutil.rmtree(photos)
    project.labeller.change_settings(features="pixels")
    assert label(project.labeller, 3).prediction


def test_an_import_that_was_interrupted_is_finished(tmp_path, photos):
    set_up(tmp_path / "halted", photos).close()
    assert len(ready_project(tmp_path / "halted", features="classic").collection.items) == 60


def test_only_photographs_are_opened_for_their_capture_times(tmp_path, photos, monkeypatch):
    def capture_time(path, sidecars):
        opened.append(path)
        return None, None

    opened = []
    monkeypatch.setattr("subsetlab.core.projects.importing.capture_time", capture_time)
    for folder, images in (("drawn", None), ("own", photos), ("own", None)):
        ready_project(tmp_path / folder, images).close()
    assert sorted(opened) == sorted(photos.iterdir())


def test_reopening_computes_no_feature_twice(project, monkeypatch):
    label(project.labeller, 2)
    bank = type(project.collection.features)
    monkeypatch.setattr(bank, "_compute", lambda *_: pytest.fail("computed again"))
    reopened = ready_project(project.folder)
    assert reopened.collection.features.known("classic").ready.all()
    assert label(reopened.labeller).prediction


@pytest.mark.parametrize("name", ["missing", "empty", "photos/red-0.png"])
def test_a_wrong_path_leaves_no_project(tmp_path, photos, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=name.rpartition("/")[2]):
        set_up(tmp_path / "new", tmp_path / name)
    assert not (tmp_path / "new").exists()


def test_dropped_files_and_zips_stay_inside_the_project(tmp_path):
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a/one.png", encoded(1))
        archive.writestr("__MACOSX/a/._one.png", b"litter")
    uploads = [("../../out.png", encoded(2)), ("x.png", encoded(3)), ("x.png", encoded(4))]
    folder = Workspace().add_uploads([*uploads, ("set.zip", zipped.getvalue())], None)
    project = ready_project(folder, features="classic")
    originals = project.collection.catalog.originals().values()
    assert len(originals) == 4
    assert all(path.is_relative_to(folder) for path in originals)
    assert project.collection.catalog.refused() == []


def test_a_drop_with_no_image_leaves_no_project():
    with pytest.raises(InputError, match="No images"):
        Workspace().add_uploads([("notes.txt", b"hello")], None)
    assert workspace.project_titles() == {}


def test_projects_with_one_title_can_be_told_apart():
    folders = {Workspace().add_uploads([("a.png", encoded(seed))], None) for seed in (1, 2)}
    titled = workspace.project_titles()
    assert (list(titled.values()), set(titled)) == (["Dropped files", "Dropped files (2)"], folders)


@pytest.mark.parametrize("form", ["{}", "  {} ", '"{}"', "'{}'", "file://{}", "{}/"])
def test_paths_are_read_as_people_paste_them(tmp_path, form):
    assert typed_path(form.format(tmp_path)) == tmp_path
