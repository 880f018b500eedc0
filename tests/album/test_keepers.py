import io
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageEnhance, ImageFilter

from subsetlab.core.album import keepers
from subsetlab.core.album.selection import best_set, find_bursts, themes, unit
from subsetlab.core.features import quality
from support.images import encoded, sidecar
from support.projects import album_of, is_red, label, names_of, picture, ready_project

NO_TIMES, NO_PINS = np.full(60, np.nan), np.array([], dtype=int)


def textured(seed, colour="red"):
    """A scene with fine detail, so that it can be blurred."""
    coarse = np.asarray(picture(seed, colour).resize((320, 240)), dtype=float)
    grain = np.random.default_rng(seed).normal(0, 12, (240, 320, 1))
    return Image.fromarray((coarse + grain).clip(0, 255).astype(np.uint8))


def save_taken(image, path, seconds):
    exif, taken = Image.Exif(), datetime(2025, 6, 1) + timedelta(seconds=seconds)
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    image.save(path, quality=92, exif=exif)


@pytest.fixture
def bursts(labelled, photos):
    """Six red scenes that no grid has shown, each taken three times, the last scene first."""
    for scene in range(6):
        sharp = textured(700 + scene)
        frames = {
            "blurred": sharp.filter(ImageFilter.GaussianBlur(1.2)),
            "sharp": sharp,
            "small": sharp.resize((160, 120)),
        }
        for second, (kind, frame) in enumerate(frames.items()):
            save_taken(frame, photos / f"red-s{scene}-{kind}.jpg", 3600 * (9 - scene) + second)
    labelled.rescan()
    labelled.collection.wait()
    return labelled


def item_named(project, name):
    return next(item.id for item in project.collection.items if item.name == name)


def test_the_collection_is_sorted_best_first_and_says_who_decided(labelled):
    album = album_of(labelled)
    verdicts = album.verdicts()
    assert [v.score for v in verdicts] == sorted((v.score for v in verdicts), reverse=True)
    assert set(names_of(album)) == {i.name for i in labelled.collection.items if is_red(i.name)}
    seen = {item for grid in labelled.journal.answered() for item in grid.items}
    assert {v.item for v in verdicts if v.decided_by == "person"} == seen


def test_the_sharp_frame_of_each_burst_is_kept_in_time_order(bursts):
    album = album_of(bursts)
    assert names_of(album)[:7] == [*(f"red-s{n}-sharp.jpg" for n in range(5, -1, -1)), "red-0.png"]
    first = album.keepers()[0]
    rivals = album.rivals(first, 10)
    assert names_of(album, rivals[:2]) == ["red-s5-blurred.jpg", "red-s5-small.jpg"]
    assert [album.verdict(rival).twin == first for rival in rivals] == [True] * 2 + [False] * 3
    keepers.change_culling(bursts, near_copies=True)
    assert len(album_of(bursts).keepers()) == 20 + 18


def test_a_frame_preferred_side_by_side_beats_the_sharper(bursts):
    frames = [item_named(bursts, f"red-s0-{kind}.jpg") for kind in ("blurred", "sharp", "small")]
    bursts.labeller.plan = lambda number: [*frames, 0, 1, 2]
    bursts.journal.withdraw()
    label(bursts.labeller, likes=lambda name: "blurred" in name)
    assert [n for n in names_of(album_of(bursts)) if "s0" in n] == ["red-s0-blurred.jpg"]


def test_a_pinned_rival_takes_the_place_and_a_rejected_keeper_takes_its_burst(bursts):
    album_of(bursts).review(item_named(bursts, "red-s1-blurred.jpg"), "pin")
    album_of(bursts).review(item_named(bursts, "red-s2-sharp.jpg"), "reject")
    album_of(bursts).review(item_named(bursts, "red-s3-blurred.jpg"), "reject")
    kept = [name for name in names_of(album_of(bursts)) if name[4:6] in ("s1", "s2", "s3")]
    assert kept == ["red-s3-sharp.jpg", "red-s1-blurred.jpg"]
    album_of(bursts).review(item_named(bursts, "red-s2-small.jpg"), "clear")
    assert "red-s2-sharp.jpg" in names_of(album_of(bursts))


def test_without_a_budget_every_pick_stays_though_they_are_near_copies(bursts):
    frames = [item_named(bursts, f"red-s0-{kind}.jpg") for kind in ("blurred", "sharp", "small")]
    bursts.labeller.plan = lambda number: [*frames, 0, 1, 2]
    bursts.journal.withdraw()
    label(bursts.labeller)
    assert set(frames) <= set(album_of(bursts).keepers())
    keepers.change_culling(bursts, budget=30)
    assert set(frames) & set(album_of(bursts).keepers()) == {frames[1]}


