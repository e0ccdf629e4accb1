import cv2
import numpy as np
import pytest

from garden_core.bed import bed_from_dict, load_bed
from garden_core.records import PlantFlag, SoilReadings, Stage, Treatment
from garden_perception.estimator import Estimator
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer

from test.garden_perception.helpers import (
    RADII_M,
    get_alert_codes,
    make_small_bed,
    render_photo,
    simulate_season,
)


def test_tracks_plants_from_germination_to_overlap():
    bed = make_small_bed()
    estimator, errors, inside = Estimator(bed), [], []
    for truth, inputs in simulate_season(bed, 45):
        state = estimator.update_state(*inputs)
        assert state.photographed
        assert all(alert.level == 0 for alert in estimator.alerts)
        errors.append(np.abs(state.radius_m - truth.radius_m))
        inside.append(errors[-1] <= 1.645 * state.radius_sd_m)
        assert state.moisture == pytest.approx(truth.moisture, abs=0.02)
    assert np.mean(errors) < 0.006
    assert np.mean(inside) > 0.7
    assert state.cover == pytest.approx(truth.cover, abs=0.02)
    assert state.height_m == pytest.approx(truth.height_m, rel=0.15)
    assert list(state.stage) == list(truth.stage)


@pytest.mark.parametrize("real_bed", [False, True])
def test_checkpoint_restore_gives_identical_estimates(real_bed):
    bed = make_small_bed(grown=True)
    running, state_dict = Estimator(bed, real_bed=real_bed), None
    for _, inputs in simulate_season(bed, 4):
        restarted = Estimator(bed, state_dict, real_bed=real_bed)
        np.testing.assert_equal(
            vars(restarted.update_state(*inputs)), vars(running.update_state(*inputs))
        )
        state_dict = restarted.state_dict()


def test_loads_checkpoint_from_before_sowing_and_harvest():
    bed = make_small_bed(grown=True)
    before = Estimator(bed)
    before.update_state(2, render_photo(), None, [])
    plants = [plant.model_dump() for plant in bed.plants]
    plants[0]["harvest_day"] = 3
    plants.append({"species": "turnip", "x_m": 0.1, "y_m": 0.5, "sow_day": 3})
    after = Estimator(bed.changed(plants=plants), before.state_dict())
    state = after.update_state(
        3, render_photo([0, 0.1, 0.08]), None, [Treatment.create_zeros(2, 3)]
    )
    assert list(state.stage) == [Stage.DEAD, Stage.GROWING, Stage.GROWING, Stage.GERMINATING]
    assert state.radius_m == pytest.approx([0, 0.1, 0.08, 0], abs=0.01)
    assert not after.alerts


def test_uncertainty_increases_without_sensors():
    bed = make_small_bed()
    estimator, sds = Estimator(bed), []
    for truth, (day, _, _, past_treatments) in simulate_season(bed, 30):  # noqa: B007
        state = estimator.update_state(day, None, None, past_treatments)
        sds.append(state.radius_sd_m.mean())
    assert not state.photographed and estimator.top_view is None
    assert not state.moisture_trusted.any()
    assert (np.abs(state.radius_m - truth.radius_m) < 3 * state.radius_sd_m).all()
    assert sds[29] > sds[15] > sds[5]


def test_occluded_plant_is_tracked_with_increasing_uncertainty():
    plants = [
        {"species": "kale", "x_m": 0.4, "y_m": 0.3, "transplant_radius_m": 0.25},
        {"species": "red_lettuce", "x_m": 0.45, "y_m": 0.3, "transplant_radius_m": 0.04},
    ]
    bed = make_small_bed(plants=plants)
    estimator = Estimator(bed)
    days = [(truth, estimator.update_state(*inputs)) for truth, inputs in simulate_season(bed, 12)]
    (_, early), (truth, late) = days[2], days[-1]
    assert late.visible_share[1] == 0
    assert late.radius_m[1] == pytest.approx(truth.radius_m[1], abs=0.015)
    assert late.radius_sd_m[1] > 1.3 * early.radius_sd_m[1]


