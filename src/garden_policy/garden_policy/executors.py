"""Executors for rollouts: threads, local processes or a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from typing import Any

from garden_core.errors import InputError, RunError


class RayExecutor(Executor):
    """Submits tasks to a Ray cluster. Tasks are pure, so Ray can retry a dead worker's task."""

    def __init__(self, address: str) -> None:
        # For `local`, Ray would start a new cluster that listens on the network.
        if ":" not in address:
            raise InputError(f"--ray {address}: give the HOST:PORT of a running Ray cluster")
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs Ray: in the clone, pip install -e '.[ray]'") from None
        try:
            ray.init(address, logging_level="ERROR")
        except (ConnectionError, ValueError) as error:
            raise RunError(f"no Ray cluster at {address}: {error}") from None
        self._ray = ray
        self._remote_call = ray.remote(_call_task)

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return self._remote_call.remote(task, *arguments, **options).future()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._ray.shutdown()


@contextmanager
def create_executor(
    workers: int, ray: str | None = None, *, processes: bool = False
) -> Iterator[Executor]:
    pool: Executor
    if ray:
        pool = RayExecutor(ray)
    elif processes:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _exit_with_parent)
    else:
        pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    except BrokenExecutor:
        raise RunError("a worker was killed, perhaps for memory; repeat the command") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _call_task(task: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return task(*arguments, **options)


def _exit_with_parent() -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent exits or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def wait_for_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
