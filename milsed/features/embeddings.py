"""Features that come out of another network."""

import math
from pathlib import Path

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.runtime import NETWORK_FILE, RUNTIME_ERRORS, Runtime
from milsed.features.extractor import Extractor
from milsed.features.framing import Framing
from milsed.recipes import Recipe, schema

EXPECTED = (
    "an embedding model takes one float32 waveform, shaped (samples) or (1, samples), and "
    "gives (frames, values) or (1, frames, values), with more frames for more audio"
)


class TrainedEmbedding(Extractor):
    """The last hidden layer of a milsed model."""

    def __init__(self, recipe: Recipe, inner: Extractor, folder: Path) -> None:
        self._framing = Framing(recipe, inner)
        self._runtime = Runtime(folder / NETWORK_FILE)
        self.rate, self.hop = inner.rate, self._framing.resolution
        self.identity = f"{inner.identity} through {self._runtime.digest}"

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        inputs = self._framing.network_input(self._framing.extractor(waveform, self.rate))
        (embedding,) = self._runtime.run(["embedding"], inputs)
        return embedding[0, : int(inputs["mask"].sum())]


class OnnxEmbedding(Extractor):
    """A user's pretrained model. Its frames are taken to be spread evenly over the window."""

    def __init__(self, settings: schema.OnnxEmbedding, path: Path, window: float) -> None:
        self.rate, self._samples = settings.rate, round(window * settings.rate)
        self._name, self._runtime = settings.path, Runtime(path, settings.path)
        inputs, outputs = self._runtime.inputs(), self._runtime.output_names()
        if [len(i.shape) for i in inputs] not in ([1], [2]) or inputs[0].type != "tensor(float)":
            raise self._misfit("takes " + ", ".join(f"{i.type} {i.shape}" for i in inputs))
        self._input = inputs[0].name, (1, -1)[-len(inputs[0].shape) :]
        self._output = settings.output or (outputs[0] if len(outputs) == 1 else "")
        if self._output not in outputs:
            raise MilsedError(f"{self._name}: set features.output to one of {', '.join(outputs)}")
        frames = len(self._run(np.zeros(self._samples, np.float32)))
        has_fixed_length = isinstance(inputs[0].shape[-1], int)
        if not has_fixed_length and len(self._run(np.zeros(2 * self._samples, "f4"))) <= frames:
            raise self._misfit(f"gives {frames} frames for any length")
        self.hop = window / frames
        self.identity = f"{self._runtime.digest} {self._output} at {self.rate}"

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        window = np.zeros(self._samples, np.float32)
        # At full scale, so that the recording's level does not matter.
        window[: len(waveform)] = waveform[: self._samples] / (np.abs(waveform).max() or 1)
        frames = self._run(window)[: math.ceil(len(waveform) / self.rate / self.hop)]
        if not (np.abs(frames) <= np.finfo(np.float16).max).all():
            raise MilsedError(f"{self._name} gives values that are NaN or beyond ±65,504")
        return frames

    def _run(self, window: np.ndarray) -> np.ndarray:
        name, shape = self._input
        try:
            (frames,) = self._runtime.run([self._output], {name: window.reshape(shape)})
        except RUNTIME_ERRORS:
            raise self._misfit(f"fails on {len(window):,} samples") from None
        if frames.ndim not in (2, 3) or not 0 < frames.size == math.prod(frames.shape[-2:]):
            raise self._misfit(f"gives the shape {frames.shape}")
        return frames.reshape(frames.shape[-2:]).astype(np.float32)

    def _misfit(self, fault: str) -> MilsedError:
        return MilsedError(f"{self._name} {fault}; {EXPECTED}")
