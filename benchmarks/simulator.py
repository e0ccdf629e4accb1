"""Seasons per second beside the NumPy reference model in the same run; and memory and start-up.

python benchmarks/simulator.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np

from garden_core.bed import bed_from_dict, bed_to_yaml, load_bed
from garden_core.cli import print_table
from garden_policy.evaluation import evaluate

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.reference import garden_reference as reference

SPECIES = ("borage", "cilantro", "green_lettuce", "kale", "radicchio", "swiss_chard", "turnip")
# The child reports its own peak RSS, because `ru_maxrss` would include the parent's.
EVALUATE = """
import sys
from garden_bringup.cli import main
main(sys.argv[1:], standalone_mode=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def make_random_bed(name, size_m, count):
    rng = np.random.default_rng(count)
    plants = [
        {"species": str(rng.choice(SPECIES)), "x_m": x, "y_m": y}
        for x, y in (rng.random((count, 2)) * size_m).round(2).tolist()
    ]
    return bed_from_dict({"name": name, "size_m": size_m, "plants": plants})


def time_evaluate_command(bed, episodes, workers):
    """Wall seconds of `garden evaluate`, start-up included, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "bed.yaml"
        path.write_text(bed_to_yaml(bed))
        options = f"--policy analytic --episodes {episodes} --workers {workers} --json".split()
        started = time.perf_counter()
        arguments = [sys.executable, "-c", EVALUATE, "evaluate", "--bed", path, *options]
        output = subprocess.check_output(arguments, stderr=subprocess.DEVNULL)
        return time.perf_counter() - started, int(output.split()[-1]) / 1024


def measure_cpu_s(function):
    # Busy-waiting BLAS threads would inflate the reference's CPU time.
    started = time.process_time()
    result = function()
    return time.process_time() - started, result


def benchmark_speed(bed, seconds):
    bed_dict = bed.model_dump()
    seeds = range(2)
    slow_s, expected = measure_cpu_s(
        lambda: [reference.run_season(bed_dict, seed) for seed in seeds]
    )
    fast_s, actual = measure_cpu_s(lambda: evaluate(bed, "analytic", 100))
    slow_s, fast_s = slow_s / len(seeds), fast_s / 100
    episodes = int(seconds / fast_s)
    one_s, two_s = (
        time_evaluate_command(bed, episodes, workers)[0] / episodes for workers in (1, 2)
    )
    # Two independent processes give the upper bound on the speed-up from a second core.
    with ThreadPoolExecutor(2) as pool:
        independent_s = (
            max(pool.map(lambda _: time_evaluate_command(bed, episodes // 2, 1)[0], "ab"))
            / episodes
        )
    return {
        "bed": bed.name,
        "reference ms": 1000 * slow_s,
        "evaluate() ms": 1000 * fast_s,
        "× reference": slow_s / fast_s,
        "command ×": slow_s / one_s,
        "2 workers ÷ 1": one_s / two_s,
        "2 commands ÷ 1": one_s / independent_s,
        "mme_sum gap": max(abs(actual["mme_sum"][s] - expected[s]["mme_sum"]) for s in seeds),
    }


def measure_steps_per_s(observation, count):
    env = gymnasium.make_vec("Polyculture-v0", count, observation=observation)
    if count == 1:
        env = gymnasium.make("Polyculture-v0", observation=observation)
    actions = np.zeros(env.action_space.shape, np.float32)

    def run_episode():
        env.reset(seed=0)
        for _ in range(100):
            env.step(actions)

    run_episode()
    return 100 * count / measure_cpu_s(run_episode)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="of work for each command")
    seconds = parser.parse_args().seconds
    small = load_bed("thesis_a")
    time_evaluate_command(small, 1, 1)
    evaluate(small, "analytic", 1)
    beds = load_bed("speed_60"), load_bed("thesis_b"), make_random_bed("25 plants", [2.4, 0.9], 25)
    print_table([benchmark_speed(bed, seconds) for bed in beds])
    print()
    large = (
        make_random_bed("500 plants, 6 × 3 m", [6, 3], 500),
        make_random_bed("2000, 20 × 10 m", [20, 10], 2000),
    )
    print_table(
        [
            {"bed": bed.name, "seasons": episodes}
            | dict(
                zip(("command s", "peak MB"), time_evaluate_command(bed, episodes, 1), strict=True)
            )
            for bed, episodes in ((small, 1), (large[0], 20), (large[1], 3))
        ]
    )
    print()
    print_table(
        [
            {"Polyculture-v0 steps/s": f"{observation} observation"}
            | {f"{count} envs": round(measure_steps_per_s(observation, count)) for count in (1, 64)}
            for observation in ("thesis", "plants")
        ]
    )


if __name__ == "__main__":
    main()
