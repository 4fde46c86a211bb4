"""What a search needs of a model or an ensemble."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from milsed.audio import Source, Waveform
from milsed.core.scores import Scores
from milsed.detection.events import EventDecoder
from milsed.detection.windows import Windowing
from milsed.labels.writing import FileResult
from milsed.recipes.schema import Decision


class Scoring(Protocol):
    """`milsed.Detector` says what each member is."""

    classes: list[str]
    decision: Decision
    resolution: float
    windowing: Windowing

    @property
    def highest(self) -> float: ...
    @property
    def feature_rate(self) -> int | None: ...
    def score_waveform(self, waveform: np.ndarray, rate: int) -> Scores: ...
    def score_batch(self, sounds: Sequence[Waveform]) -> list[Scores]: ...
    def scores(
        self, audio: Mapping[str, Source], *, channel: int | None = None
    ) -> dict[str, Scores]: ...
    def decoder(self) -> EventDecoder: ...
    def placed(self, result: FileResult, rate: int, channel: int | None) -> FileResult: ...
    def files(self) -> list[Path]: ...
    def identity(self) -> str: ...
