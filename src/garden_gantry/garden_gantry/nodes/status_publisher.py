"""Publishes the gantry's status, joint states, pending cuts and alerts."""

import math
import sqlite3
import time
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState

from garden_core.irrigation.caps import get_dose_caps_ml
from garden_core.records import Level
from garden_core.records.treatment import GantryState, GantryStatus, PendingCuts
from garden_gantry.checks import list_missing_capabilities
from garden_gantry.config import GantryConfig, Point
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.execution.order_executor import OrderExecutor
from garden_gantry.nodes.topics import JOINT_STATES, JOINTS, PENDING_CUTS, STATUS
from garden_gantry.operations.prune import PruneOperation
from garden_gantry.operations.pruning_path import CutPath
from garden_gantry.operations.weed import WeedOperation
from garden_runtime import topics
from garden_runtime.qos import EVENTS
from garden_runtime.season_context import SeasonContext

JOINT_STATE_INTERVAL_S = 0.05
# At rest, joint states are republished only for late subscribers.
IDLE_JOINT_STATE_INTERVAL_S = 5.0
LEVELS = {
    GantryState.OFFLINE: Level.WARNING,
    GantryState.STOPPED: Level.ERROR,
    GantryState.FAULT: Level.ERROR,
}


class GantryStatusPublisher:
    def __init__(self, node: Node, context: SeasonContext, machine: GantryConfig) -> None:
        self._node = node
        self._context = context
        self._machine = machine
        self._joint_publisher = node.create_publisher(JointState, JOINT_STATES, EVENTS)
        self._joint_publish_time = 0.0
        self._position = machine.home_m
        self._sent_position: Point | None = None
        self._publish_status = context.create_publisher(STATUS)
        self._publish_pending_cuts = context.create_publisher(PENDING_CUTS)
        self._last_published: dict[str, Any] = {}
        self.publish_treatment = context.create_publisher(topics.TREATMENT)

    def publish_alert(self, level: Level, code: str, message: str, plant: int) -> None:
        try:
            self._context.publish_alert(level, code, message, plant)
        except sqlite3.Error:
            self._node.get_logger().error(message)

    def publish_joint_state(self, point: Point | None = None) -> None:
        self._position = point or self._position
        interval_s = (
            IDLE_JOINT_STATE_INTERVAL_S
            if self._position == self._sent_position
            else JOINT_STATE_INTERVAL_S
        )
        if time.monotonic() - self._joint_publish_time >= interval_s:
            self._joint_publish_time, self._sent_position = time.monotonic(), self._position
            message = JointState(name=JOINTS, position=list(map(float, self._position)))
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._joint_publisher.publish(message)

    def publish_status(self, executor: OrderExecutor, state: GantryState, detail: str) -> None:
        """Publish the status and the pending cuts, each only if it has changed."""
        context = self._context
        journal = executor.journal
        board = executor.driver.board
        day = context.day.day if context.day else 0
        firmware = board.version if board else ""
        water_l = float(journal.get_dispensed_ml(day, 0).sum()) / 1000
        limit_l = self._machine.daily_limit_ml / 1000
        if not math.isfinite(limit_l):
            limit_l = float(get_dose_caps_ml(context.bed).sum()) / 1000
        missing = (
            tuple(list_missing_capabilities(context.bed, firmware))
            if context.config.on_hardware
            else ()
        )
        tool = journal.state.tool
        status_record = GantryStatus(day, state, detail, firmware, tool, water_l, limit_l, missing)
        if self._update_if_changed("status", status_record):
            self._publish_status(status_record)
            level = LEVELS.get(state, Level.INFO)
            context.diagnostics.set_status(
                level, detail, firmware=firmware, tool=tool, water_today_l=water_l
            )
        self._publish_pending_tasks(journal, day)

    def _publish_pending_tasks(self, journal: GantryStore, day: int) -> None:
        """Publish the pending cuts. A weed's pass is a cut whose plant is `NO_PLANT`."""
        height_m = self._machine.section.weeding.height_m
        cuts = PruneOperation().load_tasks(journal, "pending") + [
            Task(plant, CutPath(weed.radius_m, height_m, 1, [weed.ends_m]), task_id)
            for plant, weed, task_id in WeedOperation().load_tasks(journal, "pending")
        ]
        if self._update_if_changed("cuts", [cut.id for cut in cuts]):
            rows = [(cut.id, cut.plant, *cut.parameters[:3]) for cut in cuts]
            cut_id, plant, radius_m, height_m, fraction = np.reshape(rows, (-1, 5)).T
            segments = [
                (cut.id, *arc[index], *arc[index + 1])
                for cut in cuts
                for arc in cut.parameters.arcs
                for index in range(len(arc) - 1)
            ]
            index_columns = cut_id.astype(int), plant.astype(int)
            self._publish_pending_cuts(
                PendingCuts(day, *index_columns, radius_m, height_m, fraction, np.array(segments))
            )

    def _update_if_changed(self, name: str, value: object) -> bool:
        previous = self._last_published.get(name)
        self._last_published[name] = value
        return value != previous
