import os
import random
import secrets

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if config.getoption("numprocesses", None):  # the workers fill the cores already
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """Keep every test away from the user's own projects and cache. Workers share one cache."""
    run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run = run.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBSETLAB_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("SUBSETLAB_CACHE", str(run / "cache"))
        # Or each test of photographs would fetch 377 MB, and take five times as long.
        patch.setenv("SUBSETLAB_SIGLIP2", "off")
        yield


@pytest.fixture(autouse=True)
def seeded_grids(monkeypatch):
    """Projects and students draw their seeds at random, which would let a test fail by chance."""
    monkeypatch.setattr(secrets, "randbelow", random.Random(0).randrange)


@pytest.fixture(scope="module")
def browser():
    """Closed after each module, since Playwright holds the thread's event loop while it is open."""
    from support.browser import chromium, chromium_path

    if not chromium_path():
        pytest.skip("Chromium is absent: install it, or set SUBSETLAB_CHROMIUM to its path")
    with chromium() as launched:
        yield launched


@pytest.fixture(autouse=True)
def close_pages(request):
    """A page left open would go on calling a server that has gone."""
    launched = request.getfixturevalue("browser") if "browser" in request.fixturenames else None
    yield
    for context in launched.contexts if launched else []:
        context.close()
