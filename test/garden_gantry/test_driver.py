"""The driver's answers to each of the firmware's traps."""

import math
import threading

import pytest

from garden_core.errors import InputError
from garden_core.storage.season_run import SeasonRun
from garden_gantry.driver.errors import GantryError
from garden_gantry.driver.homing import MAX_HOMING_PASSES
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.execution.order_executor import ErrorCode
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.firmware.boards import EXPRESS, Board
from garden_gantry.firmware.parameters import FirmwareParameter, X, Y, Z
from garden_gantry.operations.read_soil import read_soil

from test.garden_gantry.helpers import (
    CUTTER,
    ENCODERS,
    END_STOPS,
    NOZZLE_SLOT,
    GantryFixture,
    make_hardware_bed,
    make_order,
)

pytestmark = pytest.mark.usefixtures("wide_dose_bounds")

DOSES = [120, 0, 260]
CUT = [0, 0.06, 0]


@pytest.fixture
def gantry(tmp_path):
    return GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False))


def test_watering_uses_short_pulses_and_parks_at_home(gantry):
    assert gantry.execute_order(make_order(DOSES)).code == ErrorCode.NONE
    assert gantry.get_dispensed_ml() == DOSES
    assert max(event.seconds for event in gantry.mechanics.watering_events) <= 2
    assert not gantry.get_sent_commands("F41")
    assert gantry.mechanics.position_mm == pytest.approx((0, 0, 0), abs=0.3)


def test_parameters_are_read_back_and_written_only_when_they_differ(gantry):
    gantry.execute_order(make_order(DOSES))
    parameters, writes = gantry.firmware.chip.parameters, len(gantry.get_sent_commands("F22"))
    assert [parameters[key] for key in (2, 3, 4, 5, 141, 145, 45)] == [1, 0, 1, 1, 4600, 1, 1]
    assert [parameters[key] for key in (211, 215, 221)] == [8, 2, 3]
    gantry.execute_order(make_order(DOSES, day=1))
    assert len(gantry.get_sent_commands("F22")) == writes


def test_parameter_readback_mismatch_prevents_motion(gantry):
    def clear_length_parameter():
        gantry.firmware.chip.parameters[FirmwareParameter.LENGTH] = 0

    write = gantry.port.write
    gantry.port.write = lambda data: (clear_length_parameter(), write(data))
    assert "did not keep parameter 141" in gantry.execute_order(make_order(DOSES)).message
    assert not gantry.get_sent_commands(("G00", "F13"))


def test_partial_command_is_discarded_on_reconnect(gantry):
    gantry.execute_order(make_order(DOSES))
    gantry.firmware.write(b"G00 X300")
    gantry.firmware.reset = lambda: None
    gantry.restart_process()
    gantry.driver.ensure_connected()
    gantry.firmware.run_until(gantry.firmware.now + 10)
    assert gantry.mechanics.position_mm[X] < 1


@pytest.mark.parametrize(
    ("version", "pin"), [("6.6.26.R.genesisK12-5205", 9), ("6.6.26.D.expressK11-5205", 8)]
)
def test_water_pin_depends_on_board(tmp_path, version, pin):
    gantry = GantryFixture(tmp_path, make_hardware_bed(cutter=None), Board.from_version(version))
    assert gantry.execute_order(make_order(DOSES)).code == ErrorCode.NONE
    assert {line.split()[1] for line in gantry.get_sent_commands("F44")} == {f"P{pin}"}


def test_express_board_waters_and_reports_unsupported_cutter(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False), EXPRESS)
    assert gantry.execute_order(make_order(DOSES, CUT)).code == ErrorCode.NONE
    assert gantry.get_dispensed_ml() == DOSES and not gantry.get_sent_commands("F41")
    assert "cannot work a cutter" in gantry.alerts[-1][2]


def test_negative_axis_coordinates_are_supported(tmp_path):
    gantry = GantryFixture(
        tmp_path, make_hardware_bed(cutter=None, parameters=ENCODERS | {52: 1, 53: 0})
    )
    gantry.execute_order(make_order(DOSES))
    assert gantry.get_dispensed_ml() == DOSES


@pytest.mark.parametrize("parameters", [ENCODERS, END_STOPS])
def test_homing_corrects_external_displacement(tmp_path, parameters):
    gantry = GantryFixture(tmp_path, make_hardware_bed(parameters=parameters))
    gantry.execute_order(make_order())
    gantry.mechanics.position_mm = (400, 130, 60)
    gantry.execute_order(make_order(DOSES, day=1))
    assert gantry.get_dispensed_ml() == DOSES


@pytest.mark.parametrize("axis", [X, Y])
def test_homing_detects_false_home_at_obstacle(gantry, axis):
    gantry.mechanics.position_mm = (400, 400, 0)
    gantry.mechanics.free_intervals_mm[axis] = (200, gantry.mechanics.free_intervals_mm[axis][1])
    result = gantry.execute_order(make_order(DOSES))
    assert result.code == ErrorCode.FAULT and "while home was being checked" in result.message
    assert not gantry.mechanics.watering_events


