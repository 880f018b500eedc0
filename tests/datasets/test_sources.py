import os
import sys
from pathlib import Path

import pytest

from subsetlab.core.datasets import listing
from subsetlab.core.datasets.listing import Rejected
from subsetlab.core.datasets.sources import inspect_file, list_source
from subsetlab.core.errors import InputError, LimitError
from support.images import encoded, noise, write_files, zipped

PNG = encoded(noise(0))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


def listed(source):
    found = list_source(source, source.parent / "unpacked")
    assert all(file.path.is_relative_to(found.root) for file in found.files)
    return [file.name for file in found.files], {item.name: item.cause for item in found.rejected}


def test_a_messy_folder(folder):
    wanted = ["a/IMG 2.JPG", "a/IMG 10.jpeg", "b/IMG 2.JPG", "no extension", "x.dat", "写真, 1.png"]
    litter = ["._a.png", "__MACOSX/b.png", ".thumbnails/c.png", "@eaDir/d.png", "Thumbs.db"]
    others = {"notes.txt": b"BMW P1 2 3", "a.xmp": b"<x/>", "a.NEF": b"II*\0", "clip.MOV": b"x"}
    write_files(folder, dict.fromkeys(wanted[::-1] + litter, PNG) | others | {"more.zip": b"PK"})
    names, rejected = listed(folder)
    assert names == ["a.NEF", *wanted]
    assert set(rejected) == {"clip.MOV", "more.zip"}


@pytest.mark.parametrize("packed", [False, True])
def test_previews_and_recycle_bins_are_left_out_and_placeholders_named(folder, packed):
    library = "Photos Library.photoslibrary"
    wanted = ["beach.jpg", "Old.aplibrary/Masters/b.jpg", f"{library}/originals/A/A1.jpeg"]
    litter = [
        f"{library}/resources/derivatives/A/A1_1_105_c.jpeg", "Old.aplibrary/Previews/b.jpg",
        "@Recycle/a.jpg", "#recycle/a.jpg", "Trip Previews.lrdata/0/a.jpg", "beach.ARW",
    ]  # fmt: skip
    files = dict.fromkeys([*wanted, *litter], PNG) | {"a/.sunset.jpg.icloud": b"", "slide.czi": b""}
    files["beach.xmp"] = b"<x/>"
    write_files(folder, {"all.zip": zipped(files)} if packed else files)
    names, rejected = listed(folder)
    assert (names, set(rejected)) == (wanted, {"a/sunset.jpg", "slide.czi"})
    assert "iCloud" in rejected["a/sunset.jpg"] and "microscope" in rejected["slide.czi"]
    assert len(list(folder.parent.rglob("beach.*"))) == 3


def test_a_broken_file_is_reported_and_the_rest_load(folder):
    write_files(folder, {"a.png": PNG, "b.png": PNG[:200], "c.png": PNG})
    first, broken, copy = map(inspect_file, list_source(folder, folder).files)
    assert broken == Rejected("b.png", "the file is cut short (truncated)")
    assert (first.width, first.height, first.digest) == (40, 30, copy.digest)


@linux_only
def test_names_are_distinct_valid_text(folder):
    awkward = ["caf\u00e9.png", "cafe\u0301.png", os.fsdecode(b"na\xefve.png"), "two\nlines.png"]
    write_files(folder, dict.fromkeys(awkward, PNG))
    assert listed(folder)[0] == ["café (2).png", "café.png", "naïve.png", "two\ufffdlines.png"]
    assert all(inspect_file(file).width == 40 for file in list_source(folder, folder).files)


@linux_only
def test_links_are_followed_once(folder, tmp_path):
    write_files(tmp_path, {"photos/real/a.png": PNG, "album/b.png": PNG, "private.png": PNG})
    links = {"alias": "real", "real/up": "..", "top": "..", "self": "self", "album": "../album"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    names, rejected = listed(folder)
    assert names == ["album/b.png", "real/a.png"]
    assert list(rejected) == ["self"]


def test_what_may_not_be_read_is_reported(folder, monkeypatch):
    write_files(folder, {"a.png": PNG, "locked/b.png": PNG})

    def refusing(function, name):  # file modes would not stop a test that runs as root
        def call(path, *arguments):
            if Path(path).name == name:
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments)

        return call

    monkeypatch.setattr(os, "scandir", refusing(os.scandir, "locked"))
    monkeypatch.setattr(Path, "open", refusing(Path.open, "a.png"))
    found = list_source(folder, folder)
    cause = "you do not have permission to read it"
    assert found.rejected == [Rejected("locked/", cause)]
    assert inspect_file(found.files[0]) == Rejected("a.png", cause)


def test_a_single_file(folder):
    image, text = write_files(folder, {"one": PNG, "notes.txt": b"hello"})
    assert listed(image) == (["one"], {})
    with pytest.raises(InputError, match=r"notes\.txt: it is not a folder, an image"):
        listed(text)
    with pytest.raises(InputError, match="absent: there is no such file"):
        listed(folder / "absent")


def test_a_folder_of_archives_is_unpacked(folder):
    write_files(folder, {"1.zip": zipped({"a.png": PNG}), "2.zip": zipped({"a.png": PNG})})
    write_files(folder, {"3.zip": b"PK\3\4"})
    names, rejected = listed(folder)
    assert (names, list(rejected)) == (["1.zip/a.png", "2.zip/a.png"], ["3.zip"])


@pytest.mark.parametrize("limit", ["MAX_IMAGES", "MAX_ENTRIES"])
def test_too_many_files(folder, monkeypatch, limit):
    write_files(folder, {f"{number}.png": PNG for number in range(3)})
    monkeypatch.setattr(listing, limit, 3)
    assert len(listed(folder)[0]) == 3
    monkeypatch.setattr(listing, limit, 2)
    with pytest.raises(LimitError, match="limit of 2"):
        listed(folder)
