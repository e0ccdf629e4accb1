import json

import numpy as np
import pytest

from garden_core.errors import InputError
from garden_core.tables import read_table
from phenotyping_planner.field.layout_file import (
    LayoutColumns,
    PlotNumbering,
    build_field,
    open_layout,
    read_coordinates,
)
from phenotyping_planner.field.readings_file import open_readings, read_readings

from test.garden_core.helpers import write_workbook
from test.phenotyping_planner.helpers import read_csv_rows, write_field_file

LAYOUT = "plot_id,row,column\na,1,1\nb,1,2\nc,2,1\nd,2,2\n"
LONG = """plot_id,row,column,trait,value,timestamp,person
a,1,1,height,10,2026-06-01 09:00:00.100-04:00,
a,1,1,colour,red,2026-06-01 09:00:01.100-04:00,
c,2,1,height,NA,2026-06-01 09:01:00.100-04:00,
d,2,2,height,12.5,2026-06-01 09:02:00.100-04:00,
"""


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="field.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_text


def load_field(path, **columns):
    return build_field(open_layout(path, LayoutColumns(**columns)), LayoutColumns(**columns))


def load_heights(path, field):
    table = open_readings(path, field, "height", LayoutColumns(), None)
    return read_readings(table, field, "height", LayoutColumns())


@pytest.mark.parametrize(
    "text",
    [
        "Trial 7,,\n\nRow,Column,Plot ID\n1,1,a\n1,2,b\n\n2,1,c\n2,2,d\n,,\n",
        "unique_id;;range;row\na;;1;1\nb;;1;2\nc;;2;1\nd;;2;2\n",
        "plot,row,pass\na,1,1\nb,1,2\nc,2,1\nd,2,2\n",
    ],
)
def test_common_layout_formats_are_parsed(write_file, text):
    field = load_field(write_file(text))
    actual = field.ids.tolist(), field.row.tolist(), field.col.tolist()
    assert actual == (list("abcd"), [1, 1, 2, 2], [1, 2, 1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAYOUT + "e,1,2\n", r"row 6: the same plot \(row and column\) as row 3"),
        (LAYOUT + "b,3,1\n", "row 6: the same plot id as row 3"),
        ("plot_id,row,col\n,1,1\n,1,2\n", "row 2, column 'plot_id': is empty"),
        (LAYOUT + "e,3.5,1\n", "row 6, column 'row': '3.5' is not whole"),
        (LAYOUT + "e,30000,1\n", "row 6: row 30000, column 1 makes the field"),
        ("plot_id,row\na,1\n", "no column 'col' or 'column'"),
    ],
)
def test_layout_error_reports_row(write_file, text, message):
    with pytest.raises(InputError, match=message):
        load_field(write_file(text))


@pytest.mark.parametrize(
    ("numbering", "grid"),
    [
        (PlotNumbering(3), [[0, 1, 2], [3, 4, 5]]),
        (PlotNumbering(3, serpentine=True, corner="top-right"), [[3, 4, 5], [2, 1, 0]]),
        (PlotNumbering(3, serpentine=True, along_lanes=True), [[0, 3, 4], [1, 2, 5]]),
    ],
)
def test_plot_numbers_map_to_grid_positions(write_file, numbering, grid):
    field = load_field(write_file("plot\n101\n102\n103\n201\n202\n203\n"), numbering=numbering)
    assert field.to_grid(np.arange(6)).tolist() == grid


