"""Lets a node's callbacks wait for blocking work without blocking its executor."""

from collections.abc import Callable
from concurrent import futures

from rclpy.node import Node
from rclpy.task import Future


class WorkerThread:
    """Runs jobs one after another on a thread of its own."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._executor = futures.ThreadPoolExecutor(1, node.get_name())
        self._last_job: futures.Future[None] | None = None

    def submit_job(self, job: Callable[[], None]) -> None:
        """Run `job` asynchronously. An exception in it ends the node, as one in a callback does."""

        def on_job_done(result: futures.Future[None]) -> None:
            if result.exception() and (executor := self._node.executor):
                executor.create_task(result.result)

        self._last_job = self._executor.submit(job)
        self._last_job.add_done_callback(on_job_done)

    def submit_if_idle(self, job: Callable[[], None]) -> None:
        """Submit `job` unless the previously submitted one is still running."""
        if self._last_job is None or self._last_job.done():
            self.submit_job(job)

    async def run_async[T](self, job: Callable[[], T]) -> T:
        future = Future()

        def on_job_done(result: futures.Future[T]) -> None:
            future.set_result(result)
            if executor := self._node.executor:
                executor.wake()

        self._executor.submit(job).add_done_callback(on_job_done)
        return (await future).result()

    def run_blocking[T](self, job: Callable[[], T]) -> T:
        return self._executor.submit(job).result()

    def close(self) -> None:
        self._executor.shutdown()
