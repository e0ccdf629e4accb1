"""Replays a recorded bag through the current perception and policy nodes."""

import math
from pathlib import Path

BAG = Path(__file__).with_name("regression.mcap")
# Another processor or OpenCV may put a few pixels on the other side of a threshold.
TOLERANCES = {
    ("state", "radius_m"): 0.002,
    ("state", "cover"): 0.005,
    ("state", "moisture"): 0.002,
    ("state", "stage"): 0,
    ("plan", "dose_ml"): 5,
    ("plan", "cut_radius_m"): 0.002,
}


def test_replay_matches_regression_bag(run_cli):
    result = run_cli("replay", BAG, "--json").json
    assert result["days"] == 6
    assert result["same_treatments"] is not None
    changed = [
        row
        for row in result["differences"]
        if (row["largest"] or math.inf) > TOLERANCES.get((row["topic"], row["field"]), math.inf)
    ]
    assert not changed, "If this is intended, run: python test/garden_bags/remake_regression_bag.py"
