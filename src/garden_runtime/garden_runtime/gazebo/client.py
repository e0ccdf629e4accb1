"""A running Gazebo world. Messages are dicts in protobuf's JSON form."""

import json
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from garden_core.errors import RunError
from garden_runtime.gazebo.installation import PYTHON, build_private_environment, find_gazebo_prefix

type Message = dict[str, Any]

BRIDGE_SCRIPT = Path(__file__).with_name("transport_bridge.py")
# Software rendering on a busy machine can take a minute to start.
REQUEST_TIMEOUT_S = 240


class GazeboClient:
    """Runs the world in `world_file`, which is named after the file, and starts paused.

    `listen` maps each topic that `wait_for_message` may be called with to its message type.
    """

    def __init__(self, world_file: Path, listen: Mapping[str, str], gui: bool = False) -> None:
        self._prefix = find_gazebo_prefix()
        self._environment = build_private_environment(self._prefix)
        self._world = world_file.stem
        self._log = world_file.with_suffix(".log")
        self._latest: dict[str, Message] = {}
        self._changed = threading.Condition()
        self._request_lock = threading.Lock()
        self._ended = False
        self._server = self._start_bridge("serve", str(world_file), *["gui"] * gui)
        self._listener = self._start_bridge(
            "listen", *(f"{name}={message_type}" for name, message_type in listen.items())
        )
        self._reader = threading.Thread(target=self._read_messages, daemon=True)
        self._reader.start()

    def call_service(self, service: str, message_type: str, **fields: Any) -> None:
        """Call one of the world's services, such as `create`."""
        if not self._send_request(
            "request", f"/world/{self._world}/{service}", message_type, fields
        ):
            raise self._make_error(f"did not carry out `{service}`")

    def publish_message(self, topic: str, message_type: str, **fields: Any) -> None:
        """Send a message as soon as Gazebo subscribes to `topic`."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while not self._send_request("publish", topic, message_type, fields):
            if time.monotonic() > deadline:
                raise self._make_error(f"does not listen to {topic}")
            time.sleep(0.05)

    def wait_for_message(
        self,
        topic: str,
        predicate: Callable[[Message], bool] = lambda _: True,
        on_retry: Callable[[], None] = lambda: None,
        retry_interval_s: float = 1.0,
    ) -> Message:
        """The latest message on `topic`, once `predicate` accepts it.

        Until then, `on_retry` is called every `retry_interval_s`.
        """

        def is_ready() -> bool:
            return self._ended or (topic in self._latest and predicate(self._latest[topic]))

        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while time.monotonic() < deadline:
            with self._changed:
                if self._changed.wait_for(is_ready, retry_interval_s) and not self._ended:
                    return self._latest[topic]
            if self._ended or self._server.poll() is not None:
                raise self._make_error("has ended")
            on_retry()
        raise self._make_error(f"sends nothing on {topic}")

    def close(self) -> None:
        for bridge in self._server, self._listener:
            assert bridge.stdin
            with suppress(BrokenPipeError):
                bridge.stdin.close()
            bridge.wait()
        self._reader.join()

    def _start_bridge(self, *arguments: str) -> subprocess.Popen[str]:
        with self._log.open("a") as log:
            return subprocess.Popen(
                [self._prefix / PYTHON, "-I", BRIDGE_SCRIPT, *arguments],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def _send_request(self, verb: str, name: str, message_type: str, fields: Message) -> bool:
        assert self._server.stdin and self._server.stdout
        with self._request_lock:
            try:
                line = json.dumps([verb, name, message_type, fields, REQUEST_TIMEOUT_S])
                print(line, file=self._server.stdin, flush=True)
                return json.loads(self._server.stdout.readline())
            except OSError, ValueError:
                raise self._make_error("has ended") from None

    def _read_messages(self) -> None:
        for line in self._listener.stdout or ():
            if line.endswith("\n"):
                topic, message = json.loads(line)
                with self._changed:
                    self._latest[topic] = message
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _make_error(self, reason: str) -> RunError:
        return RunError(f"Gazebo {reason}; see {self._log}")


def to_seconds(stamp: Message) -> float:
    """Protobuf's JSON leaves out zeros, and writes 64-bit integers as text."""
    return int(stamp.get("sec", 0)) + stamp.get("nsec", 0) / 1e9
