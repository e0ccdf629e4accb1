"""The policy that follows the FAO-56 water balance, and never prunes."""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import StateDict
from garden_core.records import GardenState, Plan, Treatment
from garden_policy.conditions import DailyConditions


class WaterBalancePolicy:
    def compute_plan(
        self,
        state: GardenState,
        past_treatments: Sequence[Treatment],
        conditions: DailyConditions | None = None,
    ) -> Plan:
        if conditions is None or conditions.advice is None:
            raise ValueError("the water_balance policy needs conditions with advice")
        return Plan(state.day, conditions.advice.dose_ml[0], np.zeros(len(state.radius_m)))

    def state_dict(self) -> StateDict:
        return {}
