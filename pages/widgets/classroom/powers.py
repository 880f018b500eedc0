"""The lecturer's powers are asked for at each use, and never kept in a callback."""

from collections.abc import Callable

from subsetlab.core.errors import AccessError
from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.pages.widgets.session import current_class
from subsetlab.pages.widgets.text import action


def lecturers_class() -> Classroom:
    if classroom := current_class():
        return classroom
    raise AccessError("No class is running.")


def as_lecturer(work: Callable[[Classroom], object]) -> Callable[[], None]:
    """A widget's callback."""
    return action(lambda: work(lecturers_class()))
