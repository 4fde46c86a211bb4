"""Bags and batches.

A bag is a whole recording, cut into the network's windows. The network sees a batch as
windows alone, and the pooling gathers each bag's windows again. So a recording of minutes
keeps its tags, and no clip's scores depend on what it is batched with.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import numpy as np

from milsed.features.framing import Framing

BATCHES_AHEAD = 4
Batch = dict[str, np.ndarray]


class Bag(NamedTuple):
    frames: np.ndarray  # (frames, width)
    tags: np.ndarray  # (classes,)
    activity: np.ndarray | None = None  # (frames, classes): targets for the frames
    tag_weight: float = 1.0
    frame_weight: float = 0.0


def batches(bags: Iterable[Bag], framing: Framing, size: int) -> Iterator[Batch]:
    """Batches of at least `size` windows, but for the last."""
    held, windows = [], 0
    for bag in bags:
        held.append(bag)
        windows += math.ceil(len(bag.frames) / framing.frames)
        if windows >= size:
            yield _assemble(held, framing)
            held, windows = [], 0
    if held:
        yield _assemble(held, framing)


def _assemble(bags: list[Bag], framing: Framing) -> Batch:
    starts = [range(0, len(bag.frames), framing.frames) for bag in bags]
    total, classes = sum(map(len, starts)), len(bags[0].tags)
    features = np.empty((total, framing.frames, bags[0].frames.shape[1]), bags[0].frames.dtype)
    mask = np.zeros((total, framing.steps), np.float32)
    targets = np.zeros((total, framing.steps, classes), np.float32)
    members = np.full((len(bags), max(map(len, starts))), -1, np.int32)
    rows = count()
    for number, bag in enumerate(bags):
        for place, (start, row) in enumerate(zip(starts[number], rows, strict=False)):
            frames = bag.frames[start : start + framing.frames]
            steps = framing.real_steps(len(frames))
            features[row] = framing.fill(frames, framing.frames)
            members[number, place], mask[row, :steps] = row, 1
            if bag.activity is not None:
                targets[row, :steps] = _per_step(bag.activity[start:], steps, framing.stride)
    return {
        "features": features,
        "mask": mask,
        "members": members,
        "targets": targets,
        "tags": np.array([bag.tags for bag in bags], np.float32),
        "weights": np.array([(bag.tag_weight, bag.frame_weight) for bag in bags], np.float32),
    }


def _per_step(activity: np.ndarray, steps: int, stride: int) -> np.ndarray:
    frames = np.minimum(np.arange(steps * stride), len(activity) - 1)
    return np.full(stride, 1 / stride) @ activity.take(frames, axis=0).reshape(steps, stride, -1)


def prefetched(source: Iterator[Batch]) -> Iterator[Batch]:
    """Make the next few batches on another thread while the network works."""
    with ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next, source, None) for _ in range(BATCHES_AHEAD))
        while (batch := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, source, None))
            yield batch
