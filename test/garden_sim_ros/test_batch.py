"""The `Batch` methods through which other packages modify the model's state."""

import numpy as np
import pytest

from garden_core.records import Stage
from garden_sim_ros.model import Batch
from garden_sim_ros.model.initialization import to_cell_indices

from test.garden_sim_ros.helpers import make_small_bed


@pytest.fixture
def batch():
    batch = Batch.draw(make_small_bed(), range(3))
    batch.skip_to_day(30)
    return batch


def test_size_views_are_read_only_and_reflect_setters(batch):
    radius_cm = batch.radius_cm
    with pytest.raises(ValueError, match="read-only"):
        radius_cm[0, 0] = 1
    batch.set_radius([4, 5, 6])
    assert radius_cm.tolist() == [[4, 5, 6]] * 3


def test_dead_stage_clears_only_masked_plants(batch):
    mask = np.eye(3, dtype=bool)
    batch.set_stage(mask, Stage.DEAD)
    np.testing.assert_array_equal(batch.stage == Stage.DEAD, mask)
    np.testing.assert_array_equal(batch.radius_cm == 0, mask)


def test_resampling_changes_only_one_plant(batch):
    expected = batch.radius_cm.copy()
    expected[:, 1] = expected[[2, 2, 0], 1]
    parent_indices = np.indices(expected.shape)[0]
    parent_indices[:, 1] = 2, 2, 0
    batch.resample_plants(parent_indices)
    np.testing.assert_array_equal(batch.radius_cm, expected)


def test_scaled_water_is_clamped_to_soil_limits(batch):
    bed = make_small_bed()
    cell_indices = to_cell_indices(bed, bed.positions_m)
    for relative_change, expected in (-10, bed.soil.wilting_point), (10, bed.soil.capacity):
        batch.scale_water(np.full((70, 100), relative_change), offset_fraction=0.15)
        np.testing.assert_allclose(batch.measure_moisture(cell_indices), expected, atol=1e-6)
