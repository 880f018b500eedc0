"""What a photograph and its sidecars say of it: EXIF tags, XMP properties, and when it was taken.

No pixel is decoded. Metadata is absent or damaged in every way while the picture is still good,
so what cannot be read counts as not there.
"""

import io
import json
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from subsetlab.core.images.decode import open_with_pillow
from subsetlab.core.images.files import open_file
from subsetlab.core.images.formats import (
    HEAD_BYTES,
    RAW_SUFFIXES,
    TIFF_SIGNATURES,
    looks_like_image,
)

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XMP = "http://ns.adobe.com/xap/1.0/"

_XMP_TAKEN = (
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
)
_ORIGINAL = (Tag.DateTimeOriginal, Tag.SubsecTimeOriginal, Tag.OffsetTimeOriginal)
_DIGITIZED = (Tag.DateTimeDigitized, Tag.SubsecTimeDigitized, Tag.OffsetTimeDigitized)
_MODIFIED = (Tag.DateTime, Tag.SubsecTime, Tag.OffsetTime)
_WANTED = (*_ORIGINAL, *_DIGITIZED, *_MODIFIED, Tag.Rating, Tag.XMLPacket, Tag.ExifOffset)
_RAW_HEAD_BYTES = 2**19
# What comes before the EXIF in Canon's CR3, in Minolta's MRW, and in the JPEG of Fujifilm's RAF.
_BEFORE_EXIF = re.compile(rb"(?:CMT2|\0TTW....|Exif\0\0)(?=II\*\0|MM\0\*)", re.DOTALL)
_PACKET = re.compile(rb"<x:xmpmeta\b.*?</x:xmpmeta>", re.DOTALL)
_CRW_PROPERTIES, _CRW_TIME = 0x300A, 0x180E


class CaptureTime(NamedTuple):
    """Both in seconds since 1970. They differ by the time zone, and a file may give only one."""

    clock: float | None = None  # what the camera's clock showed, read as if it were UTC
    instant: float | None = None


class Metadata(NamedTuple):
    exif: dict[int, Any]
    xmp: dict[str, str]


def read_metadata(path: Path) -> Metadata:
    """The metadata inside an image file."""
    with suppress(Exception), open_file(path) as file:
        head = file.read(_RAW_HEAD_BYTES if path.suffix.lower() in RAW_SUFFIXES else HEAD_BYTES)
        if looks_like_image(head) and not head.startswith(TIFF_SIGNATURES):
            image = open_with_pillow(file)
            # A PNG's own method would decode every pixel, in case its metadata follows them.
            exif = Image.Image.getexif(image)
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            head = image.info.get("xmp") or b""
        elif head[6:14] == b"HEAPCCDR":
            tags = _crw_tags(file)
        elif head.startswith((b"II", b"MM")):
            tags = _tiff_tags(file)
        else:
            start = _BEFORE_EXIF.search(head)
            tags = _tiff_tags(io.BytesIO(head[start.end() :])) if start else {}
        stored = tags.get(Tag.XMLPacket)
        packet = _PACKET.search(stored if isinstance(stored, bytes) else head)
        return Metadata(tags, xmp_properties(packet[0] if packet else b""))
    return Metadata({}, {})


def xmp_properties(packet: bytes) -> dict[str, str]:
    """The simple properties by ``{namespace}name``, whether they are attributes or elements."""
    properties: dict[str, str] = {}
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        for rdf in ElementTree.fromstring(packet).iter(f"{{{RDF}}}RDF"):
            for description in rdf:
                properties |= description.attrib | {n.tag: n.text or "" for n in description}
    return {name: value.strip() for name, value in properties.items()}


