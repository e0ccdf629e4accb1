"""The window of cells around each plant, and the kernels that operate on all of them.

The per-cell arrays of `PlantPatches` are flat: plant after plant, and row after row within a
plant. The other images cover the whole bed, and are indexed [y, x].
"""

from typing import NamedTuple, Self

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_sim_ros.model.kernels.jit import jit_inline, jit_kernel

FEATURE_COUNT = 4
TAIL_DEGREES = 6
# The probability of soil inside a plant, or of a weed outside all plants.
MISCLASSIFICATION_PROBABILITY = np.float32(0.01)
# The probability that a leaf does not match its plant's appearance.
APPEARANCE_OUTLIER_PROBABILITY = np.float32(0.04)
# The bin width of the log-likelihood-ratio histogram, and its bin count on each side of 0.
ODDS_STEP, ODDS_STEPS = 0.4, 12
MIN_WEIGHT = 0.02
# A positive float32 without its lowest bits is the index of a table, to within 1% of its value.
# That is much faster than a logarithm.
IGNORED_BITS = 17
_TABLE_BITS = (2 * np.arange(255 << 23 - IGNORED_BITS, dtype=np.uint32) + 1) << IGNORED_BITS - 1
TABLE_VALUES = _TABLE_BITS.view(np.float32)
ODDS_BINS = np.clip(np.log(TABLE_VALUES) / ODDS_STEP + ODDS_STEPS + 0.5, 0, 2 * ODDS_STEPS).astype(
    np.uint8
)


class PlantPatches(NamedTuple):
    windows: IntArray  # [plant, (left, top, right, bottom)], half-open
    starts: IntArray  # the index of each plant's first cell, and then the cell count
    profiles: np.ndarray  # [plant, ring]: the probability that the plant covers a cell of the ring
    ring: np.ndarray  # each cell's distance bin from the stem
    likelihood: np.ndarray  # the cell's likelihood if this plant is visible in it
    background_likelihood: np.ndarray  # the cell's likelihood if a lower layer is visible in it
    visible_prior: np.ndarray  # the prior probability that this plant is visible in the cell
    visible_posterior: np.ndarray  # the posterior probability of the same

    @classmethod
    def allocate_for_windows(cls, windows: IntArray, ring_count: int) -> Self:
        starts = np.cumulative_sum((windows[:, 2:] - windows[:, :2]).prod(1), include_initial=True)
        profiles = np.zeros((len(windows), ring_count), np.float32)
        ring = np.zeros(starts[-1], np.uint16)
        return cls(windows, starts, profiles, ring, *np.ones((4, starts[-1]), np.float32))


@jit_inline
def _get_cell_index(patches: PlantPatches, plant: int, x: int, y: int) -> np.uint64:
    """Return the index of bed cell (x, y). Being unsigned, it skips the test for wraparound."""
    left, top, right, _ = patches.windows[plant]
    return np.uint64(patches.starts[plant] + (y - top) * (right - left) + x - left)


@jit_inline
def _look_up_value(table: np.ndarray, value: float) -> int:
    """Return the entry of `table` for the nearest of `TABLE_VALUES`."""
    return table[np.float32(value).view(np.uint32) >> np.uint32(IGNORED_BITS)]


@jit_kernel
def assign_rings(
    patches: PlantPatches, centres: FloatArray, zoom: FloatArray, ring_table: np.ndarray
) -> None:
    """Set `patches.ring`. `ring_table` has the ring of each squared distance in `TABLE_VALUES`."""
    for plant in range(len(centres)):
        left, top, right, bottom = patches.windows[plant]
        scale = 1 / zoom[plant] ** 2
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            for offset in range(np.uint64(right - left)):
                dx, dy = left + offset + 0.5 - centres[plant, 0], y + 0.5 - centres[plant, 1]
                ring = _look_up_value(ring_table, (dx * dx + dy * dy) * scale)
                patches.ring[first_cell + offset] = ring


@jit_kernel
def composite_under(
    patches: PlantPatches, order: IntArray, background_probability: np.ndarray
) -> None:
    """Set `visible_prior`, and leave the probability that no plant covers each cell."""
    for plant in order:
        left, top, right, bottom = patches.windows[plant]
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            background = background_probability[y, left:right]
            for offset in range(np.uint64(right - left)):
                cell = first_cell + offset
                visible = patches.profiles[plant, patches.ring[cell]] * background[offset]
                patches.visible_prior[cell] = visible
                background[offset] -= visible


@jit_kernel
def accumulate_appearance(
    patches: PlantPatches,
    leaf: np.ndarray,
    features: np.ndarray,
    weights: FloatArray,
    sums: FloatArray,
    products: FloatArray,
) -> None:
    """Add each plant's visible cells to its weight, and to its weighted feature moments."""
    for plant in range(len(weights)):
        left, top, right, bottom = patches.windows[plant]
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            leaf_row, feature_row = leaf[y, left:right], features[y, left:right]
            for offset in range(np.uint64(right - left)):
                prior = np.float64(patches.visible_prior[first_cell + offset])
                weight = (
                    prior**3 * patches.visible_posterior[first_cell + offset] * leaf_row[offset]
                )
                if weight > MIN_WEIGHT:
                    weights[plant] += weight
                    for first in range(FEATURE_COUNT):
                        weighted = weight * feature_row[offset, first]
                        sums[plant, first] += weighted
                        for second in range(FEATURE_COUNT):
                            products[plant, first, second] += weighted * feature_row[offset, second]