def test_a_deleted_photo_leaves_the_album_but_a_moved_folder_does_not(labelled, photos, tmp_path):
    keepers.change_culling(labelled, budget=5)
    best = album_of(labelled).keepers()[0]
    album_of(labelled).review(best, "pin")
    labelled.collection.original(best).unlink()
    album = album_of(labelled)
    assert (len(album.keepers()), album.count, album.verdict(best).keep) == (5, 59, None)
    assert best not in album.keepers() + album.left_out()
    photos.rename(tmp_path / "moved")
    assert best in album_of(labelled).keepers()


def test_a_deleted_photo_is_no_rival_and_is_not_listed_as_rejected(bursts):
    gone = item_named(bursts, "red-s0-blurred.jpg")
    other = next(item for item in album_of(bursts).burst(gone) if item != gone)
    frames = album_of(bursts).frames(other)
    album_of(bursts).review(gone, "reject")
    bursts.collection.original(gone).unlink()
    album = album_of(bursts)
    assert gone not in album.left_out() + album.rivals(other, 40)
    assert album.frames(other) == frames - 1


def test_an_edit_of_the_metadata_alone_keeps_the_pin(bursts, photos):
    names = [f"red-s{scene}-blurred.jpg" for scene in range(3)]
    pins = [item_named(bursts, name) for name in names]
    for item in pins:
        album_of(bursts).review(item, "pin")
    for name, tag in zip(names, ("Artist", "Orientation"), strict=False):
        exif, old = Image.Exif(), (photos / name).read_bytes()
        exif[ExifTags.Base[tag]] = {"Artist": "Me", "Orientation": 6}[tag]
        block, end = exif.tobytes(), old.index(b"\xff\xdb")
        segment = b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block
        (photos / name).write_bytes(old[:2] + segment + old[end:])
    textured(702).save(photos / names[2])  # another picture
    bursts.rescan()
    bursts.collection.wait()
    album = album_of(bursts)
    assert [item in album.keepers() for item in pins] == [True, True, False]
    assert (len(bursts.collection.items), bursts.collection.missing()) == (60 + 18 + 1, [])
    assert bursts.collection.catalog.preview(pins[1]).size == (192, 256)


def test_photos_are_in_the_order_of_their_instants(labelled, photos):
    taken = {  # the first camera knows no zone, and was beside the second
        "red-a.jpg": ("14:00:00", ""),
        "red-b.jpg": ("14:00:01", "+02:00"),
        "red-c.jpg": ("08:00:02", "-04:00"),
    }
    for name, (clock, zone) in taken.items():
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif).update({36867: f"2024:05:04 {clock}", 36881: zone})
        textured(5).save(photos / name, exif=exif)
    labelled.rescan()
    labelled.collection.wait()
    last = item_named(labelled, "red-c.jpg")
    album = album_of(labelled)
    assert names_of(album, album.burst(last)) == list(taken)
    assert album.taken(last) == datetime(2024, 5, 4, 8, 0, 2)
    (photos / "red-c.xmp").write_bytes(sidecar('exif:DateTimeOriginal="2020-01-01T10:00"'))
    labelled.rescan()
    labelled.collection.wait()
    assert album_of(labelled).taken(last) == datetime(2020, 1, 1, 10)


def test_pins_and_rejections_refill_the_budget_and_can_be_undone(labelled):
    keepers.change_culling(labelled, budget=5)
    first = album_of(labelled)
    best, worst = first.keepers(by_time=False)[0], first.left_out()[-1]
    first.review(best, "reject")
    first.review(worst, "pin")
    kept = album_of(labelled).keepers()
    assert (len(kept), worst in kept, best in kept) == (5, True, False)
    assert album_of(labelled).left_out()[0] == best
    for _ in range(3):
        keepers.undo(labelled.journal)
    assert album_of(labelled).keepers() == first.keepers()


def test_a_second_round_deals_and_chooses_among_the_keepers(labelled):
    keepers.change_culling(labelled, budget=16)
    first = album_of(labelled)
    first.start_round()
    assert set(label(labelled.labeller, likes=lambda n: "3" in n).items) < set(first.keepers())
    second = album_of(labelled).keepers()
    assert (len(second), set(second) < set(first.keepers())) == (8, True)
    keepers.end_round(labelled)
    assert len(album_of(labelled).keepers()) == 16
    assert not all(map(is_red, names_of(first, labelled.labeller.current().items)))


def test_the_control_runs_from_favourites_to_every_theme():
    rng, subject = np.random.default_rng(0), np.arange(60) // 12
    theme = themes(unit(np.eye(5, 40)[subject] + rng.normal(0, 0.12, (60, 40))))
    utility = -0.5 * subject + rng.normal(0, 0.05, 60)
    counts = [
        np.bincount(subject[best_set(utility, theme, NO_TIMES, 10, cost, NO_PINS)], minlength=5)
        for cost in keepers.VARIETIES.values()
    ]
    assert (counts[0].tolist(), counts[-1].tolist()) == ([10, 0, 0, 0, 0], [2] * 5)
    assert counts[2].max() <= 3


