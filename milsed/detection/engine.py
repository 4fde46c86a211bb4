"""Scoring many recordings, or one long one, on all cores and in flat memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import call
from typing import Any, NamedTuple

import numpy as np

from milsed.audio import Source, Waveform, open_audio
from milsed.audio.faults import Fault
from milsed.core.errors import AudioError
from milsed.core.parallel import core_count, parallel_map
from milsed.core.scores import Scores
from milsed.core.storage import file_size
from milsed.detection.scoring import Scoring
from milsed.detection.sharing import shares
from milsed.detection.windows import Cutter, Window, Windowing
from milsed.labels.writing import FileResult

SMALL_FILE_BYTES = 4 << 20


Scorer = Callable[[np.ndarray, int], Scores]


class Part(NamedTuple):
    """The next scores of one recording."""

    scores: Scores
    is_last: bool


class Searched[Result](NamedTuple):
    """What came of one recording, with its sample rate and what was wrong with its file."""

    result: Result
    rate: int
    faults: Sequence[Fault]


class _End(NamedTuple):
    rate: int
    faults: Sequence[Fault]


_Step = Window | _End | AudioError
_Outcome = tuple[str, Part | _End | AudioError]


def score_window(scorer: Scorer, window: Window) -> Part:
    scores, _ = window.divide(scorer(window.waveform, window.rate))
    assert scores is not None  # only a window that is still filling answers for nothing
    return Part(scores, window.is_last)


def score_sources[Result](
    scorer: Scorer,
    windowing: Windowing,
    sources: Mapping[str, Source],
    channel: int | None,
    gather: Callable[[str, Iterator[Part]], Result],
) -> Iterator[tuple[str, Searched[Result] | AudioError]]:
    """Yield each name with what `gather` makes of its parts, or with why it can't be read."""
    search = partial(_searched, scorer, windowing, channel, gather)
    if (shared := shares(sources)) is None:
        yield from search(parallel_map, sources)
        return
    from milsed.core.processes import Processes

    with Processes(shared.processes) as processes:
        found = parallel_map(lambda job: list(search(map, job)), shared.jobs, processes=processes)
        yield from chain.from_iterable(found)


def _searched[Result](
    scorer: Scorer,
    windowing: Windowing,
    channel: int | None,
    gather: Callable[[str, Iterator[Part]], Result],
    mapped: Callable[[Any, Any], Iterable[list[_Outcome]]],
    sources: Mapping[str, Source],
) -> Iterator[tuple[str, Searched[Result] | AudioError]]:
    jobs = _jobs(_sparing_silence(scorer), windowing, sources, channel)
    outcomes = chain.from_iterable(mapped(call, jobs))
    for name, its_outcomes in groupby(outcomes, lambda outcome: outcome[0]):
        ends: list[_End] = []
        try:
            result = gather(name, _parts(its_outcomes, ends))
            yield name, Searched(result, *ends[0])
        except AudioError as error:
            yield name, error


def decode(detector: Scoring, name: str, parts: Iterable[Part]) -> FileResult:
    decoder, events, seconds = detector.decoder(), [], 0.0
    for scores, is_last in parts:
        events += decoder.push(scores, is_last=is_last)
        seconds = float(scores.edges[-1])
    tags = [detector.classes[column] for column in np.flatnonzero(decoder.tags)]
    return FileResult(name, seconds, sorted(events), tags)


def join(_: str, parts: Iterable[Part]) -> Scores:
    return Scores.join([part.scores for part in parts])


def _sparing_silence(scorer: Scorer) -> Scorer:
    """Score a window of zeros only once, since a triggered recording has hours of them."""

    @lru_cache(8)
    def silence(samples: int, rate: int) -> Scores:
        return scorer(np.zeros(samples, np.float32), rate)

    def score(waveform: np.ndarray, rate: int) -> Scores:
        has_sound = waveform[:64].any() or waveform.any()
        return scorer(waveform, rate) if has_sound else silence(len(waveform), rate)

    return score


def _parts(outcomes: Iterable[_Outcome], ends: list[_End]) -> Iterator[Part]:
    for _, outcome in outcomes:
        if isinstance(outcome, AudioError):
            raise outcome
        if isinstance(outcome, _End):
            ends.append(outcome)
        else:
            yield outcome


def _jobs(
    scorer: Scorer, windowing: Windowing, sources: Mapping[str, Source], channel: int | None
) -> Iterator[Callable[[], list[_Outcome]]]:
    """A small file is one job. A large one is decoded here, and each window is a job."""

    def windows(source: Source) -> Iterator[_Step]:
        if isinstance(source, Waveform):
            yield from Cutter(windowing, source.rate).cut([source.samples])
            yield _End(source.rate, ())
            return
        try:
            with open_audio(source, channel=channel) as recording:
                yield from Cutter(windowing, recording.rate).cut(recording.blocks)
            yield _End(recording.rate, recording.faults)
        except AudioError as error:
            yield error

    def score(name: str, cut: Iterable[_Step]) -> list[_Outcome]:
        return [(name, score_window(scorer, w) if isinstance(w, Window) else w) for w in cut]

    files_fill_cores = len(sources) >= 2 * core_count()
    for name, source in sources.items():
        if files_fill_cores and isinstance(source, str) and file_size(source) <= SMALL_FILE_BYTES:
            yield partial(score, name, windows(source))
        else:
            steps = windows(source)
            for step in steps:  # the end goes with the last window, or it would idle a core
                is_last = isinstance(step, Window) and step.is_last
                yield partial(score, name, [step, *steps] if is_last else [step])
