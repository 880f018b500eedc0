import io
import os
import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from subsetlab import load_image
from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.images import decode as decoding
from subsetlab.core.images.decode import decode
from subsetlab.core.images.files import BadFileError
from subsetlab.core.images.formats import looks_like_image
from support.data import real_data
from support.images import damaged, difference, encoded, noise, quadrants

FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP", "PPM"]
# How an upright picture is stored under each EXIF orientation, by the standard's own table.
STORED = {
    1: lambda rows: rows,
    2: np.fliplr,
    3: lambda rows: np.rot90(rows, 2),
    4: np.flipud,
    5: lambda rows: rows.swapaxes(0, 1),
    6: np.rot90,
    7: lambda rows: np.rot90(rows, 2).swapaxes(0, 1),
    8: lambda rows: np.rot90(rows, -1),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("decode") / "picture.JPG"


@pytest.fixture(scope="module")
def load(path):
    def load(data):
        path.write_bytes(data)
        image = load_image(path)
        assert image.mode == "RGB"
        return image

    return load


def greys(image):
    return np.asarray(image)[0, :, 0].tolist()


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_loads_under_a_wrong_extension(load, format):
    data = encoded(quadrants(), format)
    assert looks_like_image(data)
    assert difference(load(data), quadrants()) < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_exactly_once(load, path, format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(quadrants())))
    image = load(encoded(stored, format, exif=exif.tobytes()))
    assert difference(image, quadrants()) < 6
    assert difference(ImageOps.exif_transpose(image), image) == 0
    reduced = decode(path, shortest_side=16)
    assert (reduced.width, reduced.height, reduced.image.size) == (96, 64, (24, 16))


def test_real_photographs_in_all_orientations():
    first, *others = sorted(real_data("exif-orientation").glob("*.jpg"))
    assert len(others) == 7
    for other in others:  # each has its own number printed on it
        assert difference(decode(other, 100).image, decode(first, 100).image) < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_shrinking_by_an_uneven_factor_does_not_shift_the_picture(path, format):
    picture = noise(0, 12, 8).resize((401, 265), Image.Resampling.BICUBIC)
    picture.save(path, format, quality=95)
    small = decode(path, 32).image
    assert small.size == (48, 32)
    assert difference(small, picture.resize(small.size, Image.Resampling.LANCZOS)) < 3


def test_damaged_metadata_does_not_lose_the_picture(load):
    data = encoded(quadrants(), "PNG", exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")
    assert difference(load(data), quadrants()) == 0


@pytest.mark.parametrize(
    ("format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("PPM", "<u2")]
)
def test_sixteen_bit_grey_is_scaled(load, format, dtype):
    image = Image.fromarray(np.array([[0, 200, 16448, 32896, 65535]], dtype))
    assert greys(load(encoded(image, format))) == [0, 1, 64, 128, 255]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0, 0.2, 1], "f4", [0, 51, 255]),
        ([-0.01, 0.2, 1.02], "f4", [0, 51, 255]),
        ([0, 51, 200], "f4", [0, 51, 200]),
        ([np.nan, -np.inf, 0.2, np.inf], "f4", [0, 0, 51, 255]),
        ([-1, -0.6, 1], "f4", [0, 51, 255]),
        ([-3e38, -1.8e38, 3e38], "f4", [0, 51, 255]),
        ([0, 13107, 65535], "i4", [0, 51, 255]),
        ([-1000, -600, 1000], "i4", [0, 51, 255]),
        ([-5, -5], "i4", [0, 0]),
    ],
)
def test_samples_with_no_stated_white(load, values, dtype, expected):
    assert greys(load(encoded(Image.fromarray(np.array([values], dtype)), "TIFF"))) == expected


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk(load, format):
    assert difference(load(encoded(quadrants().convert("CMYK"), format)), quadrants()) < 3


def test_lab_and_one_bit(load):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(quadrants())
    assert difference(load(encoded(lab, "TIFF")), quadrants()) < 3
    assert greys(load(encoded(Image.fromarray(np.array([[True, False]]))))) == [255, 0]


def test_a_colour_profile_is_applied(load):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ")
    profile = red_and_blue_swapped.replace(b"?XYZ", b"bXYZ")
    expected = Image.fromarray(np.asarray(quadrants())[..., ::-1])
    for mode in ("RGB", "RGBA"):
        assert (
            difference(load(encoded(quadrants().convert(mode), icc_profile=profile)), expected) < 2
        )


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_alpha_is_put_on_white(load, format):
    for alpha, grey in ((0, 255), (128, 127), (255, 0)):
        image = load(encoded(Image.new("RGBA", (64, 64), (0, 0, 0, alpha)), format))
        assert difference(image, Image.new("RGB", (64, 64), (grey,) * 3)) < 3


