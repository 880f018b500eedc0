import threading

import pytest

from subsetlab.core.datasets import cmu
from subsetlab.core.datasets.cmu import download_cmu, downloaded_cmu, load_cmu
from subsetlab.core.datasets.cmu_names import CREDIT
from subsetlab.core.datasets.sources import inspect_file, list_source
from subsetlab.core.errors import CancelledError, InputError, UnavailableError
from support.data import real_data
from support.images import reply, serving, tarred, write_files, zipped

SHOTS = ["p1_left_happy_open", "p1_up_sad_sunglasses", "p2_straight_angry_open"]


def faces(suffix, side):
    data = f"P5 {side} {side} 200\n".encode() + bytes(side * side)
    return {f"faces/{shot[:2]}/{shot}{suffix}": data for shot in SHOTS}


FULL, QUARTER = faces(".pgm", 8), faces("_4.pgm", 2)
SPOILT = {"faces/p2/p2_up_sad_open.bad": b"P5 1 1 9\n\0"}
ARCHIVE = zipped({
    "faces_4.tar.gz": tarred(QUARTER, "gz"),
    "faces.tar": tarred(FULL | faces("_2.pgm", 4) | QUARTER | SPOILT),
    "faces.tar.Z": b"\x1f\x9d\x90",
    "faces.html": b"<html>",
    **QUARTER,
})  # fmt: skip


def widths(found):
    return [inspect_file(file).width for file in found.files]


@pytest.fixture
def download(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def download(respond, *progress):
        with serving(respond) as address:
            monkeypatch.setenv("SUBSETLAB_CMU_URL", f"{address}/faces.zip")
            return download_cmu(*progress)

    return download


def test_one_best_file_per_photograph_in_any_layout(tmp_path):
    (archive,) = write_files(tmp_path, {"download.zip": ARCHIVE})
    found = list_source(archive, tmp_path)
    assert (found.kind, found.credit, found.rejected) == ("cmu", CREDIT, [])
    assert [file.group for file in found.files] == ["p1", "p1", "p2"]
    assert found.files[1].attributes == {"pose": "up", "expression": "sad", "eyes": "sunglasses"}
    assert widths(found) == [8, 8, 8]
    assert widths(load_cmu(archive, "quarter")) == [2, 2, 2]


def test_the_nearest_resolution_stands_in(tmp_path):
    write_files(tmp_path, QUARTER)
    assert widths(load_cmu(tmp_path)) == [2, 2, 2]


def test_a_few_faces_among_other_photographs_are_just_photographs(tmp_path):
    write_files(tmp_path, FULL | {"a.jpg": b"", "b.jpg": b""})
    found = list_source(tmp_path, tmp_path)
    assert (found.kind, len(found.files)) == ("photos", 5)
    with pytest.raises(InputError, match="does not hold the CMU faces"):
        load_cmu(tmp_path)


def test_the_real_archive():
    found = load_cmu(real_data("cmu-faces.tar.gz"))
    assert (len(found.files), len({file.group for file in found.files})) == (624, 20)
    assert (set(widths(found)), found.rejected) == ({128}, [])


def test_a_download_shows_progress_and_happens_once(download):
    shares = []
    assert downloaded_cmu() is None
    path = download(lambda request: reply(request, ARCHIVE), lambda share, _: shares.append(share))
    assert path == downloaded_cmu()
    assert path.read_bytes() == ARCHIVE
    assert shares == sorted(shares)
    assert shares[0] == 0 < shares[1] < shares[-1] == 1
    assert download(lambda request: reply(request, b"", 500)) == path


@pytest.mark.parametrize(
    ("body", "status", "headers", "cause"),
    [
        (b"", 404, None, "404"),
        (b"<html>Sign in</html>", 200, None, "not an archive"),
        (ARCHIVE[:300], 200, {"Content-Length": len(ARCHIVE)}, "connection was lost"),
        (tarred(FULL)[:2048], 200, {}, "cut short"),
        (b"", 200, {"Content-Length": 2**40}, "limit"),
    ],
    ids=["missing", "portal", "dropped", "dropped with no length", "huge"],
)
def test_a_failed_download_leaves_nothing(download, tmp_path, body, status, headers, cause):
    with pytest.raises(UnavailableError, match=cause):
        download(lambda request: reply(request, body, status, headers))
    assert list((tmp_path / "downloads").iterdir()) == []
    assert download(lambda request: reply(request, ARCHIVE, headers={})).exists()


def test_a_silent_server_is_given_up_on(download, monkeypatch):
    monkeypatch.setattr(cmu, "TIMEOUT_SECONDS", 0.1)
    finished = threading.Event()
    with pytest.raises(UnavailableError, match="timed out"):
        download(lambda request: finished.wait(30))
    finished.set()


def test_a_cancelled_download_is_not_kept(download):
    def cancel(share, message):
        if share > 0:
            raise CancelledError

    with pytest.raises(CancelledError):
        download(lambda request: reply(request, ARCHIVE), cancel)
    assert downloaded_cmu() is None
