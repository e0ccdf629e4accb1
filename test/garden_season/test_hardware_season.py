"""A hardware season's schedule, outages and fallbacks, against emulated firmware."""

import datetime
import shlex
import sys
import time

import numpy as np
import pytest

from garden_bags.nodes.recorder_node import RecorderNode
from garden_bringup.season_runner import reserve_ros_domain
from garden_core.bed import bed_from_dict, bed_to_yaml
from garden_core.errors import InputError
from garden_core.records import Alert, Day, Level, Plan, Treatment
from garden_core.storage import disk_space
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_gantry.nodes.gantry_node import GantryNode
from garden_runtime.node_container import NodeContainer
from garden_season import notifier
from garden_season.channels import CommandChannel
from garden_season.nodes import season_node
from garden_season.nodes.season_node import SeasonNode
from garden_season.season_setup import prepare_run

from test.garden_gantry.helpers import make_bed_dict

FIXED_DOSE_ML = 120


def make_hardware_bed(tmp_path, hours_into_the_day=1, days_old=0, **keys):
    """Return a bed with no cutter, camera or probe, whose day started `hours_into_the_day` ago."""
    day_start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=hours_into_the_day)
    gantry_keys = make_bed_dict(port=tmp_path / "tty", cutter=None, fixed_dose_ml=FIXED_DOSE_ML)
    schedule_keys = {"timezone": "UTC", "day_starts_at": f"{day_start:%H:%M}"}
    schedule_keys["start_date"] = day_start.date() - datetime.timedelta(days=days_old)
    return bed_from_dict(gantry_keys | schedule_keys | keys)


@pytest.fixture
def board(tmp_path):
    mechanics = create_mechanical_model(
        GantryConfig.from_bed(make_hardware_bed(tmp_path), on_hardware=True)
    )
    server = PtyServer(FirmwareEmulator(mechanics), tmp_path / "tty", 1000)
    yield mechanics
    server.close()


def get_dispensed_ml(board):
    return (
        sum(pour.seconds for pour in board.watering_events)
        * make_bed_dict()["gantry"]["flow_ml_per_s"]
    )


def make_interrupted_run(bed, run_directory, days_ago, **checkpoint):
    run = prepare_run(bed, run_directory, world="hardware")
    run.store.save_record(Day(0))
    run.store.save_record(Plan(0, np.full(3, 300.0), np.zeros(3)))
    run.store.save_checkpoint("season", 0, {"stamp_s": time.time() - days_ago * 86400} | checkpoint)
    return run


