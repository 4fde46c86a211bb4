"""A small model that says when, with a backbone that says what."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milsed.audio import Waveform, resample
from milsed.core.scores import Scores
from milsed.features.embeddings import stored_backbone
from milsed.models.detector import SharedFeatures
from milsed.models.folder import GUIDE_FILE, Manifest, intact
from milsed.models.guide import Guide, guided
from milsed.models.model import Model

QUIET = 0.05  # a window in which no frame's scores sum to this is not worth embedding
FEWEST_HOPS = 40  # to a piece of a long recording, so that its margins cost little


class TwoStage(Model):
    """The backbone's windows overlap by about half, and lie on one grid from the start."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        self._guide = Guide.read(intact(folder, manifest, GUIDE_FILE))
        self._backbone = stored_backbone(self.recipe, folder)
        small, window = self.windowing, self._backbone.window
        self._hop = hop = max(1, math.floor(window / 2 / small.granule)) * small.granule
        back, ahead = (math.ceil((s + window) / hop + 1) for s in (small.context, small.ahead))
        hops = max(FEWEST_HOPS, 6 * (back + ahead))
        self.windowing = replace(
            small, window=hops * hop, context=back * hop, ahead=ahead * hop, granule=hop
        )

    def score_sharing(self, sounds: Sequence[Waveform], shared: SharedFeatures) -> list[Scores]:
        small = super().score_sharing(sounds, shared)
        return [self._guided(scores, *sound) for scores, sound in zip(small, sounds, strict=True)]

    def _guided(self, scores: Scores, waveform: np.ndarray, rate: int) -> Scores:
        backbone = self._backbone
        hop = min(self._hop, backbone.window)
        count = 1 + max(0, math.ceil((len(waveform) / rate - backbone.window) / hop))
        starts = hop * np.arange(count)
        is_sounding = scores.values.sum(axis=1) >= QUIET
        sounds = scores.centres[is_sounding].searchsorted([starts, starts + backbone.window])
        logits = np.tile(self._guide.bias, (count, 1))
        if len(wanted := np.flatnonzero(sounds[1] > sounds[0])):
            sound = resample(waveform, rate, backbone.rate)
            logits[wanted] = self._guide.logits(backbone.embed_at(sound, starts[wanted]))
        return guided(scores, starts + backbone.window / 2, logits, self.recipe.backbone)

    def __repr__(self) -> str:
        return f"<TwoStage {self.recipe.name}: {len(self.classes)} classes, in {self.folder}>"
