import pytest

from support.projects import label, make_photos, ready_project


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_HOME", str(tmp_path / "home"))


@pytest.fixture
def photos(tmp_path):
    return make_photos(tmp_path / "photos")


@pytest.fixture
def project(tmp_path, photos):
    project = ready_project(tmp_path / "project", photos)
    yield project
    project.close()


@pytest.fixture
def labelled(project):
    label(project.labeller, 3)
    return project
