"""Measures the coverage of the forecast's 90% intervals in simulation, and its run time.

Seasons are simulated with noisy sensors or, with --camera, through rendered photos and
the estimator as in `garden run`.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_core.irrigation.advisor import IrrigationAdvisor
from garden_core.records import Weather
from garden_perception.estimator import Estimator
from garden_policy.conditions import DailyConditions
from garden_policy.registry import load_policy
from garden_sim_ros.forecasting.forecast import compute_forecast
from garden_sim_ros.garden import Garden
from garden_sim_ros.model import water_demand
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_sim_ros.helpers import apply_treatment, make_estimate

HORIZON_DAYS = 14
EVERY_DAYS = 11


def simulate_season(bed, policy, seed, camera=False):
    """Return a season's bed, estimates, treatments and ground truth. `policy` may be a dose."""
    garden = Garden(bed, seed)
    states, past_treatments, truths = [], [], []
    loaded_policy = load_policy(policy, bed) if isinstance(policy, str) else None
    renderer, estimator = (Renderer(bed, seed), Estimator(bed)) if camera else (None, None)
    advisor, weather = IrrigationAdvisor(bed), Weather.create_unknown()
    for day in range(bed.days):
        if camera:
            photo = renderer.render_image(day, garden.radius_m, garden.height_m, garden.stage)
            states.append(
                estimator.update_state(day, photo, read_probes(garden), past_treatments[-1:])
            )
        else:
            states.append(make_estimate(garden.batch))
        truths.append(
            vars(garden.get_ground_truth())
            | {"water_need_ml": water_demand.compute_water_demand_ml(garden.batch)[0]}
        )
        inputs = past_treatments[-1:], states[-1], read_probes(garden)
        conditions = DailyConditions(weather, advisor.update_advice(day, weather, *inputs))
        plan = loaded_policy and loaded_policy.compute_plan(
            states[-1], past_treatments[-1:], conditions
        )
        actions = (plan.dose_ml, plan.cut_radius_m > 0) if plan else (policy,)
        past_treatments.append(apply_treatment(garden.batch, *actions))
    return bed, states, past_treatments, truths


def score_forecasts(seasons, dose_ml=None):
    """Score the forecasts, excluding zero-width intervals that contain the true value."""
    covered, cpu_s, error, naive = {}, [], [], []
    for season_index, (bed, states, past_treatments, truths) in enumerate(seasons):
        for state in states[1 + 4 * season_index % EVERY_DAYS : -HORIZON_DAYS : EVERY_DAYS]:
            started = time.process_time()
            result = compute_forecast(
                bed, state, HORIZON_DAYS, season_index, past_treatments, dose_ml
            )
            cpu_s.append(time.process_time() - started)
            future = truths[state.day + 1 : state.day + 1 + HORIZON_DAYS]
            for key in "radius_m", "cover", "moisture", "water_need_ml":
                true = np.array([truth[key] for truth in future])
                low, _, high = getattr(result, key)
                inside = (low - 1e-9 <= true) & (true <= high + 1e-9)
                covered.setdefault(key, []).extend(inside[(high > low) | ~inside])
            true = np.array([truth["radius_m"] for truth in future])
            error.append(abs(result.radius_m[1] - true).mean())
            naive.append(abs(state.radius_m - true).mean())
    return {f"{key} %": 100 * np.mean(values) for key, values in covered.items()} | {
        "MAE cm": 100 * np.mean(error),
        "unchanged cm": 100 * np.mean(naive),
        "CPU ms": 1000 * np.median(cpu_s),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--camera", action="store_true", help="only ppo, which takes minutes")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    rows = []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    thesis = load_bed("thesis_b")
    loam = load_bed("thesis_b_turnip").changed(soil="loam", objective="canopy")
    for name, bed, dose_ml in ("thesis_b", thesis, 200), ("loam", loam, 700):
        policies = [
            dose_ml,
            "ppo",
            *(["moisture", "analytic"] if bed is thesis else ["water_balance"]),
        ]
        for policy in ["ppo"] if arguments.camera else policies:
            seasons = [simulate_season(bed, policy, seed, arguments.camera) for seed in seeds]
            fixed_dose_ml = dose_ml if policy == dose_ml else None
            rows.append(
                {"bed": name, "care": f"{fixed_dose_ml} mL" if fixed_dose_ml else policy}
                | score_forecasts(seasons, fixed_dose_ml)
            )
    print_table(rows)


if __name__ == "__main__":
    main()
