"""The gantry as a lifecycle node. Only its worker thread touches the serial port."""

import array
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from garden_msgs.action import Treat
from garden_msgs.msg import GantryPhoto
from garden_msgs.srv import DecideCut, ReadSoil, Scan
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_srvs.srv import Trigger

from garden_core.dose_limits import NO_PLANT
from garden_core.errors import InputError, RunError
from garden_core.files import write_atomically
from garden_core.records import Day, GardenState, Level, Plan, Treatment
from garden_core.records.treatment import GantryState
from garden_gantry.buttons import ButtonMonitor
from garden_gantry.checks import list_missing_capabilities
from garden_gantry.config import GantryConfig
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.dry_run import simulate_order
from garden_gantry.emergency_stop import OPERATOR_STOP_REASON
from garden_gantry.execution.gantry_store import acquire_gantry_lock
from garden_gantry.execution.machine_store import RESERVE_BYTES
from garden_gantry.execution.order import Order
from garden_gantry.execution.order_executor import ErrorCode, ExecutionResult, OrderExecutor
from garden_gantry.execution.treatment_summary import recover_treatment, save_treatment
from garden_gantry.nodes.photo_client import PhotoClient
from garden_gantry.nodes.status_publisher import GantryStatusPublisher
from garden_gantry.nodes.topics import DECIDE_CUT, STOP, UNLOCK
from garden_gantry.operations.read_soil import read_soil
from garden_gantry.operations.scan import scan_bed
from garden_gantry.port_registry import create_port_factory, open_gantry_store
from garden_runtime import topics
from garden_runtime.conversions import to_record
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.season_context import SeasonContext
from garden_runtime.worker_thread import WorkerThread

if TYPE_CHECKING:
    from rclpy.action.server import ServerGoalHandle
    from rclpy.lifecycle import LifecycleState

# Each feedback message wakes every action client, and an emulated stop takes a millisecond.
FEEDBACK_INTERVAL_S = 0.5
POLL_INTERVAL_S = 1.0


