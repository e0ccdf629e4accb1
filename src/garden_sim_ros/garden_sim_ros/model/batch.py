"""A batch of simulated gardens, of one bed or of different beds, stepped together."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import BoolArray, FloatArray, IntArray, StateDict, UInt8Array, stack_padded
from garden_core.bed import Bed
from garden_core.bed.soil import STANDARD_ET0_MM
from garden_core.records import Weather
from garden_core.records.treatment import PRUNE_FACTOR
from garden_sim_ros.model.initialization import build_weather_array, sample_initial_state
from garden_sim_ros.model.kernels import step
from garden_sim_ros.model.kernels.growth import MAX_RADIAL_FRACTION
from garden_sim_ros.model.state import (
    CELLS_PER_M,
    DEAD,
    GERMINATING,
    GROWING,
    NEVER,
    REPRODUCTIVE,
    UNIT_MM,
    WARM_DAY_C,
    WILTING,
    BatchState,
    ScratchBuffers,
)
from garden_sim_ros.model.traits import sample_unseeded_traits, set_traits

# A probe averages over 9 × 9 cm.
PROBE_HALF_SIDE = 4
# The `PLANT_DTYPE` fields that change during a season. They are stored checkpoint keys.
PLANT_CHECKPOINT_KEYS = (
    "radius",
    "height",
    "shrink",
    "stage",
    "stage_days",
    "days_left",
    "stressed_days",
)
# Likewise, but absent from the checkpoints of release 0.1.0.
OPTIONAL_PLANT_CHECKPOINT_KEYS = ("development", "saturated_days")


class Batch:
    """Independent simulated gardens, called members, that advance one day per step.

    Arrays are indexed [member, plant] and zero-padded beyond a member's plant count. Steps
    release the GIL. A batch is not thread-safe, so use one per thread.

    Args:
        state: The arrays to wrap, without a copy. Use `draw` to create a batch from a bed.
    """

    def __init__(self, state: BatchState) -> None:
        self.state = state
        self.members = state.members
        self.plants = state.plants

    @classmethod
    def draw(cls, bed: Bed, seeds: Iterable[int], weather: Weather | None = None) -> Self:
        """Sample one garden per seed.

        Args:
            bed: The bed that every member simulates.
            seeds: Non-negative seeds. Each determines a member's plant traits, evaporation rate,
                initial soil water and sensor noise.
            weather: Replaces the bed's weather file.

        Returns:
            A batch at the start of day 0.

        Raises:
            InputError: The bed's weather file is missing or invalid.
        """
        return cls.from_initial_state(sample_initial_state(bed, list(seeds), weather))

    @classmethod
    def from_initial_state(cls, state: BatchState) -> Self:
        """Wrap a newly sampled state and advance plants with a negative `sow_day` to day 0."""
        batch = cls(state)
        step.advance_new_plants(batch.state, 0, -NEVER)
        batch.update_light()
        return batch

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Self:
        """Concatenate batches, whose beds may differ.

        Args:
            batches: One or more batches. They are copied.

        Returns:
            A batch with all members in order, zero-padded to the largest bed.
        """
        columns = zip(*(batch.state for batch in batches), strict=True)
        return cls(BatchState(*map(stack_padded, columns)))

    def take(self, member_indices: Sequence[int] | IntArray) -> Self:
        """Copy members into a new batch.

        Args:
            member_indices: The members to copy. An index may repeat.

        Returns:
            A batch that shares no memory with this one.

        Raises:
            IndexError: An index is out of range.
        """
        return type(self)(BatchState(*(array.take(member_indices, axis=0) for array in self.state)))

    def get_view(self, member_slice: slice) -> Self:
        """Return consecutive members as a batch that shares their memory."""
        return type(self)(BatchState(*(array[member_slice] for array in self.state)))

    def copy(self) -> Self:
        return self.take(np.arange(len(self)))

    def replace_members(self, member_indices: Sequence[int] | IntArray, other: Batch) -> None:
        """Overwrite `member_indices` with the members of `other`, whose arrays must fit."""
        for array, new in zip(self.state, other.state, strict=True):
            if new.shape[1:] != array.shape[1:]:
                array[member_indices] = np.zeros((), array.dtype)
            index: tuple[Any, ...] = (member_indices, *map(slice, new.shape[1:]))
            array[index] = new
        self.__dict__.pop("scratch", None)

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def scratch(self) -> ScratchBuffers:
        return ScratchBuffers.allocate_for_members(self.members)

    def step(self, dose_ml: ArrayLike, prune: ArrayLike = False) -> None:
        """Advance every member by one day.

        Args:
            dose_ml: Irrigation in mL, broadcast to [member, plant]. It is not clamped to the
                bed's `max_dose_ml`.
            prune: Whether each plant gets a full cut, broadcast to [member, plant].

        Raises:
            ValueError: A dose is not finite, or an argument does not broadcast.
        """
        self.step_with_radius_factors(dose_ml, np.where(prune, PRUNE_FACTOR, 1.0))

    def step_with_radius_factors(self, dose_ml: ArrayLike, radius_factors: ArrayLike) -> None:
        """Like `step`, but pruning multiplies each radius by its entry in `radius_factors`."""
        actions = np.empty((2, *self.plants.shape))
        actions[0] = dose_ml
        actions[1] = radius_factors
        if not np.isfinite(actions).all():
            raise ValueError("dose_ml and radius_factors must be finite numbers")
        step.step_batch(self.state, actions[0], actions[1], self.scratch)

    def update_light(self) -> None:
        """Recompute cover and visibility. Call it after `set_radius` or `set_height`."""
        step.allocate_light(self.state, self.scratch)

    def skip_to_day(self, target_day: int, first_plant: int = 0) -> None:
        """Set the day without simulating the soil or shading.

        Plants from index `first_plant` on are advanced from day 0 to `target_day` in full light
        with unlimited water. Plants before that index are not advanced.
        """
        self.members["day"] = target_day
        step.advance_new_plants(self.state, first_plant, 0)

    def set_weather(self, bed: Bed, weather: Weather) -> None:
        """Replace the weather of all members, which simulate `bed`."""
        values = build_weather_array(bed, weather)
        self.state = self.state._replace(weather=np.repeat(values[None], len(self), axis=0))

    def get_weather_values(self, day_count: int) -> FloatArray:
        """Return [member, day, field] for `WEATHER_FIELDS`, with NaN for an unknown temperature."""
        stored = np.zeros((len(self), day_count, self.state.weather.shape[2]))
        stored[:, : self.state.weather.shape[1]] = self.state.weather[:, :day_count]
        rain, et0_deviation = stored[..., 0], stored[..., 1]
        temperatures = np.where(stored[..., 2:] == 0, np.nan, stored[..., 2:] + WARM_DAY_C)
        mean_c, tmin_c = temperatures[..., 0], temperatures[..., 1]
        et0_mm = (et0_deviation + 1) * STANDARD_ET0_MM
        return np.stack([rain * UNIT_MM, et0_mm, tmin_c, 2 * mean_c - tmin_c], axis=-1)

    def set_radius(self, radius_cm: ArrayLike) -> None:
        """Set the radii, broadcast to [member, plant]. Stages and heights are unchanged."""
        self.plants["radius"] = radius_cm

    def set_height(self, height_cm: ArrayLike) -> None:
        """Set the heights, broadcast to [member, plant]."""
        self.plants["height"] = height_cm

    def set_growth_traits(self, max_radius_cm: FloatArray, efficiency: FloatArray) -> None:
        """Set each plant's water-use efficiency and maximum radius (at least its radius)."""
        self.plants["max_radius"] = np.maximum(max_radius_cm, self.plants["radius"])
        self.plants["efficiency"] = efficiency

    def set_stage(self, mask: BoolArray, stage: int) -> None:
        """Move the plants in `mask` to `stage` and clear their stress.

        `GROWING` starts with its full duration, and any other stage with one day left.
        `GERMINATING` and `DEAD` also set the radius and height to 0.
        """
        plants = self.plants
        plants["stage"][mask] = stage
        plants["stressed_days"][mask] = 0
        plants["days_left"][mask] = plants["stage_days"][mask, stage] if stage == GROWING else 1
        plants["shrink"][mask] = 1
        if stage in (GERMINATING, DEAD):
            plants["radius"][mask] = plants["height"][mask] = 0

    def suspend_mortality(self) -> None:
        """Prevent death from frost, from old age and, in the next step, from stress."""
        self.plants["stressed_days"] = 0
        self.members["is_frost_fatal"] = False
        self.plants["days_left"][self.plants["stage"] >= REPRODUCTIVE] = NEVER

    def resample_plants(self, parent_indices: IntArray) -> None:
        """Copy each plant's state from the member that `parent_indices[member, plant]` names."""
        self.plants[:] = np.take_along_axis(self.plants, parent_indices, 0)

    def resample_stage_durations(self, bed: Bed, rng: np.random.Generator) -> None:
        """Resample the durations of current and future stages.

        A plant retains its durations if it has already outlasted the new one for its stage.
        """
        plants = self.plants
        stage = plants["stage"]
        old_durations = plants["stage_days"]
        resampled = plants.copy()
        set_traits(resampled, sample_unseeded_traits(bed, len(self), rng))
        new_durations = resampled["stage_days"]
        # Maturation is timed from sowing, so the growing stage absorbs a change in germination.
        delay = (new_durations - old_durations)[..., GERMINATING] * (stage > GERMINATING)
        new_durations[..., GROWING] = np.maximum(new_durations[..., GROWING] + delay, 1)
        is_pending = np.arange(DEAD + 1) >= stage[..., None]
        new_durations = np.where(is_pending, new_durations, old_durations)
        old_length, new_length = (
            np.take_along_axis(durations, stage[..., None], -1)[..., 0]
            for durations in (old_durations, new_durations)
        )
        days_left = plants["days_left"] + new_length - old_length
        accepted = (days_left >= 0) & (stage < DEAD)
        wilting = accepted & (stage == WILTING)
        plants["shrink"][wilting] **= old_length[wilting] / new_length[wilting]
        plants["days_left"][accepted] = days_left[accepted]
        plants["stage_days"][accepted] = new_durations[accepted]

    def get_plant_state_dict(self) -> StateDict:
        """Return copies of the plant fields that change during a season."""
        keys = PLANT_CHECKPOINT_KEYS + OPTIONAL_PLANT_CHECKPOINT_KEYS
        return {key: self.plants[key].copy() for key in keys}

    def load_plant_state_dict(self, state_dict: StateDict) -> None:
        """Restore the result of `get_plant_state_dict`. Plants added since are unchanged."""
        stored_count = state_dict["radius"].shape[1]
        for key in *PLANT_CHECKPOINT_KEYS, *state_dict.keys() & OPTIONAL_PLANT_CHECKPOINT_KEYS:
            self.plants[key][:, :stored_count] = state_dict[key]

    def get_soil_layers(self) -> StateDict:
        """Return the first member's root depths and surface water, if the soil is real."""
        keys = ("root_fraction", "surface") if self.state.surface.size else ()
        return {key: getattr(self.state, key)[0].copy() for key in keys}

    def set_soil_layers(self, state_dict: StateDict) -> None:
        """Give every member those arrays of `get_soil_layers` that `state_dict` has."""
        for key in "root_fraction", "surface":
            grid = getattr(self.state, key)
            if key in state_dict and len(state_dict[key]) == grid.shape[1]:
                grid[:] = state_dict[key]

    def compute_stored_water(self, member_index: int) -> float:
        """Return the soil's water relative to field capacity, in units of `UNIT_ML`."""
        member = self.members[member_index]
        excess = self.get_water_grid(member_index) - member["capacity"].astype(float)
        if member["is_real_soil"]:
            excess *= self._to_grid(self.state.root_fraction, member_index)
        return float(excess.sum())

    def scale_water(self, relative_change: np.ndarray, offset_fraction: float) -> None:
        """Change every member's soil water, within 0 and saturation.

        Args:
            relative_change: [y, x]: the change in each cell, relative to its water plus the offset.
            offset_fraction: The offset as a fraction of capacity. It lets dry cells gain water.
        """
        for member_index, (capacity, drainable) in enumerate(
            self.members[["capacity", "drainable"]]
        ):
            grid = self.get_water_grid(member_index)
            change = relative_change * (grid + offset_fraction * capacity)
            grid[:] = np.clip(grid + change, 0, capacity + drainable)

    def set_evaporation(self, daily_fraction: float) -> None:
        """Set the fraction of soil water that evaporates on a standard day."""
        self.members["evaporation"] = daily_fraction

    @property
    def current_day(self) -> IntArray:
        """[member]: the day that the next step simulates."""
        return self.members["day"].astype(np.int64)

    @property
    def radius_cm(self) -> FloatArray:
        """A read-only view, which reflects later changes."""
        return self._get_read_only_view("radius")

    @property
    def height_cm(self) -> FloatArray:
        """A read-only view, which reflects later changes."""
        return self._get_read_only_view("height")

    @property
    def max_radius_cm(self) -> FloatArray:
        """A read-only view, which reflects later changes."""
        return self._get_read_only_view("max_radius")

    @property
    def height_per_radius(self) -> FloatArray:
        """The height that each plant gains per unit of radius in full light."""
        return (1 - MAX_RADIAL_FRACTION) / MAX_RADIAL_FRACTION * self.plants["height_scale"]

    @property
    def is_transplant(self) -> BoolArray:
        return self.plants["transplant_radius"] != 0

    @property
    def is_harvested(self) -> BoolArray:
        return self.plants["harvest_day"] <= self.members["day"][:, None]

    @property
    def exists(self) -> BoolArray:
        """False for padding."""
        return np.arange(self.plants.shape[1]) < self.members["plant_count"][:, None]

    @property
    def radius_m(self) -> FloatArray:
        return self.plants["radius"] / CELLS_PER_M

    @property
    def height_m(self) -> FloatArray:
        return self.plants["height"] / CELLS_PER_M

    @property
    def stage(self) -> UInt8Array:
        return self.plants["stage"].astype(np.uint8)

    @property
    def visible_share(self) -> FloatArray:
        """The fraction of each plant's area that no taller plant covers; 1 if its area is 0."""
        area = self.plants["area"]
        return np.where(area > 0, self.plants["visible"] / np.maximum(area, 1), self.exists)

    def cover(self) -> FloatArray:
        """Return the fraction of the bed on which each species is the top layer.

        Returns:
            [member, species then bare soil], as of the latest step or `update_light`.
        """
        cover = np.empty((len(self), self.members["species_count"].max() + 1))
        step.measure_cover(self.state, cover)
        return cover

    def get_moisture(self, half_side: int = PROBE_HALF_SIDE) -> FloatArray:
        """Return the mean moisture in m³/m³ within `half_side` cells of each stem."""
        stems = np.stack([self.plants["x"], self.plants["y"]], axis=-1)
        return self._measure_mean_moisture(stems, self.members["plant_count"], half_side)

    def get_probe_moisture(self) -> FloatArray:
        """Return [member, probe]: noise-free probe readings in m³/m³."""
        return self._measure_mean_moisture(
            self.state.probes, self.members["probe_count"], PROBE_HALF_SIDE
        )

    def measure_moisture(self, cell_indices: np.ndarray) -> FloatArray:
        """Return [member, point]: noise-free readings in m³/m³ of probes at these cells.

        Args:
            cell_indices: [point, (x, y)], inside every member's bed.
        """
        point_counts = np.full(len(self), len(cell_indices), np.int32)
        member_cells = np.repeat(cell_indices[None], len(self), axis=0)
        return self._measure_mean_moisture(member_cells, point_counts, PROBE_HALF_SIDE)

    def get_water_grid(self, member_index: int) -> np.ndarray:
        """Return a writable [y, x] view of one member's water, in units of `UNIT_ML`."""
        return self._to_grid(self.state.water, member_index)

    def _to_grid(self, cells: np.ndarray, member_index: int) -> np.ndarray:
        width, length, stride = self.members[member_index][["width", "length", "stride"]]
        return cells[member_index, : length * stride].reshape(length, stride)[:, :width]

    def _get_read_only_view(self, field_name: str) -> FloatArray:
        view = self.plants[field_name]
        view.flags.writeable = False
        return view

    def _measure_mean_moisture(
        self, cells: np.ndarray, counts: np.ndarray, half_side: int
    ) -> FloatArray:
        values = np.zeros(cells.shape[:2])
        step.measure_moisture(self.state, cells, counts.copy(), half_side, values)
        return values
