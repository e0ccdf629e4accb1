"""Scores layouts of one bed on the simulator, with a fast surrogate for the policy."""

from collections.abc import Callable, Sequence

import numpy as np

from garden_core import metrics
from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.records import Stage
from garden_core.records.treatment import PRUNE_FACTOR
from garden_design.constraints import PlantingLayout
from garden_sim_ros.model import Batch
from garden_sim_ros.model.initialization import to_cell_indices
from garden_sim_ros.model.state import NEVER
from garden_sim_ros.model.water_demand import compute_required_doses_ml

# The surrogate prunes a species whose cover exceeds this multiple of an equal division of the bed.
# Pruning is continuous: the noise of discrete cuts would hide small differences between layouts.
MAX_COVER_RATIO = {"mme": 1.25, "canopy": 2.0}
# Fractions of `max_dose_ml`. The low one matches the policy on the thesis's soil and objective.
DOSE_FRACTION, LOW_DOSE_FRACTION = 0.5, 0.2
# Pruning ramps from none to full between these fractions of a plant's maximum radius.
PRUNING_RAMP = (0.3, 0.8)


def evaluate_layouts(
    bed: Bed,
    layouts: Sequence[PlantingLayout],
    seed: int,
    on_day: Callable[[], None] = lambda: None,
) -> FloatArray:
    """Return each layout's season score. All layouts use the same plants, soil and weather."""
    batch = Batch.draw(bed, [seed]).take(np.zeros(len(layouts), int))
    for plants, layout in zip(batch.plants, layouts, strict=True):
        plants["x"], plants["y"] = to_cell_indices(bed, layout.positions_m).T
        plants["sow_day"] = np.where(layout.sown, layout.sow_days, NEVER)
    batch.update_light()
    species = bed.species_index
    max_cover = get_max_cover_fraction(bed)
    cover = batch.cover()
    scores = np.zeros(len(layouts))
    for _ in range(bed.days):
        on_day()
        pruned_fraction = (
            1 - np.sqrt(max_cover / np.maximum(cover, max_cover)).clip(min=PRUNE_FACTOR)[:, species]
        )
        pruned_fraction *= np.interp(
            batch.plants["radius"] / batch.plants["max_radius"], PRUNING_RAMP, (0, 1)
        )
        pruned_fraction[batch.plants["stage"] >= Stage.WILTING] = 0
        batch.step_with_radius_factors(compute_surrogate_doses(bed, batch), 1 - pruned_fraction)
        cover = batch.cover()
        scores += compute_objective(bed, cover)
    return scores


def compute_surrogate_doses(bed: Bed, batch: Batch) -> FloatArray:
    if bed.soil.is_real:
        return compute_required_doses_ml(batch)
    sown = batch.plants["sow_day"] <= batch.members["day"][:, None]
    use_low_dose = bed.objective == "mme" and bed.soil.water_use_mm is None
    dose_ml = (LOW_DOSE_FRACTION if use_low_dose else DOSE_FRACTION) * bed.max_dose_ml
    return np.where(sown & (batch.plants["stage"] < Stage.DEAD), dose_ml, 0.0)


def get_max_cover_fraction(bed: Bed) -> float:
    return MAX_COVER_RATIO[bed.objective] / (len(bed.species_names) + 1)


def compute_objective(bed: Bed, cover: FloatArray) -> FloatArray:
    score = metrics.compute_mme if bed.objective == "mme" else metrics.compute_canopy_score
    return score(cover, cover.shape[-1] - 1)