def test_incomplete_z_homing_locks_gantry(gantry):
    def block_z_axis():
        gantry.mechanics.free_intervals_mm[Z] = (70, 290)

    gantry.on_command("F44", block_z_axis)
    result = gantry.execute_order(make_order(DOSES))
    assert result.code == ErrorCode.LOCKED and "short of home" in result.message


def test_jammed_axis_is_retried_next_day(gantry):
    gantry.execute_order(make_order([1, 0, 0]))
    unobstructed_interval, homing_count = (
        gantry.mechanics.free_intervals_mm[X],
        len(gantry.get_sent_commands("F11")),
    )
    gantry.mechanics.free_intervals_mm[X] = (0, 0)
    assert "homing X failed" in gantry.execute_order(make_order(DOSES, day=1)).message
    assert len(
        gantry.get_sent_commands("F11")
    ) == homing_count + MAX_HOMING_PASSES and not gantry.journal.has_queued_work(1)
    gantry.mechanics.free_intervals_mm[X] = unobstructed_interval
    gantry.mechanics.watering_events.clear()
    gantry.execute_order(make_order(DOSES, day=2))
    assert gantry.get_dispensed_ml() == DOSES


def test_stop_is_not_blocked_by_concurrent_writer(gantry, wait_until):
    other_store, stop_thread_was_blocked = SeasonRun(gantry.run.directory).store, []
    stop = threading.Thread(target=gantry.driver.request_stop, args=("a person",))
    write = gantry.port.write

    def stop_during_write_transaction():
        other_store.execute_sql("BEGIN IMMEDIATE")
        stop.start()
        wait_until(gantry.driver._stop_requested.is_set)
        gantry.port.write = release_once_stopped

    def release_once_stopped(data):
        write(data)
        if data.startswith(b"E") and not stop_thread_was_blocked:
            stop_thread_was_blocked.append(stop.is_alive())
            other_store.execute_sql("COMMIT")

    gantry.on_command("G00", stop_during_write_transaction)
    assert gantry.execute_order(make_order(DOSES)).code == ErrorCode.LOCKED
    stop.join()
    assert stop_thread_was_blocked == [True]


def test_failed_home_switch_is_not_retried(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(parameters=END_STOPS))
    gantry.mechanics.has_switches = False
    assert "nothing stopped it" in gantry.execute_order(make_order(DOSES)).message
    assert len(gantry.get_sent_commands("F13")) == 1 and not gantry.get_sent_commands("G00")


def test_stuck_encoder_is_detected(gantry):
    gantry.on_command("F44", lambda: setattr(gantry.mechanics, "has_encoders", False))
    gantry.execute_order(make_order(DOSES))
    assert any("encoder is" in alert[2] for alert in gantry.alerts)


def test_persistent_obstacle_skips_only_blocked_plants(gantry):
    gantry.execute_order(make_order([1, 0, 0]))
    gantry.mechanics.watering_events.clear()
    gantry.mechanics.free_intervals_mm[X] = (0, 500)
    result = gantry.execute_order(make_order([100, 100, 100], day=1))
    assert result.code == ErrorCode.FAULT and "kale 2, kale 3" in result.message
    assert gantry.get_dispensed_ml() == [100, 0, 0]
    assert not gantry.journal.has_queued_work(1)


def test_board_reset_during_move_triggers_homing(gantry):
    def reset_after_delay():
        gantry.firmware.run_until(gantry.firmware.now + 2)
        gantry.firmware.reset()

    gantry.on_command("G00 X820.00 Y150.00 Z-60", reset_after_delay)
    assert gantry.execute_order(make_order(DOSES)).code == ErrorCode.NONE
    assert "restarted" in gantry.alerts[0][2] and gantry.get_dispensed_ml() == DOSES


def test_stop_is_resent_during_pulse_until_board_locks(gantry):
    gantry.execute_order(make_order([1, 0, 0]))
    gantry.port.write(b"F44 P8 V1 W0 T2000 M0\n")
    gantry.firmware.run_until(gantry.firmware.now + 0.1)
    before = len(gantry.get_sent_commands("E"))
    assert gantry.driver.disable_outputs()
    assert gantry.firmware.chip.locked and len(gantry.get_sent_commands("E")) - before > 2


def test_stop_persists_across_restart_and_unlock_starts_no_motion(gantry):
    gantry.on_command("F41 P2 V1", lambda: gantry.driver.request_stop("hand in the bed"))
    assert gantry.execute_order(make_order(DOSES, CUT)).code == ErrorCode.LOCKED
    assert gantry.firmware.chip.locked and not gantry.mechanics.high_pins
    gantry.restart_process()
    moves = len(gantry.get_sent_commands(("G00", "F1")))
    assert "hand in the bed" in gantry.execute_order(make_order(DOSES, day=1)).message
    gantry.driver.clear_stop()
    assert (
        not gantry.journal.has_queued_work(1)
        and len(gantry.get_sent_commands(("G00", "F1"))) == moves
    )
    assert gantry.execute_order(make_order(DOSES, day=2)).code == ErrorCode.NONE
    assert {event.tool for event in gantry.mechanics.watering_events} == {""}


