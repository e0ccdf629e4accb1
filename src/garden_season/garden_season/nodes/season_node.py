"""Publishes the current day, enforces each stage's timeout and, in simulation, drives /clock."""

import dataclasses
import math
import time
from typing import Any

import numpy as np
from garden_msgs.msg import RecorderProgress
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_srvs.srv import SetBool

from garden_core.records import (
    Day,
    Forecast,
    GardenState,
    Level,
    Plan,
    SoilReadings,
    Treatment,
    Truth,
)
from garden_core.schedule import HOUR_S, DaySchedule
from garden_runtime import topics
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext
from garden_runtime.treat_client import TreatActionClient
from garden_season import notifier
from garden_season.bed_merge import try_merge_bed_file
from garden_season.bed_revisions import has_ended
from garden_season.channels import CommandChannel
from garden_season.nodes.disk_monitor import DiskMonitor
from garden_season.notifier import Notifier, PeriodicThread
from garden_season.results import STALLED_ALERT_CODE

SCAN_TIMEOUT_S = 1800
CHECKPOINT_OWNER = "season"
STAGES = (("estimator", GardenState), ("policy", Plan))
# A real bed is watered without a forecast, but a simulation must record the same on any load.
SIMULATION_STAGES = (("world", Truth), *STAGES, ("forecast", Forecast))
# On hardware the day's elapsed time is checkpointed, for a restart with a wrong system clock.
CHECKPOINT_PERIOD_S = 600.0
# Starting a day is irreversible, so after a larger forward clock jump the date must stay stable
# for CLOCK_STABILIZATION_S first.
MAX_TRUSTED_JUMP_DAYS = 7
CLOCK_STABILIZATION_S = 900.0


class SeasonNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("season", **options)
        self.season = season = SeasonContext(self)
        self._day_s = self._declare_duration("day_s", 0, "The minimum duration of a simulated day.")
        # The FarmBot probe is slow, because the gantry moves it to each plant.
        has_slow_probe = any(probe.type == "farmbot" for probe in season.bed.probes or ())
        sensing_s = 900 if has_slow_probe and season.config.on_hardware else 120
        if season.bed.gantry_camera:
            sensing_s += SCAN_TIMEOUT_S
        self._sensing_s = self._declare_duration(
            "sensing_s", sensing_s, "The timeout for real sensors."
        )
        self._planning_s = self._declare_duration(
            "planning_s", sensing_s + 480, "The timeout for the day's plan."
        )
        self._treating_s = self._declare_duration(
            "treating_s", 21600, "The timeout for a real treatment."
        )
        self._wait_for_recorder = declare_read_only_parameter(
            self, "wait_for_recorder", False, "Hold a simulation until the day's photo is recorded."
        )
        notify = declare_read_only_parameter(
            self, "notify", "", "A command that gets a real bed's alerts on stdin."
        )
        self._run_lock = season.run.acquire_lock()
        self._schedule = DaySchedule.from_bed(season.bed, season.config.start_date)
        self._day_publisher = self.create_publisher(
            topics.DAY.message_type, topics.DAY.name, topics.DAY.qos
        )
        if not season.config.on_hardware:
            self._clock_publisher = self.create_publisher(Clock, "/clock", LATCHED)
        self._fallback_client = TreatActionClient(self, season)
        self._today = season.store.get_latest_record(Day)
        self._treated = False
        self._recorded_photo_day = -1
        self._paused = bool(self._today and self._today.paused)
        self._pending_clock_jump: tuple[int, float] | None = None
        self._resume_from_checkpoint()
        self._controls_hardware = season.config.on_hardware and not season.config.dry_run
        self._disk_monitor = DiskMonitor(self, season) if self._controls_hardware else None
        self._notifier_thread: PeriodicThread | None = None
        if self._paused:
            message = (
                "The season is paused, and nothing is watered until you resume it on the dashboard."
            )
            season.publish_alert(Level.WARNING, "starts_paused", message)
        if self._controls_hardware and notify:
            self._notifier = Notifier(
                [CommandChannel(notify)], season.store, self.get_logger().error
            )
            self._notifier_thread = PeriodicThread(
                self._notifier.send_pending, notifier.POLL_PERIOD_S
            )
        if self._controls_hardware:
            self.create_timer(
                CHECKPOINT_PERIOD_S, self._save_checkpoint, clock=create_steady_clock()
            )
        season.create_subscription(topics.TREATMENT, self._on_treatment)
        if not season.config.on_hardware:
            season.create_subscription(topics.FORECAST, lambda _: self._advance_schedule())
        self.create_subscription(
            RecorderProgress, topics.RECORDER_PROGRESS, self._on_recorder_progress, LATCHED
        )
        self.create_service(SetBool, "season/pause", self._on_pause_request)
        is_paced = self._day_s > 0 and not season.config.on_hardware
        period_s = min(max(self._day_s / 10, 0.1), 1.0) if is_paced else 1.0
        self.create_timer(period_s, self._advance_schedule, clock=create_steady_clock())
        self._advance_schedule()

    def destroy_node(self) -> None:
        if self._notifier_thread:
            self._notifier_thread.close()
            self._notifier.send_pending()
        self._run_lock.lock.release()
        super().destroy_node()

    def _declare_duration(self, name: str, default: float, description: str) -> float:
        return declare_read_only_parameter(self, name, float(default), description, (0.0, 86400.0))

    def _resume_from_checkpoint(self) -> None:
        # Timeouts restart with the node, because the other nodes may also be starting.
        self._waiting_since = self._day_started_at = time.monotonic()
        self._stamp_s = 0.0
        if (
            self._today is None
            or (checkpoint := self.season.store.load_checkpoint(CHECKPOINT_OWNER)) is None
        ):
            return
        self._stamp_s = float(checkpoint["stamp_s"])
        if self.season.config.on_hardware:
            self._day_started_at -= max(
                time.time() - self._stamp_s, float(checkpoint.get("lasted_s", 0))
            )
        treatment = self.season.store.get_record(Treatment, self._today.day)
        self._treated = bool(treatment and treatment.plan_done)
        self._publish_day()

    def _advance_schedule(self) -> None:
        today = self._today
        if today and self._controls_hardware:
            self._check_stalled_schedule(today)
        if self._paused:
            return
        if today and today.finished != self._is_closed(today.day):
            self._publish_day()
        elif today and not (today.finished or self._treated):
            self._check_timeouts(today)
        if (day := self._get_due_day()) is not None:
            self._start_day(day)

    def _get_due_day(self) -> int | None:
        config = self.season.config
        today = self._today
        elapsed_s = time.monotonic() - self._day_started_at
        if not config.on_hardware:
            ready = today is None or (
                self._treated
                and elapsed_s >= self._day_s
                and self._is_recorded(today.day)
                and self.season.store.get_last_day(Forecast) == today.day
            )
            return (today.day + 1 if today else 0) if ready else None
        last = config.days - 1 if config.days else math.inf
        if today and today.day >= last:
            return None
        if config.dry_run:
            return int(last)
        if today is None:
            return self._schedule.get_first_day(time.time())
        day = self._schedule.get_due_day(today.day, elapsed_s, time.time())
        if day is None or day - today.day <= MAX_TRUSTED_JUMP_DAYS:
            self._pending_clock_jump = None
            return day
        if self._pending_clock_jump is None or self._pending_clock_jump[0] != day:
            self._pending_clock_jump = day, time.monotonic()
        return (
            day if time.monotonic() - self._pending_clock_jump[1] >= CLOCK_STABILIZATION_S else None
        )

    def _check_stalled_schedule(self, today: Day) -> None:
        if self._schedule.get_day_index(time.time()) < today.day:
            self.season.publish_alert(
                Level.ERROR, "clock", "This computer's clock is behind the journal's."
            )
        # Never resume automatically: the operator who paused may be working in the bed.
        if self._paused and (
            days := int((time.monotonic() - self._day_started_at) / (24 * HOUR_S))
        ):
            message = f"The season is still paused, and nothing was watered for {days} day(s)."
            self.season.publish_alert(Level.ERROR, "paused", message)

    def _is_recorded(self, day: int) -> bool:
        return not self._wait_for_recorder or self._recorded_photo_day >= day

    def _on_recorder_progress(self, progress: RecorderProgress) -> None:
        if progress.run_id == self.season.config.run_id:
            self._recorded_photo_day = progress.photo_day

    def _is_closed(self, day: int) -> bool:
        """Return whether sensing and treatment have ended for `day`."""
        config = self.season.config
        remaining = (config.days or math.inf) - day
        if remaining <= 0 or not config.on_hardware:
            return remaining <= 0
        # A plan from before an outage or a pause expires and is never executed.
        expired = (
            remaining > 1
            if config.dry_run
            else time.time() >= self._schedule.get_day_start(day + 1)
        )
        return expired or (remaining == 1 and self._treated)

    def _start_day(self, day: int) -> None:
        store = self.season.store
        on_hardware = self.season.config.on_hardware
        missed = day - self._today.day - 1 if self._today else 0
        bed_file_error = try_merge_bed_file(self.season.run) if self._controls_hardware else ""
        revision = store.get_bed_revision()
        bed = store.get_bed(revision) if revision != self.season.bed_revision else self.season.bed
        self._today = Day(
            day,
            revision,
            wait_for_image=not on_hardware or bed.has_real_camera,
            wait_for_soil=not on_hardware or bed.has_real_probes,
            wait_for_weather=bed.weather is not None,
        )
        # Photos are assigned to days by stamp, so stamps must increase if the clock steps back.
        now_s = max(time.time(), self._stamp_s + 1)
        self._stamp_s = now_s if on_hardware else self._schedule.get_day_start(day)
        self._waiting_since = self._day_started_at = time.monotonic()
        self._treated = False
        self._publish_day()
        if missed > 0:
            self.season.publish_alert(
                Level.WARNING, "missed_days", f"Missed {missed} day(s); none is made up."
            )
        if bed_file_error:
            self.season.publish_alert(Level.ERROR, "bed_file", bed_file_error)
        if on_hardware and all(has_ended(plant, day) for plant in bed.plants):
            message = "Every plant is harvested. `garden run --new-season` starts the next season."
            self.season.publish_alert(Level.WARNING, "bed_empty", message)

    def _publish_day(self, **changes: bool) -> None:
        assert self._today is not None
        season = self.season
        changes["finished"] = self._is_closed(self._today.day)
        self._today = today = dataclasses.replace(self._today, **changes)
        with season.store.begin_transaction():
            season.store.save_record(today)
            self._save_checkpoint()
        message = season.to_message(topics.DAY, today)
        message.header.stamp = Time(nanoseconds=int(self._stamp_s * 1e9)).to_msg()
        season.on_day_message(message)
        if not season.config.on_hardware:
            self._clock_publisher.publish(Clock(clock=message.header.stamp))
        self._day_publisher.publish(message)
        status = "paused" if today.paused else "idle" if today.finished else "running"
        season.diagnostics.set_status(
            Level.WARNING if today.paused else Level.INFO, status, day=today.day
        )

    def _save_checkpoint(self) -> None:
        if self._today:
            elapsed_s = time.monotonic() - self._day_started_at
            checkpoint = {"stamp_s": np.array(self._stamp_s), "lasted_s": np.array(elapsed_s)}
            self.season.store.save_checkpoint(CHECKPOINT_OWNER, self._today.day, checkpoint)

    def _check_timeouts(self, today: Day) -> None:
        season = self.season
        waited_s = time.monotonic() - self._waiting_since
        if waited_s < min(self._sensing_s, self._planning_s):
            return
        pending_stage = self._get_pending_stage(today.day)
        if not season.config.on_hardware:
            # Skipping a stage would make the result depend on CPU load.
            if waited_s >= self._planning_s:
                season.publish_alert(
                    Level.ERROR,
                    STALLED_ALERT_CODE,
                    f"Day {today.day} is stuck at the {pending_stage} node.",
                )
        elif pending_stage == "estimator" and (
            today.wait_for_image or today.wait_for_soil or today.wait_for_weather
        ):
            season.publish_alert(
                Level.WARNING, "sensors_late", "Going on without a sensor that is silent."
            )
            self._publish_day(wait_for_image=False, wait_for_soil=False, wait_for_weather=False)
        elif waited_s >= self._planning_s:
            if pending_stage != "gantry":
                season.publish_alert(
                    Level.ERROR, "no_plan", f"The {pending_stage} node is silent; using safe doses."
                )
            elif waited_s >= self._treating_s:
                season.publish_alert(
                    Level.ERROR, "not_treated", "The gantry has not finished today's plan."
                )
            # The gantry raises any plan to the water balance's minimum, even an empty one.
            empty = Plan.create_zeros(today.day, len(season.bed.plants))
            self._fallback_client.send_plan(season.store.get_record(Plan, today.day) or empty)

    def _get_pending_stage(self, day: int) -> str:
        stages = STAGES if self.season.config.on_hardware else SIMULATION_STAGES
        pending_stages = (
            name
            for name, record_type in stages
            if self.season.store.get_last_day(record_type) != day
        )
        return next(pending_stages, "gantry")

    def _on_treatment(self, treatment: Treatment) -> None:
        if self.season.is_today(treatment) and treatment.plan_done:
            self._treated = True
            self._check_probes(treatment.day)
            self._advance_schedule()

    def _check_probes(self, day: int) -> None:
        if self._controls_hardware and self.season.bed.has_real_probes:
            soil = self.season.store.get_record(SoilReadings, day)
            if soil is None or np.isnan(soil.moisture).all():
                message = "No soil probe gives a reading, so the doses are not checked."
                self.season.publish_alert(Level.ERROR, "probes_dead", message)

    def _on_pause_request(
        self, request: SetBool.Request, response: SetBool.Response
    ) -> SetBool.Response:
        self._paused = request.data
        self._waiting_since = time.monotonic()
        if self._today:
            self._publish_day(paused=request.data)
        self._advance_schedule()
        response.success = True
        response.message = "paused" if request.data else "running"
        return response


def main() -> None:
    run_node(SeasonNode)


if __name__ == "__main__":
    main()
