"""Positions point labels so that they cover neither each other nor a marker."""

import numpy as np

from garden_core.arrays import BoolArray, FloatArray

RING_COUNT = 5
# The points along a leader line that must not be inside another label.
LEADER_SAMPLE_FRACTIONS = (0.25, 0.5, 0.75)
# In order of preference.
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])


def compute_label_offsets(
    anchors: FloatArray, label_size: FloatArray, marker_radius: float
) -> tuple[FloatArray, BoolArray]:
    """Give each label in turn the nearest candidate position with the fewest overlaps.

    Args:
        anchors: [label, xy], the markers' centres. All arguments have the same unit.
        label_size: The width and height of every label.
        marker_radius: Half the side of a marker.

    Returns:
        The offset from each anchor to its label's centre, and whether the label is not in the
        preferred position, so that it needs a leader line.
    """
    clearance = label_size / 2 + marker_radius
    candidates = np.concatenate(
        [_DIRECTIONS * (1.05 * clearance + ring * label_size) for ring in range(RING_COUNT)]
    )
    choices = np.zeros(len(anchors), int)
    for index, anchor in enumerate(anchors):
        centres = (anchor + candidates)[:, None]
        labels = anchors[:index] + candidates[choices[:index]]
        overlap_counts = (abs(centres - anchors) < clearance).all(axis=2).sum(axis=1)
        overlap_counts += (abs(centres - labels) < label_size).all(axis=2).sum(axis=1)
        for fraction in LEADER_SAMPLE_FRACTIONS:
            points = (anchor + fraction * candidates)[:, None]
            overlap_counts += (abs(points - labels) < label_size / 2).all(axis=2).sum(axis=1)
        choices[index] = overlap_counts.argmin()
    return candidates[choices], choices > 0
