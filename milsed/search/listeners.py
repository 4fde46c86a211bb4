"""The two kinds of network that can say what a sound is like: a backbone, and a milsed model."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from milsed.backbones import Backbone, EmbeddingCache
from milsed.backbones.cache import HOPS_PER_WINDOW
from milsed.backbones.store import Describer, Piece
from milsed.core.errors import MilsedError
from milsed.search.sounds import Sound, floor_spectrum, lay, noise

if TYPE_CHECKING:
    from milsed.models import Model

# As shares of the window:
NEAR_SHARE, PERIOD_SHARE, LEAD_SHARE, TAIL_SHARE = 2 / 15, 1 / 12, 1 / 150, 1 / 75
BACKGROUND_WEIGHT = 0.3
SCORES_PER_CELL = 4


class Views(NamedTuple):
    """Embeddings of an example, and what each counts for."""

    vectors: np.ndarray
    weights: np.ndarray


class Listener(Protocol):
    """An entry of its index is (rows, cells, size).

    Attributes
    ----------
    step, span
        The seconds from one cell to the next, and those that a cell stands for.
    context
        The seconds that it wants on each side of an example.
    highest
        The top of what it hears, in Hz.
    """

    describer: Describer
    name: str
    step: float
    span: float
    context: float
    highest: float

    def views(self, sound: Sound) -> Views: ...


class BackboneListener:
    def __init__(self, backbone: Backbone, root: Path) -> None:
        self._backbone, self.name = backbone, backbone.name
        hop = backbone.window / (HOPS_PER_WINDOW if backbone.frames == 1 else 1)
        self.describer: Describer = EmbeddingCache(backbone, hop, root)
        self.step, self.span = hop / backbone.frames, backbone.window / backbone.frames
        self.context, self.highest = backbone.window, backbone.rate / 2

    def views(self, sound: Sound) -> Views:
        """A window holds much besides a short call, so the call is heard in several settings."""
        backbone, size = self._backbone, self._backbone.samples
        sound = sound.at(backbone.rate)
        if backbone.frames > 1:
            return self._frames_in(sound)
        length, hop = sound.stop - sound.start, size // HOPS_PER_WINDOW
        reach = max(1, (length - size) // (2 * hop))
        windows = [self._filled(sound.around(size, n * hop)) for n in range(-reach, reach + 1)]
        background = noise(floor_spectrum(sound.waveform), size)
        if length < size:
            near, repeated = background.copy(), background.copy()
            stretch = sound.around(min(size, length + round(2 * NEAR_SHARE * size))).waveform
            lay(stretch, near, (size - len(stretch)) // 2, sound.rate)
            first = max(0, sound.start - round(LEAD_SHARE * size))
            call = sound.waveform[first : sound.stop + round(TAIL_SHARE * size)][:size]
            period, middle = (
                round(max(PERIOD_SHARE * size, 1.5 * len(call))),
                (size - len(call)) // 2,
            )
            for at in range(middle % period, size - len(call) + 1, period):
                lay(call, repeated, at, sound.rate)
            windows += [near, repeated]
        weights = np.append(np.ones(len(windows)), -BACKGROUND_WEIGHT * len(windows))
        return Views(self._embed([*windows, background])[:, 0], weights)

    def _frames_in(self, sound: Sound) -> Views:
        size, frame = self._backbone.samples, self._backbone.samples / self._backbone.frames
        part = sound.around(size * math.ceil((sound.stop - sound.start) / size))
        windows = np.pad(part.waveform, (0, -len(part.waveform) % size)).reshape(-1, size)
        frames = np.concatenate(self._embed(list(windows)))
        vectors = frames[int(part.start / frame) : math.ceil(part.stop / frame)]
        return Views(vectors, np.ones(len(vectors)))

    def _filled(self, sound: Sound) -> np.ndarray:
        return np.pad(sound.waveform, (0, self._backbone.samples - len(sound.waveform)))

    def _embed(self, windows: list[np.ndarray]) -> np.ndarray:
        return np.nan_to_num(self._backbone.embed(np.stack(windows)), posinf=0, neginf=0)


class ModelListener:
    """Its cells pool a few frames of the model's last hidden layer. It is its own `Describer`."""

    def __init__(self, model: Model) -> None:
        self._model, self.name, self.highest = model, "the model", model.highest
        windowing, resolution = model.windowing, model.resolution
        self._pooling = SCORES_PER_CELL if windowing.is_local else 1
        self.step = self.span = self._pooling * resolution
        granule = math.lcm(round(windowing.granule / resolution), self._pooling) // self._pooling
        self._skipped = math.ceil(windowing.context / self.step - 1e-6)
        spare = (windowing.window - windowing.ahead) / self.step - self._skipped
        self._cells = max(1, int(spare + 1e-6) // granule) * granule
        self.context = max(windowing.context, windowing.ahead, windowing.window / 2)
        self.identity = f"cells 1 of {model.identity()}"
        self.describer: Describer = self

    def pieces(self, rate: int) -> tuple[float, float]:
        return self._model.windowing.window, self._cells * self.step

    def describe(self, piece: Piece) -> np.ndarray:
        cells = self._pooled(self._model.embed_waveform(piece.waveform, piece.rate).values)
        if not (np.abs(cells) <= np.finfo(np.float16).max).all():
            raise MilsedError("the model gives values that are NaN or beyond ±65,504")
        return piece.own(cells, self._skipped, self._cells)[:, None].astype("<f2")

    def views(self, sound: Sound) -> Views:
        model = self._model
        part = sound.around(int(model.windowing.window * sound.rate))
        frames = model.embed_waveform(part.waveform, part.rate).values
        first, stop = (at / part.rate / model.resolution for at in (part.start, part.stop))
        cells = self._pooled(frames[min(int(first), len(frames) - 1) : math.ceil(stop)])
        return Views(cells, np.ones(len(cells)))

    def _pooled(self, frames: np.ndarray) -> np.ndarray:
        whole = np.pad(frames, ((0, -len(frames) % self._pooling), (0, 0)), "edge")
        return np.asarray(whole.reshape(-1, self._pooling, frames.shape[1]).mean(axis=1))
