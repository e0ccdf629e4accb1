"""Scores policies directly on the garden model, without ROS."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.records import Weather
from garden_policy.baselines import run_seasons
from garden_policy.evaluation_rollout import Scores, has_dose_rules, run_episodes
from garden_policy.executors import create_executor
from garden_policy.names import RULES
from garden_policy.onnx_model import OnnxModel
from garden_policy.registry import resolve_policy
from garden_sim_ros.weather.loading import load_weather

# Task size: large enough to amortize Python's overhead, and small enough to stay in CPU cache.
TASK_PLANTS = 800
TASK_AREA_M2 = 120
Z_95 = 1.96


def evaluate(
    bed: Bed,
    policy: str | Path,
    episodes: int,
    seed: int = 0,
    workers: int = 1,
    *,
    ray: str | None = None,
    on_progress: Callable[[int], object] | None = None,
    weather: Weather | None = None,
) -> Scores:
    """Score a policy on one bed.

    Args:
        bed: The bed to simulate.
        policy: "ppo", "water_balance", "analytic", "moisture", "lookahead" or the path of an
            .onnx file.
        episodes: Number of seasons. Episode `i` uses seed `seed + i`, under every policy.
        seed: The first episode's seed.
        workers: Number of threads. It does not affect the result.
        ray: HOST:PORT of a running Ray cluster to use instead of threads.
        on_progress: Called with the number of newly completed episodes.
        weather: Replaces the bed's weather file.

    Returns:
        One array of length `episodes` per score: `mme_sum`, `canopy_sum`, `coverage`,
        `diversity`, `water_l` (litres), `prunes`, `deaths` and `overruled` (the fraction of
        plant-days on which the water balance's bounds changed the dose).

    Raises:
        InputError: `policy` is unknown or incompatible with `bed`, or `episodes` is 0.
        RunError: The Ray cluster is unreachable.
    """
    seeds = range(seed, seed + episodes)
    scores = score_beds(
        [bed], seeds, policy, workers, ray=ray, on_progress=on_progress, weather=weather
    )
    return {name: values[0] for name, values in scores.items()}


def score_beds(
    beds: Sequence[Bed],
    seeds: Iterable[int],
    policy: str | Path = "ppo",
    workers: int = 1,
    *,
    ray: str | None = None,
    on_progress: Callable[[int], object] | None = None,
    weather: Weather | None = None,
) -> Scores:
    """Score a policy on every combination of bed and seed. Beds of similar size are fastest.

    The other arguments and the errors are those of `evaluate`.

    Args:
        beds: The beds to simulate.
        seeds: One seed per episode, used for every bed.

    Returns:
        The scores of `evaluate`, each as an array [bed, seed].
    """
    resolved_policy = resolve_policy(policy)
    seeds = list(seeds)
    if not (beds and seeds):
        raise InputError("there is nothing to score: give at least one bed and one episode")
    if isinstance(resolved_policy, OnnxModel):
        for bed in beds:
            resolved_policy.check_bed_compatibility(bed)
    task_size = _compute_task_size(resolved_policy, beds)
    results = []
    with create_executor(workers, ray) as pool:
        tasks = [
            pool.submit(
                _run_task,
                resolved_policy,
                bed_chunk,
                seed_chunk,
                [weather or load_weather(bed) for bed in bed_chunk],
            )
            for bed_chunk in _split_evenly(beds, max(task_size // len(seeds), 1))
            for seed_chunk in _split_evenly(seeds, task_size)
        ]
        for task in tasks:
            results += task.result()
            if on_progress:
                on_progress(sum(len(scores["water_l"]) for scores in task.result()))
    return {
        name: np.concatenate([result[name] for result in results]).reshape(len(beds), -1)
        for name in results[0]
    }


def summarize_scores(scores: Scores) -> tuple[dict[str, float], dict[str, float]]:
    """Return each score's mean, and the half-width of its 95% interval (NaN for one episode)."""
    count = len(scores["water_l"])
    margin_factor = Z_95 / np.sqrt(count - 1) if count > 1 else np.nan
    means = {name: float(values.mean()) for name, values in scores.items()}
    return means, {name: float(margin_factor * values.std()) for name, values in scores.items()}


def _split_evenly[T](items: Sequence[T], max_size: int) -> list[Sequence[T]]:
    """Split into the minimum number of near-equal chunks of at most `max_size` items."""
    bounds = np.linspace(0, len(items), -(-len(items) // max_size) + 1).round().astype(int)
    return [items[start:stop] for start, stop in pairwise(bounds)]


def _compute_task_size(resolved_policy: str | OnnxModel, beds: Sequence[Bed]) -> int:
    if resolved_policy == "lookahead":
        return 1
    plants = max(len(bed.plants) for bed in beds)
    area_m2 = max(bed.size_m[0] * bed.size_m[1] for bed in beds)
    # A rule simulates one season at a time, so its task need not fit in cache.
    scale = 4 if resolved_policy in RULES else 1
    return max(int(scale * min(TASK_PLANTS / plants, TASK_AREA_M2 / area_m2)), 1)


def _run_task(
    resolved_policy: str | OnnxModel,
    beds: Sequence[Bed],
    seeds: Sequence[int],
    weathers: Sequence[Weather],
) -> list[Scores]:
    if isinstance(resolved_policy, str) and resolved_policy in RULES:
        return [
            run_episodes(resolved_policy, [bed], seeds, [weather])[0]
            if has_dose_rules(bed)
            else run_seasons(bed, resolved_policy, seeds, weather)
            for bed, weather in zip(beds, weathers, strict=True)
        ]
    return run_episodes(resolved_policy, beds, seeds, weathers)
