"""Scoring many recordings, or one long one, on all cores and in flat memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, groupby
from operator import call
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from milsed.audio import open_audio
from milsed.detection.scores import Scores
from milsed.detection.windows import Cutter, Window, Windowing
from milsed.errors import AudioError
from milsed.labels.writing import FileResult
from milsed.parallel import core_count, parallel_map

if TYPE_CHECKING:
    from milsed.models.detector import Detector

SMALL_FILE_BYTES = 4 << 20


class Waveform(NamedTuple):
    samples: np.ndarray
    rate: int


Result = TypeVar("Result")
Source = str | Waveform
Scorer = Callable[[np.ndarray, int], Scores]


class Part(NamedTuple):
    """The next scores of one recording."""

    scores: Scores
    is_last: bool


_Outcome = tuple[str, Part | AudioError]


def score_window(scorer: Scorer, window: Window) -> Part:
    scores = scorer(window.waveform, window.rate)
    if window.start or not window.is_last:
        scores = scores.shifted(window.start).between(*window.keep)
    return Part(scores, window.is_last)


def score_sources(
    scorer: Scorer,
    windowing: Windowing,
    sources: Mapping[str, Source],
    channel: int | None,
    gather: Callable[[str, Iterator[Part]], Result],
) -> Iterator[tuple[str, Result | AudioError]]:
    """Yield each name with what `gather` makes of its parts, or with why it can't be read."""
    outcomes = chain.from_iterable(parallel_map(call, _jobs(scorer, windowing, sources, channel)))
    for name, its_outcomes in groupby(outcomes, lambda outcome: outcome[0]):
        try:
            yield name, gather(name, _parts(its_outcomes))
        except AudioError as error:
            yield name, error


def decode(detector: "Detector", name: str, parts: Iterable[Part]) -> FileResult:
    decoder, events, seconds = detector.decoder(), [], 0.0
    for scores, is_last in parts:
        events += decoder.push(scores, is_last=is_last)
        seconds = float(scores.edges[-1])
    tags = [detector.classes[column] for column in np.flatnonzero(decoder.tags)]
    return FileResult(name, seconds, sorted(events), tags)


def _parts(outcomes: Iterable[_Outcome]) -> Iterator[Part]:
    for _, outcome in outcomes:
        if isinstance(outcome, AudioError):
            raise outcome
        yield outcome


def _jobs(
    scorer: Scorer, windowing: Windowing, sources: Mapping[str, Source], channel: int | None
) -> Iterator[Callable[[], list[_Outcome]]]:
    """A small file is one job. A large one is decoded here, and each window is a job."""

    def windows(source: Source) -> Iterator[Window | AudioError]:
        if isinstance(source, Waveform):
            yield from Cutter(windowing, source.rate).cut([source.samples])
            return
        try:
            with open_audio(source, channel=channel) as recording:
                yield from Cutter(windowing, recording.rate).cut(recording.blocks)
        except AudioError as error:
            yield error

    def score(name: str, cut: Iterable[Window | AudioError]) -> list[_Outcome]:
        return [(name, w if isinstance(w, AudioError) else score_window(scorer, w)) for w in cut]

    files_fill_cores = len(sources) >= 2 * core_count()
    for name, source in sources.items():
        if files_fill_cores and _is_small_file(source):
            yield partial(score, name, windows(source))
        else:
            yield from (partial(score, name, [window]) for window in windows(source))


def _is_small_file(source: Source) -> bool:
    return (
        isinstance(source, str)
        and os.path.isfile(source)
        and os.path.getsize(source) <= SMALL_FILE_BYTES
    )