def capture_time(path: Path, sidecars: Sequence[Path] = ()) -> CaptureTime:
    """When a photograph was taken. A date that an editor set in a sidecar corrects the file's."""
    inside = read_metadata(path)
    edited = (
        _parsed(xmp_properties(content).get(name, ""))
        for content in _contents(sidecars, ".xmp")
        for name in _XMP_TAKEN
    )
    own = [
        _exif_time(inside.exif, _ORIGINAL),
        *(_parsed(inside.xmp.get(name, "")) for name in _XMP_TAKEN),
        *map(_takeout_time, _contents(sidecars, ".json")),
        _exif_time(inside.exif, _DIGITIZED),
        # Editors overwrite this one, but leave RAW files alone.
        _exif_time(inside.exif, _MODIFIED) if path.suffix.lower() in RAW_SUFFIXES else None,
    ]
    time, correction = next(filter(None, own), CaptureTime()), next(filter(None, edited), None)
    if correction is None:
        return time
    # Most sidecars only repeat the file's time, without its zone or its fraction of a second.
    repeated = time.instant and abs((time.clock or 0) - (correction.clock or 0)) < 1
    return time if repeated and correction.instant is None else correction


def _contents(sidecars: Sequence[Path], suffix: str) -> Iterator[bytes]:
    for sidecar in sidecars:
        if sidecar.suffix.lower() == suffix:
            with suppress(OSError):
                yield sidecar.read_bytes()


def _exif_time(tags: Mapping[int, Any], names: tuple[int, int, int]) -> CaptureTime | None:
    text, fraction, zone = (str(tags.get(name, "")).strip("\0 ") for name in names)
    text = f"{text[:19]}.{fraction if fraction.isdecimal() else 0}"
    return _parsed(text + zone) or _parsed(text)


def _parsed(text: str) -> CaptureTime | None:
    """From ISO 8601, or from EXIF's form with colons in the date, which darktable also writes."""
    try:
        time = datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text))
        clock = time.replace(tzinfo=UTC).timestamp()
        instant = time.timestamp() if time.tzinfo else None
    except (ValueError, OverflowError):
        return None
    # Programs write the start of 1970, or of the year 1, where they know no date.
    return CaptureTime(clock, instant) if time.year > 1800 and clock and instant != 0 else None


def _takeout_time(content: bytes) -> CaptureTime | None:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        seconds = float(json.loads(content)["photoTakenTime"]["timestamp"])
        return CaptureTime(instant=seconds) if 0 < abs(seconds) < 2**32 else None
    return None


def _tiff_tags(file: BinaryIO) -> dict[int, Any]:
    """The first directory's tags and the EXIF's, whatever number a maker puts in the header."""
    file.seek(0)
    head = file.read(16)
    header = b"II+\0" + head[4:] if head[2:4] in (b"+\0", b"\0+") else b"II*\0" + head[4:8]

    def directory(offset: int | None = None) -> dict[int, Any]:
        tags = ImageFileDirectory_v2(header, prefix=head[:2])
        file.seek(offset or tags.next)
        tags.load(file)
        return {tag: tags[tag] for tag in _WANTED if tag in tags}

    first = directory()
    return first | (directory(first[Tag.ExifOffset]) if Tag.ExifOffset in first else {})


def _crw_tags(file: BinaryIO) -> dict[int, Any]:
    """Canon's CRW is a tree of blocks, each of which ends with the offset of its table."""

    def read(form: str, at: int) -> tuple[int, ...]:
        file.seek(at)
        return struct.unpack(form, file.read(struct.calcsize(form)))

    (start,), end = read("<I", 2), file.seek(0, io.SEEK_END)
    for wanted in (_CRW_PROPERTIES, _CRW_TIME):
        table = start + read("<I", end - 4)[0]
        entries = (read("<HII", table + 2 + 10 * at) for at in range(read("<H", table)[0]))
        size, offset = next((size, offset) for tag, size, offset in entries if tag == wanted)
        start, end = start + offset, start + offset + size
    return {Tag.DateTimeOriginal: datetime.fromtimestamp(read("<I", start)[0], UTC).isoformat()}
