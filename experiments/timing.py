"""The time and memory of a whole Python process, on Linux."""

import re
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

MILSED = ["-m", "milsed"]
SECONDS_BETWEEN_LOOKS = 0.05


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak
    own_megabytes: float  # the same without mapped files, which the system can take back
    printed: list[str]


def timed(*arguments: object) -> Timing:
    """Memory is that of the process and its workers together."""
    peaks, began, used = {"VmRSS": 0.0, "RssAnon": 0.0}, time.perf_counter(), _cpu_seconds()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        waiter = threading.Thread(target=process.wait)  # `wait` with a timeout would poll
        waiter.start()
        while waiter.is_alive():
            statuses = _statuses(process.pid)
            for name in peaks:
                kilobytes = sum(map(int, re.findall(rf"{name}:\s*(\d+)", statuses)))
                peaks[name] = max(peaks[name], kilobytes / 1000)
            waiter.join(SECONDS_BETWEEN_LOOKS)
        seconds, used = time.perf_counter() - began, _cpu_seconds() - used
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Timing(seconds, used, peaks["VmRSS"], peaks["RssAnon"], output.read().split())


def emptied(folder: Path) -> Path:
    """For a timed command's outputs: it would go on from whatever a stopped one left there."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def _statuses(pid: int) -> str:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return "".join(Path(f"/proc/{each}/status").read_text() for each in [pid, *children])
    except OSError:  # one has just ended
        return ""


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
