import pytest

from subsetlab.core.teaching.resources import Resources


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    return Resources(tmp_path_factory.mktemp("resources")).drawn()
