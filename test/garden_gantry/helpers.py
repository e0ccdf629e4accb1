"""A small real-style bed, and a gantry on an emulated board with a virtual clock."""

from dataclasses import replace
from unittest import mock

import numpy as np

from garden_core.bed import bed_from_dict
from garden_core.irrigation.advisor import get_journal_advice
from garden_core.records import Day, GardenState, Plan
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import VirtualPort
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.execution.order import Order
from garden_gantry.execution.order_executor import OrderExecutor
from garden_gantry.firmware.boards import GENESIS

STEPS_PER_MM = {55: 5, 56: 5, 57: 25}
HOMING_SPEEDS = {65: 400, 66: 400, 67: 400}
ENCODERS = STEPS_PER_MM | HOMING_SPEEDS | {101: 1, 102: 1, 103: 1}
END_STOPS = STEPS_PER_MM | HOMING_SPEEDS | {25: 1, 26: 1, 27: 1}
CUTTER = {
    "slot": {"position_m": [0.01, 0.1, -0.08], "pull_out": "+x"},
    "length_m": 0.05,
    "radius_m": 0.02,
    "height_m": 0.1,
}
NOZZLE_SLOT = {"position_m": [0.01, 0.2, -0.08], "pull_out": "+x"}
SEEDER = {
    "slot": {"position_m": [0.01, 0.4, -0.08], "pull_out": "+x"},
    "length_m": 0.05,
    "seeds": {"radish": {"kind": "bin", "position_m": [0.05, 0.3, -0.09]}},
}
STEMS = ((0.2, 0.2), (0.5, 0.3), (0.7, 0.15))


def make_bed_dict(**gantry):
    section = {
        "home_m": [-0.12, 0, 0.3],
        "travel_m": [0.92, 0.5, 0.28],
        "safe_height_m": 0.24,
        "water_height_m": 0.2,
        "flow_ml_per_s": 50,
        "daily_limit_l": 1.2,
        "fixed_dose_ml": 200,
        "parameters": ENCODERS,
        "cutter": CUTTER,
    }
    plants = [{"species": "kale", "x_m": x, "y_m": y} for x, y in STEMS]
    home_height_m = (gantry.get("home_m") or section["home_m"])[-1]
    section["ruler_check"] = {"x_m": 0.4, "y_m": 0.2, "distance_m": home_height_m}
    section = {key: value for key, value in (section | gantry).items() if value is not None}
    return {"size_m": [0.8, 0.5], "max_dose_ml": 500, "plants": plants, "gantry": section}


def make_hardware_bed(**gantry):
    return bed_from_dict(make_bed_dict(**gantry))


def make_state(bed, day=0, moisture=0.25, trusted=True, radius_m=0.08, height_m=0.12):
    def broadcast_value(value, dtype=float):
        return np.broadcast_to(value, len(bed.plants)).astype(dtype)

    return GardenState(
        day=day,
        photographed=True,
        radius_m=broadcast_value(radius_m),
        radius_sd_m=broadcast_value(0.01),
        height_m=broadcast_value(height_m),
        stage=broadcast_value(1, np.uint8),
        flags=broadcast_value(0, np.uint8),
        visible_share=broadcast_value(1),
        moisture=broadcast_value(moisture),
        moisture_sd=broadcast_value(0.01),
        moisture_trusted=broadcast_value(trusted, bool),
        cover=np.array([0.1, 0.9]),
    )


def make_weed_state(bed, day, weeds):
    """`weeds` has rows of x, y and radius in metres."""
    state = make_state(bed, day)
    state.weed_x_m, state.weed_y_m, state.weed_radius_m = np.array(weeds).T
    return state


def save_weed_history(store, state):
    """Store the two days before `state`, on which its weeds had 60% and 80% of their radius."""
    for age, factor in (2, 0.6), (1, 0.8):
        radius_m = factor * state.weed_radius_m
        store.save_record(replace(state, day=state.day - age, weed_radius_m=radius_m))


def make_order(dose_ml=(0, 0, 0), cut_m=(0, 0, 0), day=0, name=None):
    """The day's own order, or with a name an extra one."""
    plan = Plan(day, np.array(dose_ml, float), np.array(cut_m, float))
    return Order(name or f"day-{day}", plan, daily=name is None)


def widen_dose_bounds():
    """Return a context in which the water balance accepts any dose, to test its execution."""

    def get_permissive_advice(store, bed, day):
        advice = get_journal_advice(store, bed, day)
        zeros = np.zeros_like(advice.dose_ml)
        return advice._replace(min_dose_ml=zeros, max_dose_ml=zeros + np.inf, required_ml=zeros)

    return mock.patch("garden_gantry.operations.water.get_journal_advice", get_permissive_advice)


class GantryFixture:
    def __init__(
        self,
        directory,
        bed=None,
        board=GENESIS,
        port_type=VirtualPort,
        config=None,
        on_hardware=True,
    ):
        self.bed = bed or make_hardware_bed()
        self.run = SeasonRun.create_directory(directory / "run", self.bed, config or SeasonConfig())
        self.run.store.save_record(Day(0))
        self.machine = GantryConfig.from_bed(self.bed, on_hardware)
        self.mechanics = create_mechanical_model(self.machine)
        self.firmware = FirmwareEmulator(self.mechanics, board)
        self.port = port_type(self.firmware)
        self.alerts = []
        self.restart_process()

    def restart_process(self):
        """A new process, with only the journal to go by."""
        self.journal = self.open_journal()
        self.driver = GantryDriver(self.machine, self.journal, self.open_port)
        self.executor = OrderExecutor(
            self.driver, lambda *alert: self.alerts.append(alert), self.port.get_time
        )

    def open_journal(self):
        return GantryStore(self.run.store)

    def open_port(self):
        self.firmware.reset()
        return self.port

    def execute_order(self, requested_order, state=None, **options):
        state = state or make_state(self.bed, requested_order.plan.day)
        return self.executor.execute_order(requested_order, self.bed, state, **options)

    def on_command(self, prefix, callback, skip=0):
        """Call `act` once, just after the host has sent a command that begins so."""
        write, remaining_skips = self.port.write, [skip]

        def write_and_trigger(data):
            write(data)
            if data.startswith(prefix.encode()):
                remaining_skips[0] -= 1
                if remaining_skips[0] == -1:
                    callback()

        self.port.write = write_and_trigger

    def get_dispensed_ml(self):
        """What really landed on each plant; it must have landed nowhere else."""
        dispensed_ml = np.zeros(len(self.bed.plants))
        for event in self.mechanics.watering_events:
            location_m = self.machine.to_bed_frame([mm / 1000 for mm in event.position_mm])[:2]
            distance_m = np.linalg.norm(self.bed.positions_m - location_m, axis=1)
            assert distance_m.min() < 0.02, f"water fell at {location_m}"
            dispensed_ml[distance_m.argmin()] += event.seconds * self.machine.flow_ml_per_s
        return dispensed_ml.round(3).tolist()

    def get_sent_commands(self, prefix):
        return [line for line in self.port.sent if line.startswith(prefix)]

    def get_alert_codes(self):
        return {code for _, code, _, _ in self.alerts}
