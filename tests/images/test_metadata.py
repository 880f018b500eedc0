import struct
from datetime import UTC, datetime

import pytest
from hypothesis import given
from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from subsetlab.core.datasets.sources import list_source
from subsetlab.core.images.metadata import XMP, CaptureTime, capture_time, read_metadata
from support.images import damaged, encoded, quadrants, sidecar, write_files, zipped

NOON = datetime(2024, 5, 4, 12, tzinfo=UTC).timestamp()
TEXT, ZEROS, EDITED = "2024:05:04 12:00:00", "0000:00:00 00:00:00", "2025:01:01 00:00:00"
ZONED = {Tag.DateTimeOriginal: TEXT, Tag.SubsecTimeOriginal: "25", Tag.OffsetTimeOriginal: "+02:00"}
EXACT = CaptureTime(NOON + 0.25, NOON + 0.25 - 7200)
TAKEOUT = b'{"creationTime": {"timestamp": "9"}, "photoTakenTime": {"timestamp": "%d"}}' % NOON


def exif_of(tags, nested=True):
    exif = Image.Exif()
    exif[Tag.DateTime] = EDITED
    (exif.get_ifd(ExifTags.IFD.Exif) if nested else exif).update(tags)
    return exif.tobytes()


def dated(text):
    return sidecar(f'exif:DateTimeOriginal="{text}"')


@pytest.mark.parametrize(
    ("tags", "sidecars", "expected"),
    [
        (ZONED, {}, EXACT),
        ({Tag.DateTimeOriginal: TEXT, Tag.OffsetTimeOriginal: "   :  "}, {}, (NOON, None)),
        ({Tag.DateTimeOriginal: ZEROS, Tag.DateTimeDigitized: TEXT}, {}, (NOON, None)),
        ({Tag.DateTimeOriginal: ZEROS}, {}, (None, None)),
        ({}, {"a.xmp": dated("2024-05-04T12:00:00-01:00")}, (NOON, NOON + 3600)),
        (ZONED, {"a.jpg.xmp": dated(f"{TEXT}.000")}, EXACT),
        (ZONED, {"a.xmp": dated("2024-05-04T13:00")}, (NOON + 3600, None)),
        (ZONED, {"a.xmp": b"<cut", "a.jpg.json": b"[]"}, EXACT),
        ({}, {"a.jpg.json": TAKEOUT}, (None, NOON)),
    ],
)
def test_the_time_is_that_of_the_capture(tmp_path, tags, sidecars, expected):
    files = {"a.jpg": encoded(quadrants(), "JPEG", exif=exif_of(tags)), **sidecars}
    photo, *others = write_files(tmp_path, files)
    assert capture_time(photo, others) == expected


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
def test_every_format_gives_its_time(tmp_path, format):
    (tmp_path / "a").write_bytes(encoded(quadrants(), format, exif=exif_of(ZONED)))
    assert capture_time(tmp_path / "a") == EXACT


def crw(seconds):
    def block(tag, content):
        return content + struct.pack("<HHIII", 1, tag, len(content), 0, len(content))

    properties = block(0x180E, struct.pack("<III", seconds, 0, 0))
    return b"II\x0e\0\0\0HEAPCCDR" + block(0x300A, properties)


TIFF = exif_of(ZONED)[6:]
RAWS = {
    "nef": TIFF,
    "orf": TIFF[:2] + b"OR" + TIFF[4:],
    "cr3": b"\0\0\0\x18ftypcrx " + bytes(200) + b"CMT2" + exif_of(ZONED, nested=False)[6:],
    "raf": b"FUJIFILMCCD-RAW " + bytes(132) + encoded(quadrants(), "JPEG", exif=exif_of(ZONED)),
    "mrw": b"\0MRM" + bytes(36) + b"\0TTW" + len(TIFF).to_bytes(4) + TIFF,
}


@pytest.mark.parametrize("suffix", RAWS)
def test_a_raw_file_s_header_alone_gives_its_time_and_rating(tmp_path, suffix):
    (path,) = write_files(tmp_path, {f"a.{suffix}": RAWS[suffix] + sidecar('xmp:Rating="3"')})
    assert (capture_time(path), read_metadata(path).xmp[f"{{{XMP}}}Rating"]) == (EXACT, "3")


def test_canon_s_oldest_raw_gives_its_clock(tmp_path):
    assert capture_time(*write_files(tmp_path, {"a.crw": crw(int(NOON))})) == (NOON, None)


@pytest.mark.filterwarnings("ignore")
@given(damaged(TIFF))
def test_damaged_metadata_is_no_error(tmp_path_factory, content):
    (path,) = write_files(tmp_path_factory.getbasetemp(), {"damaged.nef": content})
    assert isinstance(capture_time(path), CaptureTime)


def test_takeout_s_notes_are_unpacked_with_its_photos(tmp_path):
    names = ["a.jpg", "a.jpg.supplemental-metadata.json", "b.mrw", "c.x3f"]
    (archive,) = write_files(tmp_path, {"t.zip": zipped(dict.fromkeys([*names, "x.json"], b"{}"))})
    listing = list_source(archive, tmp_path / "out")
    assert sorted(path.name for path in listing.root.glob("[!.]*.*")) == names
    assert [file.name for file in listing.files] == ["a.jpg", "b.mrw", "c.x3f"]
