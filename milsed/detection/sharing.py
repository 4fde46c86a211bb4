"""Whether a search is worth processes, and which recordings each of their jobs takes.

Opening a file and decoding a compressed one hold the GIL, so threads wait on each other for those.
"""

import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milsed.audio import Source
from milsed.core.parallel import most_processes
from milsed.core.runtime import has_gpu_provider
from milsed.core.suffixes import UNCOMPRESSED_SUFFIXES

# Rough costs, in seconds for which the GIL is held.
PER_FILE, PER_COMPRESSED_BYTE = 1e-3, 2e-8
WORTH_A_PROCESS = 0.75
PER_JOB = 0.05


class Shares(NamedTuple):
    processes: int
    jobs: Iterator[dict[str, Source]]  # in order


def shares(sources: Mapping[str, Source]) -> Shares | None:
    """None where threads will do, or where each process would need its own share of a GPU."""
    if has_gpu_provider() or not all(isinstance(source, str) for source in sources.values()):
        return None
    costs = np.fromiter(map(_cost, sources.values()), float)
    # A recording is never divided, so the longest must not leave the other processes idle.
    worth = costs.sum() / max(WORTH_A_PROCESS, 2 * costs.max(initial=0))
    if (processes := min(most_processes(), int(worth))) < 2:
        return None
    names, job = list(sources), (np.cumsum(costs) - costs) // PER_JOB
    edges = pairwise([0, *np.flatnonzero(np.diff(job)) + 1, len(names)])
    return Shares(processes, ({n: sources[n] for n in names[first:stop]} for first, stop in edges))


def _cost(path: Source) -> float:
    assert isinstance(path, str)
    if os.path.splitext(path)[1].lower() in UNCOMPRESSED_SUFFIXES or not os.path.isfile(path):
        return PER_FILE
    return PER_FILE + PER_COMPRESSED_BYTE * os.path.getsize(path)
