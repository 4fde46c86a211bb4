"""Messages and progress bars, all on standard error."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

LOG_SECONDS = 20.0


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own is for processes too, and starts one to watch over it


def say(message: str) -> None:
    _Bar.write(message, file=sys.stderr)


class _Lines(_Bar):
    """Progress for a log file or notebook, where a line can't be drawn over."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None and time.time() - self.last_print_t >= LOG_SECONDS:
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        return


def progress_bar(title: str, total: int, unit: str, *, done: int = 0) -> tqdm:
    """A bar with the time left. It stays hidden for quick work."""
    options = {"initial": done, "unit": unit, "file": sys.stderr, "smoothing": 0.05, "leave": False}
    if sys.stderr.isatty():
        return _Bar(None, title, total, delay=0.5, **options)
    line = "{desc}: {n_fmt} of {total_fmt} {unit}s, {remaining} left"
    return _Lines(
        None,
        title,
        total,
        bar_format=line,
        delay=LOG_SECONDS,
        mininterval=LOG_SECONDS,
        miniters=1,
        **options,
    )


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@contextmanager
def stderr_discarded() -> Iterator[None]:
    """For native libraries, which write past Python's own stream."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
