"""Scientific TIFFs, HDR HEIC and camera RAW."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from subsetlab import embed, load_image
from subsetlab.core.errors import InputError
from subsetlab.core.images.decode import MAX_SIDE, decode
from subsetlab.core.images.thumbnails import thumbnail
from support.images import difference, encoded, noise, quadrants

PICTURE = noise(3, 6, 4).resize((96, 64), Image.Resampling.BICUBIC)
COLOUR = np.asarray(PICTURE) / 255
GREY = COLOUR.mean(axis=2)
GREY = (GREY - GREY.min()) / np.ptp(GREY)


def as_image(values):
    return Image.fromarray(np.rint(255 * values).astype(np.uint8)).convert("RGB")


def written(tmp_path, samples, **options):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    return decode(tmp_path / "a.tif")


@pytest.mark.parametrize("layout", [{}, {"byteorder": ">", "compression": "lzw", "tile": (16, 16)}])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    ("dtype", "white"),
    [("u1", 255), ("u2", 65535), ("u2", 4095), ("u2", 1023), ("i2", 25_400), ("u4", 10**9),
     ("f4", 1), ("f8", 1), ("f8", 1e-6), ("f2", 1), ("i1", 127)],
)  # fmt: skip
def test_any_depth_and_layout_gives_the_picture(tmp_path, dtype, white, planar, layout):
    grey = written(tmp_path, (GREY * white).astype(dtype), **layout)
    assert difference(grey.image, as_image(GREY)) < 2
    colour = (COLOUR * white).astype(dtype)
    if planar:
        colour, layout = colour.transpose(2, 0, 1), {**layout, "planarconfig": "separate"}
    assert difference(written(tmp_path, colour, photometric="rgb", **layout).image, PICTURE) < 2


def test_twelve_bits_are_noted_and_survive_a_hot_pixel(tmp_path):
    counts = (GREY * 2000).astype("u2")
    counts[0, 0] = 65535
    decoded = written(tmp_path, counts)
    assert "12-bit" in decoded.note
    assert difference(decoded.image, as_image(GREY * 2000 / 4095)) < 1
    Image.fromarray(counts).save(tmp_path / "a.png")
    with pytest.warns(UserWarning, match="a.png: .*12-bit"):
        loaded = load_image(tmp_path / "a.png")
    assert (difference(loaded, decoded.image), loaded.info["note"]) == (0, decoded.note)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_channels_are_combined_with_a_note(tmp_path, count, dtype):
    channels = np.stack([GREY * np.iinfo(dtype).max / (1 + at) for at in range(count)]).astype(
        dtype
    )
    for samples, options in (
        (channels.transpose(1, 2, 0), {"photometric": "minisblack", "planarconfig": "contig"}),
        (channels, {"photometric": "minisblack", "planarconfig": "separate"}),
        (np.stack([channels, channels[:, ::-1]]), {"imagej": True, "metadata": {"axes": "ZCYX"}}),
    ):
        decoded = written(tmp_path, samples, **options)
        assert difference(decoded.image, as_image(GREY)) < 3
        assert f"{count} channels" in decoded.note


def test_a_deep_tiff_keeps_its_orientation_opacity_and_polarity(tmp_path):
    deep = (COLOUR * 65535).astype("u2")
    turned = written(tmp_path, np.rot90(deep), photometric="rgb", extratags=[(274, "H", 1, 6)])
    assert (difference(turned.image, PICTURE) < 1, turned.width, turned.height) == (True, 96, 64)
    clear = np.dstack([deep, np.zeros_like(deep[..., 0])])
    assert np.asarray(written(tmp_path, clear, photometric="rgb").image).min() == 255
    negative = written(tmp_path, ((1 - GREY) * 65535).astype("u2"), photometric="miniswhite")
    assert difference(negative.image, as_image(GREY)) < 1


def test_a_deep_tiff_cut_short_is_refused(tmp_path):
    written(tmp_path, (GREY * 65535).astype("u2"), rowsperstrip=8)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:8000])
    with pytest.raises(InputError, match="cut short"):
        load_image(tmp_path / "a.tif")


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = light * 0.203
    scene = shown * np.maximum(shown @ [0.2627, 0.678, 0.0593], 1e-9)[..., None] ** (-0.2 / 1.2)
    curved = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), curved)


@pytest.mark.parametrize(("encode", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_heic_looks_like_the_picture_it_was_made_from(tmp_path, encode, transfer):
    import pillow_heif

    light = np.where(COLOUR <= 0.04045, COLOUR / 12.92, ((COLOUR + 0.055) / 1.055) ** 2.4)
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    signal = (encode(light @ np.transpose(to_2020)) * 65535).astype("u2")
    pillow_heif.from_bytes("RGB;16", PICTURE.size, signal.tobytes()).save(
        tmp_path / "a.heic", quality=-1, chroma=444,
        color_primaries=9, transfer_characteristics=transfer, matrix_coefficients=9,
    )  # fmt: skip
    assert difference(as_image(signal / 65535), PICTURE) > 20
    assert difference(load_image(tmp_path / "a.heic"), PICTURE) < 5


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"compression": name} for name in ("jpeg2000", "webp", "lerc", "jpegxl", "zstd")]
    + [{"bigtiff": True, "byteorder": ">", "compression": name} for name in (None, "jpeg")],
)
def test_a_tiff_is_read_whatever_its_compression(tmp_path, options, grey):
    dim = quadrants().point(lambda level: level // 3)  # which must not be stretched
    stored = dim.convert("L") if grey and options["compression"] != "webp" else dim
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(stored), **options)
    assert difference(load_image(tmp_path / "a.tif"), stored.convert("RGB")) < 2


def test_a_tiff_of_an_unknown_compression_is_not_called_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(quadrants()))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as file:
        file.pages.first.tags["Compression"].overwrite(34661)
    with pytest.raises(InputError, match=r"a\.tif: this kind of image is not supported"):
        load_image(tmp_path / "a.tif")


def dng(path, preview=None, orientation=1):
    """A grey sensor of 96 by 64, so that it cannot be taken for the preview."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Test"), (274, "H", 1, orientation)]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(path) as file:
        if preview:
            file.write(
                iter([encoded(preview, "JPEG", quality=95, subsampling=2)]), dtype="u1",
                shape=(preview.height, preview.width, 3), compression="jpeg", photometric="ycbcr",
                rowsperstrip=preview.height, subfiletype=1, subifds=1, extratags=tags,
            )  # fmt: skip
        sensor = (GREY * 4095).astype("u2")
        file.write(sensor, photometric="cfa", extratags=mosaic + ([] if preview else tags))
    return path


