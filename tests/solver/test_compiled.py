import errno
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from subsetlab.core.solver.compiled import compiled


def double(value):
    return 2 * value


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def was_cached():
    function = compiled(double)
    assert function(2) == 4
    return bool(function.stats.cache_hits)


def failing(number):
    def fail(*arguments, **options):
        raise OSError(number, "cannot write")

    return fail


def test_the_second_compilation_comes_from_the_cache():
    assert [was_cached(), was_cached()] == [False, True]


@pytest.mark.parametrize("step", ["_open_for_write", "_save_data"])
def test_a_full_disk_only_costs_a_compilation(step, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, step, failing(errno.ENOSPC))
        assert [was_cached(), was_cached()] == [False, False]
    assert [was_cached(), was_cached()] == [False, True]


def test_no_writable_folder_is_needed(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", failing(errno.EROFS))  # numba's test of one
    assert [was_cached(), was_cached()] == [False, False]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_file_cut_short_is_replaced(suffix, length, tmp_path):
    was_cached()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    assert [was_cached(), was_cached()] == [False, True]