def test_a_transparent_colour_is_white(load):
    grey = Image.fromarray(np.array([[0, 90]], np.uint8))
    for data in (
        encoded(grey, transparency=0),
        encoded(grey.convert("P"), transparency=0),
        encoded(grey.convert("P"), "GIF", transparency=0),
        encoded(grey.convert("RGB"), transparency=(0, 0, 0)),
        encoded(Image.merge("LA", [grey, grey.point(lambda value: 255 * (value > 0))])),
        encoded(Image.fromarray(np.array([[0, 90 * 257]], np.uint16)), transparency=0),
    ):
        assert greys(load(data)) == [255, 90]


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_the_first_of_several_frames(load, format):
    data = encoded(quadrants(), format, save_all=True, append_images=[noise(0, 96, 64)])
    assert difference(load(data), quadrants()) < 5


@given(st.data(), st.sampled_from([1, 15, 156, 255, 256, 4095, 65535]), st.sampled_from("2356"))
def test_netpbm_is_stretched_as_pillow_does(load, data, maximum, magic):
    count = 6 if magic in "25" else 18
    samples = data.draw(st.lists(st.integers(0, maximum), min_size=count, max_size=count))
    gap = data.draw(st.sampled_from([" ", "\r\n", "\t ", " # a 7 remark\n"]))
    if magic in "23":
        body = gap.join(map(str, samples)).encode()
    else:
        body = np.array(samples, ">u2" if maximum > 255 else "u1").tobytes()
    file = f"P{magic}\n# made here\n3 2\n{maximum}\n".encode() + body
    image = load(file)
    expected = np.reshape(samples, (2, 3, -1)) / maximum * 255
    if maximum <= 255 or max(samples) > maximum / 4:
        assert np.abs(np.asarray(image) - expected).max() <= 0.51
    if maximum <= 255:
        assert difference(image, Image.open(io.BytesIO(file)).convert("RGB")) == 0


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_named(load, format):
    data = encoded(noise(0, 96, 64), format)
    with pytest.raises(InputError, match=r"picture\.JPG: .*(cut short|damaged)"):
        load(data[: len(data) * 2 // 3])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (b"P2 2 2 9 1 2 3", "cut short"),
        (b"P2 1 1 9 \n ", "cut short"),
        (encoded(quadrants(), "EPS"), "not an image"),
        (encoded(quadrants(), "PCX"), "not an image"),
    ],
    ids=["empty", "page", "short text", "blank text", "EPS", "PCX"],
)
def test_other_files_are_refused_with_the_cause(load, data, cause):
    with pytest.raises(InputError, match=cause):
        load(data)


def test_a_tiff_must_hold_all_its_rows(load):
    assert difference(load(encoded(quadrants(), "TIFF", compression="tiff_lzw")), quadrants()) == 0
    stated, inflated = (struct.pack("<HHII", 257, 4, 1, height) for height in (64, 640))
    with pytest.raises(InputError, match="cut short"):
        load(encoded(quadrants(), "TIFF").replace(stated, inflated))


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.png: there is no such file") as caught:
        load_image(tmp_path / "absent.png")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # worker processes
    with pytest.raises(InputError, match="folder"):
        load_image(tmp_path)
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.png")
        with pytest.raises(InputError, match="not an ordinary file"):
            load_image(tmp_path / "pipe.png")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(18_000, 18_000), (100_000, 100_000), (50_000_000, 1)])
def test_too_many_pixels_are_refused_from_the_header(load, size):
    data = bytearray(encoded(quadrants()))
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(LimitError, match="300 megapixels"):
        load(bytes(data))


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photograph_passes(path):
    Image.new("L", (16320, 12240), 77).save(path, "JPEG")
    decoded = decode(path, 256)
    assert (decoded.width, decoded.height) == (16320, 12240)
    assert decoded.image.getpixel((9, 9)) == (77, 77, 77)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", [*FORMATS, "text", "progressive"])
def test_damage_gives_an_image_or_a_named_error(path, format, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 10**6)
    if format == "text":
        sound = b"P2 4 3 99 " + b"12 " * 12
    elif format == "progressive":
        sound = encoded(noise(0), "JPEG", progressive=True)
    else:
        sound = encoded(noise(0, 16, 16), format)

    @settings(max_examples=40)
    @given(damaged(sound))
    def check(data):
        path.write_bytes(data)
        try:
            assert decode(path, 2).image.mode == "RGB"
        except BadFileError as error:
            assert error.path == path

    check()
