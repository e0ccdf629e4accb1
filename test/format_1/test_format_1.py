"""What release 0.1.0 stored still opens, resumes, exports and replays.

The archives were written by commit 144d010 and are never regenerated.
"""

import csv
import io
import tarfile
from pathlib import Path

import pytest

from garden_core.bed import load_bed
from garden_core.records import Treatment
from garden_core.storage.season_run import SeasonRun


@pytest.fixture
def extract_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def extract_files(name):
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
            archive.extractall()

    return extract_files


def parse_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_interrupted_season_exports_its_days(extract_archive, run_cli):
    extract_archive("season")
    rows = parse_rows(run_cli("export", "--run", "season").stdout)
    assert [row["radius_m"] for row in rows[:3]] == ["0.0699", "0.0784", "0.0875"]
    assert [row["dose_ml"] for row in rows[3:6]] == ["60.0", "60.0", "30.0"]
    assert rows[8]["cut_radius_m"] == "0.2306"
    run_cli("report", "season")
    assert "small_bed" in Path("season/report.html").read_text()


def test_interrupted_season_resumes_and_its_bag_replays(extract_archive, run_cli):
    extract_archive("season")
    stored_rows = parse_rows(run_cli("export", "--run", "season").stdout)
    assert run_cli("replay", "season", "--json").json["days"] == 3

    assert run_cli("run", "--bed", "bed.yaml", "--out", "season", "--json").json["deaths"] == 0
    rows = parse_rows(run_cli("export", "--run", "season").stdout)
    assert [row for row in rows if int(row["day"]) < 3] == stored_rows
    assert {int(row["day"]) for row in rows} >= set(range(6))
    assert run_cli("replay", "season", "--json").json["days"] >= 6


def test_interrupted_survey_resumes(extract_archive, run_cli):
    extract_archive("survey")
    stored_rows = parse_rows(Path("survey/readings.csv").read_text())
    run_cli("survey", "run", "--out", "survey")
    rows = parse_rows(Path("survey/readings.csv").read_text())
    assert len(rows) > 2 * len(stored_rows)
    for row, stored_row in zip(rows, stored_rows, strict=False):
        assert row.items() >= stored_row.items()


def test_hardware_journal_keeps_its_stop_cut_and_water(extract_archive, run_cli):
    extract_archive("hardware")
    status = run_cli("gantry", "status", "--run", "hardware").stdout
    assert "Stopped: a person asked for it" in status
    assert "Cuts that wait for approval: 1" in status and "kale 2" in status
    run = SeasonRun("hardware")
    assert run.store.get_record(Treatment, 0).dose_ml.tolist() == pytest.approx([120] * 3)
    assert run.store.get_bed().gantry == load_bed("hardware.yaml").gantry
    rows = parse_rows(run_cli("export", "--run", "hardware").stdout)
    assert [row["dose_ml"] for row in rows] == ["120.0"] * 3

    assert "unlock it first" in run_cli("gantry", "approve", 1, "--run", "hardware", code=2).stderr
    run_cli("gantry", "unlock", "--run", "hardware")
    run_cli("gantry", "approve", 1, "--run", "hardware")


def test_hardware_season_continues_in_a_dry_run(extract_archive, run_cli, domain, monkeypatch):
    extract_archive("hardware")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    run_cli("gantry", "unlock", "--run", "hardware")
    arguments = ["--world", "hardware", "--bed", "hardware.yaml", "--out", "hardware", "--dry-run"]
    assert "F44" in run_cli("run", *arguments).stdout


@pytest.mark.parametrize(
    ("model", "expected_score", "expected_water_l"),
    [("training", 29.4824, 50.8875), ("thesis", 16.1581, 30.2)],
)
def test_model_scores_the_same(extract_archive, run_cli, model, expected_score, expected_water_l):
    extract_archive("training")
    arguments = ["--bed", "thesis_a", "--policy", f"{model}/policy.onnx", "--episodes", 2]
    result = run_cli("evaluate", *arguments, "--json").json
    assert result["mme_sum"] == pytest.approx(expected_score, rel=1e-3)
    assert result["water_l"] == pytest.approx(expected_water_l, rel=1e-3)


def test_training_resumes_from_its_checkpoint(extract_archive, run_cli):
    pytest.importorskip("torch")
    extract_archive("training")
    stored_model = Path("training/policy.onnx").read_bytes()
    arguments = ["--preset", "quick", "--out", "training", "--workers", 1, "--steps", 200_000]
    assert run_cli("train", *arguments, "--json").json["steps"] >= 200_000
    assert Path("training/policy.onnx").read_bytes() != stored_model
