"""A batch whose members have their own plants, but start each day from the same soil."""

import numpy as np

from garden_core.arrays import FloatArray
from garden_sim_ros.model.batch import Batch
from garden_sim_ros.model.state import CHUNK_CELLS

GRID_KEYS = ("water", "root_fraction", "surface")


class SharedSoilBatch:
    """Stores one soil instead of one per member.

    Args:
        batch: Members of one bed. Their mean soil becomes the shared one.

    Attributes:
        plants: The members without a soil. They cannot be stepped or probed by themselves.
        soil: One member, whose soil and evaporation rate all members use. Its plants are unused.
    """

    def __init__(self, batch: Batch) -> None:
        self.soil = batch.take([0])
        for key in GRID_KEYS:
            getattr(self.soil.state, key)[0] = getattr(batch.state, key).mean(0, float)
        no_grids = dict.fromkeys(GRID_KEYS, np.zeros((len(batch), 0), np.float32))
        self.plants = Batch(batch.state._replace(**no_grids))

    def attach_soil(self, member_slice: slice) -> Batch:
        """Return a view of these members, each with a copy of the shared soil."""
        state = self.plants.get_view(member_slice).state
        state.members["evaporation"] = self.soil.members["evaporation"][0]
        count = len(state.members)
        grids = {key: getattr(self.soil.state, key).repeat(count, 0) for key in GRID_KEYS}
        return Batch(state._replace(**grids))

    def step_with_radius_factors(self, dose_ml: FloatArray, radius_factors: FloatArray) -> None:
        """Step with `dose_ml[plant]` and `radius_factors[member, plant]`, then average the soil."""
        totals = {key: np.zeros_like(getattr(self.soil.state, key)[0]) for key in GRID_KEYS}
        chunk_size = max(CHUNK_CELLS // self.soil.state.water.size, 1)
        for start in range(0, len(self.plants), chunk_size):
            member_slice = slice(start, start + chunk_size)
            chunk = self.attach_soil(member_slice)
            chunk.step_with_radius_factors(dose_ml, radius_factors[member_slice])
            for key, total in totals.items():
                for grid in getattr(chunk.state, key):
                    total += grid
        for key, total in totals.items():
            getattr(self.soil.state, key)[0] = total / len(self.plants)
