"""Lines of JSON to and from Gazebo's transport. Gazebo's own Python runs this file.

The command `listen TOPIC=TYPE...` prints what those topics carry. `serve WORLD [gui]` runs
the world, and publishes or requests what it reads. They are two processes because a request
times out in a Python that also subscribes. Both end when their input does, so nothing outlives
a killed node.
"""

import json
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from functools import cache
from importlib import import_module
from typing import Any

from google.protobuf import json_format
from gz import msgs11
from gz.transport14 import Node

output_lock = threading.Lock()


def get_message_type(name: str) -> Any:
    module_key = f"{name.lower()}pb2"
    modules = (module.name for module in pkgutil.iter_modules(msgs11.__path__))
    module = next(module for module in modules if module.replace("_", "") == module_key)
    return getattr(import_module(f"gz.msgs11.{module}"), name)


def write_message(line: Any) -> None:
    with output_lock:
        print(json.dumps(line), flush=True)


def subscribe_topics(*subscriptions: str) -> None:
    node = Node()
    for topic, type_name in (subscription.split("=") for subscription in subscriptions):

        def on_message(message: Any, topic: str = topic) -> None:
            write_message(
                [topic, json_format.MessageToDict(message, preserving_proto_field_name=True)]
            )

        node.subscribe(get_message_type(type_name), topic, on_message)
    sys.stdin.read()


def serve_world(world: str, gui: str = "") -> None:
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": 2}
    # A shell ends the group when the server ends. A thread could not: a request holds the GIL.
    wrapper_command = ["sh", "-c", '"$@"; kill -KILL 0', "sh"]
    subprocess.Popen(
        [*wrapper_command, "gz", "sim", "-s", "--headless-rendering", world], **options
    )
    if gui:
        subprocess.Popen(["gz", "sim", "-g"], **options)
    node = Node()
    get_cached_type = cache(get_message_type)
    publishers = cache(lambda topic, type_name: node.advertise(topic, get_cached_type(type_name)))
    for line in sys.stdin:
        verb, name, type_name, fields, timeout_s = json.loads(line)
        message = json_format.ParseDict(fields, get_cached_type(type_name)())
        if verb == "publish":
            publisher = publishers(name, type_name)
            write_message(publisher.has_connections() and publisher.publish(message))
        else:
            reply = get_cached_type("Boolean")
            has_reply, result = node.request(
                name, message, get_cached_type(type_name), reply, 1000 * timeout_s
            )
            write_message(has_reply and result.data)


def kill_process_group() -> None:
    """End this process and those it started. Gazebo has nothing to save."""
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    try:
        if sys.argv[1] == "listen":
            subscribe_topics(*sys.argv[2:])
        else:
            serve_world(*sys.argv[2:])
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        kill_process_group()
