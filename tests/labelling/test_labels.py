"""Finding every match, the audit, reviews, and labels out and in."""

import csv
import io
import shutil
from contextlib import closing
from itertools import combinations

import pytest

from subsetlab.core.cli.main import main
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import audit, history, label_import, reviewing
from subsetlab.core.labelling.label_export import label_table, named_questions
from subsetlab.core.labelling.labels import finds_by_grid, label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace, starting_folder
from subsetlab.core.projects.collection import Collection
from support.projects import contents, is_red, label, make_photos, ready_project


@pytest.fixture
def workspace(tmp_path):
    """Sixty images in a folder for each colour, one of them twice."""
    photos = make_photos(tmp_path / "photos")
    for path in list(photos.iterdir()):
        (folder := photos / path.name.split("-")[0]).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    shutil.copy(photos / "red" / "red-0.png", photos / "red" / "=red again.png")
    ready_project(tmp_path / "project", photos, learner="off").close()
    workspace = Workspace(tmp_path / "project")
    yield workspace
    for question in reversed(questions(workspace).values()):
        question.close()


def questions(workspace):
    return named_questions(workspace, workspace.project())


def answer(labeller, likes=is_red):
    grid = labeller.current()
    names = [labeller.collection.items[item].name for item in grid.items]
    labeller.submit(grid.token, [at for at, name in enumerate(names) if likes(name)])
    return grid


def rows(workspace, overlap=None):
    text = label_table(questions(workspace), overlap).csv().decode("utf-8-sig")
    return {row["path"]: row for row in csv.DictReader(io.StringIO(text))}


def read(workspace, source):
    source = ("in.csv", source.encode()) if isinstance(source, str) else source
    return label_import.read(source, questions(workspace), workspace.project())


def bring_in(workspace, source, replace=False):
    return label_import.apply(read(workspace, source), workspace, workspace.project(), replace)


def test_the_bound_is_that_of_counting_every_sample():
    for mistakes in range(5):
        samples = list(combinations(range(11), 4))
        plausible = [
            wrong
            for wrong in range(12)
            if sum(sum(at < wrong for at in each) <= mistakes for each in samples)
            >= 0.1 * len(samples)
        ]
        assert audit.most_wrong(11, 4, mistakes, 90) == max(plausible)


@pytest.mark.parametrize(("goal", "allowed"), [("recall", 6), ("accuracy", 14)])
def test_the_sample_is_the_smallest_that_would_do(goal, allowed):
    size = audit.sample_size(goal, 168, 1276, 120, 95)
    assert audit.most_wrong(1276, size, 0, 95) == allowed < audit.most_wrong(1276, size - 1, 0, 95)


def test_finding_shows_held_back_images_too_and_each_once(workspace):
    labeller = workspace.project().labeller
    labeller.change_settings(sampler="likeliest")
    shown = [item for _ in range(5) for item in answer(labeller).items]
    assert sorted(shown) == list(range(60)) and labeller.current() is None
    assert label_collection(labeller).remaining == (0, 0, 0)
    assert finds_by_grid(labeller.journal.answered())[1][-1] == 20


def test_an_audit_describes_the_labels_that_are_taken_away(workspace):
    labeller = workspace.project().labeller
    answer(labeller)
    before = label_collection(labeller)
    size = reviewing.audit_size(labeller, "recall", 90)
    reviewing.start_audit(labeller, "recall", 90)
    reviewing.start_audit(labeller, "recall", 99)  # a second click
    sample = labeller.audit().plan.sample
    assert len(set(sample)) == size < 48 and before.by_model[sample].all()
    labeller.skip((skipped := labeller.current()).token)
    assert answer(labeller).items != skipped.items
    labeller.undo(labeller.current().token)
    missed = labeller.collection.items[next(i for i in sample if not before.label[i])].name
    while labeller.audit().running:
        assert answer(labeller, lambda name: is_red(name) or name == missed).is_blind
    done, after = labeller.audit(), label_collection(labeller)
    assert done.current and done.mistakes == (before.label != after.label).sum() >= 1
    assert (after.model_probability == before.model_probability).all()
    assert f"sample of {size} " in done.sentence() and "90% confidence" in done.sentence()
    wrong = done.claim().most_wrong
    assert done.claim()[1:] == (1 - wrong / 60, after.label.sum() / (after.label.sum() + wrong))
    labeller.journal.edit(labeller.journal.answered()[0].id, frozenset())
    assert not labeller.audit().current
    assert "audit" in {change["Change"] for change in history.change_log(labeller.journal)}


