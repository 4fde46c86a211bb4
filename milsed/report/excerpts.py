"""Short stretches of audio with all that is known about them, and which are worth hearing."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile

from milsed.audio import open_audio, resample
from milsed.detection.engine import Source, Waveform
from milsed.detection.scores import Scores
from milsed.errors import AudioError
from milsed.features.spectral import Spectral
from milsed.labels import Event, Labels
from milsed.recipes import schema

if TYPE_CHECKING:
    from milsed.models import Detector

EXCERPT_SECONDS = 12.0
LEAD_IN = 2.0
DISPLAY = schema.LogMel(
    kind="log-mel", rate=32000, n_fft=1024, frame=1024, hop=320, bands=96, lowest=40, highest=16000
)
SHOWN_DB = 70.0
MARKED_HZ = (250, 1000, 4000, 10000)


class Pick(NamedTuple):
    name: str
    start: float
    reason: str


@dataclass(frozen=True)
class Excerpt:
    """Times are the recording's. `truth` is None if the reference has no times."""

    name: str
    start: float
    audio: Waveform
    events: list[Event]
    truth: list[Event] | None
    scores: Scores | None

    @property
    def end(self) -> float:
        return self.start + len(self.audio.samples) / self.audio.rate

    @property
    def classes(self) -> list[str]:
        """Those that have an event here."""
        return sorted({event.label for event in [*self.events, *(self.truth or [])]})

    def spectrogram(self) -> np.ndarray:
        """(bands, frames) from 0 to 1, with the lowest band first."""
        levels = Spectral(DISPLAY)(*self.audio)
        return np.clip(1 + levels.T / SHOWN_DB, 0, 1)


def height_of(hertz: float) -> float:
    """Where a frequency lies on the spectrogram, from 0 at the bottom to 1."""
    low, high = 700 + DISPLAY.lowest, 700 + DISPLAY.highest
    return math.log((700 + hertz) / low) / math.log(high / low)


def cut_audio(source: Source, channel: int | None, start: float, end: float) -> Waveform:
    if isinstance(source, Waveform):
        samples, rate = source.samples[round(start * source.rate) :], source.rate
    else:
        with open_audio(source, channel=channel, start=start) as recording:
            blocks, rate = [], recording.rate
            for block in recording.blocks:
                blocks.append(block)
                if sum(map(len, blocks)) >= (end - start) * rate:
                    break
        samples = np.concatenate(blocks)
    if not len(samples):
        raise AudioError(f"the audio ends before {start:g} s")
    return Waveform(samples[: round((end - start) * rate)], rate)


def make_excerpt(
    name: str,
    source: Source,
    span: tuple[float, float],
    found: Labels,
    truth: Labels | None,
    detector: "Detector | None",
    channel: int | None,
) -> Excerpt:
    start, end = span
    audio, scores = cut_audio(source, channel, start, end), None
    if detector is not None:
        # On the grid of the whole recording's windows, so that these are the scores it got.
        windowing = detector.windowing
        grid = windowing.granule if windowing.is_local else windowing.hop
        first = max(0, math.floor((start - windowing.context) / grid)) * grid
        around = cut_audio(
            source,
            channel,
            first,
            end + windowing.window * (not windowing.is_local) + windowing.ahead,
        )
        scores = detector.scores({name: around})[name].shifted(first).between(start, end)

    def within(labels: Labels | None) -> list[Event] | None:
        if labels is None or labels.events is None or name not in labels.events:
            return None
        return [e for e in labels.events[name] if e.onset < end and e.offset > start]

    return Excerpt(name, start, audio, within(found) or [], within(truth), scores)


def playable(audio: Waveform) -> bytes:
    """An MP3 near full scale, since field recordings are often too quiet to hear."""
    samples = resample(audio.samples - audio.samples.mean(), audio.rate, DISPLAY.rate)
    encoded = io.BytesIO()
    peak = np.abs(samples).max(initial=0) or 1
    soundfile.write(encoded, 0.9 * samples / peak, DISPLAY.rate, format="MP3")
    return encoded.getvalue()


def worth_hearing(found: Labels, truth: Labels | None, most: int) -> list[Pick]:
    """Each class's surest events and its most doubtful, and the worst errors, in turns."""
    by_class = defaultdict(list)
    for name, events in (found.events or {}).items():
        for event in events:
            by_class[event.label].append((_strength(event), name, event))
    ranked = [sorted(by_class[label], key=lambda row: -row[0]) for label in sorted(by_class)]
    surest = _picks(_in_turns(ranked), "clear {}")
    doubtful = _picks(_in_turns(rows[: len(rows) // 2 : -1] for rows in ranked), "doubtful {}")
    queues = [surest, surest, doubtful]
    if truth is not None:
        false, missed = _unmatched(found, truth), _unmatched(truth, found)
        queues = [_picks(false, "false {}"), _picks(missed, "missed {}"), *queues]
    chosen: list[Pick] = []
    for pick in _in_turns(queues):
        if len(chosen) == most:
            break
        if not any(
            p.name == pick.name and abs(p.start - pick.start) < EXCERPT_SECONDS - LEAD_IN
            for p in chosen
        ):
            chosen.append(pick)
    return chosen


def _strength(event: Event) -> float:
    """Confidence, with length to break ties or to stand in for it."""
    return (event.confidence or 0) + 1e-4 * math.log1p(event.offset - event.onset)


def _in_turns(queues: Iterable[Iterable]) -> Iterator:
    return (item for item in chain.from_iterable(zip_longest(*queues)) if item is not None)


def _picks(rows: Iterable[tuple[float, str, Event]], reason: str) -> Iterator[Pick]:
    return (Pick(name, max(0.0, e.onset - LEAD_IN), reason.format(e.label)) for _, name, e in rows)


def _unmatched(these: Labels, others: Labels) -> Sequence[tuple[float, str, Event]]:
    """Events, strongest first, that nothing of their class on the other side overlaps."""
    rows = []
    for name in these.tags.keys() & others.tags.keys():
        untimed = [Event(0.0, 0.0, tag) for tag in sorted(these.tags[name])]
        for event in untimed if these.events is None else these.events[name]:
            is_matched = event.label in others.tags[name]
            if is_matched and these.events is not None and others.events is not None:
                is_matched = any(
                    o.label == event.label and o.onset <= event.offset and o.offset >= event.onset
                    for o in others.events[name]
                )
            if not is_matched:
                rows.append((_strength(event), name, event))
    return sorted(rows, key=lambda row: (-row[0], row[1]))
