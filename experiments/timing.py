"""The time and memory of a whole Python process, on Linux."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MILSED = ["-m", "milsed"]
SECONDS_BETWEEN_LOOKS = 0.02


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    own_megabytes: float  # the same without mapped files, which the system can take back
    printed: list[str]


def timed(*arguments: object) -> Timing:
    peaks, began = {"VmHWM": 0.0, "RssAnon": 0.0}, time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            for name, kilobytes in re.findall(r"(VmHWM|RssAnon):\s*(\d+)", status):
                peaks[name] = max(peaks[name], int(kilobytes) / 1000)
            time.sleep(SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Timing(seconds, peaks["VmHWM"], peaks["RssAnon"], output.read().split())
