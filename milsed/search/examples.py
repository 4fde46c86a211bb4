"""The ways to say where an example is: a file, a span of one, a folder, or a table."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from milsed.audio import find_audio
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.storage import PathLike, path_for
from milsed.labels import Labels, match_names, read_labels
from milsed.labels.spelling import class_key
from milsed.labels.verdicts import agreed

UNNAMED = "match"
SPAN = re.compile(r"(?P<path>.+)@(?P<start>\d*\.?\d+)-(?P<end>\d*\.?\d+)", re.DOTALL)
TABLE_SUFFIXES = {".tsv", ".csv", ".txt", ".xlsx", ".json", ".jsonl", ".jams", ".rttm", ".textgrid"}


class Example(NamedTuple):
    """Without an `end`, it is the sound in the whole file."""

    path: str
    start: float = 0.0
    end: float | None = None

    def __str__(self) -> str:
        return self.path if self.end is None else f"{self.path}@{self.start:g}-{self.end:g}"


class Query(NamedTuple):
    label: str
    wanted: list[Example]
    unwanted: list[Example]


class _Row(NamedTuple):
    example: Example
    label: str | None = None
    is_wanted: bool = True


class ExampleReader:
    """A table's names are looked for in `folder`, or else among `searched` and beside the table.

    Attributes
    ----------
    inputs
        Every file that it has been pointed to.
    """

    def __init__(
        self,
        searched: Mapping[str, str],
        folder: PathLike | None,
        columns: Mapping[str, str] | None,
    ) -> None:
        self._recordings = searched if folder is None else find_audio(folder)
        self._columns = columns
        self.inputs: list[PathLike] = []

    def queries(self, examples: Any, counter_examples: Any, label: str | None) -> list[Query]:
        """One for each class. `label` names the examples that have none, and picks from tables."""
        if label is not None and not (label := label.strip()):
            raise MilsedError("the label is empty")
        rows = list(self._rows(examples))
        against = [row.example for row in self._rows(counter_examples) if row.is_wanted]
        self.inputs += [*(row.example.path for row in rows), *(e.path for e in against)]
        named = sorted({row.label for row in rows if row.label})
        default = label or (named[0] if len(named) == 1 else UNNAMED)
        queries = {class_key(default): Query(default, [], list(against))}
        for example, its_label, is_wanted in dict.fromkeys(rows):
            name = its_label or default
            if label is None or class_key(name) == class_key(label):
                query = queries.setdefault(class_key(name), Query(name, [], list(against)))
                (query.wanted if is_wanted else query.unwanted).append(example)
        if found := sorted(query for query in queries.values() if query.wanted):
            return found
        if label and named and class_key(label) not in map(class_key, named):
            raise MilsedError(f"no example is of {label!r}; the table has {some(named, 20)}")
        raise MilsedError("there is no example to search for; a table needs a box or a yes")

    def _rows(self, given: Any) -> Iterator[_Row]:
        if isinstance(given, tuple) and len(given) == 3 and not _is_path(given[1]):
            yield _Row(_span(os.fspath(given[0]), given[1], given[2]))
        elif isinstance(given, list | tuple):
            yield from (row for each in given for row in self._rows(each))
        elif not _is_path(given):
            yield from self._table(read_labels(given, columns=self._columns), "the table", Path())
        elif os.path.isdir(given):
            yield from (_Row(Example(path)) for path in find_audio(given).values())
        elif not os.path.exists(given):
            yield _Row(_written_span(os.fspath(given)))
        elif Path(given).suffix.lower() in TABLE_SUFFIXES:
            self.inputs.append(given)
            labels = read_labels(given, columns=self._columns)
            yield from self._table(labels, os.fspath(given), Path(given).parent)
        else:
            yield _Row(Example(os.fspath(given)))

    def _table(self, labels: Labels, table: str, folder: Path) -> Iterator[_Row]:
        if labels.events is None:
            raise MilsedError(f"{table} holds tags only, where the examples' times are expected")
        boxes = {name: [(*e[:3], True) for e in events] for name, events in labels.events.items()}
        for name, verdicts in labels.verdicts.items():
            boxes[name] += [(*v.place, False) for v in agreed(verdicts) if not v.correct]
        names = [name for name, its in boxes.items() if its]
        paths = {n: self._recordings[m] for n, m in match_names(names, self._recordings).items()}
        beside = {name: path_for(folder, name) for name in names if name not in paths}
        if missing := [name for name, path in beside.items() if not path.is_file()]:
            raise MilsedError(
                f"{table} names recordings that were not found: {some(missing, 3)}; "
                "give their folder with --examples-audio"
            )
        paths |= {name: str(path) for name, path in beside.items()}
        rows = [(name, *box) for name in names for box in boxes[name]]
        if points := [f"{name} at {start:g} s" for name, start, end, *_ in rows if start == end]:
            say(f"Left out, having no length ({len(points):,}): {some(points)}")
        for name, start, end, label, is_wanted in rows:
            if start < end:
                yield _Row(Example(paths[name], start, end), label, is_wanted)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _written_span(text: str) -> Example:
    if parts := SPAN.fullmatch(text):
        return _span(parts["path"], float(parts["start"]), float(parts["end"]))
    raise MilsedError(f"{text} does not exist; a span is in seconds, as in call.wav@1.5-2.25")


def _span(path: str, start: Any, end: Any) -> Example:
    try:
        example = Example(path, float(start), float(end))
    except TypeError, ValueError:
        raise MilsedError(f"{path}: a span is (file, start, end), in seconds") from None
    if not 0 <= example.start < float(end) < math.inf:
        raise MilsedError(f"{example}: a span must end after it starts, at 0 or later")
    return example
