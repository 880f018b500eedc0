import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """Keep every test away from the user's own projects and cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBSETLAB_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("SUBSETLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
