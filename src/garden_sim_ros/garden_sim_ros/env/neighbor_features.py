"""Features of each plant's overlap with its neighbours, computed from estimated radii."""

import numba
import numpy as np

from garden_core.arrays import FloatArray, IntArray

RIM_POINTS = 16
# In the order of the output's first axis. ONNX metadata stores these names.
NEIGHBOR_FEATURE_NAMES = (
    "rim_outside_bed",
    "rim_on_soil",
    "rim_under_taller",
    "worth_above_rim",
    "worth_below_rim",
    "rim_gain",
    "layers_over_seed",
    "shade_cast",
    "worth_of_shade_cast",
    "deepest_plant_covered",
    "neighbours_dose",
    "neighbours_cut",
)

_ANGLES = np.arange(RIM_POINTS) * 2 * np.pi / RIM_POINTS + 0.1
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def compute_neighbor_features(
    size_m: FloatArray,
    wetted_radius_m: FloatArray,
    position_m: FloatArray,
    neighbour_count: IntArray,
    neighbours: IntArray,
    distance_m: FloatArray,
    radius_m: FloatArray,
    height_proxy: FloatArray,
    objective_gradient: FloatArray,
    remaining_growth: FloatArray,
    dose: FloatArray,
    cut: FloatArray,
) -> FloatArray:
    """Return [feature, bed, plant]. `objective_gradient` is with respect to a plant's cover."""
    out = np.zeros((len(NEIGHBOR_FEATURE_NAMES), *radius_m.shape))
    top_height, top_gradient = np.empty(RIM_POINTS), np.empty(RIM_POINTS)
    for bed in range(len(radius_m)):
        radius = radius_m[bed]
        layers = out[6, bed]
        for plant in range(len(radius)):
            for slot, other in enumerate(neighbours[bed, plant, : neighbour_count[bed, plant]]):
                if height_proxy[bed, other] > height_proxy[bed, plant]:
                    stem_overlap = radius[other] - distance_m[bed, plant, slot]
                    layers[plant] += min(max(0.5 + stem_overlap / 0.1, 0), 1) / 2

        for plant in range(len(radius)):
            x, y, r = position_m[bed, plant, 0], position_m[bed, plant, 1], radius[plant]
            top_height[:] = top_gradient[:] = 0
            for slot, other in enumerate(neighbours[bed, plant, : neighbour_count[bed, plant]]):
                distance = distance_m[bed, plant, slot]
                out[10, bed, plant] += dose[bed, other] * max(
                    1 - distance / (1.5 * wetted_radius_m[bed, 0]), 0
                )
                overlap = r + radius[other] - distance
                if overlap <= 0 or radius[other] == 0:
                    continue
                out[11, bed, plant] += cut[bed, other] * min(overlap / 0.1, 1)
                if height_proxy[bed, other] < height_proxy[bed, plant]:
                    shade = min(overlap / (2 * radius[other] + 0.04), 1)
                    out[7, bed, plant] += shade * remaining_growth[bed, other]
                    out[8, bed, plant] += (
                        shade * remaining_growth[bed, other] * objective_gradient[bed, other]
                    )
                    out[9, bed, plant] = max(out[9, bed, plant], shade * layers[other])
                dx, dy = x - position_m[bed, other, 0], y - position_m[bed, other, 1]
                height = height_proxy[bed, other]
                value = objective_gradient[bed, other]
                squared_radius = radius[other] ** 2
                for point in range(RIM_POINTS):
                    inside = (dx + r * _COS[point]) ** 2 + (
                        dy + r * _SIN[point]
                    ) ** 2 < squared_radius
                    on_top = inside & (height > top_height[point])
                    top_height[point] = height if on_top else top_height[point]
                    top_gradient[point] = value if on_top else top_gradient[point]

            outside = bare = under = above = below = gain = 0.0
            for point in range(RIM_POINTS):
                px, py = x + r * _COS[point], y + r * _SIN[point]
                if not (0 <= px <= size_m[bed, 0] and 0 <= py <= size_m[bed, 1]):
                    outside += 1
                elif top_height[point] > height_proxy[bed, plant]:
                    under += 1
                    above += top_gradient[point]
                else:
                    bare += top_height[point] == 0
                    below += top_gradient[point]
                    gain += objective_gradient[bed, plant] - top_gradient[point]
            for feature, total in enumerate((outside, bare, under, above, below, gain)):
                out[feature, bed, plant] = total / RIM_POINTS
    return out
