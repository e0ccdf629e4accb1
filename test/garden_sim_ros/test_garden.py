import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_core.bed.soil import PRESETS
from garden_core.errors import InputError
from garden_core.records import Stage
from garden_policy import baselines
from garden_sim_ros.garden import Garden
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.sensing import read_probes, sense
from garden_sim_ros.weather.loading import load_weather

from test.garden_sim_ros.helpers import make_small_bed


def step_days(garden, days, dose_ml=200):
    for _ in range(days):
        garden.step(dose_ml)
    return garden


def assert_same(garden_a, garden_b, plants=slice(None)):
    for key in "radius_m", "height_m", "stage", "moisture":
        np.testing.assert_array_equal(
            vars(garden_a.get_ground_truth())[key][plants], vars(garden_b.get_ground_truth())[key]
        )


def compute_mean_storage(batch):
    """Below a real soil's root zone, the soil is at field capacity."""
    capacity, water = batch.members["capacity"][0], batch.get_water_grid(0)
    root_fraction = batch.get_soil_layers().get("root_fraction", np.ones(water.shape))
    root_fraction = root_fraction.reshape(len(water), -1)[:, : water.shape[1]]
    return (capacity - (capacity - water) * root_fraction).mean()


@pytest.mark.parametrize("soil", [{}, {"uptake_share": 1.5, "depth_m": 0.5}, "sand", "clay"])
def test_the_water_balance_closes_every_day(soil, tmp_path):
    rng = np.random.default_rng(0)
    days = [f"{day},{rng.choice([0, 0, 0, 30])},{rng.uniform(0, 11):.1f}\n" for day in range(60)]
    (tmp_path / "weather.csv").write_text("day,rain_mm,et0_mm\n" + "".join(days))
    bed = make_small_bed(soil=soil, weather=tmp_path / "weather.csv")
    garden, totals = Garden(bed, 1), np.zeros(7)
    litres_per_unit = 0.7 * bed.soil.depth_m * 1000 * garden.batch.members["moisture_per_unit"][0]
    start_l = compute_mean_storage(garden.batch) * litres_per_unit
    for _ in range(100):
        radius_factors = np.where(rng.random(3) < 0.05, 0.9, 1)
        positions = [*bed.positions_m, *rng.uniform(-0.2, 1.2, (3, 2))]
        garden.step_physical(positions, rng.uniform(0, 900, 6), radius_factors)
        poured, rain, *outflows = garden.balance
        assert poured + rain == pytest.approx(sum(outflows), abs=1e-4)
        totals += garden.balance
    assert (totals[:-1] > 1).all()
    assert totals[0] == pytest.approx(garden.get_ground_truth().water_l)
    assert totals[1] == pytest.approx(load_weather(bed).rain_mm.sum() * 0.7)
    end_l = compute_mean_storage(garden.batch) * litres_per_unit
    assert totals[-1] == pytest.approx(end_l - start_l, abs=1e-3)


@pytest.mark.parametrize("preset", PRESETS)
def test_soil_preset_is_unstressed_at_required_dose_and_stressed_at_thesis_dose(preset):
    batch = Batch.draw(load_bed("thesis_b").changed(soil=preset), [0, 0])
    coverage = np.zeros(2)
    for _ in range(70):
        batch.step(
            [water_demand.compute_required_doses_ml(batch)[0], np.full(batch.plants.shape[1], 200)]
        )
        coverage += (1 - batch.cover()[:, -1]) / 70
    assert batch.members["deaths"][0] == 0
    assert coverage[1] < 0.95 * coverage[0]


def test_daily_flooding_waterlogs_clay_but_not_sand():
    deaths = {}
    for soil in "clay", "sand":
        batch = Batch.draw(load_bed("thesis_b").changed(soil=soil, max_dose_ml=2500), [0])
        for _ in range(40):
            batch.step(2500)
        deaths[soil] = batch.members["deaths"][0]
    assert deaths["sand"] == 0 < deaths["clay"]


