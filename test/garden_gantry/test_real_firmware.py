"""The driver against FarmBot's own firmware on an emulated ATmega2560. Opt-in, and slow:

export POLYGARDEN_FIRMWARE=farmduino_k16.hex:express_k11.hex
pytest test/garden_gantry/test_real_firmware.py
"""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from garden_core.bed import bed_from_dict
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.configure import CUTTER_GUARD_S
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import BladeJamError
from garden_gantry.driver.ports import SerialPort
from garden_gantry.execution.gantry_store import Dose, GantryStore
from garden_gantry.execution.order_executor import ErrorCode, OrderExecutor
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.operations import weeding_plan

from test.garden_gantry.helpers import make_order, make_state, make_weed_state, save_weed_history

IMAGES = [Path(name) for name in os.environ.get("POLYGARDEN_FIRMWARE", "").split(":") if name]
pytestmark = [
    pytest.mark.skipif(not IMAGES, reason="set POLYGARDEN_FIRMWARE to FarmBot's .hex files"),
    pytest.mark.parametrize("image", IMAGES, ids=lambda image: image.stem),
    pytest.mark.timeout(3600),
    pytest.mark.usefixtures("wide_dose_bounds"),
]

# A toy machine, since the chip runs slower than real time. A step is 0.2 mm on every axis.
FAST_PARAMETERS = {25: 1, 41: 20, 55: 5, 61: 300, 65: 400, 71: 600}
BED = bed_from_dict(
    {
        "size_m": [0.1, 0.1],
        "plants": [{"species": "kale", "x_m": 0.05, "y_m": 0.0}],
        "gantry": {
            "home_m": [0, 0, 0.05],
            "travel_m": [0.1, 0.06, 0.04],
            "flow_ml_per_s": 100,
            "daily_limit_l": 1,
            "approve_cuts": False,
            "ruler_check": {"x_m": 0, "y_m": 0, "distance_m": 0.05},
            "parameters": {
                key + axis: value for key, value in FAST_PARAMETERS.items() for axis in range(3)
            }
            | {44: 20, 64: 300, 74: 600},
            "cutter": {
                "slot": {"position_m": [0.01, 0.04, -0.01], "pull_out": "+x", "slide_m": 0.01},
                "length_m": 0,
                "radius_m": 0,
                "height_m": 0.03,
                "stem_clearance_m": 0,
                "wall_clearance_m": 0.005,
            },
        },
    }
)
# The host has one tool slot, which serves as both the cutter's and the seeder's.
TOOLS_BED = BED.changed(
    size_m=(0.2, 0.1),
    plants=[{"species": "radish", "x_m": 0.005, "y_m": 0.0}],
    gantry=BED.gantry.model_dump()
    | {
        "home_m": [0, 0, 0.025],
        "ruler_check": {"x_m": 0, "y_m": 0, "distance_m": 0.025},
        "fixed_dose_ml": 10,
        "weeding": {"approve": False},
        "cutter": BED.gantry.cutter.model_dump() | {"height_m": 0.02, "max_load_counts": 500},
        "seeder": {
            "slot": BED.gantry.cutter.slot,
            "length_m": 0.001,
            "offset_m": [0, 0],
            "seeds": {"radish": {"kind": "trough", "position_m": [0, 0.02, -0.005]}},
        },
    },
)


class SimavrFixture:
    """The running image, its log of pin changes, and a driver whose clock is the chip's."""

    def __init__(self, directory, bed):
        self.directory = directory
        self.triggers = {}
        self.alerts = []
        self.journal = GantryStore(
            SeasonRun.create_directory(directory / "run", bed, SeasonConfig()).store
        )
        self.driver = GantryDriver(
            GantryConfig.from_bed(bed, on_hardware=True), self.journal, self.open_port
        )
        self.executor = OrderExecutor(self.driver, lambda *alert: self.alerts.append(alert[2]))

    def get_time(self):
        path = self.directory / "clock"
        data = path.read_bytes() if path.exists() else b""
        return struct.unpack("d", data)[0] if data else 0

    def open_port(self):
        port = SerialPort(self.directory / "tty")
        write = port.write

        def write_and_trigger(data):
            write(data)
            for start in [start for start in self.triggers if data.startswith(start)]:
                self.triggers.pop(start)()

        port.get_time, port.write = self.get_time, write_and_trigger
        return port

    def execute_order(self, name, ml, cut_m=0):
        return self.executor.execute_order(
            make_order([ml], [cut_m], name=name), BED, make_state(BED)
        )

    def get_high_intervals(self, pin):
        """Seconds, carriage steps and whether a tool was mounted, for each time it was high."""
        pattern = rf"([\d.]+) # pin {pin} \w+ at (\S+) (\S+) (\S+) tool (\d)"
        rows = re.findall(pattern, (self.directory / "log").read_text())
        assert len(rows) % 2 == 0, f"pin {pin} is still high"
        return [
            (float(off[0]) - float(on[0]), tuple(map(int, on[1:4])), on[4] == "1")
            for on, off in zip(rows[::2], rows[1::2], strict=True)
        ]


@pytest.fixture
def chip(image, tmp_path, wait_until, request):
    bed, load_mv = getattr(request, "param", (BED, 0))
    source, program = Path(__file__).with_name("firmware_host.c"), tmp_path / "firmware_host"
    compiler = ["cc", "-O2", "-I/usr/include/simavr", source, "-o", program, "-lsimavr", "-lelf"]
    subprocess.run(compiler, check=True)
    settings = {"FB_FAST": "1", "FB_ENDSTOPS": "1", "FB_JAM": "1", "FB_SLOT": "50 200 -50"}
    settings |= {"FB_CLOCK": str(tmp_path / "clock"), "FB_LOAD_MV": str(load_mv)}
    command = [program, image, tmp_path / "tty", tmp_path / "log"]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            wait_until((tmp_path / "tty").exists)
            yield SimavrFixture(tmp_path, bed)
        finally:
            process.terminate()


