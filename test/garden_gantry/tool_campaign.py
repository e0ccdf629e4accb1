"""The fault campaign for a day on which the gantry also sows a seed and mows a weed."""

import math

import numpy as np

from garden_core.bed import bed_from_dict
from garden_core.records import Day

from test.garden_gantry.campaign import POSITION_TOLERANCE_MM, FaultTrial
from test.garden_gantry.helpers import (
    SEEDER,
    STEMS,
    make_bed_dict,
    make_order,
    make_weed_state,
    save_weed_history,
)

WEED = (0.3, 0.42, 0.015)
VACUUM_PIN = 9
# A pin guard does not run during a move, and no move of this machine takes longer.
LONGEST_MOVE_S = 20


class ToolFaultTrial(FaultTrial):
    def create_bed(self, **gantry_keys):
        keys = make_bed_dict(seeder=SEEDER, weeding={"approve": False}, **gantry_keys)
        keys["plants"][2]["species"] = "radish"
        keys["gantry"]["daily_limit_l"] = 0.1
        return bed_from_dict(keys)

    def execute_order(self, requested_order):
        state = make_weed_state(self.bed, requested_order.plan.day, [WEED])
        return super().execute_order(requested_order, state)

    def run_day(self):
        trigger, self.trigger = self.trigger, None
        save_weed_history(self.run.store, make_weed_state(self.bed, 0, [WEED]))
        self.steps.clear()
        self.trigger = trigger
        return super().run_day()

    def get_idle_duration_s(self):
        return self.machine.vacuum_guard_s + LONGEST_MOVE_S

    def check_output_duration(self, pin, duration_s):
        super().check_output_duration(pin, duration_s)
        if pin == VACUUM_PIN and duration_s > self.get_idle_duration_s():
            self.violations.add("vacuum left on")

    def _is_on_cut_path(self):
        distance_m = math.dist(self._to_bed_frame(self.mechanics.position_mm)[:2], WEED[:2])
        return distance_m < 0.01 + POSITION_TOLERANCE_MM / 1000 or super()._is_on_cut_path()

    def _to_bed_frame(self, position_mm):
        return self.machine.to_bed_frame(np.divide(position_mm, 1000))

    def _count_seeds_at_stem(self):
        tips_m = [
            self.machine.get_tip_position("seeder", self._to_bed_frame(position_mm))
            for position_mm, _ in self.mechanics.seed_releases
        ]
        return sum(math.dist(tip_m[:2], STEMS[2]) < 0.03 for tip_m in tips_m)

    def _check_day(self):
        self.trigger, self.full_until = None, -1
        self.watered = self.journal.get_dispensed_ml(0, 3).sum() > 99
        if self.longest_cut_s > 10:
            self.violations.add("cutter ran for over 10 s")
        if any(event.tool not in ("", "nozzle") for event in self.mechanics.watering_events):
            self.violations.add("watered with a tool mounted")
        if self._count_seeds_at_stem() and not self.journal.list_started_tasks("sow"):
            self.violations.add("lost record of a seed")
        for position_mm in np.reshape(self.mechanics.cuts, (-1, 3)):
            x_m, y_m, height_m = self.machine.get_tip_position(
                "cutter", self._to_bed_frame(position_mm)
            )
            if height_m < -0.005 or (height_m < 0.05 and math.dist((x_m, y_m), WEED[:2]) > 0.025):
                self.violations.add("mowed away from the weed")

    def run_later_days(self):
        """Repeat day 0 from a relocated run, then run day 1, on which a missed sowing is due."""
        self.mechanics.free_intervals_mm = list(self.unobstructed_intervals)
        self._relocate_and_check_state()
        for day in 0, 1:
            if self.driver.stop_reason:
                self._simulate_operator_recovery()
            self.run.store.save_record(Day(day))
            self.execute_order(make_order(day=day))
        if self._count_seeds_at_stem() > 1:
            self.violations.add("seed repeated")
        if self.mechanics.high_pins:
            self.violations.add("output left on")
