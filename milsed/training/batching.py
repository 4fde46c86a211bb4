"""Batches of bags, in a handful of shapes, since XLA compiles the network anew for each.

The network sees a batch as windows alone, and the pooling gathers each bag's windows again. So a
recording of minutes keeps its tags, and no clip's scores depend on what it is batched with.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from milsed.features.framing import Framing
from milsed.training.bags import Bag, targets_of

BATCHES_AHEAD = 4
SHORT_BAG = 4  # windows; among such bags, rows for as many as could fit cost little
Batch = dict[str, np.ndarray]


class _Bin:
    """Bags for one batch. It has `size` windows, doubled as often as its first bag needs."""

    def __init__(self, first: Bag, framing: Framing, size: int) -> None:
        self._framing, self._size = framing, size
        self._bags, self._windows = [first], [windows_of(first, framing)]
        self._capacity = size * _next_power(2, self._windows[0] / size)

    @property
    def fullness(self) -> float:
        return sum(self._windows) / self._capacity

    def takes(self, bag: Bag) -> bool:
        windows = windows_of(bag, self._framing)
        if fits := len(self._bags) < self._size and sum(self._windows) + windows <= self._capacity:
            self._bags.append(bag)
            self._windows.append(windows)
        return fits

    def batch(self) -> Batch:
        """Spare windows and rows repeat the real ones, and have no `share` in the loss.

        Empty ones would skew the statistics of batch normalisation, and pool to NaN.
        """
        framing, bags, total = self._framing, self._bags, self._capacity
        width = min(total, _next_power(4, max(self._windows)))
        rows = self._size if width <= SHORT_BAG else min(self._size, _next_power(4, len(bags)))
        features = np.empty((total, framing.frames, bags[0].frames.shape[1]), bags[0].frames.dtype)
        mask = np.zeros((total, framing.steps), np.float32)
        frame_targets, known = np.zeros((2, *mask.shape, bags[0].states.shape[1]), np.float32)
        members, window = np.full((len(bags), width), -1, np.int32), 0
        targets = [targets_of(bag, framing.stride) for bag in bags]
        for number, (bag, wanted) in enumerate(zip(bags, targets, strict=True)):
            for place, start in enumerate(range(0, len(bag.frames), framing.frames)):
                frames = bag.frames[start : start + framing.frames]
                steps = framing.real_steps(len(frames))
                features[window] = framing.fill(frames, framing.frames)
                members[number, place], mask[window, :steps] = window, 1
                if len(wanted.frames):
                    own = slice(start // framing.stride, start // framing.stride + steps)
                    frame_targets[window, :steps] = wanted.frames[own]
                    known[window, :steps] = wanted.frames_known[own]
                window += 1
        features[window:] = features[np.arange(total - window) % window]
        each = np.arange(rows) % len(bags)
        return {
            "features": features,
            "mask": mask,
            "targets": frame_targets,
            "known": known,
            "members": members[each],
            "tags": np.array([wanted.tags for wanted in targets], np.float32)[each],
            "tags_known": np.array([wanted.tags_known for wanted in targets], np.float32)[each],
            "weights": np.array([bag.weights for bag in bags], np.float32)[each],
            "share": (np.arange(rows) < len(bags)) / np.float32(len(bags)),
        }


def windows_of(bag: Bag, framing: Framing) -> int:
    return math.ceil(len(bag.frames) / framing.frames)


def batches(bags: Iterable[Bag], framing: Framing, size: int) -> Iterator[Batch]:
    """Every bag, in order."""
    filling = None
    for bag in bags:
        if filling and filling.takes(bag):
            continue
        if filling:
            yield filling.batch()
        filling = _Bin(bag, framing, size)
    if filling:
        yield filling.batch()


def packed(bags: Iterable[Bag], framing: Framing, size: int) -> Iterator[Batch]:
    """Each bag in the first batch with room. A last one that stays half empty is left out."""
    bins: list[_Bin] = []
    for bag in bags:
        if not any(each.takes(bag) for each in bins):
            bins.append(_Bin(bag, framing, size))
    if bins[1:] and bins[-1].fullness <= 0.5:
        bins.pop()
    return (each.batch() for each in bins)


def prefetched[Item](source: Iterator[Item]) -> Iterator[Item]:
    """Make the next few batches on another thread while the network works."""
    with ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next, source, None) for _ in range(BATCHES_AHEAD))
        while (batch := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, source, None))
            yield batch


def _next_power(base: int, least: float) -> int:
    power = 1
    while power < least:
        power *= base
    return power