def test_coordinates_parse_in_either_order(write_file):
    def parse_cell(cell, order=None):
        table = open_layout(write_file(f"row,col,geo_coordinates\n1,1,{cell}\n"), LayoutColumns())
        return read_coordinates(table, order).tolist()

    assert parse_cell("39.1;-96.6") == parse_cell("-96.6;39.1;310") == [[-96.6, 39.1]]
    assert parse_cell("52.1;5.2", "lat-lon") == parse_cell("5.2;52.1", "lon-lat") == [[5.2, 52.1]]
    with pytest.raises(InputError, match="--coordinates"):
        parse_cell("52.1;5.2")


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace("height", "Height", 1),
        "plot_id,colour,height\na,red,10\nb,,\nd,,12.5\n",
        "Row;Col;Height (cm)\n1;1;10\n2;2;12,5\n",
    ],
)
def test_field_book_export_formats_give_equal_readings(write_file, text):
    readings = load_heights(write_file(text, "export.csv"), load_field(write_file(LAYOUT)))
    assert (readings.plots.tolist(), readings.values.tolist()) == ([0, 3], [10, 12.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plot_id,height\na,10\nb,lodged\n", "row 3, column 'height': 'lodged'"),
        ("plot_id,height\na,10\na,11\n", "row 3: the same plot as row 2"),
        ("plot_id,height\na,10\nz,11\n", "row 3: plot 'z' is not in the layout"),
        ("plot_id,height,reading\na,10,quick\n", "row 2, column 'reading': 'quick' is neither"),
        (
            LONG + "a,1,1,height,30,2026-07-01 09:00:00.100-04:00,\n",
            "2026-06-01, 2026-07-01; .* --date",
        ),
        (LONG.replace("height", "hight"), "did you mean 'hight'"),
        (
            "plot_id,trait,value,Date scored\na,height,33,2026-06-01\na,height,133,2026-07-01\n",
            "'Date scored' may hold the dates",
        ),
    ],
)
def test_readings_error_reports_row(write_file, text, message):
    with pytest.raises(InputError, match=message):
        load_heights(write_file(text, "export.csv"), load_field(write_file(LAYOUT)))


def test_route_table_with_values_is_valid_map_input(run_cli, tmp_path):
    row, col = np.divmod(np.arange(80), 8)
    coordinate_columns = {"longitude": 5 + 2e-5 * col, "latitude": 52 + 3e-5 * (row + row // 5)}
    layout, out = write_field_file(tmp_path / "field.xlsx", **coordinate_columns), tmp_path / "out"
    planned = run_cli("survey", "plan", layout, "--budget", 60, "--out", out, "--json").json
    steps = read_csv_rows(out / "route.csv")
    assert len(steps) == planned["distance"] + 1 <= 61
    line, *stops = json.loads((out / "route.geojson").read_text())["features"]
    assert line["geometry"]["coordinates"][0] == pytest.approx([5, 52 - 3e-5], abs=1e-7)
    assert len(stops) == planned["stops"] == sum(step["reading"] == "static" for step in steps)

    table = read_table(layout)
    truth = dict(zip(table.texts("plot_id"), table.get_floats("height"), strict=True))
    lines = [f"{s['plot_id']},{s['reading']},{truth.get(s['plot_id'], '')}" for s in steps]
    (tmp_path / "taken.csv").write_text("\n".join(["plot_id,reading,height", *lines]))
    options = ("--trait", "height", "--covariates", "ndvi", "--genotype", "entry", "--out", out)
    mapped = run_cli("survey", "map", layout, tmp_path / "taken.csv", *options, "--json").json
    assert mapped["plots_read"] == planned["plots"]
    errors = [
        float(p["height_predicted"]) - truth[p["plot_id"]] for p in read_csv_rows(out / "map.csv")
    ]
    assert len(errors) == 80 and np.std(errors) < 0.5 * np.std(list(truth.values()))
    assert len(read_csv_rows(out / "genotypes.csv")) == 27
    assert all((out / f"{name}.png").read_bytes()[1:4] == b"PNG" for name in ("route", "map"))


def test_map_escapes_formulas_and_does_not_overwrite_files(run_cli, write_file, tmp_path):
    layout = write_file("id,row,col,$a_{/b$\n=1+1,1,1,3\n007,1,2,4\n@c,2,1,6\nd,2,2,\n", "map.csv")
    arguments = ("survey", "map", layout, "--trait", "$a_{/b$", "--out")
    run_cli(*arguments, tmp_path / "out")
    rows = read_csv_rows(tmp_path / "out" / "map.csv")
    assert [row["id"] for row in rows] == ["'=1+1", "007", "'@c", "d"]
    assert all(name.replace("_", "").isalnum() for name in rows[0])
    assert "already exists" in run_cli(*arguments, tmp_path / "out", code=2).output
    assert "input would be replaced" in run_cli(*arguments, tmp_path, "--force", code=2).output


def test_simulate_is_deterministic_and_writes_error_curves(run_cli, tmp_path):
    arguments = ("survey", "simulate", write_field_file(tmp_path / "field.csv", 12, 10), "--json")
    arguments += ("--trait", "height", "--budget", 50, "--seeds", 2)
    single_result = run_cli(*arguments, "--strategy", "maxent").json
    combined_result = run_cli(
        *arguments, "--strategy", "best", "--strategy", "maxent", "--out", tmp_path
    ).json
    assert combined_result["strategies"][1]["test_mae"] == single_result["test_mae"] > 0
    assert {"test_mae", "field_mae", "plan_s"} <= combined_result.keys()
    last = read_csv_rows(tmp_path / "error.csv")[-1]
    assert float(last["test_mae"]) == pytest.approx(single_result["test_mae"])
    assert run_cli(*arguments, "--no-pilot").json["test_mae"] != combined_result["test_mae"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("plan", "--blocked", "99"), "blocked column 99 is outside the field"),
        (("plan", "--rovers", "5"), "5 rovers need two lanes each"),
        (("plan", "--stop-cost", "nan"), "not a number"),
        (("plan", "--budget", "5", "--return-to-base"), "no unread plot is in reach"),
        (("map", "--trait", "height", "--covariates", "Height"), "both the trait and a covariate"),
        (("map", "--trait", "entry"), "row 2, column 'entry'"),
        (("run", "--trait", "height", "--world", "hardware"), "needs --plot-length-m"),
    ],
)
def test_invalid_options_exit_2_and_write_nothing(run_cli, tmp_path, arguments, message):
    layout, out = write_field_file(tmp_path / "field.csv"), tmp_path / "out"
    assert message in run_cli("survey", *arguments, layout, "--out", out, code=2).output
    assert not out.exists()


