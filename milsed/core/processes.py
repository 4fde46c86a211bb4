"""Worker processes on this machine, for `parallel_map`. They take half a second to start."""

import math
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import cloudpickle
import loky
from threadpoolctl import threadpool_limits

from milsed.core.errors import MilsedError
from milsed.core.parallel import JOBS_AHEAD_PER_WORKER, Submit, keep_large_blocks

SAFE_PATH = {"PYTHONSAFEPATH": "1"}  # or a signal.py in the working folder would be imported
MOST_PROCESSES = 60  # Windows can wait on no more


class Processes:
    """They serve any number of calls, within a ``with`` block."""

    def __init__(self, count: int) -> None:
        self._count = min(count, MOST_PROCESSES)
        # Unlike multiprocessing's, loky's neither copy TensorFlow's threads nor run the user's
        # script again.
        with _environment(SAFE_PATH):
            options = {"initializer": _start, "initargs": [os.getpid()]}
            self._pool = loky.ProcessPoolExecutor(self._count, **options)
            self._pool.submit(int)  # which starts them all, with their helpers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._pool.shutdown(kill_workers=bool(error))  # a job may be a recording of hours

    @contextmanager
    def doing(self, work: Callable[[Any], Any]) -> Iterator[tuple[Submit, int]]:
        """Each process reads `work` once, since it may hold a model or a data set."""
        with tempfile.TemporaryDirectory(prefix="milsed-", ignore_cleanup_errors=True) as folder:
            path = Path(folder) / "work.pickle"
            path.write_bytes(cloudpickle.dumps(work))
            try:
                yield (
                    lambda _, job: self._pool.submit(_do, path, job),
                    JOBS_AHEAD_PER_WORKER * self._count,
                )
            except BrokenExecutor:
                raise MilsedError("a worker process died, perhaps for want of memory") from None


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    added = values.keys() - os.environ.keys()
    os.environ.update({name: values[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, in one line
    threadpool_limits(1, "blas")
    keep_large_blocks()
    # loky would take the mapped feature cache for a leak, and start the worker again.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """One that is killed can't end its workers."""
    while os.getppid() == parent or os.name == "nt":
        time.sleep(0.2)
    os._exit(1)


def _do(path: Path, job: Any) -> Any:
    return _work_in(path)(job)


@lru_cache(1)
def _work_in(path: Path) -> Any:
    return pickle.loads(path.read_bytes())
