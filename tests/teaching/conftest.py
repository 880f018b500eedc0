import pytest

from subsetlab.core.workflows.teaching.studio import Studio


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("studio")).drawn()
