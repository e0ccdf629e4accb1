"""A single simulated garden with checkpoints and a daily water balance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import FloatArray, StateDict, UInt8Array
from garden_core.bed import Bed
from garden_core.records import Truth, Weather
from garden_core.records.treatment import PRUNE_FACTOR
from garden_sim_ros.model import Batch
from garden_sim_ros.model.batch import OPTIONAL_PLANT_CHECKPOINT_KEYS
from garden_sim_ros.model.initialization import to_cell_indices
from garden_sim_ros.model.kernels import step
from garden_sim_ros.model.state import CELLS_PER_M, UNIT_ML

# Fields of `MEMBER_DTYPE` and `PLANT_DTYPE`. These names are stored checkpoint keys.
_MEMBER_CHECKPOINT_KEYS = ("day", "evaporation", "water_ml", "prunes", "deaths")
_PLANT_CHECKPOINT_KEYS = (
    *("radius", "height", "shrink", "stage", "days_left", "stressed_days"),
    *("max_radius", "stage_days", "reach", "extent", "area", "visible"),
)


class WaterBalance(NamedTuple):
    """One day's water flows in litres: `poured + rain` equals the sum of the other fields."""

    poured: float = 0
    rain: float = 0
    runoff: float = 0  # left the nozzle but never reached the bed's root zone
    drained: float = 0
    evaporated: float = 0
    transpired: float = 0
    stored: float = 0