class GantryNode(LifecycleNode):
    """Serves the Treat action and the stop, unlock, approval, soil and scan services."""

    def __init__(self, **options: Any) -> None:
        super().__init__("gantry", **options)
        autostart = declare_read_only_parameter(
            self, "autostart", True, "Configure and activate automatically."
        )
        self.season_context = context = SeasonContext(self)
        self._machine = machine = GantryConfig.from_bed(context.bed, context.config.on_hardware)
        self._gantry_lock = acquire_gantry_lock(context.run.directory)
        self._status_publisher = GantryStatusPublisher(self, context, machine)
        self._journal = open_gantry_store(context.run)
        if self._journal.database is not context.store:
            with suppress(sqlite3.Error):
                self._journal.database.preallocate_space(RESERVE_BYTES)
        self._configured = False
        self._active_order_ids: set[str] = set()
        open_port = create_port_factory(
            context.run, machine, lambda: self._order_executor.is_shutting_down
        )
        self._driver = GantryDriver(
            machine, self._journal, open_port, self._status_publisher.publish_joint_state
        )
        self._order_executor = OrderExecutor(self._driver, self._status_publisher.publish_alert)
        self._order_executor.is_shutting_down = True
        self._worker = WorkerThread(self)
        self._buttons = ButtonMonitor(self._driver)
        if context.config.on_hardware and not context.config.dry_run:
            self._start_buttons()
        if treatment := recover_treatment(self._journal):
            self._status_publisher.publish_treatment(treatment)
        for message in list_missing_capabilities(context.bed) if context.config.on_hardware else ():
            self._status_publisher.publish_alert(Level.INFO, "lacking", message, NO_PLANT)

        callback_group = ReentrantCallbackGroup()
        self._action_server = ActionServer(
            self,
            Treat,
            topics.TREAT_ACTION,
            self._on_treat_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=callback_group,
        )
        self.create_service(Trigger, STOP, self._on_stop_request, callback_group=callback_group)
        self.create_service(Trigger, UNLOCK, self._on_unlock_request, callback_group=callback_group)
        self.create_service(
            DecideCut, DECIDE_CUT, self._on_decide_cut_request, callback_group=callback_group
        )
        self.create_service(
            ReadSoil, topics.READ_SOIL, self._on_read_soil_request, callback_group=callback_group
        )
        self.create_service(Scan, topics.SCAN, self._on_scan_request, callback_group=callback_group)
        self._photo_client = PhotoClient(self, callback_group)
        self.create_timer(POLL_INTERVAL_S, self._schedule_poll, clock=create_steady_clock())
        if autostart:
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        # The next job opens the port, and reopens it after a disconnect.
        self._configured = not self.season_context.config.dry_run
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._order_executor.is_shutting_down = False
        self._worker.run_blocking(self._publish_status)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.interrupt()
        self._worker.run_blocking(self._driver.disable_outputs)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self._configured = False
        self.on_deactivate(state)
        self._worker.run_blocking(self._driver.close_connection)
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def interrupt(self) -> None:
        self._order_executor.is_shutting_down = True
        self._photo_client.interrupt()

    def destroy_node(self) -> None:
        self.on_cleanup(None)
        self._buttons.close()
        self._worker.close()
        self._gantry_lock.release()
        self._action_server.destroy()
        super().destroy_node()

    def _start_buttons(self) -> None:
        try:
            self._buttons.start_monitoring()
        except RunError as error:
            self._status_publisher.publish_alert(Level.ERROR, "no_buttons", str(error), NO_PLANT)

    def _schedule_poll(self) -> None:
        self._worker.submit_if_idle(self._poll_gantry)

    async def _on_treat_goal(self, goal: ServerGoalHandle) -> Treat.Result:
        request = goal.request
        context = self.season_context
        order = Order(request.treatment_id, to_record(request.plan, Plan), request.daily)
        self._sync_day_from_store(order.plan.day)
        if request.plan.run_id != context.config.run_id:
            execution_result, treatment = (
                ExecutionResult(ErrorCode.REFUSED, "the goal is for another run"),
                None,
            )
        elif order.id in self._active_order_ids:
            execution_result, treatment = (
                ExecutionResult(ErrorCode.NONE, "this order is already under way"),
                None,
            )
        else:
            self._active_order_ids.add(order.id)
            try:
                execution_result, treatment = await self._worker.run_async(
                    lambda: self._execute_goal(order, goal)
                )
            finally:
                # The action server only logs an error, and the order will be sent again.
                self._active_order_ids.remove(order.id)
        result = Treat.Result(error_code=execution_result.code, message=execution_result.message)
        if treatment:
            result.done = context.to_message(topics.TREATMENT, treatment)
        if goal.is_cancel_requested:
            goal.canceled()
        elif execution_result.code == ErrorCode.NONE:
            goal.succeed()
        else:
            goal.abort()
        return result

    async def _on_stop_request(
        self, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        self._driver.request_stop(OPERATOR_STOP_REASON)
        response.success = not self._configured or await self._worker.run_async(
            self._order_executor.confirm_stop
        )
        response.message = "stopped" if response.success else "the board is silent: cut its power"
        await self._worker.run_async(self._publish_status)
        return response

    async def _on_unlock_request(
        self, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        # Queued on the worker thread, so that it cannot run before an earlier stop.
        await self._worker.run_async(
            lambda: _fill_response(response, self._driver.clear_stop, "unlocked")
        )
        await self._worker.run_async(self._publish_status)
        return response

    async def _on_decide_cut_request(
        self, request: DecideCut.Request, response: DecideCut.Response
    ) -> DecideCut.Response:
        decision = "approved" if request.approve else "rejected"
        _fill_response(
            response,
            lambda: self._journal.set_task_approval(request.cut_id, request.approve),
            decision,
        )
        self._schedule_poll()
        return response

    async def _on_read_soil_request(
        self, request: ReadSoil.Request, response: ReadSoil.Response
    ) -> ReadSoil.Response:
        locations_m = list(zip(request.x_m, request.y_m, strict=False))
        counts = [-1] * len(locations_m)

        def read_locations() -> None:
            for index, count in read_soil(self._driver, locations_m):
                counts[index] = count

        error_message = await self._run_sensing_job(request.run_id, read_locations)
        response.message = error_message or ("out of the gantry's reach" if -1 in counts else "")
        response.counts = counts
        return response

    async def _on_scan_request(
        self, request: Scan.Request, response: Scan.Response
    ) -> Scan.Response:
        def collect_photos() -> None:
            self._publish_status(working=True)
            for (x_m, y_m, _), jpeg in scan_bed(self._driver, self._photo_client.take_photo):
                photo = GantryPhoto(x_m=float(x_m), y_m=float(y_m), jpeg=array.array("B", jpeg))
                response.photos.append(photo)

        response.message = await self._run_sensing_job(request.run_id, collect_photos)
        return response

    async def _run_sensing_job(self, run_id: str, job: Callable[[], None]) -> str:
        """Run `job` on the worker thread if the gantry may move. Return an error message or ""."""
        context = self.season_context
        self._sync_day_from_store(context.store.get_last_day(Day) or 0)

        def run_if_allowed() -> None:
            if run_id != context.config.run_id:
                raise InputError("the request is for another run")
            if context.config.dry_run:
                raise InputError("this is a dry run")
            if reason := self._get_rejection_reason():
                raise InputError(reason)
            job()

        try:
            await self._worker.run_async(run_if_allowed)
        except (InputError, RunError, sqlite3.Error) as error:
            return str(error) or "cancelled"
        return ""

    def _sync_day_from_store(self, day: int) -> None:
        """Load `day` from the store, since a request can arrive before its Day message."""
        context = self.season_context
        if (context.day is None or context.day.day < day) and (
            stored := context.store.get_record(Day, day)
        ):
            context.on_day_message(context.to_message(topics.DAY, stored))

    def _get_rejection_reason(self, day: int | None = None) -> str:
        """Return why no work may start now, or "" if it may."""
        today = self.season_context.day
        if self._order_executor.is_shutting_down:
            return "the gantry is not active"
        if today is None or today.finished:
            return "the season has no open day"
        if day is not None and day != today.day:
            return f"the plan is for day {day}, but this is day {today.day}"
        # A paused simulation only stops its clock; at a paused real bed a person may be working.
        return (
            "the season is paused"
            if today.paused and self.season_context.config.on_hardware
            else ""
        )

    def _execute_goal(
        self, order: Order, goal: ServerGoalHandle
    ) -> tuple[ExecutionResult, Treatment | None]:
        context = self.season_context
        day = order.plan.day
        if reason := self._get_rejection_reason(day) or (
            "" if order.id else "the goal has no treatment_id"
        ):
            return ExecutionResult(ErrorCode.REFUSED, reason), None
        state = context.store.get_record(GardenState, day)
        if context.config.dry_run:
            return self._run_dry_run(order, state), self._publish_treatment(day, order.daily)

        next_feedback_time = 0.0

        def publish_progress(completed_count: int, total_count: int) -> None:
            nonlocal next_feedback_time
            if time.monotonic() >= next_feedback_time:
                next_feedback_time = time.monotonic() + FEEDBACK_INTERVAL_S
                goal.publish_feedback(
                    Treat.Feedback(stops_done=completed_count, stops_total=total_count)
                )

        self._publish_status(working=True)
        execution_result = self._order_executor.execute_order(
            order, context.bed, state, lambda: goal.is_cancel_requested, publish_progress
        )
        return execution_result, self._publish_treatment(day)

    def _run_dry_run(self, order: Order, state: GardenState | None) -> ExecutionResult:
        report = simulate_order(
            order, self.season_context.bed, self._machine, state, self.season_context.store
        )
        name = re.sub(r"[^\w-]", "_", order.id)[:100]
        write_atomically(
            path := self.season_context.run.directory / "dry-run" / f"{name}.txt", report
        )
        return ExecutionResult(ErrorCode.NONE, f"dry run; the plan and commands are in {path}")

    def _poll_gantry(self) -> None:
        context, journal, executor = self.season_context, self._journal, self._order_executor
        with suppress(sqlite3.Error):
            self._buttons.apply_unlock_request()
        # A simulated port is opened by the first order, which waits for the emulator.
        if self._configured and (context.config.on_hardware or self._driver.board):
            executor.poll_connection()
        if today := context.day:
            with suppress(sqlite3.Error):
                journal.expire_queued_work(-1 if today.finished else today.day)
            can_execute = self._configured and not self._get_rejection_reason()
            if can_execute and journal.has_queued_work(today.day) and executor.is_retry_due:
                self._publish_status(working=True)
                executor.execute_pending_tasks(today.day, context.bed)
                self._publish_treatment(today.day)
        self._publish_status()
        self._status_publisher.publish_joint_state()

    def _publish_treatment(self, day: int, is_dry_run: bool = False) -> Treatment | None:
        plan_done = is_dry_run or (
            self._journal.has_daily_order(day) and not self._order_executor.is_shutting_down
        )
        self._publish_status()
        try:
            treatment = save_treatment(
                self._journal, day, len(self.season_context.bed.plants), plan_done
            )
        except sqlite3.Error:
            return None  # the executor has published the alert
        self._status_publisher.publish_treatment(treatment)
        return treatment

    def _publish_status(self, working: bool = False) -> None:
        executor = self._order_executor
        if stop_reason := self._driver.stop_reason:
            state, detail = GantryState.STOPPED, f"stopped: {stop_reason}"
        elif executor.is_shutting_down:
            state, detail = GantryState.OFFLINE, "not active"
        elif working:
            state, detail = GantryState.WORKING, "working"
        elif executor.fault_message:
            state = GantryState.FAULT if self._driver.board else GantryState.OFFLINE
            detail = executor.fault_message
        else:
            state, detail = (
                GantryState.IDLE,
                "dry run" if self.season_context.config.dry_run else "ready",
            )
        self._status_publisher.publish_status(executor, state, detail)


def _fill_response(
    response: Trigger.Response | DecideCut.Response, action: Callable[[], None], message: str
) -> None:
    try:
        action()
        response.success, response.message = True, message
    except (InputError, sqlite3.Error) as error:
        response.success, response.message = False, str(error)


def main() -> None:
    run_node(GantryNode)


if __name__ == "__main__":
    main()
