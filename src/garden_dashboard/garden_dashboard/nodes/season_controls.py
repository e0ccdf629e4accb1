"""Forwards the dashboard's commands to the season node and the gantry node."""

import asyncio
import uuid
from typing import Any

from garden_msgs.action import Treat
from garden_msgs.srv import DecideCut
from rclpy.action import ActionClient
from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger

from garden_core.errors import InputError
from garden_core.records import Plan
from garden_core.records.treatment import GantryStatus, PendingCuts
from garden_dashboard.controls import CommandResponse
from garden_dashboard.nodes.async_client import (
    ACKNOWLEDGE_TIMEOUT_S,
    await_future,
    call_service,
    call_service_with_retry,
    wait_for_server,
)
from garden_dashboard.nodes.diagnostics_monitor import DiagnosticsMonitor
from garden_gantry.nodes import topics as gantry_topics
from garden_runtime import topics
from garden_runtime.season_context import SeasonContext
from garden_season.node_names import list_node_names


class RosSeasonControls:
    """Implements `SeasonControls` with ROS services and actions. The gantry enforces the limits."""

    def __init__(self, node: Node, season: SeasonContext) -> None:
        self._season = season
        self.gantry: GantryStatus | None = None
        self.cuts: PendingCuts | None = None
        self.get_node_health = DiagnosticsMonitor(node, list_node_names(season.run)).get_node_health
        season.create_subscription(
            gantry_topics.STATUS, lambda status: setattr(self, "gantry", status)
        )
        season.create_subscription(
            gantry_topics.PENDING_CUTS, lambda cuts: setattr(self, "cuts", cuts)
        )
        self._stop_client = node.create_client(Trigger, gantry_topics.STOP)
        self._unlock_client = node.create_client(Trigger, gantry_topics.UNLOCK)
        self._decide_cut_client = node.create_client(DecideCut, gantry_topics.DECIDE_CUT)
        self._pause_client = node.create_client(SetBool, "season/pause")
        self._treat_client = ActionClient(node, Treat, topics.TREAT_ACTION)
        self._stop_task: asyncio.Task[Any] | None = None

    async def emergency_stop(self) -> CommandResponse:
        self._cancel_stop_task()
        # The task outlives the HTTP request, so that a restarting gantry node still gets the stop.
        stop_task = asyncio.create_task(
            call_service_with_retry(self._stop_client, Trigger.Request())
        )
        self._stop_task = stop_task
        await asyncio.wait([stop_task], timeout=ACKNOWLEDGE_TIMEOUT_S)
        if stop_task.done() and not stop_task.cancelled() and stop_task.result().success:
            return CommandResponse(True, "The gantry has stopped.")
        return CommandResponse(
            False, "The stop is NOT confirmed yet. If the gantry moves, cut its power."
        )

    async def unlock_gantry(self) -> CommandResponse:
        self._cancel_stop_task()
        return await call_service(self._unlock_client, Trigger.Request(), "The gantry is unlocked.")

    async def set_paused(self, paused: bool) -> CommandResponse:
        success_message = "The season is paused." if paused else "The season goes on."
        return await call_service(self._pause_client, SetBool.Request(data=paused), success_message)

    async def decide_cut(self, cut_id: int, approve: bool) -> CommandResponse:
        success_message = "The cut is approved." if approve else "The cut is rejected."
        return await call_service(
            self._decide_cut_client,
            DecideCut.Request(cut_id=cut_id, approve=approve),
            success_message,
        )

    async def water_plant(self, plant: int, dose_ml: float) -> CommandResponse:
        is_ready = await wait_for_server(
            lambda: self._season.day is not None and self._treat_client.server_is_ready()
        )
        bed = self._season.bed
        today = self._season.day
        if today is None or not is_ready:
            return CommandResponse(
                False, "Nothing was poured: the season or the gantry is not running."
            )
        if plant >= len(bed.plants):
            raise InputError(f"Plant {plant + 1} is not in the bed today.")
        plan = Plan.create_zeros(today.day, len(bed.plants))
        plan.dose_ml[plant] = dose_ml
        goal = Treat.Goal(
            treatment_id=f"dashboard-{uuid.uuid4().hex}",
            plan=self._season.to_message(topics.PLAN, plan),
        )
        try:
            handle = await await_future(
                self._treat_client.send_goal_async(goal), ACKNOWLEDGE_TIMEOUT_S
            )
        except TimeoutError:
            return CommandResponse(False, "The gantry has not answered; it may still pour.")
        if not handle.accepted:
            return CommandResponse(False, "Nothing was poured: the gantry takes no orders now.")
        try:
            result = (await await_future(handle.get_result_async())).result
        except TimeoutError:
            return CommandResponse(
                True, "The gantry has the order. The day's plan will show the water."
            )
        if result.error_code != Treat.Result.NONE:
            return CommandResponse(False, result.message)
        total = f"{bed.get_plant_label(plant)} has had {result.done.dose_ml[plant]:.0f} mL today."
        # The result has a message only if the gantry reduced or skipped the dose.
        return CommandResponse(not result.message, f"{total} {result.message}".strip())

    def _cancel_stop_task(self) -> None:
        if self._stop_task:
            self._stop_task.cancel()
