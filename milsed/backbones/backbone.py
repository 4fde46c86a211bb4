"""One pretrained model, ready to embed."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from milsed.backbones import settings, yamnet
from milsed.backbones.locating import CONFIG_FILE, Located, locate
from milsed.backbones.network import CannotRun, Network, Port
from milsed.backbones.tflite_network import TfliteNetwork, is_tflite
from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, digest, file_sha256

EXPECTED = (
    "a backbone takes one waveform, shaped (samples) or (1, samples), and gives (values), "
    "(frames, values) or (1, frames, values)"
)


def open_backbone(
    source: PathLike,
    *,
    rate: int | None = None,
    window: float | None = None,
    output: str | None = None,
) -> Backbone:
    """Open an ONNX or TFLite model that turns sound into embeddings.

    Parameters
    ----------
    source
        A file, a folder that holds one model, or ``owner/name[/file]`` on Hugging Face.
    rate, window, output
        The sample rate in Hz, the seconds that it hears at once, and the name of the tensor
        to take. Each is needed only where the model does not tell.
    """
    settings.check_ranges(rate, window)
    try:
        return Backbone(locate(source), os.fspath(source), rate, window, output)
    except OSError as error:
        raise MilsedError(f"{error.filename or source}: {error.strerror}") from None


class Backbone:
    """Threads may share one. Each call uses one core.

    Attributes
    ----------
    name
        The source, as it was given.
    rate, window, samples
        What it takes, in Hz, in seconds and in samples.
    output, frames, size
        The tensor that it gives, and that tensor's shape for one window.
    identity
        The same for any copy of these weights with these settings.
    files
        Where each of its files is, by the name that a copy must have. The model is first.
    """

    def __init__(
        self,
        place: Located,
        name: str,
        rate: float | None,
        window: float | None,
        output: str | None,
    ) -> None:
        self.name, self._place = name, place
        network = _read(place.model, name)
        self.files = {place.model.name: place.model, **network.data_files}
        weights = [bytes.fromhex(file_sha256(path)) for path in self.files.values()]
        if place.config is not None:
            self.files[CONFIG_FILE] = place.config
        source = self._only_input(network)
        fixed = yamnet.SAMPLES if self._takes_patches else source.shape[-1]
        self._settle(network, fixed, rate, window, output)
        self.identity = digest(*weights, f"{self.rate} {self.samples} {self.output}")
        last_axes = yamnet.PATCH if self._takes_patches else (self.samples,)
        self._shape = (1,) * (len(source.shape) - len(last_axes)) + last_axes
        try:
            self._run = network.runner(self.output, self._shape)
        except CannotRun as error:
            raise MilsedError(f"{name} cannot be run: {error}") from None
        self.frames, self.size = self._embed_one(np.zeros(self.samples, np.float32)).shape

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Backbone, (self._place, self.name, self.rate, self.window, self.output)

    def __repr__(self) -> str:
        return f"<Backbone {self.name}: {self.window:g} s at {self.rate} Hz to {self.size} values>"

    def embed(self, windows: np.ndarray) -> np.ndarray:
        """From (n, samples) at `rate`, at whatever level they have, to (n, frames, size)."""
        if windows.shape[1:] != (self.samples,):
            raise ValueError(f"windows of {self.samples} samples are expected, not {windows.shape}")
        embeddings = np.empty((len(windows), self.frames, self.size), np.float32)
        for window, embedding in zip(windows, embeddings, strict=True):
            if (frames := self._embed_one(window)).shape != embedding.shape:
                raise self._misfit(f"gives both {embedding.shape} and {frames.shape} for a window")
            embedding[:] = frames
        return embeddings

    def embed_at(self, waveform: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Of the windows that start at these seconds, filled with zeros where the audio ends."""
        windows = np.zeros((len(starts), self.samples), np.float32)
        for start, window in zip(starts, windows, strict=True):
            sound = waveform[round(start * self.rate) :][: len(window)]
            window[: len(sound)] = sound
        embeddings = self.embed(windows)
        is_silent = ~windows.any(axis=1)  # for which a model may divide 0 by 0
        embeddings[is_silent] = np.nan_to_num(embeddings[is_silent], posinf=0, neginf=0)
        if not (np.abs(embeddings) <= np.finfo(np.float16).max).all():
            raise MilsedError(f"{self.name} gives values that are NaN or beyond ±65,504")
        return embeddings

    def _embed_one(self, window: np.ndarray) -> np.ndarray:
        values = yamnet.log_mel_patch(window) if self._takes_patches else window
        try:
            frames = self._run(np.ascontiguousarray(values).reshape(self._shape))
        except CannotRun as error:
            raise MilsedError(f"{self.name} fails on {len(window):,} samples: {error}") from None
        if frames.ndim == 1 or (frames.ndim == 4 and frames.size == max(frames.shape)):
            frames = frames.reshape(1, -1)  # pooled over time, and perhaps over frequency
        if frames.ndim not in (2, 3) or not 0 < frames.size == np.prod(frames.shape[-2:]):
            raise self._misfit(f"gives the shape {frames.shape}")
        return frames.reshape(frames.shape[-2:])

    def _only_input(self, network: Network) -> Port:
        if len(network.inputs) == 1:
            (source,) = network.inputs
            is_yamnet = settings.recognise(network, yamnet.SAMPLES) == settings.YAMNET
            self._takes_patches = is_yamnet and source.shape[-2:] == yamnet.PATCH
            outer_axes = source.shape[: -2 if self._takes_patches else -1]
            holds_sound = source.dtype.kind == "f" or source.quantisation is not None
            if source.shape and holds_sound and set(outer_axes) <= {1, None}:
                return source
        raise self._misfit(f"takes {', '.join(map(str, network.inputs)) or 'nothing'}")

    def _settle(
        self,
        network: Network,
        fixed: int | None,
        rate: float | None,
        window: float | None,
        output: str | None,
    ) -> None:
        known = settings.recognise(network, fixed)
        rate = rate or settings.stated_rate(network, self._place.config, known)
        if window is None:
            window = (
                fixed / rate if fixed and rate else settings.stated_window(network, known, rate)
            )
        output = output or settings.stated_output(network, known, self.name)
        if not (rate and window and output):
            asked = {
                "--set backbone.rate=HZ": rate,
                "--set backbone.window=SECONDS": window or fixed,
                settings.output_choices(network): output,
            }
            missing = " and ".join(option for option, value in asked.items() if not value)
            raise MilsedError(f"{self.name} does not say all that is needed; add {missing}")
        settings.check_ranges(rate, window)
        self.rate, self.samples = int(rate), round(window * rate)
        if fixed not in (None, self.samples):
            raise MilsedError(
                f"{self.name} takes {fixed:,} samples, and {window:g} s at {self.rate} Hz is "
                f"{self.samples:,}; leave out backbone.window, or change backbone.rate"
            )
        self.window = self.samples / self.rate
        self.output = settings.checked_output(network, output, self.name)

    def _misfit(self, fault: str) -> MilsedError:
        return MilsedError(f"{self.name} {fault}; {EXPECTED}")


def _read(path: Path, name: str) -> Network:
    if is_tflite(path):
        return TfliteNetwork(path, name)
    from milsed.backbones.onnx_network import OnnxNetwork  # onnx is slow to import

    return OnnxNetwork(path, name)
