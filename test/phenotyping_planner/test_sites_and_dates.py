import numpy as np
import pytest

from garden_core.tables import write_table
from phenotyping_planner.field.layout_file import LayoutColumns, open_site_layouts

from test.phenotyping_planner.helpers import read_csv_rows

ROW, COL = np.divmod(np.arange(24) % 12, 3)
# Twelve plots, twice.
COLUMNS = {"row": ROW + 1, "col": COL + 1, "height": np.r_[30:42, 130:142]}
SITES = np.repeat(["north", "south"], 12)


@pytest.fixture
def write_columns(tmp_path):
    def write_file(columns, name="trial.csv"):
        write_table(tmp_path / name, columns, overwrite=True)
        return tmp_path / name

    return write_file


@pytest.fixture
def map_means(run_cli, tmp_path):
    def compute_means(*arguments):
        options = ("--trait", "height", "--out", tmp_path / "out", "--force", "--json")
        analyses = run_cli("survey", "map", *arguments, *options).json["analyses"]
        return {entry["site"] or entry["date"]: round(entry["mean"] - 0.5) for entry in analyses}

    return compute_means


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2027-06-01", "2027-06-02"], {"2027-06-01": 35, "2027-06-02": 135}),
        (["2027-06-01 23:50", "2027-06-02 00:10"], {None: 85}),
        (
            ["2027-06-01", "2027-06-02", "2027-07-01", "2027-07-02"],
            {"2027-06-01": 35, "2027-07-01": 135},
        ),
    ],
)
def test_each_pass_is_mapped_separately(write_columns, map_means, times, expected):
    assert (
        map_means(write_columns(COLUMNS | {"timestamp": np.repeat(times, 24 // len(times))}))
        == expected
    )


def test_date_selects_rows_of_a_wide_table(write_columns, map_means):
    path = write_columns(COLUMNS | {"date": np.repeat(["2027-06-01", "2027-07-01"], 12)})
    assert map_means(path, "--date", "2027-07-01") == {None: 135}


@pytest.mark.parametrize("long_format", [False, True])
def test_each_site_is_mapped_separately(write_columns, map_means, tmp_path, long_format):
    columns = COLUMNS | {"LOCATION": SITES, "gen": [f"G{index % 6}" for index in range(24)]}
    if long_format:
        columns |= {"trait": ["height"] * 24, "value": columns.pop("height")}
    path = write_columns(columns)
    assert map_means(path, "--genotype", "gen") == {"north": 35, "south": 135}
    assert {row["plots"] for row in read_csv_rows(tmp_path / "out" / "genotypes.csv")} == {"4"}
    assert len(read_csv_rows(tmp_path / "out" / "south" / "map.csv")) == 12
    assert map_means(path, "--site", "south") == {"south": 135}


def test_readings_find_their_site_by_plot_id(write_columns, map_means):
    layout = write_columns(COLUMNS | {"site": SITES, "plot_id": range(24)})
    readings = write_columns({"plot_id": range(24), "height": COLUMNS["height"]}, "readings.csv")
    assert map_means(layout, readings) == {"north": 35, "south": 135}
    assert map_means(layout, readings, "--site", "south") == {"south": 135}


def test_ambiguous_sites_and_traits_are_refused(run_cli, write_columns):
    path = write_columns(COLUMNS | {"site": SITES})
    assert "(north, south); choose one" in run_cli("survey", "plan", path, code=2).output
    assert "one trait" in run_cli("survey", "plan", path, "--trait=a", "--trait=b", code=2).output
    layout = write_columns({name: COLUMNS[name][:12] for name in ("row", "col")}, "layout.csv")
    assert "--site" in run_cli("survey", "map", layout, path, "--trait", "height", code=2).output
    path = write_columns(COLUMNS | {"plot_id": range(24), "trait": ["a"] * 24, "value": range(24)})
    assert "--site-column" in run_cli("survey", "map", path, "--trait", "a", code=2).output


def test_field_book_positions_are_not_sites(write_columns):
    positions = [f"39.{index:03d} ; -96.5" for index in range(24)]
    path = write_columns(COLUMNS | {"trait": ["a"] * 24, "value": range(24), "location": positions})
    assert list(open_site_layouts(path, LayoutColumns())) == [""]


def test_breedbase_layout_needs_no_options(run_cli, write_columns, tmp_path):
    path = write_columns({"plot_id": range(12), "row_number": ROW[:12], "col_number": COL[:12]})
    assert run_cli("survey", "plan", path, "--out", tmp_path, "--json").json["plots"] == 12
