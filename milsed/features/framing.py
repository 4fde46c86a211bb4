"""Fitting feature frames to a network's input, the same way in training and detection."""

import math

import numpy as np

from milsed.core.errors import MilsedError
from milsed.features.extractor import Extractor
from milsed.recipes import Recipe


class Framing:
    """The sizes that follow from a recipe and its features.

    Attributes
    ----------
    frames, steps
        Feature frames into, and score frames out of, one training window.
    resolution
        Seconds per score frame.
    is_local
        The encoder sees only so far, and so takes windows of any length.
    """

    def __init__(self, recipe: Recipe, extractor: Extractor) -> None:
        self.encoder = encoder = recipe.encoder
        self.extractor, self.window, self.stride = extractor, recipe.window, encoder.stride
        self.is_local = encoder.reach is not None
        self.frames = self._accepted(math.floor(recipe.window / extractor.hop + 1e-6))
        if encoder.granule > 1:
            self.window = self.frames * extractor.hop
        self.steps = self.frames // self.stride
        self.resolution = self.stride * extractor.hop
        if not self.steps:
            raise MilsedError(
                f"recipe {recipe.name}: one score spans {self.resolution:g} s, "
                f"which is longer than the window of {recipe.window:g} s"
            )

    def _accepted(self, frames: int) -> int:
        frames = max(frames, self.encoder.shortest)
        return frames + -frames % self.encoder.granule

    def real_steps(self, frames: int) -> int:
        """How many score frames of a window hold audio, when this many feature frames do."""
        steps = math.ceil(frames / self.stride)
        return steps if self.is_local else min(steps, self.steps)

    def fill(self, frames: np.ndarray, length: int) -> np.ndarray:
        """Pad or trim to `length` frames."""
        if len(frames) >= length:
            return frames[:length]
        if self.is_local:  # silence would pass for the noise floor
            places = np.arange(length) % (2 * len(frames))
            return frames.take(np.minimum(places, 2 * len(frames) - 1 - places), axis=0)
        padding = np.tile(self.extractor.silence.astype(frames.dtype), (length - len(frames), 1))
        return np.concatenate([frames, padding])

    def network_input(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """A batch of one window: its features, and a mask that is 1 at real score frames."""
        length = self.frames
        if self.encoder.fill is not None:
            # A short clip is filled as in training, but only as far as its scores can tell.
            seen = len(frames) + self.encoder.fill
            length = min(self._accepted(len(frames)), seen + -seen % self.encoder.granule)
        mask = np.arange(length // self.stride) < self.real_steps(len(frames))
        return {"features": self.fill(frames, length)[None], "mask": mask[None].astype(np.float32)}