def test_driver_does_not_clear_external_stop(gantry):
    gantry.execute_order(make_order(DOSES))
    gantry.firmware.write(b"E")
    gantry.firmware.run_until(gantry.firmware.now + 1)
    assert gantry.execute_order(make_order(DOSES, day=1)).code == ErrorCode.LOCKED
    assert gantry.firmware.chip.locked


def test_cancellation_stops_motion_without_requiring_unlock(gantry):
    result = gantry.execute_order(
        make_order(DOSES), is_cancelled=lambda: bool(gantry.mechanics.watering_events)
    )
    assert result.code == ErrorCode.CANCELLED and gantry.firmware.chip.locked
    assert not gantry.journal.has_queued_work(0)
    assert gantry.execute_order(make_order(DOSES, day=1)).code == ErrorCode.NONE


def test_cancellation_is_deferred_during_tool_change(gantry):
    gantry.execute_order(
        make_order(cut_m=CUT), is_cancelled=lambda: gantry.journal.state.tool == "cutter"
    )
    assert not gantry.journal.state.in_slot
    assert gantry.execute_order(make_order(DOSES, day=1)).code == ErrorCode.NONE


def test_reset_during_tool_change_requires_operator(gantry):
    gantry.on_command("G00 X110.00 Y100.00 Z-80.00", gantry.firmware.reset)
    assert "half way into its slot" in gantry.execute_order(make_order(cut_m=CUT)).message
    assert gantry.mechanics.position_mm[Z] == pytest.approx(80, abs=1)
    gantry.mechanics.tool = ""
    gantry.driver.clear_stop()
    assert gantry.execute_order(make_order(DOSES, day=1)).code == ErrorCode.NONE


def test_cut_follows_ring_at_configured_height(gantry):
    gantry.execute_order(make_order(cut_m=CUT))
    positions = [
        gantry.machine.to_bed_frame([mm / 1000 for mm in end]) for _, end in gantry.mechanics.cuts
    ]
    assert [math.dist(position[:Z], (0.5, 0.3)) for position in positions] == pytest.approx(
        [0.06 + CUTTER["radius_m"]] * len(positions), abs=0.004
    )
    assert [position[Z] for position in positions] == pytest.approx(
        [0.15] * len(positions), abs=0.001
    )
    assert sum(math.dist(*cut) for cut in gantry.mechanics.cuts) == pytest.approx(
        160 * math.pi, rel=0.05
    )
    treatment = save_treatment(gantry.journal, 0, 3)
    assert (treatment.cut_radius_m.tolist(), treatment.cut_share.tolist()) == (CUT, [0, 1, 0])
    assert gantry.mechanics.tool == ""


def test_cut_completes_despite_pin_guard_backlog(tmp_path):
    slow_z = ENCODERS | {63: 15, 73: 15}
    gantry = GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False, parameters=slow_z))
    gantry.execute_order(make_order(cut_m=CUT))
    assert sum(math.dist(*cut) for cut in gantry.mechanics.cuts) == pytest.approx(
        160 * math.pi, rel=0.05
    )


def test_missing_cutter_skips_only_cuts(gantry):
    gantry.mechanics.slots.clear()
    assert gantry.execute_order(make_order(DOSES, CUT)).code == ErrorCode.NONE
    assert (
        gantry.get_dispensed_ml() == DOSES
        and not gantry.get_sent_commands("F41")
        and "no_tool" in gantry.get_alert_codes()
    )


def test_unknown_tool_prevents_watering(gantry):
    gantry.mechanics.tool = "cutter"
    assert "unknown tool" in gantry.execute_order(make_order(DOSES)).message
    assert not gantry.mechanics.watering_events


def test_nozzle_is_mounted_for_watering(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False, nozzle_slot=NOZZLE_SLOT))
    gantry.execute_order(make_order(DOSES, CUT))
    assert {event.tool for event in gantry.mechanics.watering_events} == {
        "nozzle"
    } and gantry.mechanics.cuts


def test_soil_sensor_reads_reachable_locations(tmp_path):
    gantry = GantryFixture(
        tmp_path, make_hardware_bed(soil_sensor={"slot": NOZZLE_SLOT, "length_m": 0.06})
    )
    gantry.mechanics.soil_counts = 640
    assert dict(read_soil(gantry.driver, [(0.3, 0.1), (0.3, 0.9), (0.6, 0.4)])) == {0: 640, 2: 640}
    assert gantry.get_sent_commands("G00 X420.00 Y100.00 Z-270.00") and gantry.mechanics.tool == ""


def test_move_is_rejected_before_homing_or_outside_workspace(gantry):
    gantry.driver.initialize_board()
    with pytest.raises(GantryError, match="unknown"):
        gantry.driver.move_to((0.1, 0.1, 0.3))
    gantry.driver.position = gantry.machine.home_m
    for position in (0.81, 0.1, 0.3), (0.1, math.nan, 0.3), (0.1, 0.1, 0.0):
        with pytest.raises(InputError, match="outside"):
            gantry.driver.move_to(position)
    assert gantry.mechanics.position_mm == create_mechanical_model(gantry.machine).position_mm
