"""How much of a recording is shown around an event, and in which band."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from milsed.drawing.excerpt import View
from milsed.models import Detector, Model
from milsed.models.ensemble import Ensemble
from milsed.recipes import schema
from milsed.report.candidates import Candidate

SCORES_SHOWN = 128  # of a model's frames
LENGTHS_SHOWN = 16  # of a class's usual event, where there is no model
FRAMES_SHOWN = 200  # transforms end to end, where there is no model
LEAST_FRAME = 128  # samples
LONGEST_FRAME = 0.04  # seconds
MARGIN = 0.2  # of a long event, at each end
SHORTEST_HEARD, LONGEST_AROUND, LONGEST = 0.25, 10.0, 120.0  # seconds


class Header(NamedTuple):
    rate: int
    seconds: float


class Stretch(NamedTuple):
    start: float
    end: float
    view: View

    @property
    def heard_seconds(self) -> float:
        return (self.end - self.start) * self.view.slowing


class Scale:
    """The model's time scale and band; or else the events' lengths and the recording's rate."""

    def __init__(self, detector: Detector | None, candidates: Iterable[Candidate]) -> None:
        self._detector = detector
        lengths = defaultdict(list)
        for each in (each for each in candidates if each.length):
            lengths[each.event.label].append(each.length)
        self._usual = {label: median(its) for label, its in lengths.items()}

    def stretch(self, pick: Candidate, header: Header) -> Stretch:
        if self._detector:
            around = SCORES_SHOWN * self._detector.resolution
        else:
            around = LENGTHS_SHOWN * self._usual.get(pick.event.label, LONGEST_AROUND)
        around = min(around, LONGEST_AROUND)
        view = self._view(header.rate, around)
        if pick.standing == "missed tag":
            around = LONGEST_AROUND
        around = max(around, SHORTEST_HEARD / view.slowing)
        seconds = min(max(around, (1 + 2 * MARGIN) * pick.length), LONGEST)
        start = pick.event.onset - max((seconds - pick.length) / 2, 0)
        if pick.event.offset > header.seconds:  # a compressed file's header can fall short
            return Stretch(max(start, 0), max(start, 0) + seconds, view)
        start = max(min(start, header.seconds - seconds), 0)
        return Stretch(start, min(start + seconds, header.seconds), view)

    def _view(self, rate: int, seconds: float) -> View:
        frame = max(min(seconds / FRAMES_SHOWN, LONGEST_FRAME), LEAST_FRAME / rate)
        if self._detector is None:
            return View(rate, 0, rate / 2, rate / 8, frame)
        highest, mel = min(self._detector.highest, rate / 2), _mel_of(self._detector)
        if mel and mel.lowest < highest:
            return View(min(rate, mel.rate), mel.lowest, highest, mel.knee, mel.frame / mel.rate)
        return View(min(rate, math.ceil(2 * highest)), 0, highest, highest / 4, frame)


def _mel_of(detector: Detector) -> schema.LogMel | schema.Mfcc | None:
    """The bands that it reads, if it states any. In an ensemble, the highest member's."""
    if isinstance(detector, Ensemble):
        return _mel_of(max(detector.members, key=lambda member: member.highest))
    features = detector.recipe.features if isinstance(detector, Model) else None
    while isinstance(features, schema.TrainedEmbedding):
        features = features.recipe.features
    return features if isinstance(features, schema.LogMel | schema.Mfcc) else None