def test_a_closed_canopy_on_moist_soil_uses_the_stated_water(tmp_path):
    (tmp_path / "weather.csv").write_text("day,et0_mm\n1,2.5\n")
    soil = {"preset": "loam", "initial_moisture": 0.25}
    bed = make_small_bed(
        ("kale", 0.15, 0.15, {"sow_day": -50}),
        size_m=[0.3, 0.3],
        soil=soil,
        weather=tmp_path / "weather.csv",
    )
    garden = Garden(bed)
    used_mm = [step_days(garden, 1, 2000).balance.transpired / 0.09 for _ in range(3)]
    crop_coefficient = bed.get_trait_array("crop_coefficient")
    assert used_mm == pytest.approx(crop_coefficient * [5, 2.5, 5], rel=0.01)


@pytest.mark.parametrize("soil", [{}, "loam"])
def test_required_doses_prevent_stress(soil):
    batch = Batch.draw(
        make_small_bed(("kale", 0.2, 0.3), ("cilantro", 0.85, 0.4), soil=soil), range(4)
    )
    for _ in range(70):
        batch.step(water_demand.compute_required_doses_ml(batch))
        assert not batch.plants["stressed_days"].any()
    assert (batch.plants["radius"] > 0.8 * batch.plants["max_radius"]).all()


def test_sowing_transplanting_and_harvest_follow_their_days():
    bed = make_small_bed(
        ("kale", 0.1, 0.1, {"sow_day": -30, "harvest_day": 12}),
        ("turnip", 0.9, 0.6, {"sow_day": 10}),
        ("cilantro", 0.9, 0.1, {"sow_day": 5, "transplant_radius_m": 0.06}),
    )
    garden = Garden(bed, 2)
    sprouts = 10 + garden.batch.plants["stage_days"][0, 1, 0] + 1
    assert garden.cover()[0] > 0.05
    radii = np.array([garden.radius_m, *(step_days(garden, 1).radius_m for _ in range(30))])
    assert 0.2 < radii[0, 0] < radii[11, 0]
    assert not radii[12:, 0].any()
    assert np.flatnonzero(radii[:, 1])[0] == sprouts
    assert radii[4:6, 2].tolist() == [0, 0.06]
    assert radii[6, 2] > 0.06
    assert garden.get_ground_truth().deaths == 0
    water_l = baselines.run_seasons(bed.changed(days=30), "analytic", [0])["water_l"]
    assert water_l == pytest.approx(0.2 * (12 + 20 + 25))


def test_multi_year_season_grows_late_sowings():
    bed = make_small_bed(*[("kale", 0.5, 0.35, {"sow_day": 100 * n}) for n in range(12)], days=1200)
    batch = Batch.draw(bed, [0])
    for _ in range(1150):
        batch.step(200)
    assert batch.stage[0].tolist() == [Stage.DEAD] * 11 + [Stage.GROWING]
    assert batch.radius_m[0, -1] > 0.25


def test_restored_garden_continues_identically():
    garden = step_days(Garden(load_bed("thesis_b"), 5), 40)
    restored = Garden(garden.bed, 5, garden.state_dict())
    np.testing.assert_array_equal(garden.cover(), restored.cover())
    for _ in range(55):
        for garden_a in garden, restored:
            garden_a.step(
                *(actions[0] for actions in baselines.select_actions(garden_a.batch, "moisture"))
            )
        assert_same(garden, restored)
    assert garden.get_ground_truth().prunes == restored.get_ground_truth().prunes > 0


@pytest.mark.parametrize("sow_day", [0, 25])
def test_checkpoint_accepts_new_plant_and_harvest(sow_day):
    bed = make_small_bed(("cilantro", 0.1, 0.1), ("radicchio", 0.2, 0.5))
    garden = step_days(Garden(bed, 3), 25)
    new = {"species": "red_lettuce", "x_m": 0.9, "y_m": 0.3, "sow_day": sow_day}
    extended = Garden(bed.changed(plants=[*bed.plants, new]), 3, garden.state_dict())
    assert_same(step_days(extended, 20), step_days(garden, 20), slice(2))
    assert extended.radius_m[2] > 0.02
    first = bed.plants[0].model_copy(update={"harvest_day": garden.day})
    harvested = Garden(bed.changed(plants=[first, bed.plants[1]]), 3, garden.state_dict())
    assert harvested.radius_m.tolist() == [0, garden.radius_m[1]]