class Garden:
    """One simulated garden that advances a day per step.

    Args:
        bed: The bed. It may have more plants than when `state_dict` was saved.
        seed: Determines plant traits, evaporation rate, initial soil water and sensor noise.
        state_dict: The result of `state_dict()` for the same seed, or None to start on day 0.
        weather: Replaces the bed's weather file.

    Attributes:
        balance: The `WaterBalance` of the latest step, in litres.

    Raises:
        InputError: The bed's weather file is missing or invalid.
    """

    def __init__(
        self,
        bed: Bed,
        seed: int = 0,
        state_dict: StateDict | None = None,
        weather: Weather | None = None,
    ) -> None:
        self.bed = bed
        self.seed = seed
        self.batch = Batch.draw(bed, [seed], weather)
        self.balance = WaterBalance()
        if state_dict is not None:
            self.load_state_dict(state_dict)

    @property
    def day(self) -> int:
        return int(self.batch.current_day[0])

    @property
    def radius_m(self) -> FloatArray:
        """Each plant's radius in m; 0 before emergence and after death or harvest."""
        return self.batch.radius_m[0]

    @property
    def height_m(self) -> FloatArray:
        return self.batch.height_m[0]

    @property
    def stage(self) -> UInt8Array:
        return self.batch.stage[0]

    @property
    def visible_share(self) -> FloatArray:
        return self.batch.visible_share[0]

    def cover(self) -> FloatArray:
        """Return the fraction of the bed on which each species is the top layer.

        Returns:
            One value per entry of `bed.species_names`, then bare soil. They sum to 1.
        """
        return self.batch.cover()[0]

    def get_ground_truth(self) -> Truth:
        member = self.batch.members[0]
        return Truth(
            day=self.day,
            radius_m=self.radius_m,
            height_m=self.height_m,
            stage=self.stage,
            moisture=self.batch.get_moisture()[0],
            cover=self.cover(),
            water_l=float(member["water_ml"]) / 1000,
            prunes=int(member["prunes"]),
            deaths=int(member["deaths"]),
        )

    def step(self, dose_ml: ArrayLike, prune: ArrayLike = False) -> None:
        """Advance by one day, and update `balance`.

        Args:
            dose_ml: Irrigation in mL at each stem: one value, or one per plant.
            prune: Whether a plant gets a full cut: one value, or one per plant.

        Raises:
            ValueError: A dose is not finite, or an argument has the wrong length.
        """
        doses = np.broadcast_to(dose_ml, len(self.bed.plants))
        self.step_physical(self.bed.positions_m, doses, np.where(prune, PRUNE_FACTOR, 1.0))

    def step_physical(
        self, pour_xy_m: ArrayLike, pour_ml: ArrayLike, radius_factors: ArrayLike
    ) -> None:
        """Advance by one day with irrigation at arbitrary positions, and update `balance`.

        Args:
            pour_xy_m: [pour, (x, y)]: nozzle positions in m, which may be outside the bed.
            pour_ml: The volume of each pour in mL.
            radius_factors: The factor by which pruning multiplies each plant's radius.

        Raises:
            ValueError: The pours' positions and volumes differ in length or are not finite.
        """
        batch = self.batch
        member = batch.members[0]
        grid = batch.get_water_grid(0)
        points = np.reshape(pour_xy_m, (-1, 2))
        ml = np.array(pour_ml, float, ndmin=1)
        if len(points) != len(ml) or not (np.isfinite(points).all() and np.isfinite(ml).all()):
            raise ValueError("pour_xy_m and pour_ml must be finite and have one entry per pour")
        ml = np.maximum(ml, 0)
        # `to_cell_indices` clamps to the grid. Undo that, so water outside the bed is runoff.
        overshoot = np.rint(np.maximum(points - self.bed.size_m, 0) * CELLS_PER_M).astype(np.int32)
        initial_water = batch.compute_stored_water(0)
        step.irrigate_cells(batch.state, 0, to_cell_indices(self.bed, points) + overshoot, ml)
        infiltrated = batch.compute_stored_water(0) - initial_water
        rain, et0_ratio, *_ = step.get_weather(batch.state, 0)
        # The thesis's soil drains, then evaporates. A real soil's kernel reports both itself.
        drained = np.maximum(grid + (rain - member["capacity"]), 0).sum(dtype=float)
        retained = grid.sum(dtype=float) + rain * grid.size - drained
        evaporated = retained * min(member["evaporation"] * et0_ratio, 1)
        batch.step_with_radius_factors(0, radius_factors)
        if member["is_real_soil"]:
            drained, evaporated = member["drained"], member["evaporated"]
        plants = batch.plants[0]
        units = WaterBalance(
            poured=ml.sum() / UNIT_ML,
            rain=rain * grid.size,
            runoff=ml.sum() / UNIT_ML - infiltrated,
            drained=drained,
            evaporated=evaporated,
            transpired=(plants["draw"] * plants["area"] * plants["supply"]).sum(),
            stored=batch.compute_stored_water(0) - initial_water,
        )
        self.balance = WaterBalance(*(float(term) * UNIT_ML / 1000 for term in units))

    def state_dict(self) -> StateDict:
        """Return the checkpoint that the constructor accepts."""
        return {
            "order": self.batch.state.order[0].copy(),
            "water": self.batch.get_water_grid(0).copy(),
            **self.batch.get_soil_layers(),
            **{key: self.batch.members[key].copy() for key in _MEMBER_CHECKPOINT_KEYS},
            **{
                key: self.batch.plants[key][0].copy()
                for key in _PLANT_CHECKPOINT_KEYS + OPTIONAL_PLANT_CHECKPOINT_KEYS
            },
        }

    def load_state_dict(self, state_dict: StateDict) -> None:
        batch = self.batch
        stored_count = len(state_dict["radius"])
        batch.get_water_grid(0)[:] = state_dict["water"]
        batch.state.order[0] = [*state_dict["order"], *range(stored_count, len(self.bed.plants))]
        for key in _MEMBER_CHECKPOINT_KEYS:
            batch.members[key] = state_dict[key]
        batch.set_soil_layers(state_dict)
        for key in *_PLANT_CHECKPOINT_KEYS, *state_dict.keys() & OPTIONAL_PLANT_CHECKPOINT_KEYS:
            batch.plants[key][0, :stored_count] = state_dict[key]
        # Plants added after the checkpoint have no light allocation yet.
        batch.plants["visible"][0, stored_count:] = batch.plants["area"][0, stored_count:] = 0
        step.advance_new_plants(batch.state, stored_count, 0)
