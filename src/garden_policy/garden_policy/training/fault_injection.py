"""Injects sensing and actuation faults during training."""

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_sim_ros.env.observations import EstimatedState
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.weather.climates import sample_forecast


class FaultInjector:
    """Samples fault parameters per garden. The `copies` of a garden have the same faults."""

    def __init__(self, layout: BedArrays, rng: np.random.Generator, copies: int) -> None:
        self._rng = rng
        self._copies = copies
        self._plant_count = layout.exists.shape[1]
        self._garden_count = len(layout.exists) // copies
        self._previous: EstimatedState | None = None

        filtered = self._sample_bernoulli(0.5)
        self._no_camera = self._sample_bernoulli(np.where(layout.is_real_soil, 0.35, 0.03))
        self.noise = np.where(filtered, 2 * self._sample_uniform() ** 3, 1.0)
        self._lag = filtered * 0.6 * self._sample_uniform() ** 2
        self._sd_scale = np.exp(filtered * self._sample_normal(0.5))
        self._sd_floor_m = filtered * 0.01 * self._sample_uniform(self._plant_count) ** 2
        self._radius_bias = (
            filtered * self._sample_uniform() * self._sample_normal(0.05, self._plant_count)
        )
        self._probe_bias = (
            filtered * self._sample_uniform() * self._sample_normal(0.08, self._plant_count)
        )
        self._no_camera_bias = self._sample_normal(0.15, self._plant_count)

        self._photo_dropout_rate = self._sample_rate(0.3, 0.25)
        self._probe_dropout_rate = self._sample_rate(0.2, 0.3)
        self._missed_day_rate = self._sample_rate(0.25, 0.15)
        self._missed_plant_rate = self._sample_rate(0.25, 0.1)
        self._rejected_cut_rate = self._sample_rate(0.25, 1.0)
        self._max_skipped_arc = self._sample_rate(0.5, 1.0)
        self._water_capacity = layout.available_water_capacity

    def perturb_observation(
        self, estimate: EstimatedState, visible_fraction: FloatArray
    ) -> EstimatedState:
        """Apply the estimator's lag and bias, and the day's sensor dropouts."""
        bias = (
            self._radius_bias * (3 - 2 * visible_fraction) + self._no_camera * self._no_camera_bias
        )
        estimate = estimate._replace(
            radius_m=estimate.radius_m * np.exp(bias),
            radius_sd_m=estimate.radius_sd_m * self._sd_scale
            + self._sd_floor_m
            + 0.05 * self._no_camera,
            moisture=estimate.moisture + self._probe_bias * self._water_capacity,
        )
        previous = self._previous or estimate
        photographed = ~self._sample_bernoulli(self._photo_dropout_rate)
        stale = np.where(photographed, self._lag, 1.0)
        self._previous = estimate._replace(
            photographed=photographed & ~self._no_camera,
            radius_m=estimate.radius_m + stale * (previous.radius_m - estimate.radius_m),
            radius_sd_m=np.where(photographed, estimate.radius_sd_m, previous.radius_sd_m + 0.003),
            cover=estimate.cover + stale * (previous.cover - estimate.cover),
            moisture=estimate.moisture + self._lag / 2 * (previous.moisture - estimate.moisture),
            moisture_sd=np.where(
                self._sample_bernoulli(self._probe_dropout_rate), np.inf, estimate.moisture_sd
            ),
        )
        return self._previous

    def perturb_probes(self, probe_moisture: FloatArray, estimate: EstimatedState) -> FloatArray:
        """Return the raw readings with their bias, or NaN on a day when `estimate` has none."""
        is_silent = np.isinf(estimate.moisture_sd).all(axis=1, keepdims=True)
        biased = probe_moisture + self._probe_bias[:, :1] * self._water_capacity
        return np.where(is_silent, np.nan, biased)

    def perturb_weather(self, weather: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the measured and the forecast [bed, day, field]. Some beds lack one or both."""
        forecast = sample_forecast(self._rng, weather[:: self._copies]).repeat(self._copies, axis=0)
        has_no_weather = self._sample_bernoulli(0.15)[..., None]
        has_no_forecast = has_no_weather | self._sample_bernoulli(0.15)[..., None]
        return np.where(has_no_weather, np.nan, weather), np.where(
            has_no_forecast, np.nan, forecast
        )

    def perturb_action(self, dose_ml: FloatArray, cut: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return the doses actually dispensed, and the executed fraction of each cut."""
        executed = ~self._sample_bernoulli(self._missed_day_rate) & ~self._sample_bernoulli(
            self._missed_plant_rate, self._plant_count
        )
        cut_fraction = 1 - self._max_skipped_arc * self._sample_uniform(self._plant_count)
        return dose_ml * executed, cut_fraction * (
            cut & executed & ~self._sample_bernoulli(self._rejected_cut_rate)
        )

    def _sample_uniform(self, width: int = 1) -> FloatArray:
        return self._rng.random((self._garden_count, width)).repeat(self._copies, axis=0)

    def _sample_normal(self, sd: float, width: int = 1) -> FloatArray:
        return self._rng.normal(0, sd, (self._garden_count, width)).repeat(self._copies, axis=0)

    def _sample_bernoulli(self, probability: FloatArray | float, width: int = 1) -> BoolArray:
        return self._sample_uniform(width) < probability

    def _sample_rate(self, affected_fraction: float, max_rate: float) -> FloatArray:
        return self._sample_bernoulli(affected_fraction) * self._sample_uniform() * max_rate
