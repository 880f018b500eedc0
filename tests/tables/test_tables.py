import codecs
import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.spreadsheet import csv_bytes, frame_csv, protect, unprotect
from subsetlab.core.tables import choice_table, feature_table
from subsetlab.core.tables import table as sheet
from subsetlab.core.tables.choice_table import read_choices, read_sets
from subsetlab.core.tables.feature_table import feature_values, read_features
from subsetlab.core.tables.numerals import NumberError, parse_numbers

FEATURES = "item,size,price\n007,0.5,1200\ncafé,-1.25,3\nNA,2,40\n"
CHOICES = "trial,item,selected\n1,007,1\n1,café,0\n2,NA,0\n2,007,1\n"


def upload(content, name="table.csv"):
    return name, content if isinstance(content, bytes) else content.encode()


def trials_in(text, read=read_choices):
    trials = read(upload(text), read_features(upload(FEATURES)).items).trials
    return [(*each.key, each.example.shown, set(each.example.picked)) for each in trials]


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for title, text in sheets.items():
            cells = pd.read_csv(io.StringIO(text), dtype={"item": str}, na_filter=False)
            cells.to_excel(writer, sheet_name=title, index=False, startrow=1, startcol=1)
    return content.getvalue()


SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "workbook": lambda text: workbook(about="A study\nof prices", data=text),
    "one workbook for both": lambda text: workbook(choices=CHOICES, features=FEATURES),
    "other tools' names": lambda text: (
        text.replace("item", "alt").replace("trial", "chid").replace("selected", "choice")
    ),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac lines": lambda text: text.replace("\n", "\r"),
    "decomposed": lambda text: text.replace("é", "e\u0301"),
    "wide digits": lambda text: text.replace("\n1,007", "\n１,007"),
    "whole numbers with a point": lambda text: text.replace("\n1,007", "\n1.0,007"),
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
    assert (table.items.names, table.columns) == (("007", "café", "NA"), ("size", "price"))
    assert table.values.tolist() == [[0.5, 1200], [-1.25, 3], [2, 40]]
    assert trials_in(saved(CHOICES)) == [("1", (0, 1), {0}), ("2", (2, 0), {0})]


@pytest.mark.parametrize(
    ("yes", "no"),
    [("TRUE", "FALSE"), ("yes", "No"), ("1.0", "0.0"), ("WAHR", "FALSCH"), ("x", "")],
)
def test_answers(yes, no):
    text = f"trial,item,selected\n1,007,{yes}\n1,NA,{no}\n"
    assert trials_in(text) == [("1", (0, 2), {0})]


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
        (["4.5-", "ja"], [-4.5, 1]),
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
        ("item,a\nx,inf\ny,1\n", "row 2: “inf” in column “a” is not a number"),
        ("item,a\nx,1_0\ny,1\n", "is not a number"),
        ("item,a\nx,nan\n", "no column beside “item” holds numbers"),
        ("item,a\n" + "x,1\n" * 60 + "y,1,2,3\n", "row 62: there are more cells"),
        ('item,a\nw,0\n"x,1\ny,2\nz",3\n', "row 3: a quotation mark"),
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
        (b"PK\x03\x04....", "could not be read as a workbook"),
        (bytes(range(256)), "not a table"),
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
        (
            "trial,item,selected\n1,007,1\n1,007,0\n",
            "row 3: .* add a “participant” or “block” column",
        ),
        ("participant,trial,item,selected\np,1,007,1\n,1,NA,0\n", "row 3: the participant"),
        ("trial,item,selected\n1,007,1\n#REF!,NA,0\n", "row 3: the trial is “#REF!”"),
        ("trial,item,selected\n1,0\x0007,1\n", "damaged"),
        ("trial,item,selected\n1,007,1\n1,,1\n", "row 3: the item is empty"),
        ("trial,shown,selected\n1,007;NA,café\n", "row 2: “café” is selected, but is not among"),
        ("trial,shown,selected\n1,007;tea,007\n", "row 2: item “tea” is not in"),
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
    assert (table.items.names, table.columns) == (("x", "y"), ("a",))
    assert "row 4" in table.notes[0] and "“remark”" in table.notes[1]
    assert read_features(upload("item,a\nShell,1\nBP,2\nTotal,9\n")).items.names[-1] == "Total"


