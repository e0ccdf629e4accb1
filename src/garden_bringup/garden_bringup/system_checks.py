"""Checks an installation and a bed's hardware, with advice for each failure."""

import importlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from garden_core.bed import Bed, load_bed
from garden_core.checks import CheckResult
from garden_core.errors import InputError, RunError
from garden_core.records import Level
from garden_core.storage import disk_space

LIBRARIES = (
    "rclpy",
    "garden_msgs.msg",
    "numba",
    "garden_core.onnx_session",
    "cv2",
    "sklearn",
    "serial",
)
REINSTALL_ADVICE = "Run `make install`, or on a robot `colcon build` and source install/setup.bash."
DELIVERY_TIMEOUT_S = 10


def run_checks(bed: Bed | None, port: Path | None) -> Iterator[tuple[str, CheckResult]]:
    """Yield (subject, result). Nothing moves, but opening the serial port resets most boards."""
    import_errors = list(_find_import_errors())
    for result in import_errors or [_check_dds(), _check_model(bed), _check_disk()]:
        yield "install", result
    if import_errors:
        return

    from garden_bringup.memory_check import check_memory
    from garden_core.dose_limits import validate_moisture_floor
    from garden_gantry.checks import check_gantry
    from garden_perception.camera.checks import check_camera
    from garden_perception.probes.checks import check_probes
    from garden_sim_ros.weather.checks import check_water_supply

    if bed is None and port is None:
        advice = "Give --bed FILE or --port P to check a real machine."
        yield "hardware", CheckResult(Level.INFO, "Not checked; simulations need none.", advice)
        return
    if bed:
        yield "memory", check_memory(bed)
        yield from (("notify", result) for result in _check_notifications(bed))
    yield from (("gantry", result) for result in check_gantry(bed, port))
    if bed:
        yield from (("water", result) for result in check_water_supply(bed))
    if bed and bed.camera:
        yield from (("camera", result) for result in check_camera(bed))
    if bed and bed.probes:
        yield from (("probes", result) for result in check_probes(bed))
        try:
            validate_moisture_floor(bed)
        except InputError as error:
            yield "probes", CheckResult(Level.ERROR, f"{error}.", "Add it to the bed file.")


def _find_import_errors() -> Iterator[CheckResult]:
    for name in LIBRARIES:
        try:
            importlib.import_module(name)
        except ImportError as error:
            yield CheckResult(Level.ERROR, f"Cannot import {name}: {error}.", REINSTALL_ADVICE)


def _check_dds() -> CheckResult:
    from rclpy.node import Node

    from garden_runtime import topics
    from garden_runtime.dds import reserve_private_domain
    from garden_runtime.node_container import NodeContainer

    received = threading.Event()
    day_topic = topics.DAY
    try:
        with reserve_private_domain() as domain, NodeContainer(domain) as container:
            node = container.add_node(lambda **options: Node(f"doctor_{os.getpid()}", **options))
            node.create_subscription(
                day_topic.message_type, day_topic.name, lambda _: received.set(), day_topic.qos
            )
            node.create_publisher(day_topic.message_type, day_topic.name, day_topic.qos).publish(
                day_topic.message_type()
            )
            if not received.wait(DELIVERY_TIMEOUT_S):
                raise RunError("a message did not arrive")
    except RuntimeError as error:
        advice = "Check that the loopback interface is up and that rmw_fastrtps_cpp is installed."
        return CheckResult(Level.ERROR, f"ROS 2 does not work: {error}.", advice)
    return CheckResult(Level.INFO, "ROS 2 delivers Polygarden's messages.")


def _check_model(bed: Bed | None) -> CheckResult:
    from garden_policy.registry import load_policy

    try:
        load_policy("ppo", bed or load_bed("thesis_a"))
    except InputError as error:
        return CheckResult(Level.ERROR, f"{error}.", REINSTALL_ADVICE)
    return CheckResult(Level.INFO, "The shipped policy loads.")


def _check_notifications(bed: Bed) -> Iterator[CheckResult]:
    """Send a test message to each URL, and one heartbeat."""
    from garden_season.channels import AppriseChannel, send_heartbeat

    settings = bed.notifications
    advice = "Check the URL and this computer's network connection."
    if not settings.urls:
        message = "No URL is set, so only `season.notify` can reach you."
        yield CheckResult(Level.WARNING, message, "Add `notifications` to the bed file.")
    for index, url in enumerate(settings.urls):
        try:
            channel = AppriseChannel(url.get_secret_value(), index)
            channel.send_message(
                "Polygarden test", f"Alerts for {bed.name} will arrive here.", False
            )
            yield CheckResult(Level.INFO, f"Sent a test message to {channel.name}.")
        except (InputError, RunError) as error:
            yield CheckResult(Level.ERROR, f"{error}.", advice)
    if settings.heartbeat_url:
        try:
            send_heartbeat(settings.heartbeat_url.get_secret_value())
            yield CheckResult(Level.INFO, "Sent a heartbeat.")
        except RunError as error:
            yield CheckResult(Level.ERROR, f"{error}.", advice)


def _check_disk() -> CheckResult:
    free_byte_count = disk_space.get_free_bytes(Path.home())
    message = f"{free_byte_count / 10**9:.1f} GB are free for journals and photos."
    if free_byte_count < disk_space.LOW_BYTES:
        return CheckResult(Level.WARNING, message, "Free some: on a full disk no photos are kept.")
    return CheckResult(Level.INFO, message)
