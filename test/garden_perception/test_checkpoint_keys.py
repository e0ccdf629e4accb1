"""Keys that run directories store. Renaming one breaks the resumption of existing seasons."""

import pytest

from garden_perception.estimator import Estimator
from garden_perception.probes.validation import SampleValidator

from test.garden_perception.helpers import make_small_bed

ESTIMATOR_KEYS = """
    anchors before_growth came_up camera_settings colour_taught day days_left drift evaporation
    flags format_version height landmark_descriptors landmark_places landmarks_confirmed missing
    peak photo_size radius shrink soil_colour stage stage_days stressed_days symptom_days
    symptom_last_day traits was_displaced water water_variance weeds
    development is_harvested saturated_days sow_day
"""
TRACKER_KEYS = {
    False: "look look_cells",
    True: "centre_offset centre_sd leaf_appearance leaf_labels",
}


@pytest.mark.parametrize("real_bed", [False, True])
def test_estimator_checkpoint_keys_are_stable(real_bed):
    expected = {*ESTIMATOR_KEYS.split(), *TRACKER_KEYS[real_bed].split()}
    assert Estimator(make_small_bed(), real_bed=real_bed).state_dict().keys() == expected


def test_probe_checkpoint_keys_are_stable():
    assert sorted(SampleValidator([]).state_dict()) == ["last_raw", "repeats"]
