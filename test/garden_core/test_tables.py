from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from garden_core.errors import InputError
from garden_core.tables import LENGTH_M, VOLUME_ML, format_csv, read_table, sources, write_table

from test.garden_core.helpers import write_workbook

CLEAN = "plant,date,radius_cm\nkale,2024-03-04,1234.5\nbeet,2024-03-25,-0.25\n"
EXPECT = ["plant", ("day", "date"), "radius"]


@pytest.fixture
def read_csv_text(tmp_path):
    def read(text, expect=()):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", expect)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").replace(",", "\t"),
        "My plants, 2024\n\n" + CLEAN.replace("\n", ",\n,,,\n") + "Total,,1234.25",
        "sep=;\nPLANT;Date;Radius (cm)\nkale;04.03.2024;1.234,5\nbeet;25.03.2024;−0,25",
        'Plant, Date, radiusMm\n"kale", 3/4/24, "12,345.0"\n beet , 3/25/24, -2.5',
        "plant;date;radius\n;;cm\nkale;4 Mar 2024;1\xa0234,5\nbeet;45376;-2,5E-1",
        "plant,Year,Month,Day,radius_cm\nkale,2024,3,4,1234.5\nbeet,2024,Mar,25,-0.25",
        "radius,plant,date\n12.345 m,kale,2024/03/04\n-2.5mm,beet,2024-03-25T08:00",
    ],
)
def test_file_variants_give_the_same_table(read_csv_text, text):
    table = read_csv_text(text, EXPECT)
    assert table.texts("plant") == ["kale", "beet"]
    assert table.get_dates(("day", "date")) == [date(2024, 3, 4), date(2024, 3, 25)]
    assert table.quantities("radius", LENGTH_M) == pytest.approx([12.345, -0.0025])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("plant", "crop"), "no column 'plant'; the columns are crop, date"),
        (CLEAN.replace("_cm", ""), r"row 2, column 'radius': .* no unit.*m, cm, mm"),
        (CLEAN.replace("_cm", " (kg)"), "the unit 'kg'"),
        (CLEAN.replace("-0.25", "big"), "row 3, column 'radius_cm': 'big' is not a number"),
        (CLEAN.replace("-0.25", "inf"), "'inf' is not a number"),
        (CLEAN.replace("-0.25", ""), "row 3, column 'radius_cm': is empty"),
        (CLEAN.replace("-0.25", "0,25"), "row 3: 4 cells under 3"),
        (CLEAN.replace("1234.5", '"1234.5'), "row 2: a quote is opened"),
        ('plant,date,radius_cm\nkale,2024-03-04,"1,234"', "may mean 1.234 or 1234"),
        ("plant;date;radius_cm;x\nkale;2024-03-04;1.234;2,5", "may mean 1.234 or 1234"),
        ("plant,date,radius_cm\nkale,3/4/2024,1", "day-first or month-first"),
        ("plant,date,radius_cm\nkale,13/4/2024,1\nkale,4/13/2024,1", "row 3.*not a day-first"),
        ("plant,date,radius_cm\nkale,4 March,1", "not a whole date"),
        ("plant,date,radius_cm,radius_mm\nkale,2024-03-04,1,1", "could each be 'radius'"),
        (CLEAN.replace("beet", "Rübe").encode("cp1252"), "row 3: not UTF-8"),
    ],
)
def test_invalid_or_ambiguous_cell_is_reported(read_csv_text, text, message):
    with pytest.raises(InputError, match=message):
        table = read_csv_text(text, EXPECT)
        table.get_dates("date"), table.quantities("radius", LENGTH_M)


def test_optional_cells_defaults_and_checks(read_csv_text):
    table = read_csv_text("id,water,n\n7,1.5,1\n\n8,NA,2.0\n7,2 mL,2.5")
    volumes = table.quantities("water", VOLUME_ML, "l", optional=True)
    assert volumes == pytest.approx([1500, np.nan, 2], nan_ok=True)
    with pytest.raises(InputError, match="row 5: the same id as row 2"):
        table.check_unique(table.texts("id"), "id")
    with pytest.raises(InputError, match=r"row 5, column 'n': '2\.5' is not whole"):
        table.get_integers("n")


