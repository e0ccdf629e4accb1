"""Strings that run directories and ONNX models store. Renaming one breaks existing files."""

from garden_sim_ros.env.irrigation_features import IRRIGATION_FEATURE_NAMES
from garden_sim_ros.env.polyculture import PolycultureEnv
from garden_sim_ros.garden import Garden

from test.garden_sim_ros.helpers import make_small_bed

CHECKPOINT_KEYS = """
    area day days_left deaths development evaporation extent height max_radius order prunes radius
    reach saturated_days shrink stage stage_days stressed_days visible water water_ml
"""
FEATURE_NAMES = """
    wants_mme max_radius vigour growing_days few_species few_plants species_share density stake
    crowding clear_of_walls room_mm evaporation uptake_share uses_mm water_use wetted_radius
    top_dose top_dose_cost in_ground sprouting ripeness days_to_maturity days_to_wilting wilted
    harvest_nears photographed size radius radius_over_wetted radius_sd wetness dryness
    wetness_certainty dose cut cuts worth species_cover species_seen size_in_species bed_soil
    bed_evenness bed_ripeness bed_to_come bed_wetness rim_outside_bed rim_on_soil rim_under_taller
    worth_above_rim worth_below_rim rim_gain layers_over_seed shade_cast worth_of_shade_cast
    deepest_plant_covered neighbours_dose neighbours_cut
"""


def test_garden_checkpoint_keys_are_stable():
    assert sorted(Garden(make_small_bed()).state_dict()) == CHECKPOINT_KEYS.split()


def test_feature_names_and_order_are_stable():
    env = PolycultureEnv(bed=make_small_bed(), observation="plants")
    assert list(env.feature_names) == FEATURE_NAMES.split()


def test_observation_version_2_appends_the_irrigation_features():
    bed = make_small_bed(soil="loam")
    env = PolycultureEnv(bed=bed, observation="plants", observation_version=2)
    assert list(env.feature_names) == [*FEATURE_NAMES.split(), *IRRIGATION_FEATURE_NAMES]
    assert (env.reset(seed=0)[0][:, env.feature_names.index("real_soil")] == 1).all()
