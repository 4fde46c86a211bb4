"""What is known about a set of recordings, whichever format it came from."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milsed.core.spans import Span, State
from milsed.labels.names import match_names

if TYPE_CHECKING:
    import pandas as pd

EVENT_COLUMNS = ["filename", "onset", "offset", "event_label"]
MAX_SECONDS = 1e7
MAX_CLASSES = 10_000


class Event(NamedTuple):
    """One sound, with its times in seconds from the start of the recording."""

    onset: float
    offset: float
    label: str
    confidence: float | None = None


def in_layers(spans: Iterable[Span]) -> list[Span]:
    """Order spans so that none hides one that says more: a sound outranks its absence."""

    def layer(span: Span) -> int:
        if span.state == State.UNKNOWN:
            return 0 if span.end == math.inf else 2
        return 1 if span.state == State.ABSENT else span.state + 1

    return sorted(dict.fromkeys(spans), key=layer)


@dataclass
class Labels:
    """Tags for every file, and events too where the source has times.

    Attributes
    ----------
    tags
        Each file's classes. An empty set means none of them.
    events
        Each file's events, or None if the source has only tags.
    groups
        The site or source recording of those files that have one.
    spans
        What tags and events can't say of some files, such as that a class is unknown there.
        Each is laid over the tags, the events and the spans before it.
    """

    tags: dict[str, set[str]] = field(default_factory=dict)
    events: dict[str, list[Event]] | None = None
    groups: dict[str, str] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)

    @classmethod
    def from_events(cls, events: Mapping[str, Iterable[Event]]) -> "Labels":
        """Label files by their events. One listed twice counts once."""
        unique = {
            name: [event for _, event in sorted({event[:3]: event for event in found}.items())]
            for name, found in events.items()
        }
        return cls({name: {e.label for e in found} for name, found in unique.items()}, unique)

    @property
    def classes(self) -> list[str]:
        return sorted(set().union(*self.tags.values()))

    def renamed(self, names: Mapping[str, str]) -> "Labels":
        """Keep the files in `names`, under their new names, joining those that share one."""
        return self.joined([(self, names)])

    @classmethod
    def joined(cls, parts: Sequence[tuple["Labels", Mapping[str, str]]]) -> "Labels":
        """As `renamed`, for several sources. The result has events if all of them do."""
        whole = cls()
        events: dict[str, list[Event]] = {}
        shared = set()
        for part, names in parts:
            for old, new in names.items():
                if new in whole.tags:
                    shared.add(new)
                whole.tags.setdefault(new, set()).update(part.tags[old])
                if part.events is not None:
                    events.setdefault(new, []).extend(part.events[old])
                if old in part.groups:
                    whole.groups[new] = part.groups[old]
                if old in part.spans:
                    whole.spans.setdefault(new, []).extend(part.spans[old])
        for name in shared & whole.spans.keys():
            whole.spans[name] = in_layers(whole.spans[name])
        if all(part.events is not None for part, _ in parts):
            whole.events = cls.from_events(events).events
        return whole

    def named_as(self, names: Collection[str]) -> "Labels":
        """Keep the files that are among `names`, spelled as they are there."""
        return self.renamed(match_names(self.tags, names))

    def spans_of(self, name: str) -> list[Span]:
        """All that is known of one file, whichever form it came in."""
        stated = self.spans.get(name, [])
        if self.events is None:
            return in_layers(
                [*(Span(State.SOMEWHERE, t) for t in sorted(self.tags[name])), *stated]
            )
        windowed = {span.label for span in stated if span.state == State.SOMEWHERE}
        boxes = [e for e in self.events[name] if e.label not in windowed]
        return in_layers([*(Span(State.THROUGHOUT, e.label, *e[:2]) for e in boxes), *stated])

    def event_table(self) -> "pd.DataFrame":
        """One row per event: filename, onset, offset, event_label, confidence."""
        import pandas as pd

        rows = [(name, *event) for name, found in (self.events or {}).items() for event in found]
        table = pd.DataFrame(rows, columns=[*EVENT_COLUMNS, "confidence"])
        return table.astype({"onset": float, "offset": float, "confidence": float})

    def tag_table(self, classes: Iterable[str] | None = None) -> "pd.DataFrame":
        """One row per file and one Boolean column per class."""
        import pandas as pd

        columns = self.classes if classes is None else list(classes)
        return pd.DataFrame(
            self.tag_matrix(columns), pd.Index(list(self.tags), name="filename"), columns
        )

    def tag_matrix(self, classes: Sequence[str]) -> np.ndarray:
        """Boolean (files, classes)."""
        column = {label: index for index, label in enumerate(classes)}
        matrix = np.zeros((len(self.tags), len(classes)), bool)
        for row, tags in enumerate(self.tags.values()):
            matrix[row, [column[tag] for tag in tags if tag in column]] = True
        return matrix
