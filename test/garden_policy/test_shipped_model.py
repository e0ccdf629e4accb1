from dataclasses import replace

import numpy as np
import pytest

from garden_core import metrics
from garden_core.bed import bed_from_dict, load_bed
from garden_policy.evaluation import evaluate
from garden_policy.registry import load_policy
from garden_sim_ros.model import Batch

from test.garden_policy.helpers import PolicyRunner, make_lettuce_bed, make_plant, make_state


@pytest.mark.parametrize(
    ("name", "min_mme", "max_litres", "max_cuts"),
    [
        ("thesis_a", 38.6, 18, 11),
        ("thesis_b", 49.5, 85, 40),
        ("thesis_a_turnip", 42.5, 18, 8),
        ("thesis_b_turnip", 50.0, 85, 37),
    ],
)
def test_model_meets_score_water_and_cut_thresholds(name, min_mme, max_litres, max_cuts):
    scores = evaluate(load_bed(name), "ppo", 100 if "_a" in name else 30)
    assert scores["mme_sum"].mean() >= min_mme
    assert scores["water_l"].mean() <= max_litres
    assert scores["prunes"].mean() <= max_cuts
    assert scores["deaths"].sum() == 0


@pytest.mark.parametrize(("soil", "daily_ml"), [(None, 200), ("loam", 2000)])
@pytest.mark.parametrize("probes", [None, []])
def test_monoculture_is_not_cut_and_retains_cover(soil, daily_ml, probes):
    bed = make_lettuce_bed(soil=soil, probes=probes)
    watered, covers = Batch.draw(bed, range(4)), []
    for _ in range(bed.days):
        watered.step(daily_ml)
        covers.append(watered.cover())
    daily = metrics.compute_season_scores(np.stack(covers, axis=1))["coverage"]
    scores = evaluate(bed, "ppo", 4)
    assert scores["prunes"].sum() == scores["deaths"].sum() == 0
    assert scores["coverage"].mean() >= 0.95 * daily.mean()


def test_model_waters_and_does_not_cut_without_sensors():
    def make_sensorless_state(garden):
        state = make_state(garden)
        unknown = np.full_like(state.moisture, np.nan)
        return replace(state, photographed=False, moisture=unknown, moisture_trusted=unknown > 0)

    bed = load_bed("thesis_b")
    season = PolicyRunner(bed)
    _, cuts = season.run_policy(load_policy("ppo", bed), 55, make_sensorless_state)
    assert not cuts.any()
    assert season.garden.get_ground_truth().deaths == 0
    assert metrics.compute_coverage(season.garden.cover()) > 0.8


def test_total_dose_is_independent_of_sow_day():
    def compute_total_dose(sow_day):
        bed = bed_from_dict(
            {
                "size_m": [1, 1],
                "days": 500,
                "plants": [make_plant("kale", 0.5, 0.5, sow_day=sow_day)],
            }
        )
        return PolicyRunner(bed).run_policy(load_policy("ppo", bed), sow_day + 70)[0].sum()

    assert compute_total_dose(300) == pytest.approx(compute_total_dose(40), rel=0.2)


def test_long_lived_plants_survive():
    plants = [make_plant("garlic", 0.15, 0.2), make_plant("brussels_sprout", 0.6, 0.2)]
    bed = bed_from_dict({"size_m": [1, 0.4], "days": 300, "soil": "loam", "plants": plants})
    assert evaluate(bed, "ppo", 2)["deaths"].sum() == 0


@pytest.mark.parametrize("count", [1, 2000])
def test_model_supports_any_plant_count(count):
    names = ("kale", "radish", "cilantro")
    plants = [
        make_plant(names[i % 3], 0.1 + i % 100 * 0.1, 0.1 + i // 100 * 0.1) for i in range(count)
    ]
    bed = bed_from_dict({"size_m": [10.2, 2.2], "plants": plants, "max_dose_ml": 150})
    doses, _ = PolicyRunner(bed).run_policy(load_policy("ppo", bed), 9)
    assert doses.shape == (9, count)
    assert 0 < doses.max() <= 150
