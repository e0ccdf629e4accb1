"""No command loses a file."""

import os
from pathlib import Path

import pytest

from garden_core.bed import load_bed
from garden_core.files import write_atomically
from garden_core.storage.season_run import SeasonConfig, SeasonRun


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bed.yaml").write_text("size_m: [1, 1]\nplants: [{species: kale, x_m: 0.5, y_m: 0.5}]\n")
    Path("t.csv").write_text("species,x_m,y_m,plant,day,radius_cm\nkale,0.5,0.5,1,20,9\n")
    Path("taught/masks").mkdir(parents=True)
    for name in "a.jpg", "taught/masks/a.png":
        Path(name).write_text("mine")
    SeasonRun.create_directory("run", load_bed("bed.yaml"), SeasonConfig()).store.close()


@pytest.mark.parametrize(
    "command",
    [
        "bed import t.csv --out t.csv",
        "bed plan bed.yaml --out bed.yaml",
        "calibrate t.csv --out run/../t.csv",
        "forecast t.csv --bed bed.yaml --out t.csv",
        "forecast --bed bed.yaml --out bed.yaml",
        "export --run run --out run/journal.sqlite",
        "perceive a.jpg --bed bed.yaml --out bed.yaml",
        "perceive a.jpg --labelled taught --masks taught/masks",
    ],
)
def test_even_force_replaces_no_input(run_cli, command):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "this input would be replaced" in run_cli(*command.split(), "--force", code=2).stderr
    assert before == {path: path.read_bytes() for path in before}


def test_what_is_not_a_file_is_not_replaced(run_cli):
    os.mkfifo("pipe")
    for out in "pipe", "":
        assert "name of a file" in run_cli("bed", "plan", "--out", out, "--force", code=2).stderr
    assert Path("pipe").is_fifo()


def test_a_link_stays_a_link_and_a_private_file_private():
    Path("t.csv").chmod(0o600)
    Path("link.csv").symlink_to("t.csv")
    write_atomically(Path("link.csv"), "new")
    assert Path("link.csv").is_symlink()
    assert (Path("t.csv").read_text(), Path("t.csv").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("bed plan --out t.csv/plan.html", "t.csv/plan.html: cannot be written"),
        ("forecast --out t.ods", "as .csv or .xlsx"),
        ("bed design --effort nan", "not a number"),
        ("survey plan t.csv --lanes 99999999999999999999", "2,000 at most"),
        ("survey map t.csv --trait day --static-sd 1e308", "not in the range"),
    ],
)
def test_invalid_options_are_reported(run_cli, command, reason):
    assert reason in run_cli(*command.split(), code=2).stderr
