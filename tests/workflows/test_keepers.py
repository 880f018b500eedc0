import csv
import io
import json
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageEnhance

from subsetlab import load_model
from subsetlab.core.errors import InputError
from subsetlab.core.images import likeness
from subsetlab.core.workflows import exporting, keepers
from subsetlab.core.workflows.copying import copy_sorted
from subsetlab.core.workflows.fitting import fit_tables
from subsetlab.core.workflows.keepers import Culling, Verdict
from support.projects import contents, is_red, label, picture, ready_project


def verdicts_of(project):
    return keepers.verdicts(project.labeller, project.labeller.model())


def kept_names(project):
    return {project.collection.items[v.item].name for v in verdicts_of(project) if v.keep}


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.fixture
def labelled(project):
    label(project.labeller, 3)
    return project


def test_the_collection_is_sorted_best_first_and_says_who_decided(labelled):
    verdicts = verdicts_of(labelled)
    assert [v.score for v in verdicts] == sorted((v.score for v in verdicts), reverse=True)
    assert kept_names(labelled) == {i.name for i in labelled.collection.items if is_red(i.name)}
    seen = {item for grid in labelled.journal.answered() for item in grid.deal.items}
    assert {v.item for v in verdicts if v.decided_by == "person"} == seen


def test_a_review_is_final_and_survives_a_budget(labelled):
    verdicts = verdicts_of(labelled)
    best, worst = verdicts[0], verdicts[-1]
    keepers.review(labelled.journal, [best, worst], frozenset({worst.item}))
    keepers.change_culling(labelled.journal, Culling(budget=5))
    kept = {v.item for v in verdicts_of(labelled) if v.keep}
    assert (len(kept), worst.item in kept, best.item in kept) == (5, True, False)


def test_one_of_a_burst_is_kept(tmp_path, photos):
    frame = picture(777, "red").resize((640, 480))
    for number in range(4):
        shifted = frame.crop((5 * number, 3 * number, 610 + 5 * number, 460 + 3 * number))
        ImageEnhance.Brightness(shifted).enhance(1 - number / 40).save(
            photos / f"red-b{number}.jpg"
        )
    project = ready_project(tmp_path / "bursts", photos)
    label(project.labeller, 3)
    everything = kept_names(project)
    keepers.change_culling(project.journal, Culling(grouping="bursts"))
    dropped = everything - kept_names(project)
    assert [name[:5] for name in dropped] == ["red-b"] * 3
    assert [len(group) for group in keepers.bursts(verdicts_of(project))] == [4]


def test_a_slow_pan_does_not_chain_into_one_group():
    angles = np.linspace(0, np.pi / 2, 1200)
    signatures = np.column_stack([np.cos(angles), np.sin(angles)])
    leaders = likeness.group(signatures, 0.95)
    assert len(set(leaders)) == 5
    assert (np.sum(signatures * signatures[leaders], axis=1) >= 0.95).all()


@given(
    st.lists(st.tuples(st.booleans(), st.none() | st.booleans(), st.integers(0, 5)), max_size=20),
    st.none() | st.integers(1, 8),
)
def test_budget_groups_and_a_person_s_no_always_hold(images, budget):
    verdicts = [Verdict(at, -at, model, person) for at, (model, person, _) in enumerate(images)]
    groups = {at: group for at, (*_, group) in enumerate(images)}
    kept = [verdict for verdict in keepers.decide(verdicts, {}, groups, budget) if verdict.keep]
    assert len({groups[verdict.item] for verdict in kept}) == len(kept)
    assert all(verdict.person_pick is not False for verdict in kept)
    if budget:
        assert len(kept) == min(budget, len({g for _, person, g in images if person is not False}))


def test_copies_tell_the_person_s_picks_from_the_model_s(labelled, photos, tmp_path):
    before, out = contents(photos), tmp_path / "sorted"
    copied = copy_sorted(labelled.collection, verdicts_of(labelled), out)
    assert (copied.kept, copied.rejected, copied.missing) == (20, 40, 0)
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
    tasks = json.loads(exporting.label_studio_json(labelled.collection, verdicts, "SVM_OS"))
    root = exporting.document_root(labelled.collection)
    for task, verdict in zip(tasks, verdicts, strict=True):
        assert (root / unquote(task["data"]["image"].partition("?d=")[2])).is_file()
        assert bool(task["annotations"]) == (verdict.decided_by == "person")
        choice = task["predictions"][0]["result"][0]["value"]["choices"]
        assert choice == ["Keep" if is_red(task["data"]["item"]) else "Reject"]


def test_names_stay_text_and_the_export_reads_back(tmp_path, photos):
    for path in list(photos.iterdir()):
        path.rename(photos / f"=1+{path.name}")
    project = ready_project(tmp_path / "formulas", photos)
    label(project.labeller, 3)
    choices = exporting.choices_csv(project.journal, project.collection.items)
    verdicts = exporting.verdicts_csv(project.collection, verdicts_of(project))
    assert all(row["item"].startswith("'=") for row in rows_of(choices) + rows_of(verdicts))
    features = exporting.features_csv(project.labeller, project.labeller.model())
    fitted = fit_tables(("f.csv", features), ("c.csv", choices), learner="svmos")
    assert [trial.example for trial in fitted.trials] == [
        grid.example for grid in project.journal.answered()
    ]


def test_the_model_taken_home_scores_as_the_app_does(labelled, tmp_path):
    (tmp_path / "model.npz").write_bytes(exporting.model_file(labelled.labeller.model()))
    verdicts, paths = verdicts_of(labelled), labelled.collection.catalog.originals()
    scores = load_model(tmp_path / "model.npz").score_items([paths[v.item] for v in verdicts])
    assert scores == pytest.approx([verdict.score for verdict in verdicts], abs=1e-4)
