"""A bag is a stretch of audio with what is known of it."""

import math
from typing import NamedTuple

import numpy as np

from milsed.core.spans import State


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
