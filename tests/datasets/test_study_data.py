import shutil

import pytest

from subsetlab.core.datasets import bundles
from subsetlab.core.datasets.bundles import load_blood_cells, load_grocery
from subsetlab.core.errors import InputError, LimitError
from support.data import real_data
from support.lampert import write_data


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_archives_read_as_folders_do(data, tmp_path, kind):
    (data / "grocery/train/Fruit/Apple/._00.png").write_bytes(b"litter")
    for name in ("grocery", "blood-cells"):
        shutil.make_archive(tmp_path / "packed" / name, kind, data, name)
    assert load_grocery(tmp_path / "packed") == load_grocery(data)
    assert load_blood_cells(tmp_path / "packed") == load_blood_cells(data)
    assert len(load_grocery(data)) == 72


def test_a_table_saved_by_a_spreadsheet_and_a_box_with_no_area(data):
    before, table = load_blood_cells(data), data / "blood-cells/boxes.csv"
    text = table.read_text() + "00.png,train,Platelets,5,5,5,5\n\n"
    table.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_blood_cells(data) == before
    assert [len(micrograph.platelets) for micrograph in before[:3]] == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("xmin", "left", "lacks the columns xmin"),
        ("00.png", "99.png", "Line 2.*missing"),
        ("train", "learn", "Line 2.*split"),
        ("10,10", "10,nan", "Line 2.*not a number"),
    ],
)
def test_a_bad_table_is_explained(data, old, new, message):
    table = data / "blood-cells/boxes.csv"
    table.write_text(table.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        load_blood_cells(data)


def test_missing_damaged_and_oversized_data_is_explained(data, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="neither"):
        load_grocery(tmp_path)
    (tmp_path / "grocery.tar.gz").write_bytes(b"\x1f\x8bnonsense")
    with pytest.raises(InputError, match="as an archive"):
        load_grocery(tmp_path)
    (data / "grocery/test/Fruit/Pear/03.png").write_bytes(b"nonsense")
    with pytest.raises(InputError, match=r"Pear/03\.png"):
        load_grocery(data)
    monkeypatch.setattr(bundles, "MAX_BYTES", 1000)
    with pytest.raises(LimitError):
        load_blood_cells(data)


def test_the_real_data():
    data = real_data("blood-cells.tar.gz").parent
    assert len(load_blood_cells(data)) == 364
    assert len({(photo.group, photo.kind) for photo in load_grocery(data)}) == 12
