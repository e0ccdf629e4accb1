from unittest.mock import Mock

import numpy as np
import pytest

from garden_core.bed import bed_to_yaml, load_bed
from garden_core.irrigation.caps import has_default_caps
from garden_core.records import SoilReadings
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_core.tables import write_table
from garden_sim_ros.calibration import growth
from garden_sim_ros.calibration.calibrate import calibrate_bed
from garden_sim_ros.calibration.outliers import remove_dropouts
from garden_sim_ros.forecasting.measurements import MeasuredPlant, MeasurementSet
from garden_sim_ros.model import Batch, water_demand

from test.garden_sim_ros.helpers import apply_treatment, make_estimate, make_small_bed

KALE = {"max_radius_m": 0.2, "germination_days": 10, "water_use_efficiency": 0.24}
PLANTS = [("kale", x, y) for x in (0.17, 0.5, 0.83) for y in (0.18, 0.52)]


def simulate_season(bed, days, get_dose):
    """Return each day's noisy estimate and treatment, and the sampled evaporation rate."""
    batch = Batch.draw(bed, [1])
    records = [
        (make_estimate(batch), apply_treatment(batch, get_dose(day, batch))) for day in range(days)
    ]
    return records, batch.members["evaporation"][0]


def make_cyclic_schedule(max_dose_ml):
    """Alternating wet and dry periods identify the soil better than a constant dose."""
    return lambda day, batch: max_dose_ml * (day % 16 < 9) * np.linspace(0.4, 1, len(PLANTS))


def make_rows(records, **columns):
    return [
        {"day": state.day, "plant": plant + 1}
        | {name: value(state, treatment)[plant] for name, value in columns.items()}
        for state, treatment in records
        for plant in range(len(state.radius_m))
    ]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_traits_are_recovered_from_radii_with_dropouts(run_cli):
    bed = make_small_bed(("kale", 0.5, 0.35), species={"kale": KALE})
    batch, rng, table = Batch.draw(bed, range(20)), np.random.default_rng(0), []
    for day in range(50):
        radii = 100 * batch.radius_m[:, 0] * rng.normal(1, 0.05, 20) * (rng.random(20) > 0.1)
        radii[0], radii[1] = 0, radii[1] * (day < 30)
        table += [
            {"Species": "Tree Collard", "Plant": f"p{i}", "Radius (cm)": radius}
            | {"Day": day + i % 3 * 5, "Sow day": i % 3 * 5}
            for i, radius in enumerate(radii)
        ]
        batch.step(water_demand.compute_required_doses_ml(batch))
    write_table("radii.xlsx", table)
    result = run_cli("calibrate", "radii.xlsx", "--json").json
    fitted = load_bed(result["bed"]).get_species("tree_collard")
    assert fitted.max_radius_m == pytest.approx(0.2, abs=0.015)
    assert fitted.germination_days == pytest.approx(10, abs=1)
    assert fitted.water_use_efficiency == pytest.approx(0.24, rel=0.08)
    assert result["species"]["tree_collard"]["plants"] == 19
    assert result["mae_cm"] < 0.3 < 1 < result["before_mae_cm"]
    assert result["mae_cm"] < result["plant_mae_cm"] < result["held_out_mae_cm"] < 1.5


@pytest.mark.parametrize(
    ("believed", "true", "largest_ml"),
    [
        (
            {},
            {"depth_m": 0.14, "capacity": 0.36, "wilting_point": 0.05, "uptake_share": 0.5},
            500,
        ),
        (
            {"preset": "loam"},
            {"depth_m": 0.22, "capacity": 0.33, "wilting_point": 0.17, "water_use_mm": 3.5},
            1200,
        ),
    ],
)
def test_soil_is_recovered_from_probe_and_watering_logs(
    run_cli, tmp_path, believed, true, largest_ml
):
    # In a real soil the schedule's dry week would kill seeds.
    plants = [(*plant, {"sow_day": -20 if "preset" in believed else 0}) for plant in PLANTS]
    bed = make_small_bed(*plants, species={"kale": KALE}, soil=believed)
    real = bed.changed(soil=believed | true | {"evaporation": 0.06})
    records, evaporation = simulate_season(real, 64, make_cyclic_schedule(largest_ml))
    write_table(
        "probes.csv", make_rows(records, **{"VWC (%)": lambda state, _: 100 * state.moisture})
    )
    write_table(
        "water.csv",
        make_rows(records, **{"Water (L)": lambda _, treatment: treatment.dose_ml / 1000}),
    )
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(bed))
    result = run_cli("calibrate", "probes.csv", "water.csv", "--bed", "bed.yaml", "--json").json
    fitted = load_bed("bed-calibrated.yaml")
    # Under leaves, a real soil's evaporation is limited by its surface water and barely shows.
    tolerance = 2 * result["soil"]["sd"]["evaporation"] if "preset" in believed else 0
    assert fitted.soil.evaporation == pytest.approx(evaporation, rel=0.2, abs=tolerance)
    for key, value in true.items():
        tolerance = {"abs": 0.015} if key in ("capacity", "wilting_point") else {"rel": 0.2}
        assert getattr(fitted.soil, key) == pytest.approx(value, **tolerance), key
    assert result["moisture_mae"] < 0.011 < 0.02 < result["before_moisture_mae"]
    assert has_default_caps(fitted) if "preset" in believed else fitted.max_dose_ml == 500


