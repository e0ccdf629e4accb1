"""Drives two independent crop models through `Controller`, on real weather.

python benchmarks/irrigation.py WEATHER_DIRECTORY [fao56] [other_years] [aquacrop] [mixed] [speed]
"""

import sys
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from aquacrop_seasons import SOILS, AquaCropSeason
from unseen_beds import make_mixed_real_bed

from garden_core.cli import print_table
from garden_policy.evaluation import evaluate

from test.reference import fao56_benchmark
from test.reference.controller_adapter import IrrigationAdapter, make_crop_bed

# Whether the controller has weather, and a probe.
SENSORS = {"weather and probe": (True, True), "weather": (True, False), "probe": (False, True)}
OTHER_YEARS = {
    "brussels": ("2001-05-15", 50.8),
    "champion": ("2017-05-15", 40.4),
    "hyderabad": ("2008-01-10", 17.4),
    "tunis": ("2000-04-20", 36.8),
}
MIN_RELATIVE_YIELD = 0.97
TARGETS_PERCENT = range(20, 100, 10)
MIXED_BED_COUNT = 24
AQUACROP_BEAN_DAYS = 115


def benchmark_fao56(weather_directory, policies, stations=fao56_benchmark.STATIONS):
    """Four crops at four stations in pyfao56."""
    cases = list(fao56_benchmark.load_cases(weather_directory, stations))

    def run_cases(controllers):
        pairs = enumerate(zip(cases, controllers, strict=True))
        return [fao56_benchmark.run_case(case, control, seed) for seed, (case, control) in pairs]

    def summarize_results(name, sensors, results):
        return {
            "controller": name,
            "sensors": sensors,
            "healthy": sum(result.is_healthy for result in results),
            "worst transpiration": min(result.transpiration_ratio for result in results),
            "water / oracle": sum(result.irrigation_mm for result in results) / oracle_mm,
        }

    baselines = {
        name: run_cases(map(make_controller, cases))
        for name, make_controller in fao56_benchmark.BASELINES.items()
    }
    oracle_mm = sum(result.irrigation_mm for result in baselines["oracle"])
    for name, results in baselines.items():
        yield summarize_results(name, None, results)
    for policy in policies:
        for sensors, flags in SENSORS.items():
            adapters = [IrrigationAdapter.from_case(case, policy, *flags) for case in cases]
            row = summarize_results(policy, sensors, run_cases(adapters))
            overruled = np.concatenate([adapter.overruled_days for adapter in adapters])
            yield row | {"days overruled": overruled.mean()}


def benchmark_other_years(weather_directory, policies):
    """The same, with other years and sowing dates."""
    return benchmark_fao56(weather_directory, policies, OTHER_YEARS)


def benchmark_aquacrop(weather_directory, policies):
    """Tomato and bean at four stations in AquaCrop-OSPy."""
    cases = fao56_benchmark.load_cases(weather_directory)
    cases = [case for case in cases if case.species in ("tomato", "bush_bean")]
    for soil in SOILS:
        seasons = [
            AquaCropSeason(case, read_station(weather_directory, case.station), soil)
            for case in cases
        ]
        full_yield, full_mm = np.transpose([season.run_target(100) for season in seasons])
        by_target = np.array([list(map(season.run_target, TARGETS_PERCENT)) for season in seasons])
        is_adequate = by_target[..., 0] >= MIN_RELATIVE_YIELD * full_yield[:, None]
        best_mm = np.where(is_adequate, by_target[..., 1], np.inf).min(axis=1)
        for policy in policies:
            for sensors in ("weather and probe", "weather"):
                has_probe = SENSORS[sensors][1]
                dry_yield, water_mm = np.transpose(
                    [season.run_controller(policy, has_probe) for season in seasons]
                )
                yield {
                    "soil": soil,
                    "policy": policy,
                    "sensors": sensors,
                    "mean yield": (dry_yield / full_yield).mean(),
                    "worst yield": (dry_yield / full_yield).min(),
                    "water / best target": water_mm.sum() / best_mm.sum(),
                    "water / full irrigation": water_mm.sum() / full_mm.sum(),
                }


def benchmark_mixed_beds(weather_directory, policies):
    """Mixed beds with a camera and one probe, in the garden model."""
    stations = list(fao56_benchmark.STATIONS.items())
    beds = []
    for seed in range(MIXED_BED_COUNT):
        station, (start_date, _) = stations[seed % len(stations)]
        beds.append(make_mixed_real_bed(seed, weather_directory / f"{station}.csv", start_date))
    reference = [evaluate(bed, "water_balance", 4) for bed in beds]
    for policy in policies:
        scores = [evaluate(bed, policy, 4) for bed in beds]
        score, reference_score = (
            np.array([bed_scores["canopy_sum"].mean() for bed_scores in run])
            for run in (scores, reference)
        )
        yield {
            "policy": policy,
            "canopy_sum": score.mean(),
            "beds above water_balance": int((score > reference_score).sum()),
            **{
                name: np.mean([bed_scores[name] for bed_scores in scores])
                for name in ("water_l", "deaths", "prunes", "overruled")
            },
        }


def benchmark_speed(weather_directory, policies):
    """Irrigated seasons per CPU second: a square metre of beans at Champion, in each model."""
    cases = fao56_benchmark.load_cases(weather_directory)
    case = next(case for case in cases if (case.species, case.station) == ("bush_bean", "champion"))
    season = AquaCropSeason(case, read_station(weather_directory, case.station), "30 cm bed")
    start_date = case.weather.index[0].date()
    bed = make_crop_bed(case.species, case.crop.spacing_m, start_date, case.latitude_deg, True)
    bed = bed.changed(days=AQUACROP_BEAN_DAYS, weather=weather_directory / "champion.csv")
    runs = {
        "pyfao56": (1, lambda: fao56_benchmark.run_case(case, fao56_benchmark.make_oracle(case))),
        "AquaCrop-OSPy": (1, lambda: season.run_target(60)),
    }
    for policy in policies:
        for count in 1, 32:
            runs[f"{policy}, {count} at once"] = count, partial(evaluate, bed, policy, count)
    for name, (season_count, run_seasons) in runs.items():
        run_seasons()
        started = time.process_time()
        for _ in range(3):
            run_seasons()
        yield {"model": name, "seasons/s": 3 * season_count / (time.process_time() - started)}


def read_station(weather_directory, station):
    return pd.read_csv(weather_directory / f"{station}.csv", index_col=0, parse_dates=True)


PARTS = {
    "fao56": benchmark_fao56,
    "other_years": benchmark_other_years,
    "aquacrop": benchmark_aquacrop,
    "mixed": benchmark_mixed_beds,
    "speed": benchmark_speed,
}


@click.command(help=__doc__)
@click.argument("weather_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--policy", "policies", multiple=True, default=["water_balance", "ppo"])
def main(weather_directory, parts, policies):
    for part in parts or PARTS:
        click.echo(f"\n{PARTS[part].__doc__}")
        print_table(list(PARTS[part](weather_directory.resolve(), policies)))


if __name__ == "__main__":
    main()
