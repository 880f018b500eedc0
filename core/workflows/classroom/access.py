"""The class that this server runs, if any, and the one check on who may go past it."""

from pathlib import Path

from subsetlab.core.errors import AccessError
from subsetlab.core.paths import data_home
from subsetlab.core.storage.class_folder import ClassFolder
from subsetlab.core.workflows.classroom.authentication import Authenticator
from subsetlab.core.workflows.classroom.network import Reach
from subsetlab.core.workflows.classroom.room import Room

REFUSAL = "This page is for the lecturer."


class Classroom:
    def __init__(self, host: str, port: int, path: Path | None = None) -> None:
        self.folder = ClassFolder(path or data_home() / "classroom")
        try:
            self.authenticator = Authenticator(self.folder)
            self.room = Room(self.folder)
        except BaseException:
            self.folder.close()
            raise
        self.reach = Reach(host, port)

    def close(self) -> None:
        self.room.close()
        self.folder.close()


_running: Classroom | None = None


def set_running(classroom: Classroom | None) -> None:
    global _running
    _running = classroom


def running() -> Classroom | None:
    return _running


def is_trusted(device: str | None) -> bool:
    """Without a class the app has one user. With one, no address or header earns trust."""
    return _running is None or _running.authenticator.admits(device)


def require_trust(device: str | None) -> None:
    if not is_trusted(device):
        raise AccessError(REFUSAL)