def test_run_fits_life_cycle_and_preserves_yaml_comments(run_cli, tmp_path):
    plants = "".join(f"  - {{species: kale, x_m: {x}, y_m: {y}}}\n" for _, x, y in PLANTS)
    text = f"# By the shed\nsize_m: [1.0, 0.7]\nsoil: loam  # a guess\nplants:  # six\n{plants}"
    (tmp_path / "bed.yaml").write_text(text)
    bed = load_bed("bed.yaml")
    real = bed.changed(species={"kale": KALE | {"maturation_days": 42}})
    store = SeasonRun.create_directory("run", bed, SeasonConfig()).store
    for state, treatment in simulate_season(real, 66, lambda *_: 800)[0]:
        soil = SoilReadings(state.day, *bed.positions_m.T, state.moisture, ("",) * len(PLANTS))
        for record in state, treatment, soil:
            store.save_record(record)
    run_cli("calibrate", "--run", "run", "--bed", "bed.yaml", "--out", "fit.yaml")
    written = (tmp_path / "fit.yaml").read_text()
    assert all(comment in written for comment in ("# By the shed", "# a guess", "# six"))
    assert (tmp_path / "bed.yaml").read_text() == text
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    kale = load_bed("fit.yaml").get_species("kale")
    assert kale.maturation_days == pytest.approx(42, abs=3)
    assert kale.max_radius_m == pytest.approx(0.2, abs=0.02)
    assert kale.water_use_efficiency == pytest.approx(0.24, rel=0.15)


def test_only_tracking_dropouts_are_removed():
    nan = np.nan
    healthy, wilting = [0, 0, 1, 4, 8, 12, 15, 16], [0, 0, 2, 6, 12, 7, 4, 2]
    raw = [healthy, wilting, [0, 0, 1, 4, 8, 0.3, 15, 0], [0, 0, 0, 0.3, 0, 0, 0, 0]]
    expected = [healthy, wilting, [0, 0, 1, 4, 8, nan, 15, nan], [nan] * 8]
    cleaned = remove_dropouts(np.transpose(raw) / 100, np.zeros(4, int))
    np.testing.assert_allclose(cleaned.T * 100, expected)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("species,day,radius\nkale,1,3\n", [], "has no unit"),
        ("species,day,radius_m\nkale,1,3\n", [], "row 2, column 'radius_m'"),
        ("species,day,radius_cm\nkale,99999,3\n", [], "day 99999 is not within"),
        ("species,day,radius_cm\nkale,1,0\nkale,2,0\n", [], "no plant has come up"),
        ("species,date,radius_cm\nkale,2030-04-01,3\n", [], "needs a start_date"),
        ("species,date,radius_cm\nkale,03/04/2030,3\n", ["--start-date", "2030-01-01"], "row 2"),
        ("day,plant,radius_cm\n5,1,2\n5,2,2\n5,9,2\n", ["--bed", "thesis_a"], "row 4"),
        ("day,probe,moisture\n1,1,0.2\n", [], "needs its bed"),
        ("day,probe,moisture\n1,1,21\n", ["--bed", "thesis_a"], "for percentages"),
        ("day,probe,moisture\n1,7,0.2\n", ["--bed", "thesis_a"], "unknown probe '7'"),
        ("day,probe,moisture\n1,1,0.2\n", ["--bed", "thesis_a"], "a watering log"),
        ("species,day,radius_cm\nkale,9,3\n", ["--out", "log.csv"], "this input would be replaced"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(
    run_cli, tmp_path, content, options, message
):
    (tmp_path / "log.csv").write_text(content)
    assert message in run_cli("calibrate", "log.csv", *options, code=2).output
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_shaded_species_is_fitted_within_a_budget_of_simulations(monkeypatch):
    names = ("kale", "green_lettuce", "swiss_chard")
    plants = [(names[i % 3], 0.15 + i % 7 * 0.3, 0.15 + i // 7 * 0.3) for i in range(42)]
    bed = make_small_bed(*plants, size_m=(2.1, 1.8))
    true_radii_m = {"kale": 0.4, "green_lettuce": 0.29, "swiss_chard": 0.41}
    real = bed.changed(species={name: {"max_radius_m": r} for name, r in true_radii_m.items()})
    batch = Batch.draw(real, [1])
    measurements = MeasurementSet()
    for day in water_demand.replay_treatments(batch, (), range(46)):
        for index, (name, *_) in enumerate(plants):
            series = measurements.radii_m.setdefault(MeasuredPlant(name, str(index), index), {})
            series[day] = batch.radius_m[0, index]
    simulate = Mock(wraps=growth.simulate_mean_trajectory)
    monkeypatch.setattr(growth, "simulate_mean_trajectory", simulate)
    result = calibrate_bed(measurements, bed)
    assert simulate.call_count < 150
    for name, radius_m in true_radii_m.items():
        assert result.bed.get_species(name).max_radius_m == pytest.approx(radius_m, rel=0.08)
