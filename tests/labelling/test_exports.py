import csv
import io
import json
import shutil
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab import load_model
from subsetlab.core.album import exporting as album_exporting
from subsetlab.core.album import keepers
from subsetlab.core.album.copying import copy_sorted, rate_originals
from subsetlab.core.album.xmp import persons_rating, with_rating
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import exporting
from subsetlab.core.labelling.labels import label_collection
from subsetlab.core.labelling.workspace import project_folder
from subsetlab.core.models.fitting import fit_tables
from support.images import write_files
from support.projects import album_of, contents, is_red, label, names_of, picture, ready_project

RATING = "{http://ns.adobe.com/xap/1.0/}Rating"
SIDECAR = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 <!-- developed by hand -->
 <r:Description r:about="" xmlns:crs="urn:crs" crs:Exposure="+0.35" crs:Note="one&#10;two"
   xmlns:xap="http://ns.adobe.com/xap/1.0/" {}>{}<crs:Tags><r:Bag><r:li>É &amp; 東</r:li></r:Bag>
 </crs:Tags></r:Description>
</r:RDF></x:xmpmeta>
<?xpacket end="w"?>"""
UNRATED = SIDECAR.format("", "").encode()


def verdicts_of(project):
    return album_of(project).verdicts()


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def ratings(sidecar):
    nodes = list(ElementTree.fromstring(sidecar).iter())
    found = [node.get(RATING) or (node.text if node.tag == RATING else None) for node in nodes]
    return [int(rating) for rating in found if rating]


def all_but_ratings(sidecar):
    form = ElementTree.fromstring(sidecar).iter()
    return [
        (node.tag, node.text, {k: v for k, v in node.items() if "urn:crs" in k or "about" in k})
        for node in form
        if node.tag != RATING
    ]


@given(st.sampled_from([-1, 4, 5]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_rating_keeps_whatever_the_sidecar_holds(rating, encoding):
    for forms in (("", ""), ('xap:Rating="0"', ""), ("", "<xap:Rating/>")):
        before = SIDECAR.format(*forms).encode(encoding)
        after = with_rating(before, "q", rating)
        assert (ratings(after), all_but_ratings(after)) == ([rating], all_but_ratings(before))
        assert b"developed by hand" in after and after.startswith(b"<?xpacket begin")
        assert (ratings(with_rating(after, "q", 0)), with_rating(before, "q", 0)) == ([0], before)


@pytest.mark.parametrize("forms", [('xap:Rating="2"', ""), ("", "<xap:Rating> 2 </xap:Rating>")])
def test_a_person_s_own_rating_comes_back_when_ours_is_taken_back(forms):
    sidecar = SIDECAR.format(*forms).encode()
    assert with_rating(sidecar, "q", 0, overrule=True) == sidecar
    replaced = with_rating(sidecar, "q", 5, overrule=True)
    assert (ratings(replaced), persons_rating(replaced)) == ([5], 2)
    assert ratings(with_rating(replaced, "q", 0)) == [2]


def test_ratings_go_beside_the_originals_and_follow_the_album(labelled, photos):
    write_files(photos, {"red-0.xmp": UNRATED, "red-3.png.xmp": UNRATED, "red-6.xmp": b"<cut"})
    before, album = contents(photos), album_of(labelled)
    report = rate_originals(labelled.collection, album.verdicts())
    assert (report.kept, list(report.unrated.values())) == (19, [["red-6.png"]])
    after = contents(photos)
    assert {str(name) for name in before if before[name] != after[name]} == {
        "red-0.xmp", "red-3.png.xmp",
    }  # fmt: skip
    assert len(after) == 60 + 20
    for item, name in zip(album.keepers()[3:], names_of(album)[3:], strict=True):
        stars = 5 if album.verdict(item).person_pick else 4
        assert ratings((photos / name).with_suffix(".xmp").read_bytes()) == [stars]
    album.review(album.keepers()[0], "reject")
    keepers.change_culling(labelled, budget=1)
    rate_originals(labelled.collection, verdicts_of(labelled))
    now = sorted(ratings(p.read_bytes())[0] for p in photos.glob("*.xmp") if p.stem != "red-6")
    assert now[:-1] == [-1, -1] + [0] * 17


def test_a_raw_file_and_sidecars_travel_with_their_photograph(tmp_path, photos):
    companions = {"CR2": b"raw", "xmp": UNRATED, "CR2.pp3": b"edits", "MOV": b"film"}
    for day in (1, 2):
        write_files(photos / f"day {day}", {f"red.{end}": c for end, c in companions.items()})
        (photos / f"day {day}" / "red_01.CR2.xmp").write_bytes(UNRATED)
        picture(500 + day, "red").save(photos / f"day {day}" / "red.JPG")
    project = ready_project(tmp_path / "pairs", photos)
    label(project.labeller, 3)
    assert (project.collection.count, project.collection.catalog.refused()) == (62, [])
    before = contents(photos)
    opened = ready_project(project_folder(exporting.save_project(project, tmp_path / "x", True)))
    for name, source in (("here", project), ("there", opened)):
        for item in source.collection.items:
            if item.name.endswith("JPG"):
                album_of(source).review(item.id, "pin")
        copy_sorted(source.collection, verdicts_of(source), tmp_path / name)
        for stem in ("red", "red (2)"):
            copies = {p.name[len(stem) + 1 :]: p for p in (tmp_path / name).rglob(f"{stem}.*")}
            assert set(copies) == {"JPG", *companions}
            assert copies["CR2"].with_name(f"{stem}_01.CR2.xmp").is_file()
            assert (copies["CR2"].read_bytes(), ratings(copies["xmp"].read_bytes())) == (
                b"raw",
                [5],
            )
    assert contents(photos) == before


def test_a_renamed_file_is_copied_by_its_new_name_and_a_lost_one_is_named(
    labelled, photos, tmp_path
):
    (photos / "red-0.png").rename(photos / "castle.png")
    shutil.move(photos / "red-3.png", tmp_path)
    labelled.find_renamed()
    report = copy_sorted(labelled.collection, verdicts_of(labelled), tmp_path / "out", False)
    copies = {path.name for path in (tmp_path / "out").rglob("*.png")}
    assert ("castle.png" in copies, "red-0.png" in copies, len(copies)) == (True, False, 19)
    assert report.missing == labelled.collection.missing() == ["red-3.png"]


def test_copies_tell_the_person_s_picks_from_the_model_s(labelled, photos, tmp_path):
    before, out = contents(photos), tmp_path / "sorted"
    copied = copy_sorted(labelled.collection, verdicts_of(labelled), out)
    assert (copied.kept, copied.rejected, copied.missing) == (20, 40, [])
    for row in rows_of((out / "verdicts.csv").read_bytes()):
        pile = "keep" if row["keep"] == "1" else "reject"
        who = {"person": "by-you", "model": "by-model"}[row["decided_by"]]
        assert (out / pile / who / row["item"]).read_bytes() == (photos / row["item"]).read_bytes()
    for taken in (out, photos / "inside"):
        with pytest.raises(InputError, match="Choose a"):
            copy_sorted(labelled.collection, verdicts_of(labelled), taken)
    assert contents(photos) == before


def test_label_studio_gets_annotations_only_from_the_person(labelled):
    verdicts = verdicts_of(labelled)
    tasks = json.loads(album_exporting.label_studio_json(labelled, verdicts))
    keep = label_collection(labelled.labeller).model_probability
    root = album_exporting.document_root(labelled.collection)
    commands = album_exporting.label_studio_environment(labelled.collection)
    assert "LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true" in commands
    assert f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}" in commands
    for task, verdict in zip(tasks, verdicts, strict=True):
        assert (root / unquote(task["data"]["image"].partition("?d=")[2])).is_file()
        assert bool(task["annotations"]) == (verdict.decided_by == "person")
        choice = task["predictions"][0]["result"][0]["value"]["choices"]
        assert choice == ["Keep" if is_red(task["data"]["item"]) else "Reject"]
        right = keep[verdict.item] if choice == ["Keep"] else 1 - keep[verdict.item]
        assert task["predictions"][0]["score"] == pytest.approx(right)


def test_names_stay_text_and_the_export_reads_back(tmp_path, photos):
    for path in list(photos.iterdir()):
        path.rename(photos / f"=1+{path.name}")
    project = ready_project(tmp_path / "formulas", photos)
    label(project.labeller, 3)
    choices = exporting.choices_csv(project.journal, project.collection.items)
    verdicts = album_exporting.verdicts_csv(project.collection, verdicts_of(project))
    assert all(row["item"].startswith("'=") for row in rows_of(choices) + rows_of(verdicts))
    features = exporting.features_csv(project.labeller, project.labeller.model())
    fitted = fit_tables(("f.csv", features), ("c.csv", choices), learner="svmos")
    assert [(trial.example.shown, trial.example.picked) for trial in fitted.trials] == [
        (grid.items, grid.picked) for grid in project.journal.answered()
    ]


def test_the_model_taken_home_scores_as_the_app_does(labelled, tmp_path):
    (tmp_path / "model.npz").write_bytes(exporting.model_file(labelled.labeller.model()))
    verdicts, paths = verdicts_of(labelled), labelled.collection.catalog.originals()
    scores = load_model(tmp_path / "model.npz").score_items([paths[v.item] for v in verdicts])
    assert scores == pytest.approx([verdict.score for verdict in verdicts], abs=1e-4)