SIZES = [0.5, 1.5, 4.0, 2.5, 3.0, 1.0, 0.25, 2.0, 3.5, 5.0]
TEN = pd.DataFrame({"item": list("abcdefghij"), "size": SIZES, "price": range(30, 0, -3)})
CLEAN = TEN.to_csv(index=False)
DECORATED = {
    "index named by R": (TEN.to_csv(index_label="X"), "“X”"),
    "index saved twice": (TEN.reset_index(names="Unnamed: 0").to_csv(), "“Unnamed: 0”"),
    "sorted index": (TEN.set_axis([7, 2, 9, *range(10, 17)]).to_csv(index_label="X"), "“X”"),
    "counter at the end": (TEN.assign(entry=range(1, 11)).to_csv(index=False), "“entry”"),
    "the answer": (TEN.assign(selected=[0, 1] * 5).to_csv(index=False), "“selected”"),
    "row names": (CLEAN.replace("item", ""), ""),
    "row names under a title": (",Prices\n" + CLEAN.replace("item", ""), ""),
    "row names with no heading": (CLEAN.replace("item,", ""), ""),
    "units": (CLEAN.replace("\na,", "\n,cm,€\na,"), "row 2"),
    "descriptions and units": (CLEAN.replace("\na,", "\n,Size,Price\n,cm,€\na,"), "rows 2, 3"),
    "a second id": (TEN.assign(ID=range(910, 10, -90)).to_csv(index=False), "“ID”"),
    "units with a label": (CLEAN.replace("\na,", "\n[unit],[cm],\na,"), "row 2"),
    "totals and a footnote": (CLEAN + ",23.25,165\nMean,2.33,16.5\nSource: a shop\n", "12, 13, 14"),
}


@pytest.mark.parametrize(("text", "note"), DECORATED.values(), ids=DECORATED)
def test_what_is_no_feature_is_left_out_and_said_to_be(text, note):
    table = read_features(upload(text))
    assert (table.items.names, table.columns) == (tuple(TEN["item"]), ("size", "price"))
    assert np.array_equal(table.values, TEN[["size", "price"]])
    assert len(table.notes) == bool(note) and note in "".join(table.notes)


def test_gaps_are_filled_with_the_mean_and_named():
    table = read_features(upload("item,a,b\nx,1,\ny,NA,3\nz,2,5\n"))
    assert table.values.tolist() == [[1, 4], [1.5, 3], [2, 5]]
    assert "“b” in row 2, “a” in row 3" in table.notes[0]


def test_categories_become_features_and_carry_over_to_another_table():
    text = "item,a=b,name\nw,red,Al\nx,Red ,Bo\ny,x=1,Cy\nz,x=1,Di\n"
    table = read_features(upload(text))
    assert table.columns == ("a=b=red", "a=b=x=1")
    assert table.values.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    new = "item,A=B\np,RED\nq,pink\n"
    later = read_features(upload(new), table.columns)
    assert later.values.tolist() == [[1, 0], [0, 0]] and "pink" in later.notes[0]
    assert np.array_equal(
        feature_values(pd.read_csv(io.StringIO(new)), table.columns, ""), later.values
    )


@pytest.mark.parametrize(("second_price", "rows"), [(3, 3), (9, 4)])
def test_a_long_table_is_both_tables(second_price, rows):
    long = upload(
        "id,chid,alt,price,income,position,choice\n"
        f"p,1,bus,3,70,1,1\np,1,car,5,70,2,0\nq,1,air,8,20,1,1\nq,1,bus,{second_price},20,2,0\n"
    )
    table = read_features(long)
    assert table.columns == ("price",) and len(table.values) == rows
    first, second = (trial.example for trial in read_choices(long, table.items).trials)
    assert table.values[[*first.shown, *second.shown], 0].tolist() == [3, 5, 8, second_price]
    assert (first.person, first.picked, second.person, second.picked) == ("p", {0}, "q", {2})


@pytest.mark.parametrize(
    "text",
    [
        "trial,item,selected,rt\n,,,2.4\n1,007,1,\n1,café,0,\n2,,,\n2,NA,0,\n2,007,1,\n",
        CHOICES + "Total,,2\n",
        CHOICES + ",Sum,2\n",
        "rt,trial,item,selected\n,1,007,1\n,1,café,0\n,2,NA,0\n,2,007,1\nTotal,6,,2\n",
        "trial,item,selected,day\n1,007,1,\n1,café,0,Monday\n2,NA,0,\n2,007,1,\n",
        "chid,alt,choice\n1,007,007\n1,café,007\n2,NA,007\n2,007,007\n",
        'trial,item,selected\n1,"007, café",007\n2,"NA, 007",007\n',
        CHOICES.replace("\n2,NA", "\n1 Total,,1\n2,NA"),
        'trial,shown,selected\n1,"007, café",007\n2,"NA, 007",007\n',
        "shown,selected\n007|café,007\nNA 007,007\n",
        "trial;items;chosen\n1;['007', 'café'];['007']\n2;['NA', '007'];['007']\n",
        'trial,shown,selected\nN,Saw,Pick\n{},"{""ImportId"":1}",{}\n1,007;café,007\n2,NA;007,007',
        # What a picture shows is not who saw it.
        "trial,item,selected,subject\n1,007,1,spy\n2,NA,0,map\n1,café,0,map\n2,007,1,spy\n",
    ],
)
def test_choices_as_other_tools_write_them(text):
    assert trials_in(text) == trials_in(CHOICES)