def test_later_sowings_change_no_earlier_draws():
    bed = make_small_bed()
    later = [{"species": "borage", "x_m": 0.1, "y_m": 0.1, "sow_day": day} for day in (9, -4)]
    short, medium, long = (
        Batch.draw(bed.changed(plants=[*bed.plants, *later[:n]]), range(9)) for n in range(3)
    )
    for fewer, extended in (short, medium), (medium, long):
        for key in "max_radius", "stage_days":
            np.testing.assert_array_equal(fewer.plants[key], extended.plants[key][:, :-1])
        np.testing.assert_array_equal(fewer.members["evaporation"], extended.members["evaporation"])
        np.testing.assert_array_equal(fewer.state.water, extended.state.water)


def test_mixed_batch_members_match_independent_runs():
    beds = [make_small_bed(soil="sand", probes=[]), load_bed("thesis_b"), load_bed("thesis_a")]
    alone = [Batch.draw(bed, [seed]) for seed, bed in enumerate(beds)]
    mixed = Batch.join(alone).take([0, 1, 1])
    mixed.replace_members([2], alone[2])
    for _ in range(45):
        for batch in mixed, *alone:
            batch.step(*baselines.select_actions(batch, "moisture"))
    readings = sense(mixed)
    for member_index, batch in enumerate(alone):
        count, expected = batch.plants.shape[1], sense(batch)
        np.testing.assert_array_equal(mixed.plants[member_index, :count], batch.plants[0])
        np.testing.assert_array_equal(readings.radius_m[member_index, :count], expected.radius_m[0])
        assert readings.cover[member_index, -1] == expected.cover[0, -1]
        assert not readings.radius_m[member_index, count:].any()


def test_readings_have_the_stated_noise():
    garden = step_days(Garden(load_bed("thesis_b")), 45)
    batch = garden.batch.take([0] * 200)
    batch.members["seed"] = range(200)
    readings, hidden = sense(batch), batch.visible_share < 0.5
    error = readings.radius_m - batch.radius_m
    assert [error[~hidden].std(), error[hidden].std()] == pytest.approx([0.01, 0.03], rel=0.08)
    assert (readings.probe_moisture - batch.get_moisture()).std() == pytest.approx(0.01, rel=0.08)
    assert (readings.cover[:, -2] / batch.cover()[:, -2]).std() == pytest.approx(0.03, rel=0.2)
    np.testing.assert_array_equal(read_probes(garden).moisture, readings.probe_moisture[0])
    np.testing.assert_array_equal(sense(batch, 0).radius_m, batch.radius_m)


def test_weather_table_accepts_locale_formats(tmp_path):
    text = (
        "Station 4\n\nDate;Rain (in);ET0 (mm)\n30.04.2030;9;9\n01.05.2030;0,5;\n03.05.2030;;2,5\n"
    )
    (tmp_path / "w.csv").write_text(text, encoding="utf-8-sig")
    weather = load_weather(make_small_bed(weather=tmp_path / "w.csv", start_date="2030-05-01"))
    np.testing.assert_array_equal(
        weather.get_values(range(3))[:, :2], [[12.7, np.nan], [np.nan, np.nan], [np.nan, 2.5]]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day,rain\n1,2\n", "has no unit"),
        ("day,rain_mm\n1,2\n1,3\n", "row 3: the same day as row 2"),
        ("day,et0_mm\n1,-999\n", "row 2, column 'et0_mm'"),
        ("date,rain_mm\n2030-01-01,2\n", "needs a start_date"),
        ("day,et0_mm,Rain gauge 2\n1,2,0\n", "column 'Rain gauge 2'"),
        ("day,rain_mm\n-5,2\n", "no row is for a day of the season"),
    ],
)
def test_invalid_weather_is_reported(tmp_path, text, message):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        Garden(make_small_bed(weather=tmp_path / "w.csv"))


@pytest.mark.parametrize(
    ("soil", "message"),
    [
        ("lome", "did you mean 'loam'"),
        ({"preset": "sand", "wilting_point": 0.2}, "wilting_point: should be at least 0.01 below"),
        ({"initial_moisture": 0.5}, "initial_moisture: should be between 0 and 0.3"),
    ],
)
def test_invalid_soil_is_reported(soil, message):
    with pytest.raises(InputError, match=message):
        make_small_bed(soil=soil)
