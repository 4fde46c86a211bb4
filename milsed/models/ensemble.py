"""Several models that detect as one. They may differ in features and frame rate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from milsed.audio import Waveform
from milsed.core.scores import Scores
from milsed.core.storage import digest
from milsed.models.detector import Detector, SharedFeatures
from milsed.models.folder import (
    Manifest,
    Rule,
)

LEAST_SCORE = 1e-30  # keeps the logarithm finite


class Ensemble(Detector):
    def __init__(self, folder: Path, manifest: Manifest, members: Sequence[Detector]) -> None:
        super().__init__(folder, manifest)
        assert manifest.ensemble is not None
        self.members, self.rule = list(members), manifest.ensemble.rule
        self.weights = np.array(manifest.ensemble.weights, np.float32)
        self.resolution = min(member.resolution for member in members)
        self.windowing = min((m.windowing for m in members), key=lambda w: (w.window, -w.context))

    def score_sharing(self, sounds: Sequence[Waveform], shared: SharedFeatures) -> list[Scores]:
        by_member = [member.score_sharing(sounds, shared) for member in self.members]
        return list(map(self._combined, zip(*by_member, strict=True)))

    def _combined(self, each: Sequence[Scores]) -> Scores:
        if self.rule == "vote":
            each = [_votes(m, scores) for m, scores in zip(self.members, each, strict=True)]
        return combine(each, self.rule, self.weights)

    @property
    def highest(self) -> float:
        return max(member.highest for member in self.members)

    def identity(self) -> str:
        return digest(super().identity(), *(member.identity() for member in self.members))

    def __repr__(self) -> str:
        return f"<Ensemble: the {self.rule} of {len(self.members)} models, in {self.folder}>"


def combine(each: Sequence[Scores], rule: Rule, weights: np.ndarray) -> Scores:
    """The weighted mean on the finest member's frames: of votes, or of the scores' logarithms."""
    finest = max(each, key=lambda scores: len(scores.values))

    def mean(arrays: list[np.ndarray]) -> np.ndarray:
        if rule == "geometric-mean":
            arrays = [np.log(np.maximum(array, LEAST_SCORE)) for array in arrays]
        total = np.sum([w * array for w, array in zip(weights, arrays, strict=True)], axis=0)
        return np.asarray(np.exp(total) if rule == "geometric-mean" else total)

    values = mean([scores.on_frames_of(finest).values for scores in each])
    return Scores(values, finest.edges, mean([scores.pooled for scores in each]), finest.classes)


def _votes(member: Detector, scores: Scores) -> Scores:
    decoder = member.decoder()
    decoder.push(scores, is_last=True)
    return Scores(scores.values >= member.thresholds, scores.edges, decoder.tags, scores.classes)
