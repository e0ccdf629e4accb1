"""Waits for a season to finish, and computes its scores."""

import json
import time
from collections.abc import Callable

import numpy as np

from garden_core import metrics
from garden_core.cli import create_progress_bar, to_json_compatible
from garden_core.errors import RunError
from garden_core.files import write_atomically
from garden_core.records import Day, GardenState, Treatment, Truth, Weather
from garden_core.storage.season_run import SeasonRun

Scores = dict[str, dict[str, float]]
STALLED_ALERT_CODE = "stalled"


def is_finished(run: SeasonRun) -> bool:
    days = run.config.days
    today = run.store.get_latest_record(Day)
    if days is None or today is None or not today.finished:
        return False
    if run.config.on_hardware:
        return today.day >= days - 1
    # The last day's growth is recorded at the start of the following day.
    return today.day >= days and run.store.get_last_day(Truth) == today.day


def wait_until_finished(run: SeasonRun, check_nodes: Callable[[], None] = lambda: None) -> None:
    """Show progress until the season is finished. `check_nodes` is called on every poll.

    Raises:
        RunError: A simulated day has stalled.
    """
    period_s = 1.0 if run.config.on_hardware else 0.2
    first_day = run.store.get_last_day(Day) or 0
    earlier_alerts = run.store.get_alerts(first_day)
    with create_progress_bar(run.config.days, "day", run.store.get_bed().name, first_day) as bar:
        while not is_finished(run):
            check_nodes()
            day = run.store.get_last_day(Day) or 0
            if day != bar.n:  # avoids logging an identical line on every poll
                bar.update(day - bar.n)
            for alert in run.store.get_alerts(day):
                if alert.code == STALLED_ALERT_CODE and alert not in earlier_alerts:
                    raise RunError(alert.text)
            time.sleep(period_s)
        bar.update((run.store.get_last_day(Day) or 0) - bar.n)


def write_scores(run: SeasonRun) -> Scores:
    """Write scores.json for the days so far, and return the scores by policy.

    The run's policy is first. A simulated run also gets the baselines' scores for its seed.
    """
    scores = (
        {run.config.policy: _compute_estimated_scores(run)}
        if run.config.on_hardware
        else _compute_simulated_scores(run)
    )
    write_atomically(
        run.directory / "scores.json", json.dumps(to_json_compatible(scores), indent=2)
    )
    return scores


def _compute_simulated_scores(run: SeasonRun) -> Scores:
    from garden_policy.evaluation import evaluate

    truths = run.store.get_records(Truth, 1)
    if not truths:
        return {run.config.policy: {}}
    last = truths[-1]
    policy_scores = _compute_cover_scores([truth.cover for truth in truths])
    policy_scores |= {
        "water_l": last.water_l,
        "prunes": _count_cuts(run.store.get_records(Treatment, 0, last.day)),
        "deaths": last.deaths,
    }
    scores = {run.config.policy: policy_scores}
    bed = run.store.get_bed().changed(days=last.day)
    weather = Weather.merge_records(run.store.get_records(Weather))
    # In a realistic soil the analytic policy's 200 mL is too little to be a fair baseline.
    for rule in ["analytic", *(["moisture", "water_balance"] if bed.soil.water_use_mm else [])]:
        baseline = evaluate(bed, rule, 1, run.config.seed, weather=weather)
        name = f"{rule} (on the model)" if rule in scores else rule
        scores[name] = {key: float(baseline[key][0]) for key in policy_scores}
    return scores


def _compute_estimated_scores(run: SeasonRun) -> dict[str, float]:
    """Score from estimates. `deaths` is NaN: a death is indistinguishable from a removal."""
    covers = [state.cover for state in run.store.get_records(GardenState)]
    treatments = run.store.get_records(Treatment)
    return (_compute_cover_scores(covers) if covers else {}) | {
        "water_l": sum(float(day.dose_ml.sum()) for day in treatments) / 1000,
        "prunes": _count_cuts(treatments),
        "deaths": float("nan"),
    }


def _count_cuts(treatments: list[Treatment]) -> int:
    """Count the gantry's cuts. `Truth.prunes` also counts each neighbour that a cut grazed."""
    return sum(int(np.count_nonzero(treatment.cut_share)) for treatment in treatments)


def _compute_cover_scores(covers: list[np.ndarray]) -> dict[str, float]:
    # Species added during the season are zero-padded on earlier days; soil stays last.
    width = len(covers[-1])
    padded = np.array([np.insert(cover, -1, np.zeros(width - len(cover))) for cover in covers])
    return {key: float(value) for key, value in metrics.compute_season_scores(padded).items()}
