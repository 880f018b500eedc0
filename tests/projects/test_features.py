"""Which features a project uses: when weights are absent, originals are lost, or it is old."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from subsetlab.core.errors import UnavailableError
from subsetlab.core.features import dinov2, siglip2
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import DINOV2, EXACT_DINOV2, STORED
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects import migrations
from subsetlab.core.projects.catalog import DATABASE_NAME
from support.images import noise


@pytest.fixture
def collection(tmp_path, monkeypatch):
    """Three photographs that have only their pixels as features."""
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "photos").mkdir()
    for seed in range(3):
        noise(seed).save(tmp_path / "photos" / f"{seed}.png")
    project = Project(tmp_path / "project")
    project.journal.store(features="pixels")
    project.add_images(tmp_path / "photos")
    project.collection.work("pixels")
    project.collection.wait()
    return project.collection


def cache(collection, kind, value, count=None):
    digests = [item.digest for item in collection.items[:count]]
    FeatureCache().put(kind, dict.fromkeys(digests, np.full(kind.width, value)))


def test_dinov2_stands_in_while_siglip2_downloads_and_when_it_fails(collection, monkeypatch):
    def download(progress):
        meanwhile.append(collection.usable_kind("auto"))
        raise UnavailableError("no network")

    meanwhile = []
    cache(collection, DINOV2, 1)
    monkeypatch.setattr(dinov2, "weights_present", lambda: True)
    monkeypatch.setattr(dinov2, "fetch_weights", lambda progress: None)
    monkeypatch.setattr(siglip2, "switched_off", lambda: False)
    monkeypatch.setattr(siglip2, "fetch_weights", download)
    collection.work()
    collection.wait()
    assert collection.kind_for("auto") == "dinov2+quality+siglip2"
    assert meanwhile == [collection.usable_kind("auto")] == ["dinov2+quality"]
    assert collection.offline == "no network"
    assert collection.features.known("dinov2+quality").ready.all()


@pytest.mark.parametrize(("first_version_of", "expected"), [(3, [1, 1, 1]), (2, [2, 0, 0])])
def test_a_collection_has_one_version_of_dinov2(collection, first_version_of, expected):
    cache(collection, EXACT_DINOV2, 1, first_version_of)
    cache(collection, DINOV2, 2, 1)
    assert collection.features.known("dinov2").matrix[:, 0].tolist() == expected


def test_a_lost_original_is_named_until_it_is_back(collection, tmp_path):
    original = collection.original(1)
    original.rename(tmp_path / "away")
    stand_in = collection.features.ensure("classic", [0, 1, 2]).matrix[1].copy()
    assert collection.features.from_thumbnails == {1}
    assert not FeatureCache().get("classic", [collection.items[1].digest])
    (tmp_path / "away").rename(original)
    collection.work("classic")
    collection.wait()
    assert not collection.features.from_thumbnails
    assert (collection.features.known("classic").matrix[1] != stand_in).any()


def test_forgotten_features_leave_no_bytes_in_any_version(collection, tmp_path):
    for kind in STORED:
        cache(collection, kind, 1)
    gone, kept = (item.digest for item in collection.items[:2])
    FeatureCache().forget([gone])
    for path in (tmp_path / "cache" / "features").iterdir():
        assert gone.encode() not in path.read_bytes()
    assert all(list(FeatureCache().get(kind, [gone, kept])) == [kept] for kind in STORED)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("stored", "expected"), [(None, "classic"), ('"auto"', "classic"), ('"pixels"', "pixels")]
)
def test_a_stored_project_keeps_its_features(tmp_path, version, stored, expected):
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as connection, connection:
        migrations.migrate(connection, version)
        if stored:
            connection.execute("INSERT INTO settings VALUES ('features', ?)", [stored])
    for folder, kind in ((tmp_path, expected), (tmp_path / "new", "classic+siglip2")):
        project = Project(folder)
        assert project.collection.kind_for(project.journal.settings().features) == kind
