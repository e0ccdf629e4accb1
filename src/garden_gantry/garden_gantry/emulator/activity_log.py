"""Builds a bed's mechanical model, and logs its watering and cutting."""

import json
import math

import numpy as np

from garden_core.records import MachineActivity
from garden_core.records.tool_activity import ToolActivity
from garden_core.storage.season_store import SeasonStore
from garden_gantry.config import GantryConfig, Point
from garden_gantry.emulator.mechanics import MechanicalModel, PositionMm
from garden_gantry.firmware.parameters import Z
from garden_gantry.seed_containers import get_pickup_position

# Each axis is this much longer than its configured travel.
OVERTRAVEL_MM = 10


def create_mechanical_model(machine: GantryConfig) -> MechanicalModel:
    slots = {name: _to_position_mm(machine, tool.slot) for name, tool in machine.tools.items()}
    mechanics = MechanicalModel(
        [1000 * length + OVERTRAVEL_MM for length in machine.travel_m], slots
    )
    if seeder := machine.section.seeder:
        mechanics.seed_pickups = {
            species: _to_position_mm(machine, get_pickup_position(machine, container, math.nan))
            for species, container in seeder.seeds.items()
        }
    return mechanics


class ActivityLog:
    """Persists the mechanical model's state and activity, so that both survive a restart."""

    def __init__(
        self, store: SeasonStore, machine: GantryConfig, mechanics: MechanicalModel
    ) -> None:
        self._store = store
        self._machine = machine
        self._mechanics = mechanics
        store.execute_sql(
            "CREATE TABLE IF NOT EXISTS emulator_body (only INTEGER PRIMARY KEY, json TEXT)"
        )
        store.execute_sql("CREATE TABLE IF NOT EXISTS emulator_deeds (pours TEXT, cuts TEXT)")
        store.execute_sql("CREATE TABLE IF NOT EXISTS emulator_seeds (json TEXT)")
        for (state_json,) in store.execute_sql("SELECT json FROM emulator_body"):
            position_mm, mechanics.tool = json.loads(state_json)
            mechanics.position_mm = tuple(position_mm)
        self._saved_state = (mechanics.position_mm, mechanics.tool)

    def save_state(self) -> None:
        mechanics = self._mechanics
        if (
            mechanics.position_mm,
            mechanics.tool,
        ) == self._saved_state and not (mechanics.watering_events or mechanics.seed_releases):
            return
        self._saved_state = (mechanics.position_mm, mechanics.tool)
        with self._store.begin_transaction():
            self._store.execute_sql(
                "REPLACE INTO emulator_body VALUES (1, ?)", (json.dumps(self._saved_state),)
            )
            if mechanics.watering_events or mechanics.cuts:
                activity_json = (json.dumps(mechanics.watering_events), json.dumps(mechanics.cuts))
                self._store.execute_sql("INSERT INTO emulator_deeds VALUES (?, ?)", activity_json)
            for release in mechanics.seed_releases:
                self._store.execute_sql(
                    "INSERT INTO emulator_seeds VALUES (?)", (json.dumps(release),)
                )
        mechanics.seed_releases.clear()
        mechanics.watering_events.clear()
        mechanics.cuts.clear()

    def close_day(self, day: int) -> MachineActivity:
        """Store all activity since the last closed day as the `MachineActivity` of `day`."""
        with self._store.begin_transaction():
            if activity := self._store.get_record(MachineActivity, day):
                return activity
            rows = self._store.execute_sql("SELECT pours, cuts FROM emulator_deeds ORDER BY rowid")
            self._store.execute_sql("DELETE FROM emulator_deeds")
            dispensed_ml: dict[Point, float] = {}
            segments = []
            for watering_json, cuts_json in rows:
                for position_mm, seconds, _ in json.loads(watering_json):
                    location_m = self._machine.get_nozzle_location(self._to_bed_frame(position_mm))
                    dispensed_ml[location_m] = (
                        dispensed_ml.get(location_m, 0) + seconds * self._machine.flow_ml_per_s
                    )
                for start, end in json.loads(cuts_json):
                    segments += self._compute_blade_edges(
                        self._to_bed_frame(start), self._to_bed_frame(end)
                    )
            x_m, y_m, ml = np.reshape(
                [(*location_m, ml) for location_m, ml in dispensed_ml.items()], (-1, 3)
            ).T
            activity = MachineActivity(day, x_m, y_m, ml, np.array(segments, float))
            self._store.save_record(activity)
            self._save_tool_activity(day, [cut for _, text in rows for cut in json.loads(text)])
        return activity

    def _save_tool_activity(self, day: int, cuts: list[tuple[PositionMm, PositionMm]]) -> None:
        rows = self._store.execute_sql("DELETE FROM emulator_seeds RETURNING json")
        releases = [json.loads(text) for (text,) in rows]
        cutter = self._machine.section.cutter
        segments = [
            (
                *self._get_tip_position("cutter", start)[:Z],
                *self._get_tip_position("cutter", end),
                cutter.radius_m,
            )
            for start, end in cuts
            if cutter
        ]
        if releases or segments:
            positions_m = [self._get_tip_position("seeder", position) for position, _ in releases]
            species = tuple(name for _, name in releases)
            self._store.save_record(
                ToolActivity(day, np.array(positions_m), species, np.array(segments))
            )

    def _get_tip_position(self, tool_name: str, position_mm: PositionMm) -> Point:
        return self._machine.get_tip_position(tool_name, self._to_bed_frame(position_mm))

    def _to_bed_frame(self, position_mm: PositionMm) -> Point:
        return tuple(
            round(value, 6)
            for value in self._machine.to_bed_frame(tuple(mm / 1000 for mm in position_mm))
        )

    def _compute_blade_edges(self, start: Point, end: Point) -> list[Point]:
        """Return the two edges of the strip that the blade sweeps."""
        cutter = self._machine.section.cutter
        if cutter is None or start[:Z] == end[:Z]:
            return []
        x0, y0, height_m = self._machine.get_tip_position("cutter", start)
        x1, y1, _ = self._machine.get_tip_position("cutter", end)
        length_m = math.hypot(x1 - x0, y1 - y0)
        across_x, across_y = (y0 - y1) / length_m, (x1 - x0) / length_m
        return [
            (x0 + dx, y0 + dy, x1 + dx, y1 + dy, height_m)
            for side in sorted({-cutter.radius_m, cutter.radius_m})
            for dx, dy in [(side * across_x, side * across_y)]
        ]


def _to_position_mm(machine: GantryConfig, point: Point) -> PositionMm:
    return tuple(1000 * length for length in machine.to_machine_frame(point))
