"""Detection into files, which goes on where it stopped when it is run again.

Each finished recording is a line of the journal. The outputs are made from it at the end,
so an output that exists is whole.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from milsed.audio.clock import Clock
from milsed.core import __version__
from milsed.core.errors import AudioError
from milsed.core.outputs import check_outputs, locked
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar, say
from milsed.core.storage import PathLike, clear_drafts, digest, draft_file, file_stamp
from milsed.detection.engine import Part, Searched, decode, score_sources
from milsed.detection.journal import Journal, open_journal
from milsed.detection.notices import Notices
from milsed.detection.score_files import score_paths, written_to
from milsed.detection.scoring import Scoring
from milsed.labels.writing import FileResult, event_outputs, tag_delimiter, write_events, write_tags

FILES_PER_CLUSTER_JOB = 64

_Found = tuple[FileResult, Path | None]  # with the draft of its scores
_Outcome = tuple[str, Searched[_Found] | AudioError]


@dataclass(frozen=True)
class _Search:
    detector: Scoring
    channel: int | None
    paths: Mapping[str, str]
    scores: Mapping[str, Path]

    def only(self, names: list[str]) -> _Search:
        scores = {name: self.scores[name] for name in names if name in self.scores}
        return _Search(self.detector, self.channel, {n: self.paths[n] for n in names}, scores)

    def run(self) -> Iterator[_Outcome]:
        scorer, windowing = self.detector.score_batch, self.detector.windowing
        return score_sources(scorer, windowing, self.paths, self.channel, self._found)

    def _found(self, name: str, parts: Iterable[Part]) -> _Found:
        if name not in self.scores:
            return decode(self.detector, name, parts), None
        with draft_file(self.scores[name]) as file:
            return decode(self.detector, name, written_to(file, parts)), Path(file.name)


def detect_to_files(
    detector: Scoring,
    paths: Mapping[str, str],
    output: PathLike,
    *,
    format: str | None,
    tags: PathLike | None,
    scores: PathLike | None,
    channel: int | None,
    scheduler: str | None,
    overwrite: bool,
    clock: Clock,
) -> dict[str, str]:
    search = _Search(detector, channel, paths, score_paths(scores, paths) if scores else {})
    tables = [*event_outputs(output, paths, format, clock.is_asked_for), *([tags] if tags else [])]
    outputs = [*tables, *search.scores.values()]
    with locked(output, tags), open_journal(output) as journal:

        def check(files: list[PathLike]) -> None:
            others = [file for file in files if not journal.wrote(file)]
            check_outputs(others, [*paths.values(), *detector.files()], overwrite=overwrite)

        check(outputs)
        if tags:
            tag_delimiter(tags)  # a wrong extension is refused before the search, not after
        clock_time = clock.writer(paths)
        clear_drafts(outputs)
        notices = Notices(detector)
        keys = _search(search, journal, notices, scheduler)
        notices.finish()
        if keys:  # or an earlier result would give way to an empty one
            check(tables)  # again, since a search can take days
            write_events(output, journal.results(keys), format, journal.output_file, clock_time)
            if tags:
                write_tags(tags, journal.results(keys), journal.output_file)
    return notices.failures


def _search(
    search: _Search, journal: Journal, notices: Notices, scheduler: str | None
) -> list[str]:
    """Search what the journal lacks, and return the keys of all that it then has."""
    detector, paths, scores = search.detector, search.paths, search.scores
    settings = f"{__version__} {detector.identity()} {search.channel}"
    stamps = {name: digest(settings, name, file_stamp(path)) for name, path in paths.items()}

    def key(name: str) -> str:
        # A recording whose scores have gone, or are another run's by now, is not done.
        return digest(stamps[name], file_stamp(scores[name])) if scores else stamps[name]

    keys = {name: its_key for name in paths if (its_key := key(name)) in journal}
    if keys:
        say(f"Continuing: {len(keys):,} of {len(paths):,} recordings are done")
    for name, its_key in keys.items():
        notices.add(name, paths[name], journal[its_key])
    left = search.only([name for name in paths if name not in keys])
    with progress_bar("Detecting", len(paths), "file", done=len(keys)) as bar:
        for name, outcome in _on_cluster(left, scheduler) if scheduler else left.run():
            notices.add(name, paths[name], outcome)
            if not isinstance(outcome, AudioError):
                (result, draft), rate, faults = outcome
                if draft:
                    journal.publish(draft, scores[name])
                keys[name] = key(name)
                result = detector.placed(result, rate, search.channel)
                journal.add(keys[name], Searched(result, rate, faults))
            bar.update()
    return [keys[name] for name in paths if name in keys]


def _on_cluster(search: _Search, scheduler: str) -> Iterator[_Outcome]:
    paths = {name: os.path.abspath(path) for name, path in search.paths.items()}
    search, names = _Search(search.detector, search.channel, paths, search.scores), list(paths)
    size = min(FILES_PER_CLUSTER_JOB, 1 + len(names) // FILES_PER_CLUSTER_JOB)
    jobs = (search.only(names[at : at + size]) for at in range(0, len(names), size))
    return chain.from_iterable(parallel_map(_run_whole, jobs, scheduler=scheduler))


def _run_whole(search: _Search) -> list[_Outcome]:
    return list(search.run())
