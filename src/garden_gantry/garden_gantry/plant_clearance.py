"""Compares the plants' heights with the height at which the gantry travels."""

import numpy as np

from garden_core.bed import Bed
from garden_core.dose_limits import AlertCallback
from garden_core.records import GardenState, Level
from garden_gantry.config import GantryConfig

# A plant raises a warning from this fraction of the travel clearance on.
WARNING_FRACTION = 0.8
TALL_PLANT_ADVICE = "Shorten the plants in time, or raise gantry > safe_height_m."


def list_tall_species(bed: Bed, machine: GantryConfig) -> list[str]:
    """Return the bed's species whose mature height exceeds the travel clearance."""
    clearance_m = machine.travel_clearance_m
    return [name for name in bed.species_names if bed.get_species(name).height_m > clearance_m]


def warn_of_tall_plants(
    bed: Bed, machine: GantryConfig, state: GardenState, publish_alert: AlertCallback
) -> None:
    """Publish one alert that names the tallest plant near the travel clearance, if any is."""
    count = min(len(state.radius_m), len(bed.plants))
    # A camera measures no height, so a plant's relative radius scales its species' height too.
    size_fraction = state.radius_m[:count] / bed.get_trait_array("max_radius_m")[:count]
    scaled_height_m = size_fraction.clip(max=1) * bed.get_trait_array("height_m")[:count]
    height_m = np.maximum(state.height_m[:count], scaled_height_m)
    height_m *= bed.is_in_ground(state.day)[:count]
    clearance_m = machine.travel_clearance_m
    if tall_count := np.count_nonzero(height_m >= WARNING_FRACTION * clearance_m):
        plant = int(height_m.argmax())
        message = (
            f"Plants near the gantry's clearance of {clearance_m:.2f} m: {tall_count}. The tallest "
            f"is {bed.get_plant_label(plant)}, at about {height_m[plant]:.2f} m. "
            + TALL_PLANT_ADVICE
        )
        publish_alert(Level.WARNING, "tall_plants", message, plant)
