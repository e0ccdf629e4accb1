from itertools import combinations

import numpy as np

from garden_design.label_layout import compute_label_offsets


def test_start_date_option_dates_the_plan(run_cli, tmp_path):
    bed_file, plan_file = tmp_path / "bed.yaml", tmp_path / "plan.html"
    bed_file.write_text("size_m: [1, 1]\nplants: [{species: kale, x_m: 0.5, y_m: 0.5, sow_day: 3}]")
    command = "bed", "plan", bed_file, "--out", plan_file, "--start-date"
    assert "1900" in run_cli(*command, "0027-04-01", code=2).output
    run_cli(*command, "2027-04-01")
    assert "Sow on Sun 04 Apr 2027 (day 3)" in plan_file.read_text("utf-8")


def test_labels_of_close_markers_do_not_overlap():
    anchors = np.random.default_rng(0).uniform(0, 20, (12, 2))
    label_size = np.array([13.0, 9.0])
    offsets, _ = compute_label_offsets(anchors, label_size, 4.5)
    for first, second in combinations(anchors + offsets, 2):
        assert (abs(first - second) >= label_size).any()
    assert (abs((anchors + offsets)[:, None] - anchors) >= label_size / 2 + 4.5).any(axis=2).all()
