"""When a photograph was taken."""

from datetime import UTC, datetime
from pathlib import Path

from PIL import ExifTags, Image

from subsetlab.core.images.formats import DECODERS, RAW_SUFFIXES
from subsetlab.core.lazy import load


def capture_time(path: Path) -> float | None:
    """The camera's clock, as seconds since 1970 with no regard to time zones; None if unknown."""
    try:
        if path.suffix.lower() in RAW_SUFFIXES:
            with path.open("rb") as file, load("rawpy").imread(file) as raw:
                taken = raw.other.timestamp
        else:
            taken = _exif_time(path)
    except Exception:  # metadata is absent or damaged in every way, and the picture is still good
        return None
    # LibRaw gives the start of 1970 for a file that does not say.
    return float(taken.replace(tzinfo=UTC).timestamp()) if taken.year > 1970 else None


def _exif_time(path: Path) -> datetime:
    with Image.open(path, formats=[name for name in DECODERS if name in Image.OPEN]) as image:
        # A PNG's own method would decode every pixel, in case its metadata follows them.
        exif = Image.Image.getexif(image)
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    text = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTime]
    fraction = str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")).strip("\0 ")[:6]
    stamp = f"{text[:19]}.{fraction if fraction.isdecimal() else 0}"
    return datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S.%f")
