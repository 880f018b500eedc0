import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from subsetlab import embed
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import KINDS, FeatureKind
from support.images import damaged, noise

TINY = FeatureKind("tiny", "Tiny", "1", 3)


def vectors(numbers):
    return {f"digest{number}": [number, 1, 2] for number in numbers}


def read(cache, numbers):
    return {key: value.tolist() for key, value in cache.get(TINY, vectors(numbers)).items()}


def test_what_is_put_comes_back_for_its_version_only(tmp_path):
    FeatureCache(tmp_path).put(TINY, vectors(range(1200)))
    assert read(FeatureCache(tmp_path), range(100, 1300)) == vectors(range(100, 1200))
    assert FeatureCache(tmp_path).get(replace(TINY, version="2"), ["digest1"]) == {}


def test_threads_and_processes_share_it(tmp_path):
    script = (
        "import pathlib, sys; from subsetlab.core.features.cache import *\n"
        "cache, kind = FeatureCache(pathlib.Path(sys.argv[1])), FeatureKind('tiny', '', '1', 3)\n"
        "print(flush=True)\n"
        "for n in range(100, 200): cache.put(kind, {f'digest{n}': [n, 1, 2]})"
    )
    cache, command = FeatureCache(tmp_path), [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other, ThreadPoolExecutor(4) as pool:
        other.stdout.readline()
        list(pool.map(lambda number: cache.put(TINY, vectors([number])), range(100)))
    assert read(cache, range(200)) == vectors(range(200))


def test_damage_never_gives_a_wrong_vector_or_an_error(tmp_path):
    FeatureCache(tmp_path).put(TINY, vectors(range(150)))
    (sound,) = tmp_path.iterdir()

    @given(damaged(sound.read_bytes()))
    def check(data):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / sound.name).write_bytes(data)
            cache = FeatureCache(Path(folder))
            assert read(cache, range(150)).items() <= vectors(range(150)).items()
            cache.put(TINY, vectors(range(150)))

    check()


def test_a_flipped_bit_is_a_miss_and_a_ruined_file_starts_again(tmp_path):
    cache = FeatureCache(tmp_path)
    cache.put(TINY, vectors([7, 8]))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(np.float32(7).tobytes(), np.float32(9).tobytes()))
    assert read(cache, [7, 8]) == vectors([8])
    path.write_bytes(b"ruined" * 1000)
    cache.put(TINY, vectors([7]))
    assert read(cache, [7, 8]) == vectors([7])


@pytest.mark.parametrize("obstacle", ["a file for a folder", "a folder for a file"])
def test_an_unwritable_cache_does_not_stop_work(tmp_path, monkeypatch, caplog, obstacle):
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path))
    if obstacle == "a file for a folder":
        (tmp_path / "features").touch()
    else:
        (tmp_path / "features" / f"pixels-v{KINDS['pixels'].version}.sqlite").mkdir(parents=True)
    noise(0).save(tmp_path / "a.png")
    for _ in range(2):
        assert embed([tmp_path / "a.png"], "pixels").any()
    assert caplog.text.count("not being cached") == 1
