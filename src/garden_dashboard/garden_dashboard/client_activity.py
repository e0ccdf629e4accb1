"""Keeps the server open at the end of a run, until open pages have loaded the final state."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# More than two of the page's polling periods.
IDLE_TIMEOUT_S = 2.5
# Less than the time that the process manager gives a node to exit.
CLOSE_TIMEOUT_S = 15.0
CHECK_PERIOD_S = 0.05


class ClientActivity:
    """Tracks HTTP requests. Routes report `is_closing` to the page, which then stops polling."""

    def __init__(self) -> None:
        self.is_closing = False
        self._lock = threading.Lock()
        self._request_count = 0
        self._idle_at = 0.0

    @contextmanager
    def track_request(self) -> Iterator[None]:
        with self._lock:
            self._request_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._idle_at = time.monotonic() + IDLE_TIMEOUT_S
                self._request_count -= 1

    def wait_until_idle(self) -> None:
        """Set `is_closing` and wait for requests to end. Returns at once if no page is open."""
        self.is_closing = True
        deadline = time.monotonic() + CLOSE_TIMEOUT_S
        while (now := time.monotonic()) < deadline and (self._request_count or now < self._idle_at):
            time.sleep(CHECK_PERIOD_S)
