"""One event's picture and sound, with the scores and the other events around it."""

import io
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import matplotlib.image
import numpy as np

from milsed.audio import cut_audio
from milsed.core.errors import AudioError
from milsed.core.scores import Scores
from milsed.detection.excerpts import scores_between
from milsed.drawing.excerpt import COLUMNS, playable, spectrogram
from milsed.labels import Event, Labels
from milsed.models import Detector
from milsed.report.candidates import Candidate
from milsed.report.stretches import Stretch
from milsed.report.timelines import Timeline

JPEG_QUALITY = 65
MOST_LANES = 4
MOST_RIVALS = 3
LEAST_RIVAL_SCORE = 0.1


class Media:
    """Makes them for events of the recordings in `sources`."""

    def __init__(
        self,
        sources: Mapping[str, str],
        found: Labels,
        truth: Labels | None,
        detector: Detector | None,
        channel: int | None,
    ) -> None:
        self._sources, self._detector, self._channel = sources, detector, channel
        self._found, self._truth = (
            {name: Timeline(events.get(name, ())) for name in sources}
            for events in (found.events or {}, (truth and truth.events) or {})
        )

    def of(self, pick: Candidate, stretch: Stretch) -> dict[str, Any]:
        (start, end, view), source, event = stretch, self._sources[pick.name], pick.event
        audio = cut_audio(source, self._channel, start, end)
        seconds = len(audio.samples) / audio.rate
        end = start + seconds
        if event.onset > end + 1 / audio.rate:
            raise AudioError(f"{source}: it ends before the event at {event.onset:g} s")
        scores = None
        if self._detector:
            scores = scores_between(self._detector, source, self._channel, start, end)
        focus = (event.onset - start) / seconds, (event.offset - start) / seconds
        found, true = (each[pick.name].between(start, end) for each in (self._found, self._truth))
        labels = _nearest_classes(event, [*found, *true])
        return {
            "start": start,
            "end": end,
            "slowing": view.slowing,
            "marks": [(hertz, round(view.height_of(hertz), 4)) for hertz in view.marks()],
            "lanes": [
                {
                    "label": label,
                    "curve": _curve(scores, label),
                    "events": [(*e[:2], e.confidence) for e in found if e.label == label],
                    "truth": [e[:2] for e in true if e.label == label],
                }
                for label in labels[:MOST_LANES]
            ],
            "otherClasses": labels[MOST_LANES:],
            "rivals": _rivals(scores, event) if scores and pick.length else [],
            "picture": _jpeg(spectrogram(audio, view, focus if pick.length else (0, 1))),
            "sound": b64encode(playable(audio, view)).decode(),
        }


def _nearest_classes(event: Event, others: list[Event]) -> list[str]:
    others = sorted(others, key=lambda e: max(e.onset - event.offset, event.onset - e.offset))
    return list(dict.fromkeys(e.label for e in [event, *others]))


def _curve(scores: Scores | None, label: str) -> list[int]:
    """In hundredths, at even steps."""
    if scores is None or label not in scores.classes:
        return []
    values = scores.values[:, list(scores.classes).index(label)]
    times = np.linspace(scores.edges[0], scores.edges[-1], min(2 * len(values) + 1, COLUMNS))
    return np.round(100 * np.interp(times, scores.centres, values)).astype(int).tolist()


def _rivals(scores: Scores, event: Event) -> list[tuple[str, float]]:
    """The other classes that score highest during the event."""
    peaks = scores.between(event.onset, event.offset).values.max(axis=0)
    ranked = [(scores.classes[at], round(float(peaks[at]), 2)) for at in np.argsort(-peaks)]
    others = [each for each in ranked if each[0] != event.label and each[1] >= LEAST_RIVAL_SCORE]
    return others[:MOST_RIVALS]


def _jpeg(levels: np.ndarray) -> str:
    picture = io.BytesIO()
    style: dict[str, Any] = {"cmap": "magma", "vmin": 0, "vmax": 1, "origin": "lower"}
    options = {"quality": JPEG_QUALITY, "optimize": True}
    matplotlib.image.imsave(picture, levels, format="jpeg", pil_kwargs=options, **style)
    return b64encode(picture.getvalue()).decode()
