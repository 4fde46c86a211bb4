"""Measuring a data set, from a sample of its recordings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from milsed.audio import cut_audio, open_audio, resample
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.spans import Span, State
from milsed.data import Dataset
from milsed.features.rise import band_rises, prominent_sounds, rise
from milsed.features.spectral import Spectral, band_corners
from milsed.planning.bands import mel_for

HEADERS_READ = 400
EXCERPTS = 60
EXCERPT_SAMPLES = 1 << 20
HOPS = (32, 64, 128, 256, 512, 1024, 2048, 4096)  # samples
COARSE_HOP = 512
CLEAR_DB = 30
MOST_FRAMES, FEWEST_FRAMES = 6000, 24
BAND_SHARE = 0.4  # of a sound's highest rise in dB, for a band to count as part of it


@dataclass(frozen=True)
class Survey:
    """Times are in seconds.

    Attributes
    ----------
    seconds
        Of all the recordings together.
    longest_bag
        The longest stretch that is only known to hold a sound somewhere.
    length, pause
        Of the typical sound, and between two: by the boxes if `is_boxed`, or else by what
        rises above the background.
    stretches, stretches_per_tag : (excerpts,)
        With brief pauses blurred: their typical length, and their number for each tag.
    highest, strongest
        The frequency, in Hz, that nearly all of the sounds stay under; and that their centres do.
    """

    rate: int
    highest_rate: int
    seconds: float
    longest_bag: float
    is_boxed: bool
    length: float
    pause: float
    stretches: np.ndarray
    stretches_per_tag: np.ndarray
    highest: float
    strongest: float


class _Look(NamedTuple):
    """What one excerpt shows at one hop."""

    rise: float
    length: float
    pause: float
    sounds: int
    highest: float
    strongest: float


def survey(dataset: Dataset, channel: int | None, longest: float) -> Survey:
    """Tagged recordings beyond `longest` seconds are not trained on, and so do not count."""
    clips = _spread(range(len(dataset)), HEADERS_READ)
    read = zip(clips, parallel_map(_header, [dataset.paths[clip] for clip in clips]), strict=True)
    headers = {clip: header for clip, header in read if isinstance(header, tuple)}
    if not headers:
        raise MilsedError(f"no clip can be read, such as {_header(dataset.paths[0])}")
    rate = median_low(rate for rate, _ in headers.values())
    present = [(clip, s) for clip in headers for s in dataset.known(clip) if s.is_present]
    bags = [min(s.end, headers[clip][1]) - s.start for clip, s in present if _is_bag(s)]
    lengths, pauses = _box_times(dataset)
    is_boxed = len(lengths) >= min(EXCERPTS, len(bags)) and len(lengths) > 0

    def looks_at(place: tuple[int, Span]) -> dict[int, _Look]:
        waveform = _excerpt(dataset.paths[place[0]], place[1], rate, channel)
        return {hop: _look(waveform, rate, hop) for hop in _hops(len(waveform))}

    places = _spread(present, EXCERPTS)
    looks = list(parallel_map(looks_at, places))
    # Faint sounds are measured at the hop where they stand out most, and clear ones at the
    # finest, which merges none.
    fine = max(HOPS, key=lambda hop: min(_median(looks, "rise", hop), CLEAR_DB))
    coarse = [its[min(COARSE_HOP, max(its))] for its in looks]
    tags = [max(1, dataset.tags[clip].sum()) for clip, _ in places]
    bands = [its[min(fine, max(its))][-2:] for its in looks]
    highest, strongest = np.percentile(
        np.array(bands or [(rate / 2, rate / 2)]), 95, axis=0
    ).tolist()
    length = float(np.median(lengths)) if is_boxed else _median(looks, "length", fine)
    pause = float(np.median(pauses)) if is_boxed and pauses else _median(looks, "pause", fine)
    return Survey(
        rate=rate,
        highest_rate=max(rate for rate, _ in headers.values()),
        seconds=float(np.mean([seconds for _, seconds in headers.values()])) * len(dataset),
        longest_bag=max((seconds for seconds in bags if seconds <= longest), default=0),
        is_boxed=is_boxed,
        length=length or HOPS[-1] / rate,
        pause=pause,
        stretches=np.array(lengths if is_boxed else [look.length for look in coarse]),
        stretches_per_tag=np.array([look.sounds for look in coarse]) / tags,
        highest=highest,
        strongest=strongest,
    )


def _is_bag(span: Span) -> bool:
    return span.state == State.SOMEWHERE


def _spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    return [items[n * len(items) // min(most, len(items))] for n in range(min(most, len(items)))]


def _header(path: str) -> tuple[int, float] | AudioError:
    try:
        with open_audio(path) as recording:
            return recording.rate, recording.seconds
    except AudioError as error:
        return error


def _box_times(dataset: Dataset) -> tuple[list[float], list[float]]:
    lengths, pauses = [], []
    for spans in dataset.spans.values():
        boxes = sorted(s for s in spans if s.state == State.THROUGHOUT)
        lengths += [box.end - box.start for box in boxes if box.end > box.start]
        pauses += [max(0.0, b.start - a.end) for a, b in pairwise(boxes) if a.label == b.label]
    return lengths, pauses


def _excerpt(path: str, span: Span, rate: int, channel: int | None) -> np.ndarray:
    """The start of a bag, or an event with background around it. Unreadable audio is silence."""
    size = span.end - span.start
    margin = 0 if _is_bag(span) else 4 * size or EXCERPT_SAMPLES / 16 / rate
    seconds = min(EXCERPT_SAMPLES / rate, size + 2 * margin)
    start = max(0.0, span.start - min(margin, seconds / 4))
    with suppress(AudioError):
        audio = cut_audio(path, channel, start, start + seconds)
        return resample(audio.samples, audio.rate, rate)
    return np.zeros(1, np.float32)


def _hops(samples: int) -> Iterator[int]:
    return (hop for hop in HOPS if hop == HOPS[0] or hop * FEWEST_FRAMES <= samples)


def _look(waveform: np.ndarray, rate: int, hop: int) -> _Look:
    settings = mel_for(rate, max(2 * hop, 128), hop, highest=0.47 * rate, most_bands=48)
    waveform = waveform[: MOST_FRAMES * hop]
    levels = Spectral(settings)(waveform if len(waveform) else np.zeros(1, np.float32), rate)
    curve, seconds = rise(levels), hop / rate
    if not (found := prominent_sounds(curve)):  # all event, or none
        return _Look(curve.max(), len(levels) * seconds, 0, 1, rate / 2, 0)
    lengths = np.sort([stop - start for start, stop, _ in found])
    # By time, not by number, or the crumbs of one long sound would outvote it.
    typical = lengths[np.cumsum(lengths).searchsorted(lengths.sum() / 2)]
    pause = np.median([b.start - a.stop for a, b in pairwise(found)] or [0])
    within = np.concatenate([np.arange(start, stop) for start, stop, _ in found])
    profile = 10 * np.log10(band_rises(levels)[within].mean(axis=0) + 1e-9)
    own = band_corners(settings)[2:][profile >= min(BAND_SHARE * profile.max(), profile.max())]
    return _Look(
        curve.max(), typical * seconds, pause * seconds, len(found), own[-1], np.median(own)
    )


def _median(looks: list[dict[int, _Look]], figure: str, hop: int) -> float:
    """An excerpt that is too short for this hop counts with its coarsest."""
    return float(np.median([getattr(its[min(hop, max(its))], figure) for its in looks] or [0]))
