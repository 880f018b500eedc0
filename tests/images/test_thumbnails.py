import hashlib
import io

import pytest
from PIL import ExifTags, Image

from subsetlab.core.errors import InputError
from subsetlab.core.images.files import file_digest
from subsetlab.core.images.thumbnails import make_thumbnail, thumbnail
from support.images import difference, encoded, noise, quadrants


@pytest.mark.parametrize(
    ("size", "expected"),
    [((1200, 800), (256, 171)), ((40, 30), (40, 30)), ((3000, 1), (256, 1)), ((1, 1), (1, 1))],
)
def test_a_thumbnail_fits_and_is_never_enlarged(tmp_path, size, expected):
    quadrants(*size).save(tmp_path / "a.png")
    small = Image.open(io.BytesIO(thumbnail(tmp_path / "a.png")))
    assert (small.format, small.size) == ("JPEG", expected)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_jpeg_is_upright_and_loses_its_metadata(tmp_path, progressive):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "private"
    stored = quadrants(1536, 1024).transpose(Image.Transpose.ROTATE_90)
    stored.save(tmp_path / "a.jpg", exif=exif, comment="private", progressive=progressive)
    data, width, height, _ = make_thumbnail(tmp_path / "a.jpg", 96)
    assert (width, height) == (1536, 1024)
    assert difference(Image.open(io.BytesIO(data)), quadrants(96, 64)) < 5
    assert b"private" not in data


def test_a_progressive_file_cut_in_its_detail_is_still_refused(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(noise(0, 256, 256), "JPEG", progressive=True)[:-900])
    with pytest.raises(InputError, match="cut short"):
        thumbnail(tmp_path / "a.jpg", 16)


def test_the_digest_is_of_the_bytes(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert file_digest(tmp_path / "a") == hashlib.sha256(b"abc").hexdigest()
