"""A stretch of a searched recording, with the scores and events that it got."""

import math

from milsed.audio import Source, cut_audio
from milsed.core.scores import Scores
from milsed.detection.scoring import Scoring
from milsed.drawing.excerpt import Excerpt
from milsed.labels import Event, Labels


def make_excerpt(
    name: str,
    source: Source,
    span: tuple[float, float],
    found: Labels,
    truth: Labels | None,
    detector: Scoring,
    channel: int | None,
) -> Excerpt:
    start, end = span

    def within(labels: Labels | None) -> list[Event] | None:
        if labels is None or labels.events is None or name not in labels.events:
            return None
        return [e for e in labels.events[name] if e.onset < end and e.offset >= start]

    audio = cut_audio(source, channel, start, end)
    scores = scores_between(detector, source, channel, start, end)
    return Excerpt(name, start, audio, within(found) or [], within(truth), scores)


def scores_between(
    detector: Scoring, source: Source, channel: int | None, start: float, end: float
) -> Scores:
    """On the grid of the whole recording's windows, so that these are the scores it got."""
    windowing = detector.windowing
    grid = windowing.granule if windowing.is_local else windowing.hop
    first = max(0, math.floor((start - windowing.context) / grid)) * grid
    last = end + windowing.window * (not windowing.is_local) + windowing.ahead
    around = cut_audio(source, channel, first, last)
    return detector.scores({"excerpt": around})["excerpt"].shifted(first).between(start, end)
