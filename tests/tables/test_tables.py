import codecs
import csv
import io
import zipfile

import numpy as np
import openpyxl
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
from subsetlab.core.tables.numerals import number, numbers
from subsetlab.core.tables.table import ReadOptions, read_columns

FEATURES = "item,size,price\n007,0.5,1200\ncafé,-1.25,3\nNA,2,40\n"
CHOICES = "trial,item,selected\n1,007,1\n1,café,0\n2,NA,0\n2,007,1\n"


def upload(content, name="table.csv"):
    return name, content if isinstance(content, bytes) else content.encode()


def options(**given):
    flags = {name: f"--{name}" for name in ("decimal", "sheet", "column", "keep", "ignore")}
    return ReadOptions(**given, labels=flags)


def features_in(content, columns=None, **given):
    return read_features(upload(content), columns, options(**given))


ITEMS = features_in(FEATURES).items


def trials_in(text, read=read_choices, **given):
    trials = read(upload(text), ITEMS, options(**given)).trials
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
        (["−2", "12%"], [-2, 0.12]),
        (["1,5E-03", "3 €"], [0.0015, 3]),
        (["TRUE", "(4.5)"], [1, -4.5]),
        (["4.5-", "ja"], [-4.5, 1]),
    ],
)
def test_other_cells_settle_what_a_mark_means(cells, expected):
    table = read_features(upload(f"item;a\nx;{cells[0]}\ny;{cells[1]}\n"))
    assert table.values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"), [("1.200", 1.2, 1200), ("1,200", 1200, 1.2)]
)
@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_mark_that_may_group_thousands_is_refused(cell, with_point, with_comma, separator):
    text = f"item;price\nx;950\ny;{cell}\n".replace(";", separator)
    with pytest.raises(InputError, match=r"row 3: .*“price”.* may group thousands.*--decimal"):
        features_in(text)
    assert features_in(text, decimal=".").values[:, 0].tolist() == [950, with_point]
    assert features_in(text, decimal=",").values[:, 0].tolist() == [950, with_comma]


@pytest.mark.parametrize(
    ("rows", "value"),
    [("x;1.200;0,5\ny;950;1", 1200), ("x;1.200;0.5\ny;950;1", 1.2), ("x;1.200;2\ny;3.456;1", 1.2)],
)
def test_a_mark_that_its_own_column_does_not_settle_is_announced(rows, value):
    table = features_in(f"item;a;b\n{rows}")
    assert table.values[0, 0] == value
    assert f"“1.200” in “a” as {value}" in table.notes[0] and "--decimal" in table.notes[0]


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, prices in sheets.items():
        book.create_sheet(title)
        for row in [("item", "price"), *zip("xy", prices, strict=True)]:
            book[title].append(row)
    return book


def test_only_a_workbooks_text_can_be_ambiguous():
    table = features_in(saved(book_of(a=[1.234, 950])), decimal=",")
    assert (table.values[:, 0].tolist(), table.notes) == ([1.234, 950], ())
    with pytest.raises(InputError, match="may group thousands"):
        features_in(saved(book_of(a=["1.234", 950])))


def test_the_visible_sheet_is_read_and_two_of_them_need_a_name():
    book = book_of(draft=[1, 2], final=[3, 4])
    with pytest.raises(InputError, match=r"“draft”, “final”.*--sheet"):
        features_in(saved(book))
    assert features_in(saved(book), sheet=["final"]).values[0, 0] == 3
    book.active, book["draft"].sheet_state = 1, "hidden"
    assert features_in(saved(book)).values[0, 0] == 3
    assert features_in(saved(book), sheet=["draft"]).values[0, 0] == 1
    with pytest.raises(InputError, match="no sheet called “fnal”"):
        features_in(saved(book), sheet=["fnal"])


@pytest.mark.parametrize("cell", ["BF1048576", "B1048576", "XFD1000"])
def test_a_stray_cell_is_refused_before_the_sheet_is_read(cell, monkeypatch):
    book = book_of(a=[1, 2])
    book["a"][cell].number_format = "0%"  # a format alone is harmless
    assert len(features_in(saved(book)).values) == 2
    book["a"][cell] = "x"
    monkeypatch.delattr(pd, "read_excel")
    with pytest.raises(LimitError, match=cell):
        features_in(saved(book))