def test_the_sheet_with_the_table_is_found(tmp_path):
    with Workbook(tmp_path / "t.xlsx", {"default_date_format": "m/d/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Measured on Mondays")
        sheet = book.add_worksheet("Data")
        sheet.write_row(3, 1, ["Plant", "Date", "Radius [cm]"])
        sheet.write_row(4, 1, [12, datetime(2024, 3, 4), 1.234])
    table = read_table(tmp_path / "t.xlsx", EXPECT)
    assert (table.texts("plant"), table.get_dates("date")) == (["12"], [date(2024, 3, 4)])
    assert table.get_floats("radius") == [1.234]
    assert "sheet 'Data', row 5" in str(table.make_cell_error(0, None, ""))


def test_of_two_sheets_that_fit_neither_is_picked_silently(tmp_path):
    sheets = {"old": [["n"], [1]], "blank": [["n"]], "new": [["n"], [2]]}
    with pytest.raises(InputError, match="sheet 'old': sheet 'new' has these columns too"):
        read_table(write_workbook(tmp_path / "t.xlsx", **sheets), ["n"])
    assert read_table(tmp_path / "t.xlsx", ["n"], sheet="new").get_floats("n") == [2]
    assert read_table(write_workbook(tmp_path / "t.xlsx", ["old"], **sheets), ["n"]).get_floats(
        "n"
    ) == [2]


def test_workbook_text_cells_determine_the_decimal_separator(tmp_path):
    rows = [["typed", "stored", "other"], ["1.250", 1.255, "400,5"], ["3", "2,5", ""]]
    table = read_table(write_workbook(tmp_path / "t.xlsx", data=rows))
    assert table.get_floats("stored").tolist() == [1.255, 2.5]
    with pytest.raises(InputError, match=r"may mean 1\.250 or 1250"):
        table.get_floats("typed")


def test_a_workbook_with_any_byte_changed_is_read_or_refused(tmp_path):
    clean, outcomes = write_workbook(tmp_path / "t.xlsx", data=[["n"], [1]]).read_bytes(), set()
    for offset in range(len(clean) - 700, len(clean), 3):  # its list of contents
        (tmp_path / "t.xlsx").write_bytes(clean[:offset] + b"\x99" + clean[offset + 1 :])
        try:
            outcomes.add(read_table(tmp_path / "t.xlsx").get_floats("n").item())
        except InputError:
            outcomes.add("refused")
    assert outcomes == {1, "refused"}


def test_limits_and_broken_workbooks(read_csv_text, tmp_path):
    with pytest.raises(InputError, match="rows; a table may have at most"):
        read_csv_text("a\n" + "1\n" * (sources.MAX_ROWS + 1))
    with pytest.raises(InputError, match="cells; a table may have at most"):
        read_csv_text("a,b\n" + "1,1\n" * 60 + "," * sources.MAX_CELLS)
    with Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        for row, column in (0, 0), (1, 600), (1_000_000, 0):
            sheet.write(row, column, "stray")
    with pytest.raises(InputError, match="cells; a table may have at most"):
        read_table(tmp_path / "far.xlsx")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "far.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(tmp_path / "cut.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_written_text_stays_text_and_files_are_kept(tmp_path, name):
    texts = ["=1+1", "@me", "'-x", "007", 'Köhl, "red"', "{=A1}"]
    write_table(tmp_path / name, {"plant": texts, "x": np.array([-0.1 * 3, np.nan, 1, 2, 3, 4])})
    table = read_table(tmp_path / name)
    assert table.texts("plant") == texts
    assert table.texts("x", optional=True)[:2] == ["-0.3", ""]
    with pytest.raises(InputError, match="already exists"):
        write_table(tmp_path / name, [{"plant": "kale"}])


def test_csv_has_no_formulas():
    assert format_csv([{"=a": "-b", "n": -1}]) == "'=a,n\r\n'-b,-1\r\n"


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text('ab12,;."\n\r\t-/:e \0é', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(f"a,b\n{text}".encode())
    for method_name in ("texts", "get_floats", "get_dates"):
        try:
            table = read_table(path, ["a"])
            assert len(getattr(table, method_name)("a")) == len(table)
        except InputError as error:
            assert str(path) in str(error)


def test_selected_rows_keep_their_numbers(read_csv_text):
    table = read_csv_text("trait,value\ncolour,red\nheight,3").select_rows([False, True])
    assert (table.get_floats("value"), table.row_numbers) == ([3], [3])
