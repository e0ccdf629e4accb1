"""Monitors free disk space during a hardware season."""

from rclpy.node import Node

from garden_core.records import Level
from garden_core.storage import disk_space
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.season_context import SeasonContext

CHECK_PERIOD_S = 600.0
JOURNAL_RESERVE_BYTES = 32 * 2**20


class DiskMonitor:
    """Raises disk alerts, and preallocates journal space."""

    def __init__(self, node: Node, context: SeasonContext) -> None:
        self._context = context
        self._reserved = False
        node.create_timer(CHECK_PERIOD_S, self._check_disk, clock=create_steady_clock())
        self._check_disk()

    def _check_disk(self) -> None:
        context = self._context
        run_directory = context.run.directory
        if not disk_space.has_free_space(run_directory):
            message = (
                f"The disk of {run_directory} is nearly full: "
                "photos and the bag are no longer kept."
            )
            context.publish_alert(Level.ERROR, "disk_full", message)
            return
        if disk_space.get_free_bytes(run_directory) < disk_space.LOW_BYTES:
            message = (
                f"The disk of {run_directory} has under {disk_space.LOW_BYTES / 10**9:g} GB left."
            )
            context.publish_alert(Level.ERROR, "disk_low", message)
        if not self._reserved or context.store.get_preallocated_bytes() < JOURNAL_RESERVE_BYTES / 2:
            context.store.preallocate_space(JOURNAL_RESERVE_BYTES)
            self._reserved = True
