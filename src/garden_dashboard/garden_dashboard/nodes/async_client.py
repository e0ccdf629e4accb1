"""Adapts rclpy futures and service calls to the dashboard's asyncio handlers."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from typing import Any

from garden_dashboard.controls import CommandResponse

ACKNOWLEDGE_TIMEOUT_S = 3.0
DISCOVERY_TIMEOUT_S = 3.5
SERVICE_TIMEOUT_S = 8.0
RETRY_PERIOD_S = 0.25


async def await_future(future: Any, timeout_s: float = SERVICE_TIMEOUT_S) -> Any:
    """Return the result of an rclpy future. Raises TimeoutError after `timeout_s`."""
    return await asyncio.wait_for(_wrap_future(future), timeout_s)


async def wait_for_server(is_ready: Callable[[], bool]) -> bool:
    """Return whether a server is available. After a start, DDS can take seconds to discover it."""
    deadline = time.monotonic() + DISCOVERY_TIMEOUT_S
    while not is_ready() and time.monotonic() < deadline:
        await asyncio.sleep(RETRY_PERIOD_S)
    return is_ready()


async def call_service(client: Any, request: Any, success_message: str) -> CommandResponse:
    """Call a service whose response has `success` and `message`."""
    if not await wait_for_server(client.service_is_ready):
        return CommandResponse(False, f"Nothing was done: {client.srv_name} is not running.")
    future = client.call_async(request)
    try:
        response = await await_future(future)
    except TimeoutError:
        client.remove_pending_request(future)
        return CommandResponse(False, f"{client.srv_name} has not answered; it may still act.")
    return CommandResponse(
        response.success, success_message if response.success else response.message
    )


async def call_service_with_retry(client: Any, request: Any) -> Any:
    """Resend `request` every `RETRY_PERIOD_S`, with no timeout, and return the first response."""
    sent: list[asyncio.Future[Any]] = []
    while not (completed := [future for future in sent if future.done()]):
        if client.service_is_ready():
            sent.append(_wrap_future(client.call_async(request)))
            await asyncio.wait(sent, timeout=RETRY_PERIOD_S, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(RETRY_PERIOD_S)
    return completed[0].result()


def _wrap_future(future: Any) -> asyncio.Future[Any]:
    """Wrap an rclpy future, which completes on the executor's thread."""
    bridge: concurrent.futures.Future[Any] = concurrent.futures.Future()
    bridge.set_running_or_notify_cancel()  # prevents cancellation, so a late set_result is valid
    future.add_done_callback(lambda completed: bridge.set_result(completed.result()))
    return asyncio.wrap_future(bridge)
