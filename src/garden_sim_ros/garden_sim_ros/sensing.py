"""Simulated sensors. The noise is a deterministic function of the seed and the day."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import FloatArray
from garden_core.records import SoilReadings
from garden_sim_ros.garden import Garden
from garden_sim_ros.model import Batch
from garden_sim_ros.model.kernels.jit import jit_inline, jit_kernel

RADIUS_SD_M = 0.01
HIDDEN_RADIUS_SD_M = 0.03
COVER_SD_FRACTION = 0.03
PROBE_SD = 0.01


class SensorReadings(NamedTuple):
    """Arrays are [member, plant], [member, species then soil] or [member, probe]."""

    radius_m: FloatArray
    radius_sd_m: FloatArray
    visible_share: FloatArray
    cover: FloatArray
    probe_moisture: FloatArray


def sense(batch: Batch, noise: ArrayLike = 1.0) -> SensorReadings:
    """Simulate the current day's camera and probe readings.

    Args:
        batch: The gardens to measure. It is not modified.
        noise: A factor on every standard deviation: one value, or one per member. 0 gives the
            true values.

    Returns:
        Radii and their SDs in m, visible and cover fractions, and probe moisture in m³/m³.
    """
    scale = np.full(len(batch), noise, float)
    visible = batch.visible_share
    sd = np.where(visible < 0.5, HIDDEN_RADIUS_SD_M, RADIUS_SD_M) * scale[:, None] * batch.exists
    readings = SensorReadings(
        batch.radius_m, sd, visible, batch.cover(), batch.get_probe_moisture()
    )
    _add_noise(batch.members, scale, readings)
    return readings


def read_probes(garden: Garden) -> SoilReadings:
    x_m, y_m = garden.bed.probe_positions_m.T
    moisture = sense(garden.batch).probe_moisture[0]
    return SoilReadings(garden.day, x_m, y_m, moisture, ("",) * len(moisture))


@jit_kernel
def _add_noise(members: np.ndarray, scale: FloatArray, readings: SensorReadings) -> None:
    for member_index in range(len(members)):
        member = members[member_index]
        # Seeds Numba's thread-local generator, not NumPy's global one. The constants are Knuth's
        # multiplicative hash and the largest 32-bit prime.
        np.random.seed((member.seed * 2654435761 + member.day) % 4294967291)  # noqa: NPY002
        moisture, radius = readings.probe_moisture[member_index], readings.radius_m[member_index]
        for probe in range(member.probe_count):
            moisture[probe] = _add_gaussian_noise(moisture[probe], PROBE_SD * scale[member_index])
        for plant in range(member.plant_count):
            radius[plant] = _add_gaussian_noise(
                radius[plant], readings.radius_sd_m[member_index, plant]
            )
        cover, covered = readings.cover[member_index], 0.0
        for species in range(member.species_count):
            cover[species] = _add_gaussian_noise(
                cover[species], cover[species] * COVER_SD_FRACTION * scale[member_index]
            )
            covered += cover[species]
        for species in range(member.species_count):
            cover[species] /= max(covered, 1)
        cover[-1] = max(1 - covered, 0)


@jit_inline
def _add_gaussian_noise(value: float, sd: float) -> float:
    return max(value + sd * np.random.standard_normal(), 0.0)  # noqa: NPY002
