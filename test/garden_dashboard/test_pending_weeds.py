import numpy as np

from garden_core.bed import load_bed
from garden_core.records.treatment import PendingCuts
from garden_dashboard.day_log import read_day_log
from garden_dashboard.pages import render_panel
from garden_dashboard.views import render_tool_tasks

from test.garden_gantry.helpers import GantryFixture
from test.garden_gantry.test_sowing_and_weeding import WEED, make_sowing_bed, run_day_with_weeds


def test_pending_weed_is_listed_by_position():
    segments_m = np.array([[7, 0.1, 0.1, 0.2, 0.1], [8, 0.29, 0.42, 0.31, 0.42]])
    cuts = PendingCuts(0, np.array([7, 8]), np.array([0, -1]), *np.ones((3, 2)), segments_m)
    html = render_panel("live.html", "render_cuts", load_bed("thesis_a"), cuts)
    assert "<strong>Weed</strong> at x 0.29 m, y 0.42 m" in html
    assert html.count("cut back to") == 1


def test_day_lists_sowings_and_weeds(tmp_path):
    gantry = GantryFixture(tmp_path, make_sowing_bed(sow_day=2))
    run_day_with_weeds(gantry, 2, [WEED])
    html = " ".join(render_tool_tasks(gantry.bed, read_day_log(gantry.run.store, 2)).split())
    assert "Sown:</span> <a" in html and gantry.bed.get_plant_label(1) in html
    assert "Mowing (waits for approval): 1 weed" in html
