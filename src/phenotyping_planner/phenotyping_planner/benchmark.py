"""Benchmarks strategies on a field with known values, using common random numbers."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import Parallel, cpu_count, delayed

from garden_core.arrays import FloatArray, IntArray
from garden_core.blas import limit_blas_threads
from phenotyping_planner.analysis.selection import compute_genetic_variance, count_selected
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import (
    MOBILE_NOISE,
    STATIC_NOISE,
    PlotReadings,
    ReadingNoise,
)
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.maps import TraitMapper
from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model
from phenotyping_planner.planning.problem import PlannerConfig, RoutePlan
from phenotyping_planner.strategies import SWEEP_STRATEGIES, Strategy

TEST_FRACTION = 0.1
MIN_TEST_PLOTS = 40
PILOT_FRACTION = 0.75
MAX_PILOT_PLOTS = 400
INITIAL_READING_COUNT = 5
MIN_BENCHMARK_PLOTS = MIN_TEST_PLOTS + 2 * INITIAL_READING_COUNT
# Repeated readings of a plot cycle through this many noise samples.
NOISE_SAMPLES_PER_PLOT = 8
# With fewer seeds, a worker's startup time exceeds the time it saves.
MIN_SEEDS_PER_WORKER = 4


@dataclass(frozen=True)
class TrialResult:
    routes: list[Route]
    scores: dict[str, float]
    curve: list[float]  # the trial's `curve_score` at each requested distance


class SurveyTrial:
    """One seed's test plots, pilot, free readings and noise. `truth` is NaN for a missing plot."""

    curve_score = "test_mae"

    def __init__(
        self, lanes: LaneGraph, truth: FloatArray, seed: int, noise: ReadingNoise | None = None
    ) -> None:
        self._lanes = lanes
        self._truth = truth
        self._seed = seed
        self._valid_plots = np.flatnonzero(~np.isnan(truth))
        trait_sd = float(truth[self._valid_plots].std())
        noise = noise or ReadingNoise()
        static_sd = noise.static_sd or STATIC_NOISE * trait_sd
        self._noise = ReadingNoise(static_sd, noise.mobile_sd or MOBILE_NOISE * trait_sd)
        rng = np.random.default_rng(seed)
        self.test_plots, training_plots = np.split(
            rng.permutation(self._valid_plots), [self._count_test_plots()]
        )
        self._measurable = np.isin(np.arange(len(truth)), training_plots)

        def sample_static_readings(plots: np.ndarray) -> PlotReadings:
            return PlotReadings.from_values(plots, rng.normal(truth[plots], static_sd), True)

        self.pilot_readings = sample_static_readings(
            training_plots[: min(round(PILOT_FRACTION * len(training_plots)), MAX_PILOT_PLOTS)]
        )
        self._initial_readings = sample_static_readings(
            rng.choice(training_plots, INITIAL_READING_COUNT, replace=False)
        )
        self._noise_samples = rng.standard_normal((NOISE_SAMPLES_PER_PLOT, len(truth)))
        self._fitted: dict[bool, GaussianProcess] = {}

    @limit_blas_threads
    def run(
        self, mission: PlannerConfig, pilot: bool = True, distances: Sequence[int] = ()
    ) -> TrialResult:
        prior = self.get_prior(mission.strategy, pilot)
        planner = RoutePlanner(self._lanes, mission, prior, self._seed, self._measurable)
        plans: list[RoutePlan] = []
        readings = self._initial_readings
        times = []
        while not plans or not all(plan.is_final for plan in plans):
            started = time.process_time()
            plans = planner.plan_routes(readings, plans)
            times.append(time.process_time() - started)
            readings = self.simulate_readings([plan.committed for plan in plans])
        routes = [plan.route for plan in plans]
        scores = self._compute_scores(planner, mission, readings) | {
            "distance": max(route.length for route in routes),
            "stops": sum(route.stops.sum() for route in routes),
            "readings": len(readings) - len(self._initial_readings),
            "plan_s": sum(times),
            "replan_s": max(times),
        }
        curve = []
        for distance in distances:
            readings = self.simulate_readings([route.truncate_at(distance) for route in routes])
            curve.append(self._compute_scores(planner, mission, readings)[self.curve_score])
        return TrialResult(routes, {name: float(score) for name, score in scores.items()}, curve)

    def _count_test_plots(self) -> int:
        return max(round(TEST_FRACTION * len(self._valid_plots)), MIN_TEST_PLOTS)

    def _compute_scores(
        self, planner: RoutePlanner, mission: PlannerConfig, readings: PlotReadings
    ) -> dict[str, float]:
        predicted, lower, upper = TraitMapper(planner.fit_model(readings), readings).predict_plots()
        error = abs(predicted - self._truth)
        is_covered = (lower <= self._truth) & (self._truth <= upper)
        return {
            "test_mae": error[self.test_plots].mean(),
            "field_mae": error[self._valid_plots].mean(),
            "coverage_90": is_covered[self.test_plots].mean(),
        }

    def get_prior(self, strategy: Strategy, pilot: bool) -> GaussianProcess:
        """Return the prior model. The pilot fit is cached per kernel."""
        if not pilot:
            return create_prior_model(self._lanes.field, strategy, self._noise)
        if (uses_trial_kernel := strategy == "best") not in self._fitted:
            self._fitted[uses_trial_kernel] = self.get_prior(
                strategy, pilot=False
            ).fit_hyperparameters(self.pilot_readings)
        return self._fitted[uses_trial_kernel]

    def simulate_readings(self, routes: Sequence[Route]) -> PlotReadings:
        plots = np.concatenate([self._lanes.get_route_plots(route) for route in routes])
        is_measured = (plots != NO_INDEX) & self._measurable[plots]
        plots, stops = (
            plots[is_measured],
            np.concatenate([route.stops for route in routes])[is_measured],
        )
        order = plots.argsort(kind="stable")
        visit = np.empty_like(plots)
        visit[order] = np.arange(len(plots)) - np.searchsorted(plots[order], plots[order])
        sd = self._noise.compute_precision(stops, 1.0) ** -0.5
        values = (
            self._truth[plots] + sd * self._noise_samples[visit % NOISE_SAMPLES_PER_PLOT, plots]
        )
        return self._initial_readings + PlotReadings(plots, values, stops)


