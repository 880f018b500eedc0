import errno
import gzip
import lzma
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.datasets import archives, listing
from subsetlab.core.datasets.sources import list_source
from subsetlab.core.errors import CancelledError, InputError, LimitError, StorageError
from support.images import damaged, encoded, noise, tarred, zipped

A, B, C = (encoded(noise(seed, 8, 8)) for seed in range(3))
FILES = {"a.png": A, "sub/写真.png": B, "sub/no extension": C}
MANY = {f"{number}.png": A for number in range(120)}
PACKERS = {
    "zip": zipped,
    "stored zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "lzma zip": lambda files: zipped(files, zipfile.ZIP_LZMA),
    "bzip2 zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "tar": tarred,
    "gz": lambda files: tarred(files, "gz"),
    "bz2": lambda files: tarred(files, "bz2"),
    "xz": lambda files: lzma.compress(tarred(files), preset=0),
    "lzma": lambda files: lzma.compress(tarred(files), lzma.FORMAT_ALONE, preset=0),
}


def unpacked(folder, data, name="photos.zip", **options):
    (folder / name).write_bytes(data)
    found = list_source(folder / name, folder / "out", **options)
    written = [path for path in folder.rglob("*") if not path.is_dir() and path != folder / name]
    assert all(path.is_relative_to(found.root) and not path.is_symlink() for path in written)
    contents = {file.name: file.path.read_bytes() for file in found.files}
    return contents, {item.name: item.cause for item in found.rejected}


@pytest.mark.parametrize("kind", PACKERS)
def test_every_kind_is_told_by_content(tmp_path, kind):
    litter = {"__MACOSX/._a.png": b"x", "sub/._b.png": b"x", ".DS_Store": b"x", "a.txt": b"x"}
    assert unpacked(tmp_path, PACKERS[kind](FILES | litter), "download") == (FILES, {})


def test_nested_archives(tmp_path):
    inner = tarred({"./a.png": A, "deep.zip": zipped({"b.png": B})}, "gz")
    data = zipped({"in.tar.gz": inner, "old.tar.Z": b"\x1f\x9d\x90", "bad.zip": b"?", "c.png": C})
    contents, rejected = unpacked(tmp_path, data)
    assert contents == {"c.png": C, "in.tar.gz/a.png": A, "in.tar.gz/deep.zip/b.png": B}
    assert "not supported" in rejected.pop("old.tar.Z")
    assert list(rejected) == ["bad.zip"]


def test_nesting_has_a_limit(tmp_path):
    data = zipped({"a.png": A})
    for _ in range(archives.MAX_NESTING):
        data = zipped({"a.png": A, "in.zip": data})
    contents, rejected = unpacked(tmp_path, data)
    assert len(contents) == archives.MAX_NESTING
    assert list(rejected.values()) == ["archives are nested more than 4 deep"]


def test_colliding_names_lose_nothing(tmp_path):
    names = ["é.png", "e\u0301.png", "É.PNG", "é (2).png", "é.png/x.png", "D/a.png", "d/a.png"]
    files = {name: A + bytes([number]) for number, name in enumerate([*names, "長" * 200 + ".png"])}
    contents, rejected = unpacked(tmp_path, zipped(files))
    assert (sorted(contents.values()), rejected) == (sorted(files.values()), {})
    assert len({name.casefold() for name in contents}) == len(files)


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"])
def test_zip_names_with_no_flag(tmp_path, encoding):
    raw = "café.png".encode(encoding)
    data = zipped({"?" * len(raw): A}).replace(b"?" * len(raw), raw)
    assert unpacked(tmp_path, data)[0] == {"café.png": A}


def test_a_zip_name_in_the_unicode_field(tmp_path):
    entry, name = zipfile.ZipInfo("__.png"), "写真.png".encode()
    entry.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(b"__.png")) + name
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(entry, A)
    assert list_source(tmp_path / "a.zip", tmp_path).files[0].name == "写真.png"


