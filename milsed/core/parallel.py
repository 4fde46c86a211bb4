"""The one seam for parallel work: this machine's cores, or a Dask cluster given its address.

Local work runs on threads, which share one copy of the model: transforms, ONNX Runtime and muda's
programs all release the GIL. Work in many small steps holds it, and is given `Processes`.
"""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from milsed.core.errors import MilsedError

if TYPE_CHECKING:
    from milsed.core.processes import Processes

Submit = Callable[[Callable[[Any], Any], Any], Future]

JOBS_AHEAD_PER_WORKER = 2
LARGEST_KEPT_BLOCK = 30 << 20


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def most_processes() -> int:
    """A daemon, as the workers of Dask and of multiprocessing's pools are, may start none."""
    return 1 if multiprocessing.current_process().daemon else core_count()


def parallel_map[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    scheduler: str | None = None,
    processes: Processes | None = None,
    trains: bool = False,
    if_lost: Callable[[Job, BaseException], Result] | None = None,
) -> Iterator[Result]:
    """Yield ``work(job)`` for each job in order, holding only a few jobs at a time.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler whose workers share this file system.
    processes
        These do the work, in place of threads.
    trains
        Each job trains a model, so it gets a whole machine or worker, and its GPU.
    if_lost
        Makes the result of a job that raised, or that kept killing its workers.
    """

    def result(job: Job, outcome: Callable[[], Result]) -> Result:
        try:
            return outcome()
        except Exception as error:
            if if_lost is None:
                raise
            return if_lost(job, error)

    if trains and scheduler is None:
        yield from (result(job, partial(work, job)) for job in jobs)
        return
    local = processes.doing(work) if processes else _threads()
    with _cluster(scheduler, trains) if scheduler else local as (submit, ahead):
        pending: deque[tuple[Job, Callable[[], Result]]] = deque()
        for job in jobs:
            pending.append((job, submit(work, job).result))
            if len(pending) >= ahead:
                yield result(*pending.popleft())
        while pending:
            yield result(*pending.popleft())


def keep_large_blocks() -> None:
    # Once glibc has seen so large a block freed, it keeps such blocks rather than hand them back.
    # Otherwise each clip's arrays are new pages, whose faults take a third of detection's time.
    np.empty(LARGEST_KEPT_BLOCK, np.uint8)


@contextmanager
def _threads() -> Iterator[tuple[Submit, int]]:
    keep_large_blocks()
    pool = ThreadPoolExecutor(core_count())
    try:
        with threadpool_limits(1, "blas"):  # or each worker would start a thread on every core
            yield pool.submit, JOBS_AHEAD_PER_WORKER * core_count()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str, trains: bool) -> Iterator[tuple[Submit, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise MilsedError('a scheduler needs the cluster extra: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MilsedError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        client.wait_for_workers(1)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        has_gpus = any(worker["resources"].get("GPU") for worker in workers)
        if trains and any(worker["nthreads"] > 1 for worker in workers):
            raise MilsedError("training needs workers started with --nthreads 1, one run to each")
        resources = {"GPU": 1} if trains and has_gpus else None

        def submit(work: Callable[[Any], Any], job: Any) -> Future:
            return client.submit(_on_worker, work, job, pure=False, resources=resources)

        yield submit, 1000  # enough that workers who join later find work


def _on_worker[Job, Result](work: Callable[[Job], Result], job: Job) -> Result:
    threadpool_limits(1, "blas")  # as in local work: the count of threads changes the rounding
    return work(job)
