"""Scores and speed of the policies. With no part named, runs them all.

python benchmarks/policies.py [thesis] [unseen] [lettuces] [speed] [--policy ppo ...]
"""

import time
import tracemalloc

import click
import numpy as np
from unseen_beds import make_lettuce_bed, make_unseen_bed

from garden_core import metrics
from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_core.errors import InputError
from garden_policy.evaluation import evaluate, summarize_scores
from garden_policy.names import RULES
from garden_sim_ros.model import Batch

THESIS_BEDS = ("thesis_a", "thesis_b", "thesis_a_turnip", "thesis_b_turnip")


def benchmark_thesis_beds(policies, episodes):
    """The thesis's Tables 3.2 and 3.3, as means ± 95% intervals."""
    for name in THESIS_BEDS:
        for policy in (*RULES, *policies):
            try:
                means, margins = summarize_scores(evaluate(load_bed(name), policy, episodes))
            except InputError:  # one of the thesis's networks, trained for the other layout
                continue
            columns = ("mme_sum", "coverage", "diversity", "water_l", "prunes", "deaths")
            cells = {key: f"{means[key]:.4g} ± {margins[key]:.2g}" for key in columns}
            yield {"bed": name, "policy": policy, **cells}


def benchmark_unseen_beds(policies, episodes):
    """Each of 50 beds' objective, over that of the best rule on the same seeds."""
    beds = [make_unseen_bed(seed) for seed in range(50)]

    def score_each_bed(policy):
        for bed in beds:
            count = len(bed.plants)
            means = summarize_scores(evaluate(bed, policy, max(2 * episodes // count, 3)))[0]
            per_plant = [means[key] / count for key in ("water_l", "prunes", "deaths")]
            yield means[f"{bed.objective}_sum"], *per_plant

    rules = *RULES, "water_balance"
    results = {policy: np.array(list(score_each_bed(policy))).T for policy in (*rules, *policies)}
    best_rule = np.max([results[rule][0] for rule in rules], axis=0)
    for policy, (score, water_l, cuts, deaths) in results.items():
        ratio = score / np.maximum(best_rule, 1e-9)
        yield {
            "policy": policy,
            "beds won": (ratio > 1).sum(),
            "worst": ratio.min(),
            "median": np.median(ratio),
            "L/plant": water_l.mean(),
            "cuts/plant": cuts.mean(),
            "deaths/plant": deaths.mean(),
        }


def benchmark_monoculture(policies, episodes):
    """Nine lettuces, against the standard and the largest dose given every day."""
    for soil in None, "loam":
        bed, daily = make_lettuce_bed(soil=soil), []
        for dose_ml in 0.4 * bed.max_dose_ml, bed.max_dose_ml:
            batch, covers = Batch.draw(bed, range(episodes)), []
            for _ in range(bed.days):
                batch.step(dose_ml)
                covers.append(batch.cover())
            daily.append(metrics.compute_season_scores(np.stack(covers, axis=1))["coverage"].mean())
        for policy in policies:
            means = summarize_scores(evaluate(bed, policy, episodes))[0]
            yield {
                "soil": soil or "thesis",
                "policy": policy,
                "of standard dose's cover": means["coverage"] / daily[0],
                "of largest dose's": means["coverage"] / daily[1],
                **{key: means[key] for key in ("water_l", "prunes", "deaths")},
            }


def benchmark_speed(policies, episodes):
    """CPU time and Python's peak memory, from a small bed to the largest."""
    small = load_bed("thesis_b")
    for tiles, seasons in (1, 50), (10, 5), (125, 1):
        columns = min(tiles, 25)
        plants = [
            plant.model_copy(update={"x_m": plant.x_m + 1.2 * x, "y_m": plant.y_m + 1.2 * y})
            for y, x in (divmod(tile, columns) for tile in range(tiles))
            for plant in small.plants
        ]
        size_m = 0.3 + 1.2 * columns, 0.3 + 1.2 * (tiles // columns)
        bed = small.changed(size_m=size_m, plants=plants)
        for policy in "analytic", *policies:
            tracemalloc.start()
            evaluate(bed.changed(days=2), policy, seasons)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            started = time.process_time()
            evaluate(bed, policy, seasons)
            season_ms = (time.process_time() - started) / seasons * 1000
            yield {
                "plants": len(plants),
                "policy": policy,
                "ms/season": season_ms,
                "MB": peak / 1e6,
            }


PARTS = {
    "thesis": benchmark_thesis_beds,
    "unseen": benchmark_unseen_beds,
    "lettuces": benchmark_monoculture,
    "speed": benchmark_speed,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--policy", "policies", multiple=True, default=["ppo"])
@click.option("--episodes", default=100)
def main(parts, policies, episodes):
    for part in parts or PARTS:
        click.echo(f"\n{PARTS[part].__doc__}")
        print_table(list(PARTS[part](policies, episodes)))


if __name__ == "__main__":
    main()
