"""Compares a replay's records with the recorded ones."""

from typing import Any

import numpy as np

from garden_bags.records import RecordedSeason
from garden_core.cli import print_table
from garden_core.records import Alert, Forecast, GardenState, Plan, Record
from garden_core.storage.season_run import SeasonRun

# Smaller differences are rounding errors between processors. Keyed by a field's unit suffix.
TOLERANCES = {"ml": 0.1, "m": 1e-4}
DEFAULT_TOLERANCE = 1e-4
COMPARED_RECORDS: dict[str, type[Record]] = {
    "state": GardenState,
    "forecast": Forecast,
    "plan": Plan,
}


def compare_replay(recording: RecordedSeason, run: SeasonRun) -> dict[str, Any]:
    """Return the result of `garden replay --json`.

    `same` and `same_treatments` are None when the bag has no records to compare with.
    """
    differences: list[dict[str, Any]] = []
    compared_counts = {}
    for topic, record_type in COMPARED_RECORDS.items():
        recorded = recording.get_records(record_type)
        pairs = [
            (recorded[replayed_value.day], replayed_value)
            for replayed_value in run.store.get_records(record_type)
            if replayed_value.day in recorded
        ]
        compared_counts[topic] = len(pairs)
        differences += _find_differences(topic, pairs)
    plans_differ = any(item["topic"] == "plan" for item in differences)
    return {
        "days": len(recording.days),
        "policy": run.config.policy,
        "same": not differences if any(compared_counts.values()) else None,
        "same_treatments": not plans_differ if compared_counts["plan"] else None,
        "differences": differences,
        "notes": recording.notes
        + [f"Day {item.day}: {item.text}" for item in _get_bad_image_alerts(run)],
        "daily": list(
            map(
                _summarize_day,
                run.store.get_records(GardenState),
                run.store.get_records(Plan),
                strict=False,
            )
        ),
    }


def print_comparison(result: dict[str, Any]) -> None:
    if result["same"] is None:
        columns = ("day", "photographed", "coverage", "water_ml", "cuts")
        print_table([{key: day[key] for key in columns} for day in result["daily"]])
        summary = "The bag has no estimates or plans to compare with."
    elif result["same"]:
        summary = "Estimates, forecasts and treatments are the same as recorded."
    else:
        print_table(result["differences"])
        summary = f"The treatments {'are the same' if result['same_treatments'] else 'differ'}."
    print(*result["notes"], f"Replayed {result['days']} day(s). {summary}", sep="\n")


def _find_differences(topic: str, pairs: list[tuple[Record, Record]]) -> list[dict[str, Any]]:
    rows = []
    for name in vars(pairs[0][0]) if pairs else ():
        differences_by_day = {
            recorded_value.day: _compute_max_difference(
                getattr(recorded_value, name), getattr(replayed_value, name)
            )
            for recorded_value, replayed_value in pairs
        }
        tolerance = TOLERANCES.get(name.rpartition("_")[2], DEFAULT_TOLERANCE)
        if days := [
            day for day, difference in differences_by_day.items() if difference > tolerance
        ]:
            statistics = {
                "days": len(days),
                "first_day": days[0],
                "largest": max(differences_by_day.values()),
            }
            rows.append({"topic": topic, "field": name, **statistics})
    return rows


def _compute_max_difference(recorded: Any, replayed: Any) -> float:
    """Return the maximum absolute difference; infinite for unequal strings, shapes or NaNs."""
    if isinstance(recorded, tuple) or np.shape(recorded) != np.shape(replayed):
        return 0.0 if np.array_equal(recorded, replayed) else np.inf
    recorded_value, replayed_value = np.asarray(recorded, float), np.asarray(replayed, float)
    unequal = (recorded_value != replayed_value) & ~(
        np.isnan(recorded_value) & np.isnan(replayed_value)
    )
    return float(
        np.nan_to_num(np.abs(recorded_value[unequal] - replayed_value[unequal]), nan=np.inf).max(
            initial=0
        )
    )


def _get_bad_image_alerts(run: SeasonRun) -> list[Alert]:
    return [alert for alert in run.store.get_alerts() if alert.code == "bad_image"]


def _summarize_day(state: GardenState, plan: Plan) -> dict[str, Any]:
    return {
        "day": state.day,
        "photographed": state.photographed,
        "coverage": state.cover[:-1].sum(),
        "water_ml": plan.dose_ml.sum(),
        "cuts": np.count_nonzero(plan.cut_radius_m),
        "radius_m": state.radius_m,
        "dose_ml": plan.dose_ml,
        "cut_radius_m": plan.cut_radius_m,
    }
