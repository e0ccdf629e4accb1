"""`garden gantry` and the doctor's checks, on an emulated board behind a pty."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from garden_core.bed import load_bed
from garden_core.files import write_atomically
from garden_core.records import Level, Treatment
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.checks import check_gantry
from garden_gantry.config import GantryConfig
from garden_gantry.driver.ports import SerialPort
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.port_registry import get_port_directory

from test.garden_gantry.helpers import NOZZLE_SLOT, GantryFixture, make_bed_dict, make_order

EXPORT = Path(__file__).with_name("export.json")


@pytest.fixture
def bench(tmp_path, run_cli):
    path, port = tmp_path / "bed.yaml", tmp_path / "tty"
    path.write_text(json.dumps(make_bed_dict(port="tty", daily_limit_l=0.6)))
    bed = load_bed(path)
    firmware = FirmwareEmulator(
        create_mechanical_model(GantryConfig.from_bed(bed, on_hardware=True))
    )

    def run_gantry_command(*arguments, code=0):
        return run_cli("gantry", *arguments, "--bed", path, code=code)

    with closing(PtyServer(firmware, port, speed=0)):
        yield SimpleNamespace(
            gantry=run_gantry_command,
            firmware=firmware,
            mechanics=firmware.mechanics,
            bed=bed,
            path=path,
            port=port,
        )


def test_manual_watering_respects_limits(bench):
    assert bench.gantry("home", "--json").json == {"position_m": [-0.12, 0, 0.3]}
    bench.gantry("move", "--x", 0.5, "--y", 0.3)
    assert bench.mechanics.position_mm == pytest.approx((620, 300, 60), abs=0.3)
    assert bench.gantry("water", "--ml", 400, "--json").json == {"ml": 400}
    assert "leaves 100 for kale 2" in bench.gantry("water", "--ml", 150, code=2).output
    bench.gantry("move", "--x", 0.2, "--y", 0.2)
    assert "daily_limit_l leaves 200" in bench.gantry("water", "--seconds", 5, code=2).output
    assert sum(event.seconds for event in bench.mechanics.watering_events) == 8


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("move", "--x", 3, "--y", 0), "outside the gantry's travel"),
        (("move", "--x", "nan", "--y", 0), "finite"),
        (("water", "--ml", "nan"), "not a number"),
        (("water", "--ml", 501), "max_dose_ml"),
        (("water",), "either --ml or --seconds"),
    ],
)
def test_invalid_arguments_cause_no_motion(bench, arguments, reason):
    assert reason in bench.gantry(*arguments, code=2).output
    assert bench.firmware.chip.parameters[2] == 0


def test_timed_watering_needs_no_flow_rate(bench):
    bench.path.write_text(json.dumps(make_bed_dict(port="tty", flow_ml_per_s=None)))
    assert "flow_ml_per_s is missing" in bench.gantry("water", "--ml", 100, code=2).output
    assert bench.gantry("water", "--seconds", 5, "--json").json == {"seconds": 5, "ml": None}
    assert sum(event.seconds for event in bench.mechanics.watering_events) == 5


def test_stop_needs_only_port_and_persists_across_board_reset(bench, run_cli):
    run_cli("gantry", "stop", "--port", bench.port)
    assert bench.firmware.chip.locked
    assert "--bed" in run_cli("gantry", "home", "--port", bench.port, code=2).output
    assert "garden gantry unlock" in bench.gantry("home", code=1).output
    run_cli("gantry", "unlock", "--port", bench.port)
    bench.gantry("home")
    run_cli("gantry", "stop", "--port", bench.port)
    bench.firmware.chip.locked = False
    assert "garden gantry unlock" in bench.gantry("home", code=1).output
    run_cli("gantry", "unlock", "--port", bench.port)
    run_cli("gantry", "home", "--port", bench.port)


def test_invalid_bed_file_does_not_prevent_stop(bench):
    bench.path.write_text("size_m: [")
    bench.gantry("stop", "--port", bench.port, code=2)
    assert bench.firmware.chip.locked


def test_manual_watering_is_recorded_in_season_store(bench, tmp_path):
    run = SeasonRun.create_directory(tmp_path / "season", bench.bed, SeasonConfig(world="hardware"))
    bench.gantry("move", "--x", 0.5, "--y", 0.3, "--run", run.directory)
    bench.gantry("water", "--ml", 100)
    assert run.store.get_latest_record(Treatment).dose_ml.tolist() == [0, 100, 0]


def test_new_season_imports_stop_and_mounted_tool(bench, run_cli, tmp_path):
    bench.path.write_text(json.dumps(make_bed_dict(port="tty", nozzle_slot=NOZZLE_SLOT)))
    bench.mechanics.slots["nozzle"] = (10, 200, 80)
    bench.gantry("move", "--x", 0.5, "--y", 0.3)
    run_cli("gantry", "stop")
    season = (
        "--run",
        SeasonRun.create_directory(
            tmp_path / "season", bench.bed, SeasonConfig(world="hardware")
        ).directory,
    )
    assert "a person asked" in bench.gantry("home", *season, code=1).output
    run_cli("gantry", "unlock")
    assert bench.mechanics.tool == "nozzle"
    bench.gantry("home")
    assert bench.mechanics.tool == ""


def test_serial_port_is_exclusive(bench):
    with closing(SerialPort(bench.port)):
        assert "another program" in bench.gantry("home", code=1).output


def test_cuts_are_listed_approved_and_rejected(tmp_path, run_cli):
    rig = GantryFixture(tmp_path)
    rig.execute_order(make_order(cut_m=[0.06, 0.06, 0]))
    run = ("--run", rig.run.directory)
    cuts = run_cli("gantry", "status", *run, "--json").json["pending_cuts"]
    assert [cut["plant"] for cut in cuts] == ["kale 1", "kale 2"]
    assert "cut 9 is not waiting" in run_cli("gantry", "approve", 1, 9, *run, code=2).output
    run_cli("gantry", "reject", 1, *run)
    run_cli("gantry", "approve", 2, *run)
    assert [cut.plant for cut in rig.journal.list_tasks("cut", "approved")] == [1]
    assert "may not drive a real machine" in run_cli("gantry", "home", *run, code=2).output


def test_doctor_reports_board_and_missing_capabilities(bench):
    results = check_gantry(bench.bed)
    assert max(result.level for result in results) == Level.WARNING
    text = " ".join(result.text for result in results)
    assert "genesisK16" in text and "no camera" in text and "no soil probes" in text
    unconfigured_results = check_gantry(load_bed("thesis_a"), bench.port.with_name("absent"))
    errors = " ".join(result.text for result in unconfigured_results if result.level == Level.ERROR)
    assert "travel_m is missing" in errors and "no such port" in errors


def test_imported_section_is_valid_hardware_config(run_cli, tmp_path):
    text = run_cli("gantry", "import", EXPORT).stdout
    assert "example.org" not in text and "# cutter:" in text
    plants = "plants: [{species: kale, x_m: 0.4, y_m: 0.3}]"
    (path := tmp_path / "bed.yaml").write_text(
        f"size_m: [2.7, 1.2]\n{plants}\n{text}  daily_limit_l: 5\n"
    )
    machine = GantryConfig.from_bed(load_bed(path), on_hardware=True)
    assert (machine.travel_m, machine.safe_height_m) == ((2.7, 1.2, 0.4), 0.4)
    assert [machine.parameters[key] for key in (65, 74, 18)] == [400, 800, 0]
    assert machine.tools["nozzle"].slot_exit == pytest.approx((0.112, 0.2, 0.14))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[]", "no firmware_config"),
        ("{", "not JSON"),
        ('{"firmware_config": {"movement_step_per_mm_x": 6.9}}', "whole steps per mm"),
        ('{"firmware_config": {"movement_max_spd_x": NaN}}', "not a usable number"),
        ('{"firmware_config": {"a": 1}, "points": [{"x": "?"}]}', "points > 0 > x"),
    ],
)
def test_invalid_export_reports_reason(run_cli, tmp_path, text, reason):
    (path := tmp_path / "export.json").write_text(text)
    assert reason in run_cli("gantry", "import", path, code=2).output


def create_season(bench, directory):
    return SeasonRun.create_directory(
        directory, bench.bed, SeasonConfig(world="hardware")
    ).directory


def test_stop_tool_and_water_count_survive_deleted_run(bench, run_cli, tmp_path):
    bench.path.write_text(json.dumps(make_bed_dict(port="tty", nozzle_slot=NOZZLE_SLOT)))
    bench.mechanics.slots["nozzle"] = (10, 200, 80)
    bench.gantry("move", "--x", 0.5, "--y", 0.3, "--run", create_season(bench, tmp_path / "old"))
    bench.gantry("water", "--ml", 400)
    run_cli("gantry", "stop")
    shutil.rmtree(tmp_path / "old")

    assert run_cli("gantry", "status", "--json").json["tool"] == "nozzle"
    season = ("--run", create_season(bench, tmp_path / "new"))
    assert "a person asked" in bench.gantry("home", *season, code=1).output
    run_cli("gantry", "unlock")
    bench.gantry("move", "--x", 0.5, "--y", 0.3, *season)
    assert "too much" in bench.gantry("water", "--ml", 400, code=2).output


def test_stop_applies_under_every_name_of_the_port(bench, run_cli, tmp_path):
    (alias := tmp_path / "by-id").symlink_to(bench.port)
    run_cli("gantry", "stop", "--port", alias)
    assert "a person asked" in bench.gantry("home", code=1).output


def test_stop_in_format_1_journal_reaches_next_season(bench, tmp_path):
    old_run = SeasonRun(create_season(bench, tmp_path / "old"))
    GantryStore(old_run.store).record_stop("an old reason")
    entry = json.dumps({"port": str(bench.port), "run": str(old_run.directory)})
    write_atomically(get_port_directory(bench.port).with_suffix(".json"), entry)
    season = ("--run", create_season(bench, tmp_path / "new"))
    assert "an old reason" in bench.gantry("home", *season, code=1).output
    bench.gantry("unlock", *season)
    bench.gantry("home", "--run", old_run.directory)


def test_changed_home_position_is_not_mistaken_for_obstacle(bench):
    bench.gantry("home")
    bench.path.write_text(
        json.dumps(
            make_bed_dict(
                port="tty",
                home_m=[-0.1, 0, 0.45],
                cutter=None,
                safe_height_m=None,
                water_height_m=None,
            )
        )
    )
    assert bench.gantry("home", "--json").json == {"position_m": [-0.1, 0, 0.45]}
