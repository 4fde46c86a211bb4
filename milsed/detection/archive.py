"""Detection into files, which goes on where it stopped when it is run again.

Each finished recording is a line of the journal ``OUTPUT.partial``. The outputs are made
from it at the end, so an output that exists is whole.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from milsed.detection.engine import Part, decode, score_sources
from milsed.detection.score_files import score_path, written_to
from milsed.errors import AudioError, MilsedError
from milsed.labels.labels import Event
from milsed.labels.writing import FileResult, event_outputs, tag_delimiter, write_events, write_tags
from milsed.parallel import parallel_map
from milsed.progress import progress_bar, say
from milsed.storage import PathLike, digest, file_stamp, is_stream, refuse_to_overwrite

if TYPE_CHECKING:
    from milsed.models.detector import Detector

FILES_PER_CLUSTER_JOB = 64


@dataclass(frozen=True)
class _Search:
    detector: "Detector"
    channel: int | None
    scores: Path | None

    def run(self, paths: Mapping[str, str]) -> Iterator[tuple[str, FileResult | AudioError]]:
        scorer, windowing = self.detector.score_waveform, self.detector.windowing
        return score_sources(scorer, windowing, paths, self.channel, self._result)

    def _result(self, name: str, parts: Iterable[Part]) -> FileResult:
        if self.scores:
            parts = written_to(score_path(self.scores, name), parts)
        return decode(self.detector, name, parts)

    def __call__(self, paths: Mapping[str, str]) -> list[tuple[str, FileResult | AudioError]]:
        return list(self.run(paths))


def detect_to_files(
    detector: "Detector",
    paths: Mapping[str, str],
    output: PathLike,
    *,
    format: str | None,
    tags: PathLike | None,
    scores: PathLike | None,
    channel: int | None,
    scheduler: str | None,
) -> dict[str, str]:
    outputs = [*event_outputs(output, paths, format), tags]
    outputs += [score_path(scores, name) for name in paths] if scores else []
    refuse_to_overwrite(outputs, chain(paths.values(), detector.folder.rglob("*")))
    if tags:
        tag_delimiter(tags)  # a wrong extension is refused before the search, not after
    search = _Search(detector, channel, Path(scores).absolute() if scores else None)
    settings = f"{detector.identity()} {channel} {search.scores}"
    keys = {name: digest(settings, name, file_stamp(path)) for name, path in paths.items()}
    failures = {}
    with _Journal(output) as journal:
        left = {name: path for name, path in paths.items() if keys[name] not in journal}
        if len(left) < len(paths):
            say(f"Continuing: {len(paths) - len(left):,} of {len(paths):,} recordings are done")
        with progress_bar("Detecting", len(paths), "file", done=len(paths) - len(left)) as bar:
            for name, outcome in (
                _on_cluster(search, left, scheduler) if scheduler else search.run(left)
            ):
                if isinstance(outcome, AudioError):
                    failures[name] = str(outcome)
                    say(f"Skipped {outcome}")
                else:
                    journal.add(keys[name], outcome)
                bar.update()
        if len(failures) < len(paths):  # or an earlier result would give way to an empty one
            write_events(output, journal.results(keys.values()), format)
            if tags:
                write_tags(tags, journal.results(keys.values()))
    journal.path.unlink()
    return failures


def _on_cluster(
    search: _Search, paths: Mapping[str, str], scheduler: str
) -> Iterator[tuple[str, FileResult | AudioError]]:
    items = [(name, os.path.abspath(path)) for name, path in paths.items()]
    size = min(FILES_PER_CLUSTER_JOB, 1 + len(items) // FILES_PER_CLUSTER_JOB)
    jobs = (dict(items[at : at + size]) for at in range(0, len(items), size))
    return chain.from_iterable(parallel_map(search, jobs, scheduler=scheduler))


class _Journal:
    def __init__(self, output: PathLike) -> None:
        beside = Path(output).name if is_stream(output) else os.path.abspath(output)
        self.path = Path(f"{beside}.partial")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._offsets: dict[str, int] = {}

    def __enter__(self) -> "_Journal":
        self._file = self.path.open("a+b")
        self._file.seek(0)
        if not b'["'.startswith(self._file.peek()[:2]):
            self._file.close()
            raise MilsedError(f"{self.path} is in the way, and is not milsed's")
        end = 0
        for line in self._file:
            try:
                key, _ = self._parsed(line)
            except (ValueError, TypeError):
                break  # the line that was being written when the run stopped
            self._offsets[key], end = end, end + len(line)
        self._file.truncate(end)
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def add(self, key: str, result: FileResult) -> None:
        self._offsets[key] = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps([key, *result]).encode() + b"\n")
        self._file.flush()

    def results(self, keys: Iterable[str]) -> Iterator[FileResult]:
        for key in filter(self.__contains__, keys):
            self._file.seek(self._offsets[key])
            yield self._parsed(self._file.readline())[1]

    @staticmethod
    def _parsed(line: bytes) -> tuple[str, FileResult]:
        key, name, seconds, events, tags = json.loads(line if line.endswith(b"\n") else b"")
        return key, FileResult(name, seconds, [Event(*event) for event in events], tags)
