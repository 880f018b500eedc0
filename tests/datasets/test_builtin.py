from collections import Counter

import numpy as np
import pytest
from drawing.faces import draw_person
from drawing.tiles import draw_block, sample_blocks
from PIL import ExifTags, Image

from subsetlab.core.datasets.blocks import block_features
from subsetlab.core.datasets.builtin import drawn_blocks, drawn_faces
from subsetlab.core.datasets.sources import list_source
from support.datasets import every_face

SHOT = ("pose", "expression", "eyes")


def difference(picture, path):
    with Image.open(path) as stored:
        return np.abs(np.asarray(picture, dtype=float) - np.asarray(stored)).mean()


@pytest.mark.parametrize("load", [drawn_faces, drawn_blocks])
def test_every_file_is_listed_and_marked_as_drawn(load):
    listing = load()
    assert sorted(file.path for file in listing.files) == sorted(listing.root.glob("*.webp"))
    assert "drawn" in listing.credit
    for file in listing.files:
        with Image.open(file.path) as picture:
            assert picture.size == (192, 192)
            assert picture.getexif()[ExifTags.Base.ImageDescription].startswith("Drawn")


def test_every_person_has_every_shot_under_its_name():
    files = drawn_faces().files
    shots = [{name: file.attributes[name] for name in SHOT} for file in files]
    assert shots == every_face()[0]
    for file, shot in zip(files, shots, strict=True):
        assert file.name == "_".join([file.group, *shot.values()]) + ".webp"


def test_lighting_says_nothing_about_the_rest():
    dim = [file for file in drawn_faces().files if file.attributes["lighting"] == "dim"]
    assert list(Counter(file.group for file in dim).values()) == [16] * 20
    assert list(Counter(file.name[4:] for file in dim).values()) == [10] * 32


def test_the_folder_is_not_mistaken_for_the_cmu_photographs(tmp_path):
    assert list_source(drawn_faces().root, tmp_path).kind != "cmu"


def test_the_generator_draws_the_committed_faces():
    own = [file for file in drawn_faces().files if file.group == "p09"][:8]
    for file, (attributes, picture) in zip(own, draw_person(8), strict=False):
        assert attributes == file.attributes
        assert difference(picture, file.path) < 2.5  # what WebP loses


def test_the_generator_draws_the_committed_blocks():
    files = drawn_blocks().files
    blocks = block_features([file.attributes for file in files])
    assert np.array_equal(blocks, sample_blocks())
    assert len(np.unique(blocks, axis=0)) == 360
    for file, block in zip(files[:5], blocks, strict=False):
        assert difference(draw_block(block), file.path) < 1.5