def test_driver_recovers_from_firmware_faults(chip, image, wait_until):
    driver = chip.driver
    with driver.stop_on_error():
        board = driver.initialize_board()
        driver.dispense_water(0, Dose("bench", 0, 30))
    assert [interval[0] for interval in chip.get_high_intervals(8)] == pytest.approx(
        [0.3], abs=0.005
    )
    if not board.supports_cutter:
        # The host has no stall sensing for these boards, so they cannot home.
        assert driver.disable_outputs()
        return

    assert chip.execute_order("water and cut", 50, cut_m=0.025).code == ErrorCode.NONE, chip.alerts
    assert not chip.alerts
    seconds, position_steps, tool = chip.get_high_intervals(8)[-1]
    assert (seconds, tool) == (pytest.approx(0.5, abs=0.005), False)
    assert position_steps == pytest.approx((250, 0, 0), abs=3)
    for seconds, (x, y, z), tool in chip.get_high_intervals(2):
        assert tool and seconds < CUTTER_GUARD_S - 1
        assert (abs(complex(x - 250, y)), z) == pytest.approx((125, -100), abs=4)
    treatment = save_treatment(chip.journal, 0, 1)
    assert 0.8 < treatment.cut_share[0] < 0.9

    # With its encoder switched on after homing, the jittering X axis reads as blocked.
    original_move = driver.move_via_safe_height

    def stall_once(*arguments):
        driver.move_via_safe_height = original_move
        driver.execute_command("F22 P101 V1")
        original_move(*arguments)

    driver.move_via_safe_height = stall_once
    assert chip.execute_order("stall", 20).code == ErrorCode.NONE, chip.alerts
    assert chip.alerts == ["the X axis stalled; trying again"]
    assert chip.get_high_intervals(8)[-1][1] == pytest.approx((250, 0, 0), abs=3)

    # A stop while the cutter runs; then a restart of the board, and the cutter goes back.
    def stop_in_next_move():
        chip.triggers[b"G00"] = lambda: driver.request_stop("test")

    chip.triggers[b"F41 P2 V1"] = stop_in_next_move
    assert chip.execute_order("stopped", 0, cut_m=0.025).code == ErrorCode.LOCKED
    assert chip.journal.state.halted and chip.get_high_intervals(2)[-1][0] < 1.5
    assert chip.execute_order("refused", 20).code == ErrorCode.LOCKED
    driver.close_connection()
    wait_until(lambda: "# port closed" in (chip.directory / "log").read_text())
    driver.clear_stop()
    assert chip.execute_order("recovered", 20).code == ErrorCode.NONE, chip.alerts
    assert "# chip reset" in (chip.directory / "log").read_text()
    assert [tool for _, _, tool in chip.get_high_intervals(8)] == [False] * 4

    # The host vanishes with the cutter's pin high.
    driver.execute_command("F41 P2 V1 M0")
    driver.close_connection()
    deadline = chip.get_time() + CUTTER_GUARD_S + 0.5
    wait_until(lambda: chip.get_time() > deadline, timeout_s=1200)
    assert CUTTER_GUARD_S - 1.1 < chip.get_high_intervals(2)[-1][0] < CUTTER_GUARD_S + 0.1


@pytest.mark.parametrize("chip", [(TOOLS_BED, 1000)], indirect=True, ids=["tools"])
def test_driver_sows_and_mows(chip, image, monkeypatch):
    monkeypatch.setattr(weeding_plan, "TOOL_BAY_RADIUS_M", 0)  # larger than this whole bed
    if image.stem.startswith("express"):
        pytest.skip("an Express cannot change tools")
    weeds = [(0.085, 0.045, 0.01)]
    state = make_weed_state(TOOLS_BED, 0, weeds)
    state.radius_m[:] = 0
    save_weed_history(chip.journal.store, state)
    order = make_order([0], [0])
    assert chip.executor.execute_order(order, TOOLS_BED, state).code == ErrorCode.NONE, chip.alerts
    history = {row["action"]: (row["state"], row["amount"]) for row in chip.journal.get_history()}
    assert history["sow"] == history["weed"] == ("done", 1), chip.alerts
    [(seconds, position_steps, tool)] = chip.get_high_intervals(9)
    assert tool and seconds < chip.driver.machine.vacuum_guard_s
    assert position_steps[:2] == pytest.approx((25, 100), abs=3)
    [(seconds, position_steps, tool)] = chip.get_high_intervals(2)
    assert tool and seconds < CUTTER_GUARD_S - 1
    assert position_steps == pytest.approx((375, 225, 0), abs=3)


@pytest.mark.parametrize("chip", [(TOOLS_BED, 1000)], indirect=True, ids=["tools"])
def test_load_report_interrupts_move(chip):
    """1 V on the load pin is about 205 counts."""
    driver = chip.driver
    if not driver.initialize_board().supports_cutter:
        pytest.skip("this board has no rotary tool")
    driver.position = driver.machine.home_m
    with pytest.raises(BladeJamError), driver.stop_on_error():
        driver.switch_on_guarded_pin(2)
        with driver.limit_cutter_load(90):
            driver.move_to((0.1, 0, 0.025), (100, 0, 0))
    assert chip.get_high_intervals(2)[-1][0] < 2
