"""Executes a season's orders, with recovery from faults, stops and restarts."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT, AlertCallback
from garden_core.errors import InputError
from garden_core.records import GardenState, Level
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import (
    GantryError,
    OperationCancelledError,
    OperatorRequiredError,
    StallError,
    format_unlock_advice,
)
from garden_gantry.execution.day_completion import (
    describe_undelivered_doses,
    list_undelivered_doses,
)
from garden_gantry.execution.order import Order
from garden_gantry.execution.order_validation import validate_and_enqueue_order
from garden_gantry.execution.work_cycle import ProgressCallback, WorkCycle
from garden_gantry.plant_clearance import warn_of_tall_plants

INITIAL_RETRY_DELAY_S = 15.0
MAX_RETRY_DELAY_S = 600.0


class ErrorCode(IntEnum):
    """The error codes of the Treat action."""

    NONE = 0
    REFUSED = 1
    CANCELLED = 2
    LOCKED = 3
    FAULT = 4


class ExecutionResult(NamedTuple):
    code: ErrorCode
    message: str = ""


class OrderExecutor:
    """Enqueues orders and runs work cycles, with exponential backoff after a fault.

    Args:
        driver: The gantry to operate.
        publish_alert: Receives every alert.
        clock: Monotonic time in seconds, for the backoff.
        auto_approve: Approve all tasks on arrival. For dry runs on an emulator only.
    """

    def __init__(
        self,
        driver: GantryDriver,
        publish_alert: AlertCallback,
        clock: Callable[[], float] = time.monotonic,
        *,
        auto_approve: bool = False,
    ) -> None:
        self.driver = driver
        self.journal = driver.journal
        self.fault_message = ""
        self.is_shutting_down = False  # interrupts work, which resumes after a restart
        self._auto_approve = auto_approve
        self._publish_alert = publish_alert
        self._clock = clock
        self._retry_at = -MAX_RETRY_DELAY_S
        self._retry_delay_s = INITIAL_RETRY_DELAY_S

    @property
    def is_retry_due(self) -> bool:
        return self._clock() >= self._retry_at

    def execute_order(
        self,
        order: Order,
        bed: Bed,
        state: GardenState | None,
        is_cancelled: Callable[[], bool] = lambda: False,
        on_progress: ProgressCallback = lambda *_: None,
    ) -> ExecutionResult:
        """Enqueue `order` unless it is a duplicate, then execute the day's pending tasks.

        Args:
            order: The request.
            bed: The bed on the order's day.
            state: That day's estimate, if there is one.
            is_cancelled: Polled during execution.
            on_progress: Called after each task.

        Returns:
            The error code, and a message that includes the alerts raised during validation.
        """
        journal = self.journal
        day = order.plan.day
        alert_messages = []

        def record_alert(level: Level, code: str, message: str, plant: int) -> None:
            alert_messages.append(message)
            self._publish_alert(level, code, message, plant)

        try:
            order_state = journal.get_order_state(order.id)
            if order_state is None and not (order.daily and journal.has_daily_order(day)):
                if order.daily and state and not self.driver.machine.simulated:
                    warn_of_tall_plants(bed, self.driver.machine, state, self._publish_alert)
                validate_and_enqueue_order(
                    order,
                    bed,
                    self.driver.machine,
                    journal,
                    state,
                    record_alert,
                    self._auto_approve,
                )
            elif order_state != "open":
                return ExecutionResult(ErrorCode.NONE, "this order has been dealt with before")
        except InputError as error:
            return ExecutionResult(ErrorCode.REFUSED, str(error))
        except sqlite3.Error as error:
            return self._report_fault(
                f"the journal cannot be written ({error}), so nothing is done"
            )
        result = self.execute_pending_tasks(day, bed, is_cancelled, on_progress)
        return result._replace(message="; ".join(filter(None, (result.message, *alert_messages))))

    def execute_pending_tasks(
        self,
        day: int,
        bed: Bed,
        is_cancelled: Callable[[], bool] = lambda: False,
        on_progress: ProgressCallback = lambda *_: None,
    ) -> ExecutionResult:
        """Execute the stored tasks of `day`. Tasks of other days expire."""
        self.driver.is_cancelled = lambda: self.is_shutting_down or is_cancelled()
        try:
            result = self._run_work_cycle(day, bed, on_progress)
            if not self.is_shutting_down:
                self._report_undelivered_water(day, bed)
            return result
        except sqlite3.Error as error:
            return self._report_fault(
                f"the journal cannot be written ({error}), so work has stopped"
            )
        finally:
            self.driver.is_cancelled = lambda: self.is_shutting_down

    def poll_connection(self) -> None:
        """Between work cycles: reconnect if necessary, and detect external emergency stops."""
        driver = self.driver
        if driver.board is None and not self.is_retry_due:
            return
        try:
            was_offline = driver.board is None
            with driver.stop_on_error():
                driver.ensure_connected()[0].drain_replies()
            if was_offline:
                self.fault_message, self._retry_at = "", self._clock()
        except GantryError as error:
            self._report_fault(str(error))
        except OperatorRequiredError:
            self._report_stop()
        if driver.stop_reason and not self.journal.stop_reason:
            driver.request_stop(driver.stop_reason)  # the disk was full when the stop was requested
        if driver.stop_reason and not self.journal.state.halted:
            driver.disable_outputs()
            self._report_stop()

    def confirm_stop(self) -> bool:
        """Call after `GantryDriver.request_stop`. Return True if the board has locked."""
        with suppress(GantryError):
            self.driver.ensure_connected()
        confirmed = self.driver.disable_outputs()
        self._report_stop()
        return confirmed

    def _run_work_cycle(self, day: int, bed: Bed, on_progress: ProgressCallback) -> ExecutionResult:
        journal = self.journal
        try:
            journal.expire_queued_work(day)
            self.driver.raise_if_stopped()
            WorkCycle(self.driver, bed, day, self._publish_alert, on_progress).run()
        except OperatorRequiredError:
            journal.close_queued_work("stopped")
            return self._report_stop()
        except OperationCancelledError:
            if not self.is_shutting_down:
                journal.close_queued_work("cancelled")
            return ExecutionResult(ErrorCode.CANCELLED, "cancelled")
        except StallError as error:
            # A retry would hit the same obstacle, so the day's work is closed.
            journal.close_queued_work("failed")
            return self._report_fault(str(error))
        except GantryError as error:
            # An extra order's client receives the failure and may resubmit; a daily one is retried.
            journal.close_orders("failed", keep_daily=True)
            return self._report_fault(str(error))
        journal.close_orders("done")
        self.fault_message, self._retry_delay_s = "", INITIAL_RETRY_DELAY_S
        return ExecutionResult(ErrorCode.NONE)

    def _report_undelivered_water(self, day: int, bed: Bed) -> None:
        if doses := list_undelivered_doses(self.journal, day):
            is_retried = self.journal.get_order_state(doses[0].order_id) == "open"
            advice = (
                "the gantry keeps trying"
                if is_retried
                else "remove the cause, then run `garden gantry finish`"
            )
            message = f"{describe_undelivered_doses(bed, doses)}; {advice}"
            self._publish_alert(Level.ERROR, "water_not_delivered", message, NO_PLANT)

    def _report_fault(self, message: str) -> ExecutionResult:
        self.fault_message = message
        self._retry_at = self._clock() + self._retry_delay_s
        self._retry_delay_s = min(2 * self._retry_delay_s, MAX_RETRY_DELAY_S)
        self._publish_alert(Level.ERROR, "gantry_fault", message, NO_PLANT)
        return ExecutionResult(ErrorCode.FAULT, message)

    def _report_stop(self) -> ExecutionResult:
        message = format_unlock_advice(self.driver.stop_reason)
        self._publish_alert(Level.ERROR, "gantry_stopped", message, NO_PLANT)
        return ExecutionResult(ErrorCode.LOCKED, message)