def test_nothing_is_written_outside(tmp_path):
    files = {
        "../../up.png": A,
        "a\\..\\..\\..\\up.png": A,
        f"{tmp_path}/absolute.png": B,
        "door": str(tmp_path),
        "door/through.png": C,
        "link.png": str(tmp_path / "photos.zip"),
    }
    contents, rejected = unpacked(tmp_path, tarred(files))
    assert sorted(contents.values()) == sorted([B, C])
    assert set(rejected) == {"../../up.png", "a/../../../up.png", "link.png"}


def test_a_damaged_or_locked_member_costs_only_itself(tmp_path):
    data = bytearray(zipped({"a.png": A, "b.png": B, "c.png": C}, zipfile.ZIP_STORED))
    data[data.index(B) + 60] ^= 1
    data[data.rindex(b"PK\1\2") + 8] |= 1
    contents, rejected = unpacked(tmp_path, data)
    assert contents == {"a.png": A}
    assert "damaged" in rejected["b.png"]
    assert "password" in rejected["c.png"]


@pytest.mark.parametrize("length", [1024, 1100, 1600])
def test_a_tar_cut_anywhere_says_so(tmp_path, length):
    contents, rejected = unpacked(tmp_path, tarred({"a.png": A, "b.png": B})[:length])
    assert contents == {"a.png": A}
    assert "cut short" in rejected["photos.zip"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(zipped(FILES)[:-30], "damaged"), (b"Rar!\x1a\7", "RAR")],
    ids=["zip", "rar"],
)
def test_an_unreadable_archive_is_named(tmp_path, data, cause):
    with pytest.raises(InputError, match=rf"photos\.zip: .*{cause}"):
        unpacked(tmp_path, data)


@pytest.mark.parametrize(("kind", "size"), [(tarfile.GNUTYPE_LONGNAME, 2**40), (b"0", -512)])
def test_a_tar_header_with_an_absurd_size(tmp_path, kind, size):
    entry = tarfile.TarInfo("x")
    entry.type, entry.size = kind, size
    data = tarred({"a.png": A})[:1024] + entry.tobuf(tarfile.GNU_FORMAT) + bytes(2048)
    contents, rejected = unpacked(tmp_path, gzip.compress(data))
    assert (contents, list(rejected)) == ({"a.png": A}, ["photos.zip"])


