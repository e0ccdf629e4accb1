"""`evaluate` and the checks on beds with a real soil, real limits and only their own sensors."""

import datetime

import numpy as np
import pytest

from garden_core.bed import bed_from_dict, bed_to_yaml
from garden_policy.evaluation import evaluate
from garden_season import Controller

ET0_MM = 6.5
SIZE_M = (2.9, 1.4)


def make_rows(species, sow_day, x_values_m, y_values_m):
    return [
        {"species": species, "x_m": x, "y_m": y, "sow_day": sow_day}
        for x in x_values_m
        for y in y_values_m
    ]


@pytest.fixture
def mixed_bed(tmp_path):
    """A FarmBot's bed without sensors: grown tomatoes beside rows of small plants, in summer."""
    rows = "".join(f"{day},0,{ET0_MM},18,32\n" for day in range(70))
    (tmp_path / "weather.csv").write_text("day,rain_mm,et0_mm,tmin_c,tmax_c\n" + rows)
    plants = [
        *make_rows("tomato", -60, (0.4, 1.05), (0.35, 1.0)),
        *make_rows("green_lettuce", -20, (1.55, 1.8), np.linspace(0.15, 1.2, 4).tolist()),
        *make_rows("carrot", -10, (2.02, 2.1), np.linspace(0.1, 1.3, 16).tolist()),
        *make_rows("bush_bean", -15, (2.35, 2.6), np.linspace(0.15, 1.2, 6).tolist()),
    ]
    gantry = {"port": tmp_path / "tty", "daily_limit_l": 60}
    return bed_from_dict(
        {"size_m": SIZE_M, "days": 60, "soil": "loam", "plants": plants, "gantry": gantry}
        | {"weather": tmp_path / "weather.csv"}
    )


@pytest.mark.parametrize("policy", ["ppo", "water_balance"])
def test_mixed_bed_gets_about_et0_and_survives(mixed_bed, policy):
    scores = evaluate(mixed_bed, policy, 2)
    daily_mm = scores["water_l"].mean() / np.prod(SIZE_M) / mixed_bed.days
    assert daily_mm == pytest.approx(ET0_MM, rel=0.2)
    assert scores["deaths"].sum() == scores["prunes"].sum() == 0


def test_doses_are_in_proportion_to_plant_size(mixed_bed):
    controller = Controller(mixed_bed)
    dates = [datetime.date(2030, 6, 1 + day) for day in range(15)]
    total_ml = sum(controller.plan_day(date).dose_ml for date in dates)
    assert total_ml[:4].min() > 8 * np.median(total_ml[12:44])


@pytest.mark.parametrize(
    ("keys", "gantry_keys", "limit_name"),
    [
        ({}, {"fixed_dose_ml": 300}, "fixed_dose_ml"),
        ({"max_dose_ml": 300}, {}, "max_dose_ml"),
        ({}, {"daily_limit_l": 5}, "daily_limit_l"),
    ],
)
def test_low_limit_is_reported_and_kills(
    mixed_bed, run_cli, tmp_path, keys, gantry_keys, limit_name
):
    gantry = mixed_bed.gantry.model_dump(exclude_unset=True) | gantry_keys
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(mixed_bed.changed(gantry=gantry, **keys)))
    result = run_cli("evaluate", "--bed", tmp_path / "bed.yaml", "--episodes", 1, "--json")
    assert result.json["deaths"] >= 4
    assert limit_name in result.stderr and "below the peak need" in result.stderr
