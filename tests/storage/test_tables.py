import codecs
import contextlib
import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.spreadsheet import csv_bytes, protect, unprotect
from subsetlab.core.storage import sheet, tables
from subsetlab.core.storage.numerals import NumberError, parse_numbers
from subsetlab.core.storage.tables import read_choices, read_features, read_sets

FEATURES = "item,size,price\n007,0.5,1200\ncafé,-1.25,3\nNA,2,40\n"
CHOICES = "trial,item,selected\n1,007,1\n1,café,0\n2,NA,0\n2,007,1\n"


def upload(content, name="table.csv"):
    return name, content if isinstance(content, bytes) else content.encode()


def trials_in(text, read=read_choices):
    trials, _ = read(upload(text), read_features(upload(FEATURES)))
    return [(t.participant, t.name, t.example.shown, set(t.example.picked)) for t in trials]


SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 unmarked": lambda text: text.encode("utf-16-le"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac lines": lambda text: text.replace("\n", "\r"),
    "decomposed": lambda text: text.replace("é", "e\u0301"),
    "wide digits": lambda text: text.replace("\n1,007", "\n１,007"),
    "header case": lambda text: text.replace("item", " ITEM ").replace("trial", "Trial"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Study 2; items, by price\n\n" + text,
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "padding": lambda text: text.replace(",", " , "),
    "kept zeros": lambda text: text.replace("007", '="007"'),
    "joined files": lambda text: text + text.splitlines()[0],
    "row numbers": lambda text: "\n".join(
        f"{number or ''},{line}" for number, line in enumerate(text.splitlines())
    ),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_were_saved(saved):
    table = read_features(upload(saved(FEATURES)))
    assert (table.items, table.columns) == (("007", "café", "NA"), ("size", "price"))
    assert table.values.tolist() == [[0.5, 1200], [-1.25, 3], [2, 40]]
    assert trials_in(saved(CHOICES)) == [("", "1", (0, 1), {0}), ("", "2", (2, 0), {0})]


@pytest.mark.parametrize(
    ("yes", "no"),
    [("TRUE", "FALSE"), ("yes", "No"), ("1.0", "0.0"), ("WAHR", "FALSCH"), ("x", "")],
)
def test_answers(yes, no):
    text = f"trial,item,selected\n1,007,{yes}\n1,NA,{no}\n"
    assert trials_in(text) == [("", "1", (0, 2), {0})]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234,5", "1 234,5"], [1234.5, 1234.5]),
        (["0.5", "0,25"], [0.5, 0.25]),
        (["−2", "12%"], [-2, 0.12]),
        (["1,5E-03", "3 €"], [0.0015, 3]),
        (["TRUE", "(4.5)"], [1, -4.5]),
    ],
)
def test_other_cells_settle_what_a_mark_means(cells, expected):
    table = read_features(upload(f"item;a\nx;{cells[0]}\ny;{cells[1]}\n"))
    assert table.values[:, 0].tolist() == expected


def test_a_guess_about_decimals_is_announced():
    table = read_features(upload("item;a\nx;1,234\ny;7\n"))
    assert table.values[0, 0] == 1.234
    assert "read as decimals" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a\nx,1\n\ny,red\n", "row 4: “red” in column “a” is not a number"),
        ("item,a,b\nx,1,\ny,2,3\n", "row 2: column “b” is empty"),
        ("item,a\nx,nan\n", "row 2: “nan” in column “a” is not a number"),
        ("item,a\nx,1_0\n", "is not a number"),
        ("item,a\nx,1e99\n", "beyond the limit"),
        ('item,a\nx,"1,234"\ny,5\n', "row 2: .* decimals or thousands"),
        ("item;a\nx;1,234\ny;0,5\nz;0.5\n", "row 2: .* decimals or thousands"),
        ("item,a\nx,0,5\n", "row 2: there are more cells"),
        ("item,a\nx,1\nx,2\n", "row 3: item “x” is already in row 2"),
        ("item,a\n,1\n", "row 2: the item is empty"),
        ("item,a,a\nx,1,2\n", "row 1: two columns"),
        ("item,,b\nx,1,2\n", "row 2: .* no name"),
        ('item,a\n"x,1\ny,2\n', "row 2: a quotation mark"),
        ("name,a\nx,1\n", "no column called “item”"),
        ("item\nx\n", "no column beside"),
        ("item,a\n", "no rows"),
        (" \n", "is empty"),
        (b"PK\x03\x04....", "Save it as CSV"),
        (bytes(range(256)), "not text|no column"),
    ],
)
def test_bad_features_name_the_row_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_features(upload(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trial,item,selected\n1,7,1\n", "row 2: item “7” is not in table.csv, which has “007”"),
        ("trial,item,selected\n1,007,2\n", "row 2: “selected” is “2”"),
        ("trial,item,selected\n1,007,0\n1,NA,\n", "row 3: “selected” is empty"),
        ("trial,item,selected\n1,007,1\n,NA,0\n", "row 3: the trial is empty"),
        ("trial,item,selected\n1,007,1\n1,007,0\n", "row 3: .* add a “participant” column"),
        ("participant,trial,item,selected\np,1,007,1\n,1,NA,0\n", "row 3: the participant"),
        ("trial,item,selected\n1,007,1\n#REF!,NA,0\n", "row 3: the trial is “#REF!”"),
        ("trial,item,selected\n1,0\x0007,1\n", "damaged"),
        ("trial,item\n1,007\n", "no column called “selected”"),
    ],
)
def test_bad_choices_name_the_row_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        trials_in(text)