def test_an_album_is_spread_over_the_days():
    day, theme = np.arange(60) // 15, np.eye(60)
    times = 86400.0 * day + np.arange(60)
    assert set(day[best_set(-0.1 * day, theme, NO_TIMES, 8, 3, NO_PINS)]) == {0}
    assert set(day[best_set(-0.1 * day, theme, times, 8, 3, NO_PINS)]) == {0, 1, 2, 3}


@given(st.integers(0, 999), st.integers(1, 25), st.sets(st.integers(0, 19), max_size=6))
def test_the_budget_the_pins_and_the_rejections_always_hold(seed, budget, pins):
    rng = np.random.default_rng(seed)
    utility = np.where(rng.random(20) < 0.3, -np.inf, rng.normal(size=20))
    arguments = utility, unit(rng.normal(size=(20, 3))), rng.random(20), budget, 3.0
    chosen = best_set(*arguments, np.array([*pins], dtype=int))
    allowed = pins.union(np.flatnonzero(np.isfinite(utility)))
    assert pins <= set(chosen) <= allowed
    assert len(set(chosen)) == len(chosen) == min(max(budget, len(pins)), len(allowed))
    unpinned = best_set(*arguments, NO_PINS)
    assert best_set(*arguments, np.array(unpinned[-1:])) == unpinned


def test_a_slow_pan_does_not_chain_into_one_burst():
    angles = np.linspace(0, np.pi, 600)
    looks = np.column_stack([np.cos(angles), np.sin(angles)])
    firsts = find_bursts(looks, np.full(600, np.nan), 0.95)
    assert np.sum(looks * looks[firsts], axis=1).min() >= 0.8
    assert len(set(firsts)) == 5


@pytest.mark.parametrize(("seconds", "firsts"), [(2, [0, 0]), (600, [0, 1]), (np.nan, [0, 1])])
def test_frames_taken_within_a_moment_need_be_less_alike(seconds, firsts):
    looks = unit(np.array([[1.0, 0], [1, 1]]))
    assert find_bursts(looks, np.array([0, seconds]), 0.75).tolist() == firsts


def test_sharpness_falls_with_any_blur_whatever_the_exposure():
    shaken = ImageFilter.Kernel((5, 5), np.eye(5).ravel())
    for blur, exposure in product((ImageFilter.GaussianBlur(0.8), shaken), (0.5, 1.0, 1.3)):
        sharp = quality.describe(ImageEnhance.Brightness(textured(1)).enhance(exposure), 2)
        blurred = quality.describe(textured(1).filter(blur), 2)
        assert sharp[quality.SHARPNESS] > blurred[quality.SHARPNESS] + 1
    white = quality.describe(Image.new("RGB", (1, 1), "white"), 2) / quality.SCALES
    assert (white[quality.BRIGHTNESS], white[quality.CLIPPED]) == (1, 1)


@pytest.mark.parametrize("size", [(1800, 1200), (300, 200)])
def test_sharpness_never_rises_with_blur(size):
    rng = np.random.default_rng(0)
    # Like a photograph, it has as much detail at one scale as at any other.
    layers = (rng.normal(0, 15, (2**n, 2**n)).astype(np.float32) for n in range(2, 11))
    scene = 128 + sum(np.asarray(Image.fromarray(layer).resize(size)) for layer in layers)
    sharp = Image.fromarray(scene.clip(0, 255).astype(np.uint8))
    blurred = (sharp.filter(ImageFilter.GaussianBlur(radius)) for radius in (0, 2, 4, 10, 16, 32))
    saved = (Image.open(io.BytesIO(encoded(image, "JPEG", quality=90))) for image in blurred)
    sharpness = [quality.describe(image, 2)[quality.SHARPNESS] for image in saved]
    assert (np.diff(sharpness) < 0).all()


def test_the_model_can_learn_to_like_sharp_pictures(tmp_path):
    (tmp_path / "mixed").mkdir()
    for number in range(48):
        blur = ImageFilter.GaussianBlur(number % 2)
        name = f"{'blurred' if number % 2 else 'sharp'}-{number}.jpg"
        textured(number).filter(blur).save(tmp_path / "mixed" / name)
    project = ready_project(tmp_path / "project", tmp_path / "mixed", features="quality")
    label(project.labeller, 2, likes=lambda name: "sharp" in name)
    assert all(
        verdict.model_pick == ("sharp" in project.collection.items[verdict.item].name)
        for verdict in album_of(project).verdicts()
    )
