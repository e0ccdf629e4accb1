"""The decision chain of a real bed as one class, without ROS."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import FloatArray, UInt8Array
from garden_core.bed import Bed
from garden_core.dose_limits import bound_daily_doses, clamp_doses, validate_moisture_floor
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.irrigation.advisor import IrrigationAdvisor
from garden_core.irrigation.caps import get_daily_limit_ml, get_dose_caps_ml
from garden_core.records import Alert, GardenState, Level, Plan, SoilReadings, Treatment, Weather
from garden_core.records.weather import VALID_RANGES, WEATHER_FIELDS
from garden_perception.estimator import Estimator
from garden_policy.conditions import DailyConditions, get_planning_bed
from garden_policy.registry import load_policy
from garden_sim_ros.weather.daily import FUTURE_DAYS, PAST_DAYS, generate_frost_alerts
from garden_sim_ros.weather.loading import complete_weather

type WeatherDay = Mapping[str, Any]


class Controller:
    """Plans a real bed's days with the estimator, policy and dose limits that the nodes use.

    Args:
        bed: The bed. Without a `start_date`, day 0 is the first date that is planned.
        policy: A policy's name, or the path of an .onnx file.
        seed: The random seed of a policy that samples.

    Attributes:
        state: The latest day's estimate.
        alerts: The latest day's alerts.
        requested_plan: The latest day's plan as the policy made it, before the limits.

    Raises:
        InputError: The policy is unknown, or the bed has real probes and no `soil`.
    """

    def __init__(self, bed: Bed, policy: str | Path = "ppo", seed: int = 0) -> None:
        validate_moisture_floor(bed)
        # Like a bed on hardware, it has only the probes that it lists.
        self._bed = get_planning_bed(bed, is_real_bed=True).changed(probes=bed.probes or ())
        self._policy = load_policy(policy, self._bed, seed)
        self._estimator = Estimator(self._bed, real_bed=True)
        self._quota_ml = get_dose_caps_ml(self._bed), get_daily_limit_ml(self._bed)
        self._advisor: IrrigationAdvisor | None = None
        self._weather = Weather.create_unknown()
        self._plan: Plan | None = None
        self.state: GardenState | None = None
        self.requested_plan: Plan | None = None
        self.alerts: list[Alert] = []

    def plan_day(
        self,
        date: datetime.date,
        weather: Sequence[WeatherDay] | None = None,
        forecast: Sequence[WeatherDay] | None = None,
        moisture: ArrayLike | None = None,
        photo: UInt8Array | None = None,
        applied_ml: ArrayLike | None = None,
    ) -> Plan:
        """Return the plan for the morning of `date`. Days may be skipped, but not repeated.

        Args:
            date: The day to plan.
            weather: Measured earlier days, each a dict with `date` and any of `rain_mm`, `et0_mm`,
                `tmin_c` and `tmax_c`. Days given in earlier calls are remembered.
            forecast: The same for today and later days.
            moisture: A reading in m³/m³ for each probe of the bed; NaN or None for a failed one.
            photo: An RGB image of the bed, [row, column, 3].
            applied_ml: The water that each plant really got on the previous planned day; by
                default, that plan's.

        Returns:
            The plan: `dose_ml` and `cut_radius_m`, with one value for each plant.

        Raises:
            InputError: An argument is invalid, or `date` is before the bed's `start_date` or not
                after the previous call's. The controller is then unchanged.
        """
        date = _to_date(date)
        bed = self._bed if self._bed.start_date else self._bed.changed(start_date=date)
        assert bed.start_date is not None
        day = (date - bed.start_date).days
        if day < 0:
            raise InputError(f"date {date}: is before the bed's start_date, {bed.start_date}")
        if self._plan is not None and day <= self._plan.day:
            raise InputError(f"date {date}: was planned already; each call needs a later date")
        soil = self._parse_moisture(day, moisture)
        past_treatments = self._build_treatments(applied_ml)
        known_weather = self._merge_weather(bed, day, [*(forecast or ()), *(weather or ())])

        self._bed, self._weather = bed, known_weather
        self._advisor = self._advisor or IrrigationAdvisor(bed)
        self.state = state = self._estimator.update_state(
            day, photo, soil, past_treatments, known_weather
        )
        self.alerts = list(self._estimator.alerts)
        for alert in generate_frost_alerts(bed, known_weather):
            self._add_alert(*alert)
        advice = self._advisor.update_advice(day, known_weather, past_treatments, state, soil)
        conditions = DailyConditions(known_weather, advice)
        self.requested_plan = plan = self._policy.compute_plan(state, past_treatments, conditions)
        dose_ml, priority_ml = bound_daily_doses(
            bed, day, plan.dose_ml, advice, state, self._add_alert
        )
        dose_ml = clamp_doses(bed, dose_ml, priority_ml, self._quota_ml, self._add_alert)
        self._plan = Plan(day, dose_ml, plan.cut_radius_m * state.photographed)
        return Plan(day, dose_ml.copy(), self._plan.cut_radius_m.copy())

    def _add_alert(self, level: Level, code: str, message: str, plant: int = -1) -> None:
        self.alerts.append(Alert(self._weather.day, level, "controller", code, message, plant))

    def _parse_moisture(self, day: int, moisture: ArrayLike | None) -> SoilReadings | None:
        if moisture is None or not np.size(moisture):
            return None
        x_m, y_m = self._bed.probe_positions_m.T
        values = _to_vector("moisture", moisture, len(x_m), "probe of the bed")
        if ((values < 0) | (values > 1)).any():
            raise InputError(f"moisture: {values.tolist()} is not in m³/m³, from 0 to 1")
        faults = tuple("no reading" if np.isnan(value) else "" for value in values)
        return SoilReadings(day, x_m, y_m, values, faults)

    def _build_treatments(self, applied_ml: ArrayLike | None) -> list[Treatment]:
        if (plan := self._plan) is None:
            return []
        dose_ml = plan.dose_ml
        if applied_ml is not None:
            dose_ml = _to_vector("applied_ml", applied_ml, len(dose_ml), "plant")
            if not (np.isfinite(dose_ml) & (dose_ml >= 0)).all():
                raise InputError("applied_ml: must be finite and not negative")
        cut_fraction = np.where(plan.cut_radius_m > 0, 1.0, 0.0)
        return [Treatment(plan.day, dose_ml, plan.cut_radius_m, cut_fraction)]

    def _merge_weather(self, bed: Bed, day: int, entries: Iterable[WeatherDay]) -> Weather:
        """Return the remembered weather updated with `entries`, of which later ones win."""
        assert bed.start_date is not None
        first_unseen_day = self._plan.day if self._plan else 0
        days = range(min(max(day - PAST_DAYS, 0), first_unseen_day) - 1, day + FUTURE_DAYS)
        values = np.full((len(days), len(WEATHER_FIELDS)), np.nan)
        for entry in entries:
            if "date" not in entry:
                raise InputError("each day of weather and forecast needs a `date`")
            if (entry_day := (_to_date(entry["date"]) - bed.start_date).days) in days:
                row = _parse_weather_values(entry)
                np.copyto(values[days.index(entry_day)], row, where=~np.isnan(row))
        values = complete_weather(bed, Weather.from_array(day, days.start, values)).get_values(days)
        merged = np.where(np.isnan(values), self._weather.get_values(days), values)
        return Weather.from_array(day, days.start, merged)


def _parse_weather_values(entry: WeatherDay) -> list[float]:
    if unknown_keys := entry.keys() - {"date", *WEATHER_FIELDS}:
        raise InputError(
            format_unknown_name_error("weather key", min(unknown_keys), WEATHER_FIELDS)
        )
    row = [np.nan if entry.get(name) is None else float(entry[name]) for name in WEATHER_FIELDS]
    for name, value, (low, high) in zip(WEATHER_FIELDS, row, VALID_RANGES, strict=True):
        if value < low or value > high:
            raise InputError(f"{name} of {entry['date']}: {value:g} is not {low} to {high}")
    return row


def _to_date(value: Any) -> datetime.date:
    if isinstance(value, datetime.date):
        return value.date() if isinstance(value, datetime.datetime) else value
    try:
        return datetime.date.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"date {value!r}: give a datetime.date, or text like 2030-05-31") from None


def _to_vector(name: str, values: ArrayLike, count: int, item_name: str) -> FloatArray:
    vector = np.array(values, float, ndmin=1)
    if vector.shape != (count,):
        raise InputError(
            f"{name}: has {vector.size} values, but needs {count}, one for each {item_name}"
        )
    return vector
