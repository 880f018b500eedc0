import pytest
from PIL import Image

from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.core.workflows.project import Project
from support.classroom import with_faces


@pytest.fixture
def open_class(tmp_path, tmp_path_factory):
    """Opens the class; called again, it does what a restart of the server does."""
    folder, opened = with_faces(tmp_path / "classroom", tmp_path_factory), []

    def reopen():
        if opened:
            opened.pop().close()
        opened.append(Classroom("127.0.0.1", 8501, folder))
        return opened[0]

    yield reopen
    for classroom in opened:
        classroom.close()


@pytest.fixture
def classroom(open_class):
    return open_class()


@pytest.fixture
def room(classroom):
    return classroom.room


@pytest.fixture
def photo_project(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number in range(16):
        shade = "light" if number % 2 else "dark"
        colour = (200 * (number % 2), 10 * number, 90)
        Image.new("RGB", (48, 48), colour).save(folder / f"private-{shade}-{number}.png")
    project = Project(tmp_path / "project")
    project.journal.store(features="pixels")
    project.add_images(folder)
    project.start()
    project.collection.wait()
    yield project
    project.close()
