import re
import shutil
from dataclasses import replace

import pytest

from subsetlab.core.album.copying import copy_sorted, rate_originals
from subsetlab.core.album.keepers import Verdict
from subsetlab.core.images.metadata import XMP, xmp_properties
from support.images import encoded, quadrants, sidecar, write_files, zipped
from support.projects import contents, ready_project

PICKED = Verdict(0, 1.0, True, True, True, "picked", None, "first")
PREDICTED = replace(PICKED, person_pick=None, reason="predicted")
REJECTED = replace(PICKED, person_pick=False, keep=False, reason="reviewed")
LEFT_OUT = replace(PREDICTED, keep=False, reason="low score")
JPEG, TWO_STARS = encoded(quadrants(), "JPEG"), sidecar('xmp:Rating="2"')
RATED_JPEG = encoded(quadrants(), "JPEG", xmp=TWO_STARS)
THEIRS = {"the rating given in another program was kept": ["a.jpg"]}


@pytest.fixture
def trip(tmp_path):
    return tmp_path / "trip"


def collection_of(trip, files):
    write_files(trip, {"a.jpg": JPEG} | files)
    return ready_project(trip.with_name("project"), trip).collection


def stars(folder):
    sidecars = {path.name: xmp_properties(path.read_bytes()) for path in folder.rglob("*.xmp")}
    return {name: int(values.get(f"{{{XMP}}}Rating", 0)) for name, values in sidecars.items()}


@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ({"a.jpg": RATED_JPEG}, PICKED),
        ({"a.cr3": b"\0\0\0\x18ftypcrx " + TWO_STARS}, PICKED),
        ({"a.xmp": sidecar(), "a.jpg.xmp": TWO_STARS}, PICKED),
        ({"a.xmp": sidecar('xmp:Rating="1"')}, PICKED),
        ({"a.xmp": sidecar('xmpDM:pick="-1"')}, PICKED),
        ({"a.xmp": sidecar('xmpDM:good="True"')}, REJECTED),
    ],
)
def test_a_person_s_rating_stands_wherever_it_is_unless_overruled(trip, files, verdict):
    collection = collection_of(trip, files)
    before, report = contents(trip), rate_originals(collection, [verdict])
    assert (report.kept, report.rejected, report.unrated, contents(trip)) == (0, 0, THEIRS, before)
    rate_originals(collection, [verdict], overrule=True)
    assert set(stars(trip).values()) == {5 if verdict.keep else -1}


def test_a_rating_that_hid_the_one_inside_gives_way(trip):
    earlier = sidecar('xmp:Rating="5" subsetlab:Rating="5"')
    rate_originals(collection_of(trip, {"a.jpg": RATED_JPEG, "a.xmp": earlier}), [PICKED])
    assert stars(trip) == {"a.xmp": 2}


def test_darktable_s_star_on_import_is_nobody_s(trip):
    path = trip / "a.jpg.xmp"
    imported = sidecar('xmp:Rating="1" darktable:xmp_version="5"')
    collection = collection_of(trip, {path.name: imported})
    path.chmod(0o640)
    for verdict, expected in ((PICKED, 5), (PREDICTED, 4), (LEFT_OUT, 1), (PICKED, 5)):
        rate_originals(collection, [verdict])
        assert (stars(trip), path.stat().st_mode & 0o777) == ({path.name: expected}, 0o640)
    path.write_bytes(path.read_bytes().replace(b'xmp:Rating="5"', b'xmp:Rating="1"'))
    assert rate_originals(collection, [PICKED]).unrated == THEIRS


def test_each_question_takes_back_only_its_own_rating(trip):
    collection = collection_of(trip, {})
    for question, verdict, expected in (
        ("first", PICKED, 5),
        ("second", LEFT_OUT, 5),
        ("second", REJECTED, 5),
        ("second", PREDICTED, 5),
        ("first", LEFT_OUT, 4),
        ("second", LEFT_OUT, 0),
    ):
        rate_originals(collection, [replace(verdict, question=question)])
        assert set(stars(trip).values()) == {expected}


def test_a_rejection_is_written_as_each_editor_reads_it(trip):
    collection = collection_of(trip, {"a.NEF": b"raw", "a.xmp": sidecar('xmp:Label="Red"')})
    rate_originals(collection, [REJECTED])
    assert stars(trip) == {"a.xmp": -1, "a.jpg.xmp": -1, "a.NEF.xmp": -1}
    for path in trip.glob("*.xmp"):
        text = path.read_text()
        assert re.findall(r"\w+:Rating", text) == ["xmp:Rating"]
        assert 'xmpDM:pick="-1"' in text and 'xmp:Label="Red"' in text
    rate_originals(collection, [PICKED])
    assert set(stars(trip).values()) == {5}
    assert 'xmpDM:pick="0"' in (trip / "a.xmp").read_text()


def test_each_exact_copy_is_rated_and_counts_once(trip):
    report = rate_originals(collection_of(trip, {"best/b.jpg": JPEG}), [PICKED])
    assert (report.kept, stars(trip)) == (1, {"a.xmp": 5, "b.xmp": 5})


def test_an_archive_s_photos_are_not_rated_in_the_project_s_folder(tmp_path):
    (archive,) = write_files(tmp_path, {"trip.zip": zipped({"a.jpg": JPEG})})
    report = rate_originals(ready_project(tmp_path / "project", archive).collection, [PICKED])
    assert (report.kept, [*report.unrated.values()], stars(tmp_path)) == (0, [["a.jpg"]], {})


def test_darktable_s_duplicates_travel_and_overwrite_nothing(trip, tmp_path):
    other = {"x/a_01.jpg": RATED_JPEG, "x/a_01.jpg.xmp": sidecar('xmp:Rating="3"')}
    collection = collection_of(trip, {"a_01.jpg.xmp": TWO_STARS} | other)
    for order in ((0, 1), (1, 0)):
        verdicts = [replace(PICKED, item=item) for item in order]
        copy_sorted(collection, verdicts, tmp_path / "out", with_ratings=False)
        assert sorted(stars(tmp_path / "out").values()) == [2, 3]
        shutil.rmtree(tmp_path / "out")