def test_a_stopped_audit_deals_no_more(workspace):
    labeller = workspace.project().labeller
    answer(labeller)
    reviewing.start_audit(labeller, "accuracy", 95)
    assert labeller.current().is_blind
    reviewing.stop_audit(labeller)
    assert not labeller.current().is_blind


def test_a_page_is_accepted_once_and_can_be_undone(workspace):
    labeller = workspace.project().labeller
    for _ in range(3):
        answer(labeller)
    page = reviewing.sure_matches(labeller, label_collection(labeller))
    assert len(page.items) > 2
    assert all(is_red(labeller.collection.items[item].name) for item in page.items)
    kept = list(range(1, len(page.items)))
    for _ in range(2):
        reviewing.submit(labeller, page, page.token, kept)
    with pytest.raises(InputError, match="another tab"):
        reviewing.submit(labeller, page, page.token, [0])
    labels = label_collection(labeller)
    assert labels.source[list(page.items)].tolist() == ["person", *["accepted"] * len(kept)]
    assert not labels.label[page.items[0]] and len(labeller.journal.answered()) == 4
    following = reviewing.sure_matches(labeller, labels)
    for _ in range(2):
        reviewing.undo(labeller, following.token)
    again = reviewing.sure_matches(labeller, label_collection(labeller))
    assert again.items == page.items and again.token != page.token


def test_a_slip_is_exported_as_it_is_and_pointed_out_once(workspace):
    labeller, slip = workspace.project().labeller, "red/red-3.png"
    names = [item.name for item in labeller.collection.items]
    bring_in(workspace, "path,label\n" + "\n".join(f"{n},{is_red(n) and n != slip}" for n in names))
    assert [*rows(workspace)[slip].values()] == [slip, "0", "person", "0.0"]
    page = reviewing.doubted(labeller, label_collection(labeller))
    assert page.items == (names.index(slip),) and not page.ticked
    reviewing.submit(labeller, page, page.token, [])
    assert not reviewing.doubted(labeller, label_collection(labeller)).items


def test_every_file_has_a_row_and_a_copy(workspace, tmp_path):
    answer(workspace.project().labeller)
    originals, table = contents(tmp_path / "photos"), rows(workspace)
    assert len(table) == 61 and {row["source"] for row in table.values()} == {"person", "model"}
    for path, row in table.items():
        assert int(row["label"]) == is_red(path) == (float(row["probability"]) > 0.5)
    assert label_table(questions(workspace)).copy_into(tmp_path / "out") == (61, [])
    assert (
        sorted(map(is_red, (p.name for p in (tmp_path / "out" / "yes").iterdir()))) == [True] * 21
    )
    with pytest.raises(InputError, match="already in use"):
        label_table(questions(workspace)).copy_into(tmp_path / "out")
    assert contents(tmp_path / "photos") == originals
    assert bring_in(workspace, tmp_path / "out") == 48  # copies are known by their content


