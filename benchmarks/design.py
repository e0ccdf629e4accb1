"""Score gain on held-out seeds, and run time, of `garden bed design`.

python benchmarks/design.py [--effort 1] [--large]
"""

import argparse
import resource
import time

from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_design.design import design_bed
from garden_design.template import create_bed
from garden_policy.evaluation import evaluate, summarize_scores

HELD_OUT_SEED = 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--large", action="store_true", help="a Genesis XL's bed on loam instead")
    options = parser.parse_args()
    bed, episodes = load_bed("thesis_b"), 100
    if options.large:
        species = dict.fromkeys(["kale", "green_lettuce", "beet", "basil", "tomato", "bush_bean"])
        bed, episodes = create_bed({"size_m": (5.9, 2.73), "soil": "loam"}, species, seed=0), 10
    score = f"{bed.objective}_sum"

    def score_layout(layout, scored):
        means, margins = summarize_scores(
            evaluate(scored, "ppo", episodes, HELD_OUT_SEED, options.workers)
        )
        scores = {score: means[score], "ci95": margins[score], "water_l": means["water_l"]}
        return {"layout": layout, "plants": len(scored.plants), **scores}

    rows = [score_layout("given", bed)]
    settings = {"seed": options.seed, "effort": options.effort, "workers": options.workers}
    for layout in ("designed", "succession"):
        wall, cpu = time.perf_counter(), time.process_time()
        design = design_bed(bed, succession=layout == "succession", **settings)
        cost = {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows.append(score_layout(layout, design.bed) | cost | {"peak_mb": peak_mb})
    print_table(rows)


if __name__ == "__main__":
    main()