def test_layout_and_readings_sheets_are_selected_separately(run_cli, tmp_path):
    plots = [[row, col] for row in range(1, 5) for col in range(1, 4)]
    years = {
        f"y{base}": [["row", "col", "height"], *([*plot, base + n] for n, plot in enumerate(plots))]
        for base in (100, 200)
    }
    workbook_path = write_workbook(
        tmp_path / "trial.xlsx", layout=[["row", "col"], *plots], **years
    )
    arguments = ("--trait", "height", "--out", tmp_path, "--force", "--json")
    assert "columns too" in run_cli("survey", "map", workbook_path, *arguments, code=2).stderr
    (tmp_path / "genotypes.csv").write_text("of an earlier map")
    for sheets in ("y200",), ("layout", "--readings-sheet", "y200"):
        mean = run_cli("survey", "map", workbook_path, *arguments, "--sheet", *sheets).json["mean"]
        assert mean == pytest.approx(205.5, abs=1)
    assert not (tmp_path / "genotypes.csv").exists()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("map", "row, col, height; did not use Blk no."),
        ("plan", "row, col; did not use height, Blk no."),
    ],
)
def test_unused_columns_are_reported(run_cli, write_file, tmp_path, command, expected):
    rows = "".join(f"{n // 3 + 1},{n % 3 + 1},{100 + n},{n // 6}\n" for n in range(12))
    path = write_file("row,col,height,Blk no\n" + rows)
    result = run_cli("survey", command, path, "--trait", "height", "--out", tmp_path / "out")
    assert result.stderr.count("used the columns") == 1 and expected in result.stderr


def test_two_spellings_of_a_genotype_are_rejected(write_file):
    with pytest.raises(InputError, match="row 3, column 'entry': 'alpha' and 'Alpha' may be one"):
        load_field(write_file("row,col,entry\n1,1,Alpha\n1,2,alpha\n"), genotype="entry")


def test_missing_value_sentinel_is_rejected(run_cli, tmp_path):
    (tmp_path / "f.csv").write_text("row,col,height\n1,1,150\n1,2,-999\n2,1,160\n")
    result = run_cli("survey", "map", tmp_path / "f.csv", "--trait", "height", code=2)
    assert "row 3, column 'height': '-999' looks like a code" in result.stderr