def test_a_stray_cell_in_open_document():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table table:name="a"><table:table-row table:number-rows-repeated="1048000"/>'
            '<table:table-row><table:table-cell office:value-type="float" office:value="1"/>',
        )
    with pytest.raises(LimitError, match="below row 1,048,000"):
        features_in(content.getvalue())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a\nx,1\n\ny,red\n", "row 4: “red” in column “a” is not a number"),
        ("item,a\nx,inf\ny,1\n", "row 2: “inf” in column “a” is not a number"),
        ("item,a\nx,1_0\ny,1\n", "is not a number"),
        ("item,a\nx,nan\n", "no column beside “item” holds numbers"),
        ("item,a\n" + "x,1\n" * 60 + "y,1,2,3\n", "line 62, saw 4. Name every column"),
        ('item,a\nw,0\n"x,1\ny,2\nz",3\n', "row 3: a quotation mark"),
        ("item,a\nx,1e99\n", "beyond the limit"),
        ('item,a\nx,"1,234"\ny,5\n', "row 2: .* may group thousands"),
        ("item;a\nx;1,234\ny;0,5\nz;0.5\n", "row 4: .* not a number with a decimal comma"),
        ("item,a\nx,0,5\n", "row 2: .* no name.* the separator"),
        ("item,a\nx,1\nx,2\n", "row 3: item “x” is already in row 2"),
        ("item,a\n,1\n", "no rows of data: no item"),
        ("item,a,a\nx,1,2\n", "row 1: two columns"),
        ("item,,b\nx,1,2\n", "row 2: .* no name"),
        ('item,a\n"x,1\ny,2\n', "inside string.* a pair of quotes"),
        ("name,a\nx,1\n", "no column called “item”"),
        ("name,kind,a\nw,text,1\nx,image,2\ny,text,3\n", "no column called “item”"),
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
    assert "“remark”" in table.notes[0] and "row 4" in table.notes[1]
    assert read_features(upload("item,a\nShell,1\nBP,2\nTotal,9\n")).items.names[-1] == "Total"


SIZES = [0.5, 1.5, 4.0, 2.5, 3.0, 1.0, 0.25, 2.0, 3.5, 5.0]
TEN = pd.DataFrame({"item": list("abcdefghij"), "size": SIZES, "price": range(30, 0, -3)})
CLEAN = TEN.to_csv(index=False)
DECORATED = {
    "index named by R": (TEN.to_csv(index_label="X"), "“X”"),
    "index saved twice": (TEN.reset_index(names="Unnamed: 0").to_csv(), "“Unnamed: 0”"),
    "sorted index": (TEN.set_axis([7, 2, 9, *range(10, 17)]).to_csv(index_label="X"), "“X”"),
    "the answer": (TEN.assign(selected=[0, 1] * 5).to_csv(index=False), "“selected”"),
    "row names": (CLEAN.replace("item", ""), ""),
    "units": (CLEAN.replace("\na,", "\n,cm,€\na,"), "row 2"),
    "descriptions and units": (CLEAN.replace("\na,", "\n,Size,Price\n,cm,€\na,"), "rows 2, 3"),
    "a second id": (TEN.assign(ID=range(910, 10, -90)).to_csv(index=False), "“ID”"),
    "units with a label": (CLEAN.replace("\na,", "\n[unit],[cm],\na,"), "row 2"),
    "totals and a footnote": (CLEAN + ",23.25,165\nSource: a shop\n", "rows 12, 13"),
    "means": (CLEAN + "Mean,2.33,16.5\n", "row 12"),
    "mostly empty": (TEN.assign(stars=[1, 4] + [None] * 8).to_csv(index=False), "80% empty"),
}


@pytest.mark.parametrize(("text", "note"), DECORATED.values(), ids=DECORATED)
def test_what_is_no_feature_is_left_out_and_said_to_be(text, note):
    table = read_features(upload(text))
    assert (table.items.names, table.columns) == (tuple(TEN["item"]), ("size", "price"))
    assert np.array_equal(table.values, TEN[["size", "price"]])
    assert len(table.notes) == bool(note) and note in "".join(table.notes)


@pytest.mark.parametrize("name", ["size", "row", "position", "case", "available"])
def test_a_feature_is_not_dropped_for_its_name_or_for_counting_up(name):
    text = TEN[["item", "price"]].assign(**{name: range(1, 11)}).to_csv(index=False)
    table = features_in(text)
    assert table.columns == ("price", name) and "--ignore" in table.notes[0]
    assert features_in(text, ignore=[name.upper()]).columns == ("price",)


def test_what_was_left_out_can_be_kept():
    text = TEN.assign(stars=[1, 4] + [None] * 8).to_csv(index_label="X")
    assert "--keep" in features_in(text).notes[-1]
    columns = features_in(text, keep=["x", "stars"]).columns
    assert columns == ("X", "size", "price", "stars")
    with pytest.raises(InputError, match=r"“stars”, which is 80% empty.*--keep"):
        features_in(text, columns)
    assert features_in(text, columns, keep=["stars"]).values[-1, -1] == 2.5