def test_gantry_without_sensors_waters_once_per_day(run_cli, tmp_path, board, domain, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    (tmp_path / "bed.yaml").write_text(
        bed_to_yaml(make_hardware_bed(tmp_path, hours_into_the_day=0))
    )
    command = ("run", "--world", "hardware", "--bed", tmp_path / "bed.yaml", "--days", 1)
    monkeypatch.chdir(tmp_path)

    assert "F44" in run_cli(*command, "--dry-run").stdout
    assert not board.watering_events
    assert run_cli(*command, "--json").json["water_l"] == pytest.approx(3 * FIXED_DOSE_ML / 1000)
    monkeypatch.chdir(tmp_path / "runs")
    run_cli(*command)
    assert get_dispensed_ml(board) == pytest.approx(3 * FIXED_DOSE_ML)


def test_fallback_plan_waters_only_current_day_after_outage(tmp_path, board, container, wait_until):
    run = make_interrupted_run(
        make_hardware_bed(tmp_path, days_old=4), tmp_path / "run", days_ago=4
    )
    container.add_node(GantryNode, {"run_dir": str(run.directory)})
    container.add_node(
        SeasonNode, {"run_dir": str(run.directory), "sensing_s": 0.0, "planning_s": 0.0}
    )

    wait_until(lambda: (treatment := run.store.get_record(Treatment, 4)) and treatment.plan_done)
    assert [day.day for day in run.store.get_records(Day)] == [0, 4]
    assert get_dispensed_ml(board) == pytest.approx(3 * FIXED_DOSE_ML)
    assert {"missed_days", "no_plan"} <= {alert.code for alert in run.store.get_alerts()}


def test_boot_after_max_start_delay_starts_no_day(tmp_path, container):
    bed = make_hardware_bed(tmp_path, hours_into_the_day=20, days_old=4)
    run = make_interrupted_run(bed, tmp_path / "run", days_ago=4)
    container.add_node(SeasonNode, {"run_dir": str(run.directory)})
    assert [(day.day, day.finished) for day in run.store.get_records(Day)] == [(0, True)]


def get_alert_codes(run):
    return {alert.code for alert in run.store.get_alerts()}


def test_days_advance_with_wrong_system_clock(tmp_path, container):
    bed = make_hardware_bed(tmp_path, days_old=-400)
    run = make_interrupted_run(bed, tmp_path / "run", days_ago=-400, lasted_s=27 * 3600)
    yesterday_s = run.store.load_checkpoint("season")["stamp_s"]
    container.add_node(SeasonNode, {"run_dir": str(run.directory)})
    assert run.store.get_last_day(Day) == 1 and "clock" in get_alert_codes(run)
    # Stamps must increase, or the previous day's photo would be accepted for the current day.
    assert run.store.load_checkpoint("season")["stamp_s"] > yesterday_s


def test_large_clock_jump_is_applied_after_stabilization(
    tmp_path, container, wait_until, monkeypatch
):
    run = make_interrupted_run(
        make_hardware_bed(tmp_path, days_old=300), tmp_path / "run", days_ago=300
    )
    container.add_node(SeasonNode, {"run_dir": str(run.directory)})
    assert run.store.get_last_day(Day) == 0
    monkeypatch.setattr(season_node, "CLOCK_STABILIZATION_S", 0)
    wait_until(lambda: run.store.get_last_day(Day) == 300)


def test_long_pause_is_notified_once(tmp_path, domain, wait_until, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_PERIOD_S", 0.05)
    run = make_interrupted_run(
        make_hardware_bed(tmp_path, days_old=2), tmp_path / "run", days_ago=2.1
    )
    run.store.save_record(Day(0, paused=True))
    output_path = tmp_path / "in box"
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    command = shlex.join([sys.executable, "-c", script, str(output_path)])
    run.store.add_alert(Alert(0, Level.ERROR, "test", "test", "undelivered"))
    notifier.Notifier([CommandChannel("false")], run.store, (errors := []).append).send_pending()
    assert errors
    output_path.touch()
    for expected in "nothing was watered for 2 day(s)", "$(kale) is gone":
        with NodeContainer(domain) as host:
            host.add_node(SeasonNode, {"run_dir": str(run.directory), "notify": command})
            wait_until(lambda expected=expected: expected in output_path.read_text())
        run.store.add_alert(Alert(0, Level.ERROR, "test", "test", "$(kale) is gone"))
    assert (
        output_path.read_text().count("still paused")
        == output_path.read_text().count("undelivered")
        == output_path.read_text().count("is paused")
        == 1
    )
    with pytest.raises(InputError, match="program's name"):
        CommandChannel("no-such-program")


def test_low_disk_space_disables_bag_recording(tmp_path, board, container, wait_until, monkeypatch):
    monkeypatch.setattr(disk_space, "get_free_bytes", lambda _: disk_space.JOURNAL_ONLY_BYTES)
    run = prepare_run(make_hardware_bed(tmp_path), tmp_path / "run", world="hardware")
    parameters = {"run_dir": str(run.directory)}
    container.add_node(RecorderNode, parameters)
    container.add_node(GantryNode, parameters)
    container.add_node(SeasonNode, parameters | {"sensing_s": 0.0, "planning_s": 0.0})
    wait_until(lambda: (treatment := run.store.get_record(Treatment, 0)) and treatment.plan_done)
    assert get_dispensed_ml(board) == pytest.approx(3 * FIXED_DOSE_ML)
    assert "disk_full" in get_alert_codes(run) and not (run.directory / "bag").exists()


def test_journal_space_is_preallocated(tmp_path, container):
    run = prepare_run(make_hardware_bed(tmp_path), tmp_path / "run", world="hardware")
    container.add_node(SeasonNode, {"run_dir": str(run.directory)})

    def get_journal_sizes():
        return {path.name: path.stat().st_size for path in run.directory.glob("journal.*")}

    before = get_journal_sizes()
    for day in range(1, 100):
        run.store.save_record(Plan.create_zeros(day, 10_000))
    assert get_journal_sizes() == before


def test_failed_day_exits_1_and_is_finished_by_next_run(
    run_cli, tmp_path, board, domain, monkeypatch
):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    (tmp_path / "bed.yaml").write_text(
        bed_to_yaml(make_hardware_bed(tmp_path, hours_into_the_day=0))
    )
    command = ("run", "--world", "hardware", "--bed", tmp_path / "bed.yaml", "--days", 1)
    command += ("--set", "season.sensing_s=60")
    run_cli("gantry", "stop", "--port", tmp_path / "tty")
    assert "360 mL were not delivered to kale 1, kale 2, kale 3" in run_cli(*command, code=1).stderr
    assert not board.watering_events

    run_cli("gantry", "unlock")
    run_cli(*command)
    assert get_dispensed_ml(board) == pytest.approx(3 * FIXED_DOSE_ML)


def test_running_season_applies_bed_file_and_reports_dead_probes(
    tmp_path, board, container, wait_until
):
    probes = [{"x_m": 0.2, "y_m": 0.2, "type": "teros_12", "port": str(tmp_path / "unplugged")}]
    bed = make_hardware_bed(tmp_path, probes=probes, soil="loam")
    run = prepare_run(bed, tmp_path / "run", world="hardware", bed_file=tmp_path / "bed.yaml")
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(bed.changed(plants=bed.plants[:2], days=50)))
    parameters = {"run_dir": str(run.directory)}
    container.add_node(GantryNode, parameters)
    container.add_node(SeasonNode, parameters | {"sensing_s": 0, "planning_s": 0})

    wait_until(lambda: "probes_dead" in get_alert_codes(run))
    assert get_dispensed_ml(board) == pytest.approx(2 * FIXED_DOSE_ML)
    assert "Restart the season to apply the bed file's new days." in [
        alert.text for alert in run.store.get_alerts()
    ]


def test_hardware_runs_require_distinct_namespaces(tmp_path, domain, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    one, two = (
        prepare_run(make_hardware_bed(tmp_path), tmp_path / name, world="hardware") for name in "ab"
    )
    with reserve_ros_domain(one):
        with pytest.raises(InputError, match="namespace"), reserve_ros_domain(two):
            pass
        with reserve_ros_domain(two, "bed_2"):
            assert two.config.namespace == "bed_2"


def test_probes_without_soil_key_are_rejected(tmp_path):
    probes = [{"x_m": 0.2, "y_m": 0.2, "type": "teros_12", "port": "/dev/ttyUSB1"}]
    with pytest.raises(InputError, match=r"soil: is missing.*loam"):
        prepare_run(make_hardware_bed(tmp_path, probes=probes), tmp_path / "run", world="hardware")
    run = prepare_run(
        make_hardware_bed(tmp_path, probes=probes, soil="clay"), tmp_path / "run", world="hardware"
    )
    assert run.store.get_bed().soil.preset == "clay"


@pytest.mark.parametrize(("hour", "expected_day"), [(0, 30), (11, 31), (23, 31)])
def test_default_start_date_accounts_for_late_day_start(tmp_path, monkeypatch, hour, expected_day):
    now = datetime.datetime(2030, 5, 31, hour, 30, tzinfo=datetime.UTC)
    monkeypatch.setattr(time, "time", now.timestamp)
    bed = make_hardware_bed(tmp_path, start_date=None, day_starts_at="23:00")
    run = prepare_run(bed, tmp_path / "run", world="hardware", days=1)
    assert run.config.start_date == datetime.date(2030, 5, expected_day)
    assert run.config.days == 1
