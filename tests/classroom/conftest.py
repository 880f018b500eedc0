from contextlib import ExitStack
from functools import cache

import pytest
from PIL import Image

from subsetlab.core.classroom import room as room_module
from subsetlab.core.classroom.access import Authenticator, SharedServer
from subsetlab.core.classroom.images import open_images
from subsetlab.core.classroom.network import Network
from subsetlab.core.classroom.room import Room
from subsetlab.core.labelling.project import Project
from support.classroom import with_faces


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """Opens the drawn faces once for each setting of features. Every test's class shares them."""
    folder = with_faces(tmp_path_factory.mktemp("faces"), tmp_path_factory)
    with ExitStack() as opened:

        @cache
        def with_features(features="auto"):
            images = open_images(None, folder, features)
            opened.callback(images.close)
            images.close = lambda: None
            return images

        yield with_features


@pytest.fixture
def open_class(tmp_path, faces, monkeypatch):
    """Opens the class; called again, it does what a restart of the server does."""
    opened = []
    monkeypatch.setattr(
        room_module,
        "open_images",
        lambda own, path, kind: open_images(own, path) if own else faces(kind),
    )

    def reopen(name="classroom"):
        if opened:
            opened.pop().close()
        opened.append(Room(tmp_path / name))
        return opened[0]

    yield reopen
    for room in opened:
        room.close()


@pytest.fixture
def room(open_class):
    return open_class()


@pytest.fixture
def server(room):
    return SharedServer(Network("192.0.2.1", 8501), Authenticator(room.folder), room)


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
