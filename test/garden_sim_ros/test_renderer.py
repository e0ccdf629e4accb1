import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer

from test.garden_perception.helpers import RADII_M, make_small_bed, render_photo


@pytest.mark.parametrize("seed", [0, 1])
def test_rendered_cover_matches_model_cover(seed):
    bed = load_bed("thesis_b")
    garden = Garden(bed, seed)
    for _ in range(45):
        garden.step(200)
    garden.batch.update_light()
    _, labels = Renderer(bed, seed).render_labelled_image(
        45, garden.radius_m, garden.height_m, garden.stage
    )
    rendered_cover = np.bincount(bed.species_index[labels[labels >= 0]], minlength=8) / labels.size
    assert rendered_cover == pytest.approx(garden.cover()[:-1], abs=0.007)


def test_image_axes_are_x_right_and_y_up():
    rgb, labels = Renderer(make_small_bed(), 0).render_labelled_image(
        0, RADII_M, RADII_M, np.ones(3)
    )
    assert rgb.shape == (180, 240, 3)
    row, column = np.argwhere(labels == 1).mean(axis=0)
    assert (column / 300, 0.6 - row / 300) == pytest.approx((0.6, 0.42), abs=0.01)
    red, green, _ = rgb[labels == 1].mean(axis=0)
    assert red > 1.3 * green


def test_image_depends_on_seed_and_day_but_not_call_history():
    renderer = Renderer(make_small_bed(), 0)
    renderer.render_image(3, RADII_M / 3, RADII_M, np.ones(3))
    assert np.array_equal(
        renderer.render_image(0, RADII_M, 0.43 * RADII_M, np.ones(3)), render_photo()
    )
    assert not np.array_equal(render_photo(day=1), render_photo())
    assert (
        np.abs(render_photo(seed=1).mean(axis=(0, 1)) - render_photo().mean(axis=(0, 1))).max() > 3
    )
