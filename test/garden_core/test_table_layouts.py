"""Table layouts that weather services and data frames write, and the report of unused columns."""

import datetime

import pytest

from garden_core.errors import InputError
from garden_core.tables import read_table
from garden_core.tables.day_column import DAY_COLUMNS, parse_day_indices
from garden_design.importers.builder import ImportedBedBuilder
from garden_design.importers.table import import_table

START_DATE = datetime.date(2030, 5, 1)


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (path := tmp_path / "table.csv").write_text(text)
        return read_table(path, [DAY_COLUMNS, "rain"], **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Date,Day,Rain\n2030-05-01,121,0\n2030-05-02,122,6.5\n",
        "Date,Day,Rain\nMay 1 2030,1,0\nMay 2 2030,2,6.5\n",
        "day,date,rain\n0,,0\n1,,6.5\n",
        "day,time,rain\n0,08:00,0\n1,08:00,6.5\n",
        "Day  Month  Year  Rain(mm)\n1    5      2030  0.00 \n  2\t5    2030  6.50\n",
        "# date  rain (mm)\n=====\n2030-05-01 08:00  0\n2030-05-02 08:00  6.5\n",
        "# Source: a station\n# STN,YYYYMMDD, rain\n#\n  9,20300501,  0\n  9,20300502, 6.5\n",
        ",id,rain\n2030-05-01,9,0\n2030-05-02,9,6.5\n",
        "date,rain\n05/01/2030,0\n05/02/2030,6.5\n",
        "date,rain\n01/05/2030,0\n02/05/2030,6.5\n",
        "date,rain\n,-\n2030-05-01,0\n2030-05-02,6.5\n",
    ],
)
def test_layout_gives_days_and_values(read_text, text):
    table = read_text(text)
    assert parse_day_indices(table, START_DATE).tolist() == [0, 1]
    assert table.get_floats("rain").tolist() == [0, 6.5]


def test_sparse_table_does_not_infer_date_order(read_text):
    table = read_text("date,rain\n05/01/2030,0\n06/01/2030,1\n")
    with pytest.raises(InputError, match="day-first or month-first"):
        parse_day_indices(table, START_DATE, is_daily=False)


def test_day_numbers_replace_start_date_only_if_they_count_season_days(read_text):
    text = "date,day,rain\n2030-05-20,{},0\n2030-05-22,{},0\n"
    assert parse_day_indices(read_text(text.format(3, 5)), None).tolist() == [3, 5]
    for days in (20, 22), (140, 142), (3, 4):
        with pytest.raises(InputError, match="start_date"):
            parse_day_indices(read_text(text.format(*days)), None)


def test_short_row_of_space_separated_file_is_refused(read_text):
    with pytest.raises(InputError, match="row 3: 2 cells under 3"):
        read_text("day rain et0\n0 1 4\n1   4\n")


def test_missing_value_codes(read_text):
    table = read_text("day,rain\n0,--\n1,-999.00\n2,M\n3,999\n", missing_values=("-999", "m"))
    assert str(table.get_floats("rain", optional=True).tolist()) == "[nan, nan, nan, 999.0]"


def test_unused_columns_are_reported_and_checked(read_text):
    table = read_text("year,month,day,rain,PET (mm),empty\n2030,5,1,0,4,\n")
    parse_day_indices(table, START_DATE)
    table.select_rows([True]).get_floats("rain")
    assert table.describe_columns().endswith("year, month, day, rain; did not use PET (mm).")
    table.check_unused_columns("wind", "the wind", "rename it")
    with pytest.raises(InputError, match=r"'PET \(mm\)' may hold ET0 but was not used; rename"):
        table.check_unused_columns("^pet", "ET0", "rename it")


@pytest.mark.parametrize(
    ("columns", "cells", "expected_days"),
    [
        ("Date sown,Date harvested", "2030-05-20,2030-08-01", (19, 92)),
        ("sow_day,sow_date,sowing depth", ",2030-06-01,2", (31, None)),
        ("sow_day,sow_date", "3,", (3, None)),
    ],
)
def test_bed_import_uses_date_columns(tmp_path, columns, cells, expected_days):
    (path := tmp_path / "plants.csv").write_text(f"crop,x_cm,y_cm,{columns}\nkale,30,40,{cells}\n")
    builder = ImportedBedBuilder(str(path), keys={"start_date": START_DATE})
    import_table(path, builder, None, None, False, None)
    assert (builder.plants[0]["sow_day"], builder.plants[0].get("harvest_day")) == expected_days


def test_bed_import_refuses_unused_date_column(run_cli, tmp_path):
    (path := tmp_path / "plants.csv").write_text(
        "crop,x_cm,y_cm,First harvest\nkale,30,40,2030-08-01\n"
    )
    output = run_cli("bed", "import", path, "--out", tmp_path / "bed.yaml", code=2).stderr
    assert "'First harvest' may hold the harvest_date" in output