def test_a_bomb_is_refused_from_its_header(tmp_path):
    entry = tarfile.TarInfo("a.png")
    entry.size = 3 * 2**30
    with pytest.raises(LimitError, match="200 times its size"):
        unpacked(tmp_path, gzip.compress(entry.tobuf()))


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    ("module", "limit"),
    [(archives, "MAX_UNPACKED_BYTES"), (listing, "MAX_IMAGES"), (listing, "MAX_ENTRIES")],
)
def test_limits_count_through_nesting(tmp_path, monkeypatch, pack, module, limit):
    data = zipped({"1.zip": pack(FILES), "2.zip": pack(FILES)})
    outer_bytes = 2 * len(pack(FILES))
    monkeypatch.setattr(module, limit, outer_bytes + 4 * len(A) if module is archives else 5)
    with pytest.raises(LimitError, match=r"photos\.zip: .*limit"):
        unpacked(tmp_path, data)
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (archives, "MAX_UNPACKED_BYTES", 1000),
        (listing, "MAX_IMAGES", len(MANY) - 1),
        (listing, "MAX_ENTRIES", len(MANY) - 1),
    ],
)
def test_a_zip_past_a_limit_is_refused_unread(tmp_path, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    monkeypatch.setattr(archives, "file_digest", lambda path: pytest.fail("It was hashed"))
    with pytest.raises(LimitError, match=r"photos\.zip: .*limit"):
        unpacked(tmp_path, zipped(MANY))


def test_a_nested_zip_past_a_limit_is_refused_before_any_of_it_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_IMAGES", len(MANY) - 1)
    monkeypatch.setattr(archives._Unpacker, "_write", lambda *_: pytest.fail("It was written"))
    with pytest.raises(LimitError, match=r"photos\.zip: .*limit"):
        unpacked(tmp_path, tarred({"in.zip": zipped(MANY)}))


def test_litter_and_sidecars_do_not_count_as_images(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_IMAGES", 1)
    files = {"a.png": A, "a.xmp": b"x", "__MACOSX/._a.png": b"x"}
    assert unpacked(tmp_path, zipped(files))[0] == {"a.png": A}


@pytest.mark.parametrize(
    ("method", "size"),
    [(zipfile.ZIP_DEFLATED, 2**26), (zipfile.ZIP_BZIP2, 2**28), (zipfile.ZIP_LZMA, 2**26)],
)
def test_a_member_larger_than_it_states_cannot_fill_the_memory(tmp_path, method, size):
    large = A + np.random.default_rng(0).bytes(2**16)
    data = bytearray(zipped({"b.png": large, "a.png": A + bytes(size)}, method))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, len(A))
    tracemalloc.start()
    try:
        contents, rejected = unpacked(tmp_path, data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert contents == {"b.png": large}
    assert "damaged" in rejected["a.png"]
    assert peak < size / 2


def test_cancelling_leaves_nothing(tmp_path):
    def cancel(share, message):
        if share > 0:
            raise CancelledError

    with pytest.raises(CancelledError):
        unpacked(tmp_path, zipped(MANY), progress=cancel)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_killed_unpacking_never_passes_for_complete(tmp_path):
    (tmp_path / "photos.zip").write_bytes(zipped(MANY))
    script = (
        "import os; from pathlib import Path; "
        "from subsetlab.core.datasets.sources import list_source; "
        "list_source(Path('photos.zip'), Path('out'), lambda s, _: s and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    (left,) = (tmp_path / "out").iterdir()
    assert 0 < len(list(left.iterdir())) < len(MANY)
    os.utime(left, (0, 0))
    assert unpacked(tmp_path, zipped(MANY)) == (MANY, {})
    assert not left.exists()


def test_a_full_disk_is_not_blamed_on_the_archive(tmp_path, monkeypatch):
    def open_on_full_disk(path, mode="r", *arguments, original=Path.open, **options):
        if mode == "xb":
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_on_full_disk)
    with pytest.raises(StorageError, match="No space left"):
        unpacked(tmp_path, zipped({"in.zip": zipped(FILES)}))


def test_an_unpacking_is_reused_until_it_is_tampered_with(tmp_path):
    data = zipped(FILES | {"clip.mov": b"x"})
    first = unpacked(tmp_path, data)
    (image,) = (tmp_path / "out").glob("*/a.png")
    os.utime(image, (0, 0))
    assert unpacked(tmp_path, data) == first
    assert image.stat().st_mtime == 0
    shutil.rmtree(image.parent / "sub")
    assert unpacked(tmp_path, data) == first


PIECES = [
    "/",
    "\\",
    "..",
    ".",
    "a",
    "A",
    "é",
    "e\u0301",
    " ",
    "C:",
    "\udcff",
    "\n",
    "x.png",
    "n" * 300,
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), max_size=6))
def test_any_names_stay_inside_and_are_accounted_for(stems):
    files = {f"{stem}z.png": A + bytes([number]) for number, stem in enumerate(stems)}
    with tempfile.TemporaryDirectory() as folder:
        deep = Path(folder).resolve() / "1" / "2" / "3"
        deep.mkdir(parents=True)
        (deep / "a.tar").write_bytes(tarred(files))
        found = list_source(deep / "a.tar", deep)
        assert set(Path(folder).resolve().rglob("*z.png")) <= {file.path for file in found.files}
    in_plain_sight = [name for name in files if "." not in name.removesuffix("z.png")]
    assert len(in_plain_sight) <= len(found.files) + len(found.rejected) <= len(files)


@pytest.mark.parametrize("kind", ["zip", "lzma zip", "bzip2 zip", "tar", "gz", "bz2", "xz"])
def test_damage_gives_a_listing_or_a_named_error(kind):
    @given(damaged(PACKERS[kind](FILES | {"in.zip": zipped(FILES)})))
    def check(data):
        with tempfile.TemporaryDirectory() as folder:
            try:
                contents, _ = unpacked(Path(folder).resolve(), data)
            except InputError as error:
                assert "photos.zip" in str(error)
            else:
                assert "zip" not in kind or set(contents.values()) <= {A, B, C}

    check()