def test_an_import_lists_its_problems_overwrites_nothing_and_is_undone(workspace):
    assert bring_in(workspace, "path,label\nred-0.png,yes\nC:\\old\\green\\green-1.png,no") == 2
    second = (
        "Path;Label;Source\nred/red-0.png;0;\nred-3.png;1;accepted\nred-6.png;1;model\n"
        "lost.png;1;\nblue-2.png;0;\n./blue/blue-2.png;1;\nblue-5.png;maybe;"
    )
    reading = read(workspace, second)
    assert [problem.path[-10:] for problem in reading.left_out] == [
        "lost.png", "blue-5.png", "blue-2.png", "blue-2.png",
    ]  # fmt: skip
    [conflict] = label_import.conflicts(reading, questions(workspace))
    assert "yes here, no there" in conflict.cause
    assert bring_in(workspace, second) == 1
    table = rows(workspace)
    assert [table[f"red/red-{n}.png"]["source"] for n in (0, 3, 6)] == [
        "person",
        "accepted",
        "model",
    ]
    assert table["red/red-0.png"]["label"] == "1"
    assert bring_in(workspace, second, replace=True) == 1
    assert rows(workspace)["red/red-0.png"]["label"] == "0"
    label_import.undo(questions(workspace), label_import.imports(questions(workspace))[0].id)
    assert rows(workspace) == table


def test_classes_become_questions_and_each_image_gets_one(workspace):
    names = [item.name for item in workspace.project().collection.items]
    bring_in(workspace, "path,label\n" + "\n".join(f"{n},{n.split('/')[0]}" for n in names[:15]))
    assert list(questions(workspace))[1:] == ["blue", "green", "red"]
    for path, row in rows(workspace, "one").items():
        assert row["label"] == path.split("/")[0] and row[row["label"]] == "1"
        assert sum(int(row[name]) for name in ("blue", "green", "red")) == 1
    assert "label" not in rows(workspace, "any")[names[0]]
    exported, given = label_table(questions(workspace)).csv(), rows(workspace)
    label_import.undo(questions(workspace), label_import.imports(questions(workspace))[0].id)
    with pytest.raises(InputError, match="no labels yet"):
        rows(workspace)
    assert bring_in(workspace, ("labels.csv", exported)) == 45
    assert rows(workspace) == given


def test_spellings_of_a_class_are_one_and_letters_are_not_answers(workspace):
    labels = ["Soy milk", "soy_milk.", "y", "n", "z"]
    table = "path,label\n" + "\n".join(f"red-{3 * at}.png,{x}" for at, x in enumerate(labels))
    assert (
        read(workspace, table)
        .summary()
        .endswith("n, 2 yes for Soy milk, 1 yes for y, 1 yes for z.")
    )


def test_the_command_reads_folder_names_and_writes_the_table(workspace, tmp_path, capsys):
    run = ["labels", "--project", str(tmp_path / "project")]
    photos, out = tmp_path / "photos", tmp_path / "labels.csv"
    assert main([*run, "--import", str(photos), "--out", str(out)]) == 0
    table = list(csv.DictReader(out.open()))
    assert len(table) == 61 and all(row["path"].startswith(row["label"]) for row in table)
    assert main([*run, "--out", str(photos / "red" / "red-0.png")]) == 1
    assert [main([*run, "--undo-import"]) for _ in range(2)] == [0, 1]
    assert "would overwrite" in capsys.readouterr().err


def test_the_command_starts_a_project_of_just_the_images_given(tmp_path, monkeypatch):
    monkeypatch.setattr(Collection, "kind_for", lambda self, setting: "classic")  # no download
    photos, table = make_photos(tmp_path / "shop", 6), tmp_path / "start.csv"
    table.write_text("path,label\nred-0.png,yes\ngreen-1.png,no")
    assert main(["labels", "--images", str(photos), "--import", str(table)]) == 0
    with closing(Project(starting_folder(images=photos))) as project:
        assert project.collection.count == 6
        assert len(history.given_labels(project.journal.grids())) == 2


def test_the_range_holds_a_common_kind_before_and_after_the_search_runs_dry(tmp_path):
    def likes(name):
        return "_left_" in name

    with closing(ready_project(tmp_path, seed=3, check_grids=False)) as project:
        labeller, widths = project.labeller, []
        label(labeller, 1, likes)
        labeller.change_settings(sampler="likeliest")
        for grids in (2, 7):
            label(labeller, grids, likes)
            labels = label_collection(labeller)
            _, low, high = labels.remaining
            assert low <= 160 - labels.found <= high
            widths.append(high - low)
        assert widths[1] < 20 < widths[0]