def test_raw_is_read_through_its_preview_and_turned_upright(tmp_path):
    assert difference(load_image(dng(tmp_path / "a.DNG", quadrants())), quadrants()) < 6
    turned = decode(dng(tmp_path / "b.dng", quadrants(), orientation=6))
    assert (turned.width, turned.height) == (64, 96)
    assert difference(turned.image, quadrants().transpose(Image.Transpose.ROTATE_270)) < 6


@pytest.mark.parametrize("preview", [None, quadrants(48, 32)])
def test_raw_without_a_full_preview_is_developed(tmp_path, preview):
    developed = np.asarray(load_image(dng(tmp_path / "a.dng", preview)).convert("L"))
    assert np.corrcoef(developed.ravel(), GREY.ravel())[0, 1] > 0.9


def test_a_damaged_raw_is_named_and_a_misnamed_jpeg_is_read(tmp_path):
    (tmp_path / "a.cr3").write_bytes(b"not a photograph" * 100)
    with pytest.raises(InputError, match=r"a\.cr3: the RAW file is damaged"):
        load_image(tmp_path / "a.cr3")
    (tmp_path / "b.nef").write_bytes(encoded(quadrants(), "JPEG"))
    assert difference(load_image(tmp_path / "b.nef"), quadrants()) < 5


def test_the_thinnest_image_allowed_can_be_shown_and_described(tmp_path):
    Image.new("RGB", (MAX_SIDE, 1), "red").save(tmp_path / "a.png")
    assert Image.open(io.BytesIO(thumbnail(tmp_path / "a.png"))).size == (256, 1)
    assert np.isfinite(embed([tmp_path / "a.png"], "classic")).all()