def test_observed_occlusion_order_overrides_model_heights():
    plants = [
        {"species": "green_lettuce", "x_m": 0.3, "y_m": 0.3, "transplant_radius_m": 0.18},
        {"species": "red_lettuce", "x_m": 0.5, "y_m": 0.3, "transplant_radius_m": 0.15},
    ]
    bed, radius = make_small_bed(plants=plants), np.array([0.18, 0.15])
    rgb = Renderer(bed, 0).render_image(0, radius, np.array([0.05, 0.2]), np.ones(2))
    state = Estimator(bed, real_bed=True).update_state(0, rgb, None, [])
    assert state.height_m[1] > state.height_m[0]
    assert state.radius_m == pytest.approx(radius, abs=0.01)


def test_initializes_from_mature_crowded_bed():
    bed = load_bed("thesis_b")
    garden = Garden(bed, 3)
    for _ in range(32):
        garden.step(200)
    rgb = Renderer(bed, 3).render_image(0, garden.radius_m, garden.height_m, garden.stage)
    state = Estimator(bed, real_bed=True).update_state(0, rgb, None, [])
    error, is_visible = np.abs(state.radius_m - garden.radius_m), garden.visible_share >= 0.5
    assert error[is_visible].mean() < 0.01 and error[~is_visible].mean() < 0.04


def test_cuts_are_applied_without_photo():
    estimator = Estimator(make_small_bed(grown=True))
    cut = Treatment(0, np.zeros(3), np.array([0.119, 0, 0]), np.array([1.0, 0, 0]))
    state = estimator.update_state(1, None, None, [cut])
    uncut = Estimator(make_small_bed(grown=True)).update_state(1, None, None, [])
    assert state.radius_m / uncut.radius_m == pytest.approx([0.86, 1, 1], abs=0.03)


def test_model_never_kills_plants_on_real_bed():
    bed = make_small_bed(grown=True, soil="sand")
    assert (Estimator(bed).update_state(150, None, None, []).stage == Stage.DEAD).all()
    state = Estimator(bed, real_bed=True).update_state(150, None, None, [])
    assert (state.stage < Stage.WILTING).all() and (state.radius_m > 0.05).all()


def test_missing_plant_is_marked_dead_after_five_photos_and_recovers():
    estimator = Estimator(make_small_bed(grown=True), real_bed=True)
    estimator.update_state(0, render_photo(), None, [])
    stages, raised = [], []
    for day in range(1, 7):
        stages.append(
            estimator.update_state(day, render_photo([0.14, 0, 0.08], day), None, []).stage[1]
        )
        raised += get_alert_codes(estimator)
    assert stages == [Stage.GROWING] * 4 + [Stage.DEAD] * 2
    assert raised.count("plant_gone") == 1
    assert estimator.update_state(7, render_photo(day=7), None, []).stage[1] == Stage.GROWING


def test_one_photo_does_not_collapse_partly_occluded_plant():
    radius_m, height_m = np.array([0.18, 0.08]), np.array([0.2, 0.05])
    plants = [
        {"species": "kale", "x_m": 0.3, "y_m": 0.3, "transplant_radius_m": 0.18},
        {"species": "red_lettuce", "x_m": 0.47, "y_m": 0.3, "transplant_radius_m": 0.08},
    ]
    bed = make_small_bed(plants=plants)
    estimator, renderer = Estimator(bed, real_bed=True), Renderer(bed, 0)
    for day, scale in enumerate([(1, 1), (1, 0)]):
        rgb = renderer.render_image(day, scale * radius_m, height_m, np.ones(2))
        state = estimator.update_state(day, rgb, None, [])
    assert state.radius_m[1] > 0.06


def test_failed_germination_is_flagged():
    estimator = Estimator(make_small_bed(), real_bed=True)
    assert not estimator.update_state(12, render_photo([0.03, 0, 0.02]), None, []).flags.any()
    for day in 30, 31, 31, 32:
        assert not estimator.alerts
        state = estimator.update_state(day, render_photo([0.14, 0, 0.08]), None, [])
    assert list(state.flags) == [0, PlantFlag.FAILED_GERMINATION, 0]
    assert state.stage[1] == Stage.GERMINATING
    assert [(alert.code, alert.plant) for alert in estimator.alerts] == [("failed_germination", 1)]


