"""Whether a search is worth processes, and which recordings each of their jobs takes.

Opening a file and decoding a compressed one hold the GIL. Threads lose about as long again in
waiting for it, and a process costs its start.
"""

import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milsed.audio import Source
from milsed.core.parallel import most_processes
from milsed.core.runtime import has_gpu_provider
from milsed.core.storage import file_size
from milsed.core.suffixes import UNCOMPRESSED_SUFFIXES

# Rough costs in seconds: of what holds the GIL, and of what does not.
PER_FILE, PER_COMPRESSED_BYTE = 1.4e-3, 2e-8
PER_BYTE = 7e-9
WORTH_A_PROCESS, PER_JOB = 0.75, 0.1


class Shares(NamedTuple):
    processes: int
    jobs: Iterator[dict[str, Source]]  # in order


def shares(sources: Mapping[str, Source]) -> Shares | None:
    """None where threads will do, or where each process would need its own share of a GPU."""
    if has_gpu_provider() or not all(isinstance(source, str) for source in sources.values()):
        return None
    held, free = np.array([*map(_costs, sources.values())]).reshape(-1, 2).T
    costs = held + free
    # A recording is never divided, so the longest must not leave the other processes idle.
    worth = int(costs.sum() / max(WORTH_A_PROCESS, 2 * costs.max(initial=0)))
    processes = min(most_processes(), worth)
    if processes < 2 or held.sum() < processes * WORTH_A_PROCESS:
        return None
    names, job = list(sources), (np.cumsum(costs) - costs) // PER_JOB
    edges = pairwise([0, *np.flatnonzero(np.diff(job)) + 1, len(names)])
    return Shares(processes, ({n: sources[n] for n in names[first:stop]} for first, stop in edges))


def _costs(path: Source) -> tuple[float, float]:
    assert isinstance(path, str)
    size = file_size(path)
    is_compressed = os.path.splitext(path)[1].lower() not in UNCOMPRESSED_SUFFIXES
    return PER_FILE + is_compressed * PER_COMPRESSED_BYTE * size, PER_BYTE * size
