"""What `find` gives: a ranked list of events, which says nothing of the rest of the audio."""

import csv
import json
from collections import Counter
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from milsed.core.outputs import claimed
from milsed.core.spans import only_around_boxes
from milsed.core.storage import PathLike, atomic_file
from milsed.labels import EVENT_COLUMNS, Event, Labels
from milsed.labels.cells import escape_formula
from milsed.labels.values import escape_tag
from milsed.labels.writing import event_format

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [*EVENT_COLUMNS, "confidence", "match_rank"]


@dataclass(frozen=True, repr=False)
class Matches:
    """Each class's matches, best first. Recordings without any are not listed.

    Attributes
    ----------
    failures
        For each recording that could not be read, or not all of it, a line that says why.
    """

    found: list[tuple[str, Event]]
    failures: dict[str, str]
    inputs: list[PathLike]

    @property
    def events(self) -> pd.DataFrame:
        """One row per match: filename, onset, offset, event_label, confidence, match_rank."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=COLUMNS)

    @property
    def labels(self) -> Labels:
        """Away from its matches a recording is unknown, since it may hold more of the sound."""
        events: dict[str, list[Event]] = {}
        for name, event in self.found:
            events.setdefault(name, []).append(event)
        labels = Labels.from_events(events)
        labels.spans = {name: only_around_boxes(labels.spans_of(name)) for name in events}
        return labels

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As .tsv, .csv or .jsonl."""
        with claimed(path, self.inputs, overwrite=overwrite):
            self.write(path)

    def write(self, path: PathLike) -> None:
        """As `save`, for a path that has been claimed."""
        format = event_format(path, None)
        with atomic_file(path) as file:
            if format == "jsonl":
                for row in self._rows():
                    record = dict(zip(COLUMNS, row, strict=True))
                    print(json.dumps(record, ensure_ascii=False), file=file)
            else:
                self._write_table(file, is_csv=format == "csv")

    def _write_table(self, file: IO[str], *, is_csv: bool) -> None:
        table = csv.writer(file, delimiter="," if is_csv else "\t", lineterminator="\n")
        escape = escape_formula if is_csv else str
        table.writerow(COLUMNS)
        for name, onset, offset, label, confidence, rank in self._rows():
            times = [f"{time:.6f}".removesuffix("000") for time in (onset, offset)]
            table.writerow([escape(name), *times, escape(escape_tag(label)), confidence, rank])

    def _rows(self) -> list[tuple[Any, ...]]:
        rows, counts = [], Counter[str]()
        for name, event in self.found:
            counts[event.label] += 1
            rows.append((name, *event, counts[event.label]))
        return rows

    def __len__(self) -> int:
        return len(self.found)

    def __repr__(self) -> str:
        return f"<Matches: {len(self):,} in {len({name for name, _ in self.found}):,} recordings>"

    def _repr_html_(self) -> str:
        return str(self.events.to_html(max_rows=20, index=False))