def test_shrinking_plant_is_flagged_unless_pruned():
    estimator = Estimator(make_small_bed(grown=True), real_bed=True)
    estimator.update_state(0, render_photo(), None, [])
    for day in 1, 2, 3:
        assert not estimator.alerts
        radius = RADII_M * [0.75 * 0.85 ** (day - 1), 0.75 * 0.85 ** (day - 1), 1]
        cut = Treatment(day - 1, np.zeros(3), radius * [1, 0, 0], np.array([1.0, 0, 0]))
        state = estimator.update_state(day, render_photo(radius, day), None, [cut])
    assert list(state.flags) == [0, PlantFlag.WILTING, 0]


def test_plant_is_followed_ten_centimetres_from_its_seed():
    plants = [plant.model_dump() for plant in make_small_bed().plants]
    plants[0]["x_m"] -= 0.1
    estimator = Estimator(make_small_bed(plants=plants), real_bed=True)
    for day, scale in (12, 0.2), (16, 0.4), (20, 0.6):
        state = estimator.update_state(day, render_photo(scale * RADII_M), None, [])
        assert state.radius_m == pytest.approx(scale * RADII_M, abs=0.005)
        assert not len(state.weed_x_m)
    assert estimator.centres_m == pytest.approx(make_small_bed().positions_m, abs=0.015)


# On a real bed, vegetation within about 2.2 radii of a crop's centre is counted as that crop.
@pytest.mark.parametrize(("real_bed", "x_m", "y_m"), [(False, 0.15, 0.5), (True, 0.08, 0.55)])
def test_weed_is_detected(real_bed, x_m, y_m):
    plants = [plant.model_dump() for plant in make_small_bed(grown=True).plants]
    weedy = make_small_bed(plants=[*plants, {"species": "turnip", "x_m": x_m, "y_m": y_m}])
    radius = np.append(RADII_M, 0.025)
    estimator = Estimator(make_small_bed(grown=True), real_bed=real_bed)
    state = estimator.update_state(
        0, Renderer(weedy, 0).render_image(0, radius, radius, np.ones(4)), None, []
    )
    detected = np.column_stack([state.weed_x_m, state.weed_y_m, state.weed_radius_m])
    assert detected == pytest.approx(np.array([[x_m, y_m, 0.025]]), abs=0.006)
    assert get_alert_codes(estimator) == ["weeds"]


@pytest.mark.parametrize("shade", [25, 190])
def test_gantry_is_masked_without_changing_radii(shade):
    rgb, estimator = render_photo(), Estimator(make_small_bed(grown=True), real_bed=True)
    cv2.rectangle(rgb, (160, 0), (195, 180), (shade, shade, shade + 6), cv2.FILLED)
    state = estimator.update_state(0, rgb, None, [])
    assert get_alert_codes(estimator) == ["gantry_in_view"]
    assert state.radius_m == pytest.approx(RADII_M, abs=0.007)


def test_probe_corrects_nearby_plants_and_faulty_probe_is_ignored():
    plants = [{"species": "kale", "x_m": x, "y_m": 0.2} for x in (0.2, 0.6, 2.8)]
    bed = bed_from_dict({"size_m": [3, 0.4], "plants": plants, "soil": "loam"})
    positions_m = np.array([0.2, 2.8]), np.array([0.2, 0.2])
    dry = SoilReadings(0, *positions_m, np.array([0.14, np.nan]), ("", "absent"))
    state = Estimator(bed, real_bed=True).update_state(0, None, dry, [])
    assert list(state.moisture_trusted) == [True, True, False]
    assert state.moisture[0] == pytest.approx(0.14, abs=0.01)
    assert state.moisture[0] < state.moisture[1] < state.moisture[2] < bed.soil.start_moisture
    assert state.moisture_sd[0] < state.moisture_sd[1] < state.moisture_sd[2]
