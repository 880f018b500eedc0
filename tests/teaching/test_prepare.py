"""The CMU faces come from a server of the test's own, and DINOv2 is kept out of reach."""

from types import SimpleNamespace

import pytest
from PIL import Image

from subsetlab.core.cli.main import main
from subsetlab.core.errors import StorageError
from subsetlab.core.teaching import preparing
from subsetlab.core.teaching.preparing import _lesson as run_through
from subsetlab.core.types import no_progress
from support.images import encoded, noise, reply, serving, zipped
from support.projects import make_photos


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SUBSETLAB_DINOV2", str(tmp_path / "no-weights"))
    monkeypatch.setattr(preparing, "train_packers", lambda: None)
    monkeypatch.setattr(preparing, "_lesson", lambda resources, progress: "not tried here")
    site = {"archive": None, "requests": 0}

    def respond(handler):
        site["requests"] += 1
        reply(handler, site["archive"] or b"", 200 if site["archive"] else 503)

    with serving(respond) as address:
        monkeypatch.setenv("SUBSETLAB_CMU_URL", f"{address}/faces.zip")
        yield site


def small_archive():
    shots = [f"p{n}/p{n}_{pose}_happy_open.pgm" for n in range(3) for pose in ("left", "up")]
    images = (noise(seed, 128, 120).convert("L") for seed in range(len(shots)))
    return zipped(
        {f"faces/{s}": encoded(image, "PPM") for s, image in zip(shots, images, strict=True)}
    )


def prepare(capsys, *arguments):
    status = main(["prepare", *map(str, arguments)])
    report, _, verdict = capsys.readouterr().out.partition("\n\n")
    return status, {line[11:23].strip(): line for line in report.splitlines()}, verdict


def missing(lines):
    return {title for title, line in lines.items() if line.startswith("NOT READY")}


def test_the_lesson_is_run_through_and_nothing_of_it_is_stored(faces):
    resources = SimpleNamespace(drawn=lambda: faces)  # it has no stored lesson to open
    assert "the shortcut takes F1 from" in run_through(resources, no_progress)


def test_it_carries_on_past_what_is_unreachable_and_keeps_what_it_gets(
    machine, capsys, monkeypatch
):
    status, lines, verdict = prepare(capsys)
    assert (status, missing(lines), len(lines)) == (1, {"DINOv2", "CMU faces"}, 6)
    assert "503" in lines["CMU faces"] and "ready to run offline, on the drawn faces" in verdict

    machine["archive"] = small_archive()
    monkeypatch.setattr(preparing, "_weights", lambda kind, progress: "not tried here")
    status, lines, verdict = prepare(capsys)
    assert (status, verdict) == (0, "This machine is ready to run offline.\n")
    assert "6 photographs" in lines["CMU faces"] and "Mitchell" in lines["CMU faces"]

    machine.update(archive=None, requests=0)
    assert prepare(capsys)[0] == 0 and machine["requests"] == 0


def test_photographs_are_not_called_ready_without_the_features_they_ask_for(capsys, tmp_path):
    photos = make_photos(tmp_path / "photos", 8)
    (photos / "broken.jpg").write_bytes(encoded(Image.new("RGB", (64, 64)), "JPEG")[:40])
    _, lines, _ = prepare(capsys, "--images", photos, "--project", tmp_path / "project")
    assert "Project" in missing(lines)
    assert all(words in lines["Project"] for words in ("8 images", "Classic", "1 unreadable"))


def test_a_copy_of_the_cmu_faces_saves_the_download(machine, capsys, tmp_path, monkeypatch):
    def full_disk(progress):
        raise StorageError("The disk is full.")

    (tmp_path / "cmu.zip").write_bytes(small_archive())
    monkeypatch.setattr(preparing, "_solver", full_disk)
    status, lines, verdict = prepare(capsys, "--images", tmp_path / "cmu.zip")
    assert "CMU faces" not in missing(lines) and machine["requests"] == 0
    assert status == 1 and verdict.startswith("This machine is not ready")


def test_the_weights_of_the_default_features_are_fetched_and_the_text_model_on_request(monkeypatch):
    monkeypatch.delenv("SUBSETLAB_SIGLIP2")
    usual, more = ({need.title for need in preparing.needs(None, None, words)} for words in (0, 1))
    assert {"DINOv2", "SigLIP 2"} < usual and more - usual == {"Any words"}


def test_a_mistyped_path_is_refused_at_once(machine, capsys, tmp_path):
    assert main(["prepare", "--images", str(tmp_path / "nowhere")]) == 1
    assert "nowhere" in capsys.readouterr().err and machine["requests"] == 0
