"""Sends the day's plan to the gantry, across restarts of either node."""

import time
from typing import Any

from garden_msgs.action import Treat
from rclpy.action import ActionClient
from rclpy.node import Node

from garden_core.records import Plan, Treatment
from garden_runtime import topics
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.season_context import SeasonContext

POLL_INTERVAL_S = 0.2
RESEND_INTERVAL_S = 5.0


class TreatActionClient:
    """Resends the goal until the gantry reports the day done. Its id makes it idempotent."""

    def __init__(self, node: Node, context: SeasonContext) -> None:
        self._context = context
        self._client = ActionClient(node, Treat, topics.TREAT_ACTION)
        self._plan: Plan | None = None
        self._request: Any = None
        self._resend_at = 0.0
        self._timer = node.create_timer(
            POLL_INTERVAL_S, self._send_goal_if_due, clock=create_steady_clock(), autostart=False
        )

    def send_plan(self, plan: Plan) -> None:
        if self._plan is None or self._plan.day != plan.day:
            self._plan = plan
            self._resend_at = 0.0
        self._timer.reset()
        self._send_goal_if_due()

    def _send_goal_if_due(self) -> None:
        plan = self._plan
        day = self._context.day
        is_open = day is not None and not (day.paused or day.finished)
        if (
            plan is None
            or not (is_open and self._context.is_today(plan))
            or self._is_plan_done(plan)
        ):
            self._timer.cancel()
        elif time.monotonic() >= self._resend_at and self._client.server_is_ready():
            if self._request is not None:
                self._request.cancel()
            message = self._context.to_message(topics.PLAN, plan)
            goal = Treat.Goal(treatment_id=f"day-{plan.day}", daily=True, plan=message)
            self._request = self._client.send_goal_async(goal)
            self._resend_at = time.monotonic() + RESEND_INTERVAL_S

    def _is_plan_done(self, plan: Plan) -> bool:
        treatment = self._context.store.get_record(Treatment, plan.day)
        return treatment is not None and treatment.plan_done