def test_NA_is_a_category_among_codes_and_a_gap_among_words():
    rows = zip("uvwxyz", ["EU", "NA", "AS"] * 2, ["red", "NA", "blue"] * 2, strict=True)
    text = "item,region,colour\n" + "\n".join(map(",".join, rows))
    columns = features_in(text).columns
    assert columns == ("region=AS", "region=EU", "region=NA", "colour=blue", "colour=red")
    later = features_in("item,region,colour\nx,NA,red\n", columns)
    assert later.values.tolist() == [[0, 0, 1, 0, 1]]
    with pytest.raises(InputError, match="keep_default_na"):
        feature_values(pd.read_csv(io.StringIO(text)), columns, "")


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


LONG = "1,bus,1,3,1\n1,car,0,5,{}\n2,car,1,5,{}\n2,bus,0,3,1\n"


def long_table(text, **given):
    """The features' names, and each trial as its person, the items shown and those picked."""
    table = features_in(text, **given)
    name = table.items.names.__getitem__
    examples = (
        each.example for each in read_choices(upload(text), table.items, options(**given)).trials
    )
    return table.columns, [
        (x.person, [*map(name, x.shown)], [*map(name, x.picked)]) for x in examples
    ]


BUS_THEN_CAR = [("", ["bus", "car"], ["bus"]), ("", ["car", "bus"], ["car"])]


@pytest.mark.parametrize("trial", ["obsID", "case", "chid", "id"])
@pytest.mark.parametrize("place", ["row", "position"])
def test_a_place_is_a_feature_if_each_item_keeps_its_own(trial, place):
    header = f"{trial},alt,choice,price,{place}\n"
    assert long_table(header + LONG.format(2, 2)) == (("price", place), BUS_THEN_CAR)
    assert long_table(header + LONG.format(2, 3)) == (("price",), BUS_THEN_CAR)


@pytest.mark.parametrize("column", ["avail", "AV", "available", "availability"])
def test_an_item_that_was_not_on_offer_is_not_in_the_set(column):
    text = f"id,alt,choice,price,{column}\n" + LONG.format(1, 1)
    assert long_table(text + "2,air,0,,0\n2,,0,4,0\n") == (("price",), BUS_THEN_CAR)
    with pytest.raises(InputError, match=r"row 6: .* 1 for a pick.*--keep"):
        long_table(text + "2,air,1,9,0\n")
    assert long_table(text + "2,air,1,9,0\n", keep=[column])[0] == ("price", column)


def test_a_studys_long_table_has_a_set_for_each_choice():
    text = (
        "participant,trial,id,chid,alt,choice,available,position,item,price\n"
        "Zoé,1,1,1,1,1,1,1,bus,3\nZoé,1,1,1,2,0,1,3,car,5\nZoé,1,1,1,3,0,0,0,,4\n"
        "Zoe\u0301,1,1,2,1,1,1,2,air,9\nZoe\u0301,1,1,2,2,0,1,3,car,5\n"
        "Kim,1,2,3,1,1,1,1,car,5\nKim,1,2,3,2,0,1,2,bus,3\n"
    )
    assert long_table(text) == (
        ("price",),
        [
            ("Zoé", ["bus", "car"], ["bus"]),
            ("Zoé", ["air", "car"], ["air"]),
            ("Kim", ["car", "bus"], ["car"]),
        ],
    )


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("shown,selected\n[007|NA],[007]\n[007|NA],null\n[007|NA],\n[café],[]\n", "rows 3, 4"),
        ("shown,selected\n007|NA,007\n007|NA,null\ncafé,\n", "row 3"),
        ("trial,item,selected\n1,007,1\n1,NA,0\n2,007,null\n2,NA,null\n3,café,0\n", "rows 4, 5"),
        ("trial,item,selected\n1,007,1\n1,NA,0\n2,007,\n2,NA,\n3,café,0\n", "rows 4, 5"),
        ("trial,item,selected\n1,007,x\n1,NA,\n2,007,null\n2,NA,null\n3,café,\n", "rows 4, 5"),
    ],
)
def test_a_trial_without_an_answer_is_left_out_and_said_to_be(text, rows):
    assert [trial[1:] for trial in trials_in(text)] == [((0, 2), {0}), ((1,), set())]
    assert f"{rows} of table.csv: no answer" in "".join(read_choices(upload(text), ITEMS).notes)


