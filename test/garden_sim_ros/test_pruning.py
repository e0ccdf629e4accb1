import numpy as np
import pytest

from garden_sim_ros.model.pruning import compute_cut_radius_factors


def make_arc(centre, radius, start_deg, stop_deg, height):
    angles = np.radians(np.linspace(start_deg, stop_deg, 73))
    points = centre + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.column_stack([points[:-1], points[1:], np.full(72, height)])


def compute_factors(segments, stems, radii, heights):
    return compute_cut_radius_factors(
        segments, np.array(stems), np.array(radii), np.array(heights), (2, 2)
    )


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
def test_removed_area_is_proportional_to_arc_length(share):
    [radius] = compute_factors(make_arc((1, 1), 0.17, 0, 360 * share, 0.05), [(1, 1)], [0.2], [0.1])
    assert 1 - radius**2 == pytest.approx(share * (1 - 0.85**2), rel=0.02)


def test_arc_outside_bed_is_ignored():
    [radius] = compute_factors(make_arc((0, 0), 0.17, 0, 90, 0.05), [(0, 0)], [0.2], [0.1])
    assert radius == pytest.approx(0.85, rel=0.01)


def test_only_neighbours_that_reach_the_cutter_are_cut():
    stems = [(1, 1), (1.25, 1), (0.75, 1)]
    _, tall, short = compute_factors(
        make_arc((1, 1), 0.17, 0, 360, 0.08), stems, [0.2] * 3, [0.1, 0.1, 0.05]
    )
    assert tall < 0.95 and short == 1


def test_cutter_above_or_outside_plant_has_no_effect():
    assert compute_factors(make_arc((1, 1), 0.17, 0, 360, 0.2), [(1, 1)], [0.2], [0.1]) == 1
    assert compute_factors(make_arc((1, 1), 0.25, 0, 360, 0.05), [(1, 1)], [0.2], [0.1]) == 1
    assert compute_factors(np.zeros((0, 5)), [(1, 1)], [0.2], [0.1]) == 1