@pytest.mark.parametrize("cell", ["", "[]", "none"])
def test_an_empty_list_picks_nothing(cell):
    assert trials_in(f"trial,shown,selected\n1,007;NA,{cell}\n") == [("1", (0, 2), set())]


@pytest.mark.parametrize("column", ["subject", "Subject_ID", "block", "blocks.thisRepN", "rater"])
def test_trial_numbers_may_restart(column):
    text = f"trial,item,selected,{column}\n1,007,1,a\n1,café,0,a\n1,NA,1,b\n1,007,0,b\n"
    assert trials_in(text) == [("a", "1", (0, 1), {0}), ("b", "1", (2, 0), {2})]


def test_a_participant_called_max_is_no_row_of_totals():
    assert trials_in("participant,shown,selected\nMax,007;NA,NA\n") == [("Max", "1", (0, 2), {2})]


def test_blocks_may_each_have_their_own_items():
    rows = ["1,1,a,1", "1,1,b,0", "2,1,c,1", "2,1,d,0"]
    text = "subject,block,trial,item,selected\n" + "".join(f"{p},{r}\n" for p in "pq" for r in rows)
    trials = read_choices(upload(text), read_features(upload(CLEAN)).items).trials
    assert [trial.example.shown for trial in trials] == [(0, 1), (2, 3)] * 2


def test_whole_coordinates_and_categories_of_a_few_items_are_features():
    table = read_features(upload("x,y,item,kind\n3,1,a,inn\n7,5,b,farm\n1,2,c,inn\n"))
    assert table.columns == ("x", "y", "kind=farm", "kind=inn")


def test_a_restart_that_no_column_explains_is_pointed_out():
    text = "trial,item,selected\n1,a,1\n1,b,0\n2,a,1\n2,c,0\n1,d,1\n1,e,0\n"
    [note] = read_choices(upload(text), read_features(upload(CLEAN)).items).notes
    assert "starts again in row 6" in note


@settings(max_examples=25)
@given(st.text("aé€ßÄ°’", min_size=1), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_text_is_decoded_as_it_was_saved(name, encoding):
    content = f"item,a\nx{name}x,1\n".encode(encoding)
    assume(encoding != "cp1252" or "\ufffd" in content.decode(errors="replace"))
    assert read_features(upload(content)).items.names == (f"x{name}x",)


def test_a_frame_is_written_with_a_mark_and_empty_gaps():
    frame = pd.DataFrame({"F1 ≥": [0.5, None], "n": pd.array([None, 2], "Int64"), "id": "=x"})
    assert frame_csv(frame).decode() == "\ufeffF1 ≥,n,id\r\n0.5,,'=x\r\n,2,'=x\r\n"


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
        (sheet, "MAX_CELLS", 5),
        (sheet, "MAX_ROW_BYTES", 10),
        (feature_table, "MAX_ITEMS", 2),
        (feature_table, "MAX_CELLS", 5),
        (choice_table, "MAX_TRIAL_SIZE", 1),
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
    assert dict(zip(table.items.names, table.values[:, 0], strict=True)) == values


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_numbers([text], marks[1])[0] == hundredths / 100


@given(st.text("0123456789.,' -+eE%()$_", max_size=10), st.sampled_from([".", ",", ""]))
def test_any_cell_is_a_finite_number_or_an_error(cell, marks):
    try:
        values = parse_numbers(["1", cell], marks)
    except NumberError as error:
        assert error.position == 1
    else:
        assert np.isfinite(values).all() and any(map(str.isdigit, cell))


def test_damaged_files_are_read_or_refused_but_never_crash():
    rng, features = np.random.default_rng(0), read_features(upload(FEATURES))
    pieces = [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"\x81", b"e9", b"item"]
    outcomes = set()
    for turn in range(200):
        content = bytearray((FEATURES if turn % 2 else CHOICES).encode())
        for start in rng.integers(len(content), size=rng.integers(1, 4)):
            content[start : start + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        try:
            if turn % 2:
                assert np.isfinite(read_features(upload(bytes(content))).values).all()
            else:
                assert read_choices(upload(bytes(content)), features.items).trials
            outcomes.add("read")
        except InputError as error:
            assert str(error).startswith("table.csv")
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