@pytest.mark.parametrize(
    ("text", "flag", "given"),
    [
        (CHOICES.replace("trial", "screen"), "--column", {"column": {"trial": "Screen"}}),
        (
            "trial,image,alt,selected\n1,007,1,1\n1,café,2,0\n2,NA,1,0\n2,007,2,1\n",
            "“image”, “alt” could each be.*--column",
            {"column": {"item": "image"}},
        ),
        (
            "trial,item,selected,day\n1,007,1,\n1,café,0,Monday\n2,NA,0,\n2,007,1,\n",
            "--ignore",
            {"ignore": ["day"]},
        ),
        (  # What a picture shows is not who saw it.
            "trial,item,selected,subject\n1,007,1,spy\n2,NA,0,map\n1,café,0,map\n2,007,1,spy\n",
            "--ignore",
            {"ignore": ["subject"]},
        ),
    ],
)
def test_ambiguous_choices_name_the_option_that_settles_them(text, flag, given):
    with pytest.raises(InputError, match=flag):
        trials_in(text)
    assert trials_in(text, **given) == trials_in(CHOICES)


def test_any_columns_can_be_read_as_text():
    frame, _ = read_columns(upload("Labels\n PATH ;Is cat\n'=a.jpg;007\n\nb.jpg;\n"), ["path"])
    assert frame.to_dict() == {"path": {3: "=a.jpg", 5: "b.jpg"}, "Is cat": {3: "007", 5: ""}}


@pytest.mark.parametrize(
    "text",
    [
        "trial,item,selected,rt\n,,,2.4\n1,007,1,\n1,café,0,\n2,,,\n2,NA,0,\n2,007,1,\n",
        CHOICES + "Total,,2\n",
        CHOICES + ",Sum,2\n",
        "rt,trial,item,selected\n,1,007,1\n,1,café,0\n,2,NA,0\n,2,007,1\nTotal,6,,2\n",
        "chid,alt,choice\n1,007,007\n1,café,007\n2,NA,007\n2,007,007\n",
        CHOICES.replace("\n2,NA", "\n1 Total,,1\n2,NA"),
        'trial,shown,selected\n1,"007, café",007\n2,"NA, 007",007\n',
        "shown,selected\n007|café,007\nNA 007,007\n",
        "trial;items;chosen\n1;['007', 'café'];['007']\n2;['NA', '007'];['007']\n",
        'trial,shown,selected\nN,Saw,Pick\n{},"{""ImportId"":1}",{}\n1,007;café,007\n2,NA;007,007',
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


@pytest.mark.parametrize("column", ["subject", "block"])
def test_trial_numbers_may_restart_among_lists(column):
    text = f"{column},trial,shown,selected\na,1,007;café,007\nb,1,NA;007,NA\n"
    assert trials_in(text) == [("a", "1", (0, 1), {0}), ("b", "1", (2, 0), {2})]


def test_a_feature_with_a_block_s_name_does_not_cut_trials_up():
    text = "id,alt,choice,price,day\n" + LONG.format(2, 3)
    with pytest.raises(InputError, match=r"“day” may describe the items.*--keep"):
        long_table(text)
    assert long_table(text, keep=["day"]) == (("price", "day"), BUS_THEN_CAR)


def test_a_long_table_may_have_a_feature_called_options():
    text = "id,alt,choice,price,options\n" + LONG.format(2, 3)
    assert long_table(text) == (("price", "options"), BUS_THEN_CAR)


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
    with pytest.raises(InputError, match="no column “weight”, which the model needs"):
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
        read_choices(upload(CHOICES), features_in(FEATURES).items)


def test_formulas_stay_text_and_numbers_stay_numbers():
    content = csv_bytes(["a", "b"], [["=1+1", -0.5], [" @x", None], ["-3", np.True_]])
    rows = list(csv.reader(io.StringIO(content.decode())))
    assert rows[1:] == [["'=1+1", "-0.5"], ["' @x", ""], ["-3", "1"]]


NAMES = st.text("'=+-@ \t\n\",;#0.aé猫", min_size=1, max_size=6)


@given(NAMES)
def test_protection_is_reversible(text):
    assert unprotect(protect(text)) == text
    assert not protect(text).startswith(("=", "+", "@", "\t"))


@settings(max_examples=30)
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
    assert number(text, marks[1]) == hundredths / 100


@given(st.text("0123456789.,' -+eE%()$_", max_size=10), st.sampled_from(".,"))
def test_a_column_reads_as_its_cells_do(cell, decimal):
    value = number(cell, decimal)
    assert np.array_equal(numbers(["1", cell], decimal), [1, value], equal_nan=True)
    assert np.isnan(value) or any(map(str.isdigit, cell))


def test_damaged_files_are_read_or_refused_but_never_crash():
    rng, features = np.random.default_rng(0), read_features(upload(FEATURES))
    pieces = [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"\x81", b"e9", b"item"]
    outcomes = set()
    for turn in range(120):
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
