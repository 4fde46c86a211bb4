"""A backbone's embeddings of whole recordings, in windows every `hop` seconds."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from milsed.audio import resample
from milsed.backbones.backbone import Backbone
from milsed.backbones.store import Piece, Store, Stored

HOPS_PER_WINDOW = 3  # in training and in searching, which so share their embeddings
WINDOWS_PER_PIECE = 16


class Embeddings(NamedTuple):
    """One recording's. The last window is the first to reach its end, and is filled with zeros.

    ``stored.read()`` gives float16 (windows, frames, size). `stored` also has the recording's
    `seconds`, `rate` and `faults`.
    """

    stored: Stored
    hop: float

    @property
    def starts(self) -> np.ndarray:
        return np.arange(len(self.stored)) * self.hop


class EmbeddingCache:
    """`root` is the folder of all caches, which `milsed.data.cache.cache_folder` gives."""

    def __init__(
        self, backbone: Backbone, hop: float, root: Path, *, channel: int | None = None
    ) -> None:
        if not 0 < hop <= backbone.window:
            raise ValueError(f"a hop of {hop} s does not suit a window of {backbone.window} s")
        self.backbone, self.hop = backbone, hop
        self.identity = f"{backbone.identity} every {hop:.9g} s"
        self._store = Store(self, root, channel)

    def embeddings(self, paths: Sequence[str]) -> tuple[dict[str, Embeddings], dict[str, str]]:
        """Those of each path, and a line on each path that can't be read."""
        stored, failures = self._store.fill(paths, "Embedding")
        return {path: Embeddings(entry, self.hop) for path, entry in stored.items()}, failures

    def pieces(self, rate: int) -> tuple[float, float]:
        step = WINDOWS_PER_PIECE * self.hop
        return step - self.hop + self.backbone.window, step

    def describe(self, piece: Piece) -> np.ndarray:
        backbone = self.backbone
        beyond_first = (len(piece.waveform) - 1) / piece.rate - backbone.window
        count = min(WINDOWS_PER_PIECE, 1 + max(0, math.ceil(beyond_first / self.hop)))
        waveform = resample(piece.waveform, piece.rate, backbone.rate)
        return backbone.embed_at(waveform, self.hop * np.arange(count)).astype("<f2")
