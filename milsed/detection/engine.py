"""Scoring many recordings, or one long one, on all cores and in flat memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, groupby, repeat
from typing import NamedTuple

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
BATCH_WINDOWS, BATCH_SAMPLES = 32, 1_500_000  # a batch ends at whichever it reaches first

Scorer = Callable[[Sequence[Waveform]], list[Scores]]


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


_Step = tuple[str, Window | _End | AudioError]  # each with its recording's name
_Outcome = tuple[str, Part | _End | AudioError]


def score_sources[Result](
    scorer: Scorer,
    windowing: Windowing,
    sources: Mapping[str, Source],
    channel: int | None,
    gather: Callable[[str, Iterator[Part]], Result],
) -> Iterator[tuple[str, Searched[Result] | AudioError]]:
    """Yield each name with what `gather` makes of its parts, or with why it can't be read."""
    if (shared := shares(sources)) is None:
        jobs = _thread_jobs(windowing, sources, channel)
        spared = _sparing_silence(scorer)
        scored = parallel_map(lambda steps: list(_scored(spared, steps)), jobs)
        yield from _gathered(gather, chain.from_iterable(scored))
        return
    from milsed.core.processes import Processes

    def search(job: Mapping[str, Source]) -> list[tuple[str, Searched[Result] | AudioError]]:
        steps = (step for item in job.items() for step in _steps(windowing, *item, channel))
        return list(_gathered(gather, _scored(_sparing_silence(scorer), steps)))

    with Processes(shared.processes) as processes:
        yield from chain.from_iterable(parallel_map(search, shared.jobs, processes=processes))


def _gathered[Result](
    gather: Callable[[str, Iterator[Part]], Result], outcomes: Iterable[_Outcome]
) -> Iterator[tuple[str, Searched[Result] | AudioError]]:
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
        return scorer([Waveform(np.zeros(samples, np.float32), rate)])[0]

    def score(sounds: Sequence[Waveform]) -> list[Scores]:
        has_sound = [samples[:64].any() or samples.any() for samples, _ in sounds]
        scores = iter(scorer(list(compress(sounds, has_sound))))
        return [
            next(scores) if is_heard else silence(len(samples), rate)
            for is_heard, (samples, rate) in zip(has_sound, sounds, strict=True)
        ]

    return score


def _parts(outcomes: Iterable[_Outcome], ends: list[_End]) -> Iterator[Part]:
    for _, outcome in outcomes:
        if isinstance(outcome, AudioError):
            raise outcome
        if isinstance(outcome, _End):
            ends.append(outcome)
        else:
            yield outcome


def _steps(windowing: Windowing, name: str, source: Source, channel: int | None) -> Iterator[_Step]:
    if isinstance(source, Waveform):
        yield from zip(repeat(name), Cutter(windowing, source.rate).cut([source.samples]))
        yield name, _End(source.rate, ())
        return
    try:
        with open_audio(source, channel=channel) as recording:
            yield from zip(repeat(name), Cutter(windowing, recording.rate).cut(recording.blocks))
        yield name, _End(recording.rate, recording.faults)
    except AudioError as error:
        yield name, error


def _thread_jobs(
    windowing: Windowing, sources: Mapping[str, Source], channel: int | None
) -> Iterator[Iterable[_Step]]:
    """A small file is one job. A large one is decoded here, and each window is a job."""
    files_fill_cores = len(sources) >= 2 * core_count()
    for name, source in sources.items():
        steps = _steps(windowing, name, source, channel)
        if files_fill_cores and isinstance(source, str) and file_size(source) <= SMALL_FILE_BYTES:
            yield steps
        else:
            for _, step in steps:  # the end goes with the last window, or it would idle a core
                is_last = isinstance(step, Window) and step.is_last
                yield [(name, step), *(steps if is_last else ())]


def _scored(scorer: Scorer, steps: Iterable[_Step]) -> Iterator[_Outcome]:
    for batch, sounds in _batches(steps):
        scores = iter(scorer(sounds))
        for name, step in batch:
            if isinstance(step, Window):
                final, _ = step.divide(next(scores))
                assert final is not None  # only a window that is still filling answers for nothing
                yield name, Part(final, step.is_last)
            else:
                yield name, step


def _batches(steps: Iterable[_Step]) -> Iterator[tuple[list[_Step], list[Waveform]]]:
    """Short recordings go through each stage together, which keeps that in the cache."""
    batch, sounds, samples = list[_Step](), list[Waveform](), 0
    for name, step in steps:
        batch.append((name, step))
        if isinstance(step, Window):
            sounds.append(Waveform(step.waveform, step.rate))
            samples += len(step.waveform)
        if len(sounds) >= BATCH_WINDOWS or samples >= BATCH_SAMPLES:
            yield batch, sounds
            batch, sounds, samples = [], [], 0
    yield batch, sounds
