"""Buttons, soil height, tool offsets, the blade's load and the travel clearance."""

import json
from pathlib import Path

import gpiozero
import numpy as np
import pytest
from gpiozero.pins.mock import MockFactory

from garden_core.bed import load_bed
from garden_core.bed.gantry import Buttons
from garden_core.records import Level
from garden_gantry import buttons, checks
from garden_gantry.config import GantryConfig
from garden_gantry.execution.order_executor import ErrorCode
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.farmbot_export import build_gantry_section

from test.garden_gantry.helpers import (
    CUTTER,
    GantryFixture,
    make_hardware_bed,
    make_order,
    make_state,
)

CUT_ORDER = make_order(cut_m=[0, 0.06, 0])


@pytest.fixture
def pins(monkeypatch):
    monkeypatch.setattr(gpiozero.Device, "pin_factory", factory := MockFactory())
    yield factory
    factory.close()


def test_stop_button_interrupts_cut_until_unlock_button(tmp_path, pins):
    bed = make_hardware_bed(buttons={"enabled": True}, approve_cuts=False)
    gantry = GantryFixture(tmp_path, bed)
    monitor = buttons.ButtonMonitor(gantry.driver)
    monitor.start_monitoring()
    stop_pin, unlock_pin = pins.pin(16), pins.pin(22)
    assert stop_pin.pull == unlock_pin.pull == "down"
    gantry.on_command("F41 P2 V1", stop_pin.drive_high)
    unlock_pin.drive_high()
    assert gantry.execute_order(CUT_ORDER).code == ErrorCode.LOCKED
    assert not gantry.mechanics.high_pins

    def press_unlock():
        unlock_pin.drive_low()
        unlock_pin.drive_high()
        monitor.apply_unlock_request()

    press_unlock()
    assert gantry.journal.stop_reason == buttons.BUTTON_STOP_REASON
    stop_pin.drive_low()
    press_unlock()
    assert not gantry.journal.stop_reason
    monitor.close()


def test_buttons_default_to_enabled_on_raspberry_pi(tmp_path, monkeypatch):
    monkeypatch.setattr(buttons, "DEVICE_MODEL_PATH", path := tmp_path / "model")
    assert not buttons.are_buttons_enabled(Buttons())
    path.write_bytes(b"Raspberry Pi 4 Model B Rev 1.5\0")
    assert buttons.are_buttons_enabled(Buttons())
    assert not buttons.are_buttons_enabled(Buttons(enabled=False))


def test_doctor_reports_the_button_that_was_not_pressed(pins, monkeypatch):
    monkeypatch.setattr(checks, "BUTTON_TIMEOUT_S", 0)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.echo", lambda *_, **__: pins.pin(16).drive_high())
    results = checks.check_buttons(Buttons(enabled=True))
    assert [result.level for result in results] == [Level.INFO, Level.ERROR]


def make_export(soil_points):
    export = json.loads(next(Path(__file__).parent.rglob("*export*.json")).read_text())
    export["fbos_config"] = {"soil_height": -500, "firmware_hardware": "farmduino_k19"}
    export["device"] = {"timezone": "Pacific/Auckland"}
    export["regimens"] = [{"id": 1}]
    export["points"] += [
        {"x": x, "y": y, "z": z, "updated_at": time, "meta": {"at_soil_level": "true"}}
        for x, y, z, time in soil_points
    ]
    return export


def test_import_interpolates_latest_soil_points(tmp_path, run_cli):
    points = [(0, 0, -380, "2"), (1, 1, -200, "1"), (300, 0, -400, "1"), (0, 900, -390, "1")]
    (path := tmp_path / "export.json").write_text(json.dumps(make_export(points)))
    result = run_cli("bed", "import", path, "--out", tmp_path / "bed.yaml")
    assert "Not imported: regimens" in result.output
    bed = load_bed(tmp_path / "bed.yaml")
    assert (bed.timezone, bed.gantry.nozzle_offset_m) == ("Pacific/Auckland", (-0.0995, 0.0315))
    machine = GantryConfig.from_bed(bed, on_hardware=True, required_keys=())
    assert machine.home_m[2] == 0.38
    assert machine.get_soil_height_m(0.3, 0) == pytest.approx(-0.02)
    assert machine.get_soil_height_m(0.1, 0) == pytest.approx(-0.02 / 17, abs=1e-5)


def test_one_soil_point_overrules_lower_placeholder():
    assert build_gantry_section(make_export([(0, 0, -380, "1")]))["home_m"] == [0, 0, 0.38]


@pytest.mark.parametrize("ruler_check", [None, {"x_m": 0, "y_m": 0, "distance_m": 0.18}])
def test_unverified_soil_height_blocks_tools_but_not_water(tmp_path, ruler_check):
    gantry = GantryFixture(tmp_path, make_hardware_bed(ruler_check=ruler_check, approve_cuts=False))
    gantry.execute_order(make_order([100, 0, 0], [0, 0.06, 0]))
    assert gantry.mechanics.watering_events and not gantry.mechanics.cuts
    assert any("ruler_check" in message for _, _, message, _ in gantry.alerts)


def test_nozzle_and_cutter_have_independent_offsets(tmp_path):
    bed = make_hardware_bed(
        nozzle_offset_m=[-0.1, 0.03],
        cutter=CUTTER | {"offset_m": [0.02, 0]},
        soil_points_m=[[0.5, 0.3, -0.005]],
        approve_cuts=False,
    )
    gantry = GantryFixture(tmp_path, bed)
    gantry.execute_order(make_order([100, 0, 0], [0, 0.06, 0], name="extra"))
    assert gantry.mechanics.watering_events[0].position_mm[:2] == pytest.approx((420, 170))
    positions_mm = np.reshape(gantry.mechanics.cuts, (-1, 3))
    assert np.linalg.norm(positions_mm[:, :2] - (600, 300), axis=1) == pytest.approx(80, abs=5)
    assert positions_mm[:, 2] == pytest.approx(155)


def test_jammed_blade_is_switched_off_and_cut_is_unfinished(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False))
    gantry.on_command(
        "F41 P2 V1", lambda: setattr(gantry.mechanics, "blade_load_counts", 300), skip=1
    )
    gantry.execute_order(CUT_ORDER)
    assert "blade_jammed" in gantry.get_alert_codes()
    assert not (gantry.mechanics.high_pins or gantry.mechanics.tool)
    assert len(gantry.get_sent_commands("F41 P2 V1")) == 2
    assert gantry.journal.get_history()[-1]["state"] == "unfinished"
    assert 0 < save_treatment(gantry.journal, 0, 3).cut_share[1] < 0.5


@pytest.mark.parametrize(("height_m", "is_expected"), [(0.1, False), (0.2, True)])
def test_plants_near_safe_height_raise_warning(tmp_path, height_m, is_expected):
    gantry = GantryFixture(tmp_path)
    gantry.execute_order(make_order(), make_state(gantry.bed, radius_m=0.03, height_m=height_m))
    assert ("tall_plants" in gantry.get_alert_codes()) == is_expected
