"""Bags, and their batches with targets.

A bag is a stretch of audio with what is known of it, cut into the network's windows. The
network sees a batch as windows alone, and the pooling gathers each bag's windows again. So a
recording of minutes keeps its tags, and no clip's scores depend on what it is batched with.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import numpy as np

from milsed.core.spans import State
from milsed.features.framing import Framing

BATCHES_AHEAD = 4
Batch = dict[str, np.ndarray]


class Weights(NamedTuple):
    """Of each part of a bag's loss."""

    tags: float = 1.0
    frames: float = 0.0
    near: float = 0.0  # the tags again, from the head that has no context


class Bag(NamedTuple):
    frames: np.ndarray  # (frames, width)
    states: np.ndarray  # (frames, classes); or (1, classes) if all frames are alike
    weights: Weights = Weights()
    hint: np.ndarray | None = None  # (frames, classes): how far to presume what is SOMEWHERE


class Targets(NamedTuple):
    """What the network should give, each with how far it counts. The unknown counts 0."""

    tags: np.ndarray  # (classes,)
    tags_known: np.ndarray
    frames: np.ndarray  # (steps, classes)
    frames_known: np.ndarray


def targets_of(bag: Bag, stride: int) -> Targets:
    """Frames have no targets unless they weigh in the loss."""
    whole = bag.states.max(axis=0)
    tags = whole >= State.SOMEWHERE, whole != State.UNKNOWN
    if not bag.weights.frames:
        return Targets(*tags, *np.zeros((2, 0, len(whole))))
    steps = math.ceil(len(bag.frames) / stride)

    def per_step(values: np.ndarray) -> np.ndarray:
        filled = values.take(np.arange(steps * stride), axis=0, mode="clip")
        return np.asarray(np.full(stride, 1 / stride, "f4") @ filled.reshape(steps, stride, -1))

    present = (bag.states == State.THROUGHOUT).astype(np.float32)
    if bag.hint is not None:
        present = present + bag.hint * (bag.states == State.SOMEWHERE)
    present_share, absent_share = per_step(present), per_step(bag.states == State.ABSENT)
    known = present_share + absent_share
    return Targets(*tags, present_share / np.maximum(known, 1e-9), known)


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
    total, classes = sum(map(len, starts)), bags[0].states.shape[1]
    features = np.empty((total, framing.frames, bags[0].frames.shape[1]), bags[0].frames.dtype)
    mask = np.zeros((total, framing.steps), np.float32)
    frame_targets, known = np.zeros((2, total, framing.steps, classes), np.float32)
    members = np.full((len(bags), max(map(len, starts))), -1, np.int32)
    targets, rows = [targets_of(bag, framing.stride) for bag in bags], count()
    for number, (bag, wanted) in enumerate(zip(bags, targets, strict=True)):
        for place, (start, row) in enumerate(zip(starts[number], rows, strict=False)):
            frames = bag.frames[start : start + framing.frames]
            steps = framing.real_steps(len(frames))
            features[row] = framing.fill(frames, framing.frames)
            members[number, place], mask[row, :steps] = row, 1
            if len(wanted.frames):
                own = slice(start // framing.stride, start // framing.stride + steps)
                frame_targets[row, :steps] = wanted.frames[own]
                known[row, :steps] = wanted.frames_known[own]
    return {
        "features": features,
        "mask": mask,
        "members": members,
        "targets": frame_targets,
        "known": known,
        "tags": np.array([wanted.tags for wanted in targets], np.float32),
        "tags_known": np.array([wanted.tags_known for wanted in targets], np.float32),
        "weights": np.array([bag.weights for bag in bags], np.float32),
    }


def prefetched(source: Iterator[Batch]) -> Iterator[Batch]:
    """Make the next few batches on another thread while the network works."""
    with ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next, source, None) for _ in range(BATCHES_AHEAD))
        while (batch := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, source, None))
            yield batch