class SelectionTrial(SurveyTrial):
    """A trial that scores selection. Every plot can be read, and one model maps all strategies.

    Args:
        lanes: The field's lane graph.
        residuals: Each plot's value without its genotype's effect; NaN for a missing plot.
        genetic_sd: The SD of the genotype effects that are drawn and added to `residuals`.
        seed: Seeds the effects, the pilot and the noise.
        noise: The sensor's noise.
    """

    curve_score = "genetic_gain"

    def __init__(
        self,
        lanes: LaneGraph,
        residuals: FloatArray,
        genetic_sd: float,
        seed: int,
        noise: ReadingNoise | None = None,
    ) -> None:
        field = lanes.field
        rng = np.random.default_rng([seed, 1])
        self.true_effects = genetic_sd * rng.standard_normal(len(field.genotype_names))
        super().__init__(lanes, residuals + field.expand_to_plots(self.true_effects), seed, noise)
        self._has_pilot = True

    def run(
        self, mission: PlannerConfig, pilot: bool = True, distances: Sequence[int] = ()
    ) -> TrialResult:
        self._has_pilot = pilot
        return super().run(mission, pilot, distances)

    def get_prior(self, strategy: Strategy, pilot: bool) -> GaussianProcess:
        # A sweep ignores its model, so the paper's need not be fitted.
        return super().get_prior("best" if strategy in SWEEP_STRATEGIES else strategy, pilot)

    def _count_test_plots(self) -> int:
        return 0

    def _compute_scores(
        self, planner: RoutePlanner, mission: PlannerConfig, readings: PlotReadings
    ) -> dict[str, float]:
        model = self.get_prior("best", self._has_pilot).fit_hyperparameters(readings)
        mapper = TraitMapper(model, readings)
        effects = mapper.estimate_genotype_effects()
        is_candidate = self._lanes.field.is_candidate
        sign = -1 if mission.selects_low else 1
        true_values = sign * self.true_effects[is_candidate]
        true_values -= true_values.mean()
        count = count_selected(len(true_values), mission.top_fraction)
        selected = _find_highest(sign * effects.mean[is_candidate], count)
        ideal = _find_highest(true_values, count)
        return {
            "genetic_gain": true_values[selected].sum() / true_values[ideal].sum(),
            "top_recall": np.isin(ideal, selected).mean(),
            "field_mae": np.nanmean(abs(mapper.predict_means() - self._truth)),
            "plots_read": len(np.unique(readings.plots)),
        }


def _find_highest(values: FloatArray, count: int) -> IntArray:
    return np.argsort(-values, kind="stable")[:count]


def remove_genotype_effects(field: TrialField, values: FloatArray) -> tuple[FloatArray, float]:
    """Return `values` less their genotypes' BLUPs, and the SD of the candidates' true effects."""
    plots = np.flatnonzero(~np.isnan(values))
    readings = PlotReadings.from_values(plots, values[plots], True)
    model = create_prior_model(field, "best", ReadingNoise()).fit_hyperparameters(readings)
    effects = TraitMapper(model, readings).estimate_genotype_effects()
    genetic_sd = np.sqrt(compute_genetic_variance(effects, field.is_candidate))
    return values - field.expand_to_plots(effects.mean), genetic_sd


def compare_strategies(
    lanes: LaneGraph,
    truth: FloatArray,
    missions: Sequence[PlannerConfig],
    seeds: range,
    *,
    noise: ReadingNoise | None = None,
    pilot: bool = True,
    distances: Sequence[int] = (),
    workers: int | None = None,
) -> Iterator[list[TrialResult]]:
    """Yield, for each seed in order, the result of every planner configuration."""

    create_trial: Callable[..., SurveyTrial] = (
        partial(SelectionTrial, lanes, *remove_genotype_effects(lanes.field, truth))
        if missions[0].objective == "select"
        else partial(SurveyTrial, lanes, truth)
    )

    def run_seed(seed: int) -> list[TrialResult]:
        trial = create_trial(seed, noise)
        return [trial.run(mission, pilot, distances) for mission in missions]

    workers = workers or max(min(cpu_count(), len(seeds) // MIN_SEEDS_PER_WORKER), 1)
    return Parallel(workers, return_as="generator")(map(delayed(run_seed), seeds))


def summarize_results(results: Sequence[TrialResult]) -> dict[str, float]:
    """Return the mean scores over the seeds, and the standard error of the main score."""
    columns = {name: [result.scores[name] for result in results] for name in results[0].scores}
    means = {name: float(np.mean(column)) for name, column in columns.items()}
    main_score = next(iter(columns))
    return means | {f"{main_score}_se": compute_standard_error(columns[main_score])}


def compute_standard_error(values: Sequence[float] | FloatArray) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