def test_trial_numbers_may_repeat_across_participants_and_rows_come_in_any_order():
    text = "item,trial,participant\n007,1,p\n007,1,q\nNA,1,p\n"
    assert trials_in(text, read_sets) == [("p", "1", (0, 2), set()), ("q", "1", (0,), set())]


def test_totals_and_remarks_are_left_out_and_said_to_be():
    table = read_features(upload("item,a,remark\nx,1,\ny,2,fine\nTotal,3,\n"))
    assert (table.items, table.columns) == (("x", "y"), ("a",))
    assert "“remark”" in table.notes[0] and "“Total”" in table.notes[1]
    assert read_features(upload("item,a\nShell,1\nBP,2\nTotal,9\n")).items[-1] == "Total"


def test_columns_are_matched_by_name():
    table = read_features(upload("Price,note,item,SIZE\n3,cheap,x,1\n"), ["size", "price"])
    assert table.values.tolist() == [[1, 3]]
    assert "“note”" in table.notes[0]
    with pytest.raises(InputError, match="missing here: “weight”"):
        read_features(upload(FEATURES), ["size", "weight"])


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (sheet, "MAX_BYTES", 20),
        (sheet, "MAX_ROWS", 2),
        (sheet, "MAX_COLUMNS", 2),
        (tables, "MAX_ITEMS", 2),
        (tables, "MAX_VALUES", 5),
        (tables, "MAX_TRIAL_SIZE", 1),
    ],
)
def test_limits(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(LimitError, match="limit"):
        trials_in(CHOICES)


def test_formulas_stay_text_and_numbers_stay_numbers():
    content = csv_bytes(["a", "b"], [["=1+1", -0.5], [" @x", None], ["-3", np.True_]])
    rows = list(csv.reader(io.StringIO(content.decode())))
    assert rows[1:] == [["'=1+1", "-0.5"], ["' @x", ""], ["-3", "1"]]


NAMES = st.text("'=+-@ \t\n\",;#0.aé猫", min_size=1, max_size=6)


@given(NAMES)
def test_protection_is_reversible(text):
    assert unprotect(protect(text)) == text
    assert not protect(text).startswith(("=", "+", "@", "\t"))


@given(
    st.dictionaries(
        NAMES.map(str.strip).filter(lambda name: name and "\n" not in name),
        st.floats(-1e30, 1e30),
        min_size=1,
    )
)
def test_what_we_write_reads_back(values):
    table = read_features(upload(csv_bytes(["item", "=a"], values.items())))
    assert table.columns == ("=a",)
    assert dict(zip(table.items, table.values[:, 0], strict=True)) == values


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_numbers([text], marks[1])[0] == hundredths / 100


@given(st.text("0123456789.,' -+eE%()$_", max_size=10), st.sampled_from([".", ",", ""]))
def test_any_cell_is_a_finite_number_or_an_error(cell, marks):
    with contextlib.suppress(NumberError):
        assert np.isfinite(parse_numbers([cell], marks)).all()


def test_damaged_files_are_read_or_refused_but_never_crash():
    rng, features = np.random.default_rng(0), read_features(upload(FEATURES))
    pieces = [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"\x81", b"e9", b"item"]
    outcomes = set()
    for turn in range(1500):
        content = bytearray((FEATURES if turn % 2 else CHOICES).encode())
        for start in rng.integers(len(content), size=rng.integers(1, 4)):
            content[start : start + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        try:
            if turn % 2:
                assert np.isfinite(read_features(upload(bytes(content))).values).all()
            else:
                assert read_choices(upload(bytes(content)), features).trials
            outcomes.add("read")
        except InputError as error:
            assert str(error).startswith("table.csv")
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