@jit_kernel
def score_appearance(
    patches: PlantPatches,
    leaf: np.ndarray,
    features: np.ndarray,
    means: FloatArray,
    whitenings: FloatArray,
    max_density: np.ndarray,
) -> None:
    """Set `likelihood` to each leaf cell's Student's t density, and update `max_density`."""
    for plant in range(len(means)):
        left, top, right, bottom = patches.windows[plant]
        mean, whiten = means[plant], whitenings[plant]
        peak = 1.0
        for feature in range(FEATURE_COUNT):
            peak *= whiten[feature, feature]
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            leaf_row, feature_row = leaf[y, left:right], features[y, left:right]
            max_row = max_density[y, left:right]
            for offset in range(np.uint64(right - left)):
                if leaf_row[offset] == 0:
                    continue
                distance = 0.0
                for axis in range(FEATURE_COUNT):
                    whitened = 0.0
                    for feature in range(axis, FEATURE_COUNT):
                        deviation = feature_row[offset, feature] - mean[feature]
                        whitened += deviation * whiten[feature, axis]
                    distance += whitened * whitened
                base = TAIL_DEGREES / (TAIL_DEGREES + distance)
                density = peak * base ** ((TAIL_DEGREES + FEATURE_COUNT) // 2)
                patches.likelihood[first_cell + offset] = density
                # Down-weight plants that are unlikely to cover the cell.
                coverage = patches.profiles[plant, patches.ring[first_cell + offset]]
                max_row[offset] = max(max_row[offset], density * min(30 * coverage, 1))


@jit_kernel
def compare_appearance(
    patches: PlantPatches, leaf: np.ndarray, valid_mask: BoolArray, max_density: np.ndarray
) -> None:
    """Normalise the densities in `likelihood`, and mix in the outlier probabilities."""
    one, max_ratio = np.float32(1), np.float32(3)
    for plant in range(len(patches.windows)):
        left, top, right, bottom = patches.windows[plant]
        for y in range(top, bottom):
            likelihood = patches.likelihood[_get_cell_index(patches, plant, left, y) :]
            leaf_row, max_row = leaf[y, left:right], max_density[y, left:right]
            is_valid = valid_mask[y, left:right]
            for offset in range(np.uint64(right - left)):
                ratio = min(likelihood[offset] / max_row[offset], max_ratio)
                mixture = (APPEARANCE_OUTLIER_PROBABILITY + ratio) * leaf_row[offset]
                mixture += MISCLASSIFICATION_PROBABILITY * (one - leaf_row[offset])
                likelihood[offset] = mixture if is_valid[offset] else one


@jit_kernel
def composite_over(patches: PlantPatches, order: IntArray, total_likelihood: np.ndarray) -> None:
    """Composite the plants, lowest first, over `total_likelihood`, which starts as the soil's."""
    for plant in order[::-1]:
        left, top, right, bottom = patches.windows[plant]
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            total = total_likelihood[y, left:right]
            for offset in range(np.uint64(right - left)):
                cell = first_cell + offset
                coverage = patches.profiles[plant, patches.ring[cell]]
                patches.background_likelihood[cell] = total[offset]
                total[offset] += coverage * (patches.likelihood[cell] - total[offset])


@jit_kernel
def accumulate_odds_histograms(
    patches: PlantPatches,
    order: IntArray,
    total_likelihood: np.ndarray,
    transmittance: np.ndarray,
    above: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the cells by [plant, ring, log likelihood ratio with and without the plant]."""
    for plant in order:
        left, top, right, bottom = patches.windows[plant]
        for y in range(top, bottom):
            first_cell = _get_cell_index(patches, plant, left, y)
            total = total_likelihood[y, left:right]
            hidden, clear = above[y, left:right], transmittance[y, left:right]
            for offset in range(np.uint64(right - left)):
                cell = first_cell + offset
                with_plant = hidden[offset] + clear[offset] * patches.likelihood[cell]
                without_plant = hidden[offset] + clear[offset] * patches.background_likelihood[cell]
                odds_bin = _look_up_value(ODDS_BINS, with_plant / without_plant)
                counts[plant, patches.ring[cell], odds_bin] += 1
                shown = patches.visible_prior[cell] * patches.likelihood[cell]
                patches.visible_posterior[cell] = shown / total[offset]
                hidden[offset] += shown
                clear[offset] -= patches.visible_prior[cell]


@jit_kernel
def compute_occlusion_log_odds(
    patches: PlantPatches, pairs: IntArray, total_likelihood: np.ndarray, log_odds: FloatArray
) -> None:
    """Add the log odds, summed over the overlap, that each pair's first plant is on top."""
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        window, other = patches.windows[first], patches.windows[second]
        left, right = max(window[0], other[0]), min(window[2], other[2])
        for y in range(max(window[1], other[1]), min(window[3], other[3])):
            first_row = _get_cell_index(patches, first, left, y)
            second_row = _get_cell_index(patches, second, left, y)
            total = total_likelihood[y, left:right]
            for offset in range(np.uint64(len(total))):
                a, b = first_row + offset, second_row + offset
                overlap = patches.profiles[first, patches.ring[a]]
                overlap *= patches.profiles[second, patches.ring[b]]
                if overlap > 1e-3:
                    regulariser = np.float32(0.3) * total[offset]
                    odds = (patches.likelihood[a] + regulariser) / (
                        patches.likelihood[b] + regulariser
                    )
                    log_odds[pair] += overlap**2 * np.log(odds)
