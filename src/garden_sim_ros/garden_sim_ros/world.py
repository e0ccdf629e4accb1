"""A simulated garden with its seeds and weeds, driven by what the emulated machine did."""

import numpy as np

from garden_core.arrays import FloatArray, StateDict, UInt8Array
from garden_core.records import MachineActivity, Stage
from garden_core.records.tool_activity import ToolActivity
from garden_sim_ros.garden import Garden
from garden_sim_ros.model.pruning import compute_cut_radius_factors
from garden_sim_ros.weeds import WeedPopulation

# A seed counts for a plant if it is released this near to its position, and not above this height.
SEED_DISTANCE_M = 0.01
MAX_SEED_HEIGHT_M = 0.001


class World:
    """Adds weeds and machine sowing to `garden`. A bed that has neither behaves like `garden`.

    Args:
        garden: The crops and the soil.
        state_dict: The result of `state_dict()`, from which `garden` was restored too.

    Attributes:
        lacks_seed: Whether each plant still waits for the seeder. It does not germinate until then.
    """

    def __init__(self, garden: Garden, state_dict: StateDict | None = None) -> None:
        bed = garden.bed
        self.garden = garden
        self.weeds = WeedPopulation(bed, garden.seed)
        self.lacks_seed = np.array([bed.is_machine_sown(index) for index in range(len(bed.plants))])
        if state_dict is not None and "lacks_seed" in state_dict:
            self.lacks_seed[: len(state_dict["lacks_seed"])] = state_dict["lacks_seed"]
            self.weeds.radius_m[:] = state_dict["weed_radius_m"]

    def state_dict(self) -> StateDict:
        return self.garden.state_dict() | {
            "lacks_seed": self.lacks_seed.copy(),
            "weed_radius_m": self.weeds.radius_m.copy(),
        }

    def get_scene(self) -> tuple[int, FloatArray, FloatArray, UInt8Array]:
        """Return the day, and the radii, heights and stages of the crops and then the weeds."""
        garden, weed_radius_m = self.garden, self.weeds.radius_m
        return (
            garden.day,
            np.concatenate([garden.radius_m, weed_radius_m]),
            np.concatenate([garden.height_m, weed_radius_m]),
            np.concatenate([garden.stage, np.full(len(weed_radius_m), Stage.GROWING, np.uint8)]),
        )

    def step(self, activity: MachineActivity, tool_activity: ToolActivity | None) -> None:
        """Advance by one day."""
        garden, bed = self.garden, self.garden.bed
        stems_m = bed.positions_m
        if tool_activity:
            self._add_sown_seeds(tool_activity)
            self.weeds.mow_weeds(tool_activity.blade_segments_m)
        radius_factors = compute_cut_radius_factors(
            activity.cut_segments_m, stems_m, garden.radius_m, garden.height_m, bed.size_m
        )
        growth_loss = self.weeds.compute_growth_loss(stems_m, garden.radius_m)
        plants = garden.batch.plants[0]
        cut_radius_cm = plants["radius"] * radius_factors
        # Without a seed, the germination timer must neither expire nor advance.
        days_left = plants["days_left"][self.lacks_seed]
        plants["days_left"][self.lacks_seed] += 1
        pour_xy_m = np.stack([activity.pour_x_m, activity.pour_y_m], axis=1)
        garden.step_physical(pour_xy_m, activity.pour_ml, radius_factors)
        plants["days_left"][self.lacks_seed] = days_left
        if growth_loss.any():
            plants["radius"] -= growth_loss * np.maximum(plants["radius"] - cut_radius_cm, 0)
            garden.batch.update_light()
        self.weeds.grow_weeds(garden.day, stems_m, garden.radius_m)

    def _add_sown_seeds(self, activity: ToolActivity) -> None:
        bed = self.garden.bed
        species = np.array([plant.species for plant in bed.plants])
        is_due = bed.is_in_ground(activity.day)
        for position_m, name in zip(activity.seed_positions_m, activity.seed_species, strict=True):
            if position_m[2] <= MAX_SEED_HEIGHT_M:
                is_near = (
                    np.linalg.norm(bed.positions_m - position_m[:2], axis=1) <= SEED_DISTANCE_M
                )
                self.lacks_seed[is_near & is_due & (species == name)] = False
