"""What is known about a set of recordings, whichever format it came from."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milsed.core.spans import Span, State, has_windows
from milsed.labels.names import match_names
from milsed.labels.verdicts import Verdict, agreed, disputed, heard

if TYPE_CHECKING:
    import pandas as pd

EVENT_COLUMNS = ["filename", "onset", "offset", "event_label"]
CLOCK_COLUMN = "clock_time"
MAX_SECONDS = 1e7
MAX_CLASSES = 10_000


class Event(NamedTuple):
    """One sound, with its times in seconds from the start of the recording."""

    onset: float
    offset: float
    label: str
    confidence: float | None = None


def in_layers(spans: Iterable[Span]) -> list[Span]:
    """Order spans so that none hides one that says more: a sound outranks its absence.

    But a rejection outranks a tag, which does not say that the sound is just there.
    """

    def layer(span: Span) -> int:
        if span.state == State.UNKNOWN:
            return 0 if span.end == math.inf else 2
        if span.state == State.ABSENT:
            return 4 if span.is_rejection else 1
        return 3 if span.state == State.SOMEWHERE else 5

    return sorted(dict.fromkeys(spans), key=layer)


def with_verdicts(known: Sequence[Span], verdicts: Sequence[Span]) -> list[Span]:
    """A rejection takes away a box of the same class and times, which is that very detection."""
    rejected = {span[1:] for span in verdicts if span.is_rejection}
    said = [span for span in verdicts if span != Span(State.UNKNOWN)]
    return in_layers([*(span for span in known if span[1:] not in rejected), *said])


def _unique(events: Iterable[Event]) -> list[Event]:
    return [event for _, event in sorted({event[:3]: event for event in events}.items())]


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
    verdicts
        For each file of a table of verdicts, all that were given, even if unsure or disputed.
        What they agree on is in the tags, the events and the spans too.
    """

    tags: dict[str, set[str]] = field(default_factory=dict)
    events: dict[str, list[Event]] | None = None
    groups: dict[str, str] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)
    verdicts: dict[str, list[Verdict]] = field(default_factory=dict)

    @classmethod
    def from_events(cls, events: Mapping[str, Iterable[Event]]) -> Labels:
        """Label files by their events. One listed twice counts once."""
        unique = {name: _unique(found) for name, found in events.items()}
        return cls({name: {e.label for e in found} for name, found in unique.items()}, unique)

    @classmethod
    def from_verdicts(
        cls,
        verdicts: Mapping[str, Iterable[Verdict]],
        spans: Mapping[str, list[Span]] | None = None,
    ) -> Labels:
        """Label files of which nothing is known but these verdicts, and any `spans`."""
        labels = cls.from_events({name: [] for name in verdicts})
        for name, said in verdicts.items():
            labels.spans[name] = [Span(State.UNKNOWN), *(spans or {}).get(name, [])]
            labels.verdicts[name] = list(said)
        labels.apply_verdicts()
        return labels

    def apply_verdicts(self) -> None:
        """Bring the tags, events and spans in line with the verdicts, after those have changed.

        A verdict overrules a box of the same class and times, which is that very detection.
        """
        for name, said in self.verdicts.items():
            self.verdicts[name] = list(dict.fromkeys(said))
            standing, doubted = agreed(said), disputed(said)
            rejected = [verdict.place for verdict in standing if not verdict.correct]
            denied = {*rejected, *doubted}
            sounds = {place: c for place, c in heard(standing).items() if place not in denied}
            void = (denied | heard(said).keys()) - sounds.keys()
            spans = [s for s in self.spans.get(name, []) if (*s[2:], s.label) not in void]
            windows = {(*span[2:], span.label) for span in spans if span.state == State.SOMEWHERE}
            for state, places in [
                (State.UNKNOWN, doubted),
                (State.ABSENT, rejected),
                (State.THROUGHOUT, [place for place in sounds if place not in windows]),
            ]:
                spans += [Span(state, label, onset, offset) for onset, offset, label in places]
            self.spans[name] = in_layers(spans)
            self.tags[name] = self.tags[name] | {label for _, _, label in sounds}
            if self.events is not None:
                kept = [event for event in self.events[name] if event[:3] not in void]
                kept += [Event(*place, confidence) for place, confidence in sounds.items()]
                self.events[name] = _unique(kept)
                self.tags[name] = {event.label for event in self.events[name]}

    def is_only_reviewed(self, name: str) -> bool:
        """Whether verdicts are all that is known of a file, so that its misses are unknown."""
        spans = self.spans.get(name, [])
        return name in self.verdicts and Span(State.UNKNOWN) in spans and not has_windows(spans)

    @property
    def classes(self) -> list[str]:
        return sorted(set().union(*self.tags.values()))

    def renamed(self, names: Mapping[str, str]) -> Labels:
        """Keep the files in `names`, under their new names, joining those that share one."""
        return self.joined([(self, names)])

    @classmethod
    def joined(cls, parts: Sequence[tuple[Labels, Mapping[str, str]]]) -> Labels:
        """As `renamed`, for several sources. The result has events if all of them do.

        Verdicts add to a file's tags or boxes, and make nothing unknown that those settle.
        """
        whole = cls()
        events: dict[str, list[Event]] = {}
        shared, known_throughout = set(), set()
        for part, names in parts:
            for old, new in names.items():
                if new in whole.tags:
                    shared.add(new)
                tags = whole.tags.setdefault(new, set())
                if not part.is_only_reviewed(old):  # or another verdict may yet take a tag back
                    tags.update(part.tags[old])
                if Span(State.UNKNOWN) not in part.spans.get(old, []):
                    known_throughout.add(new)
                if old in part.verdicts:
                    whole.verdicts.setdefault(new, []).extend(part.verdicts[old])
                if part.events is not None:
                    events.setdefault(new, []).extend(part.events[old])
                if old in part.groups:
                    whole.groups[new] = part.groups[old]
                if old in part.spans:
                    whole.spans.setdefault(new, []).extend(part.spans[old])
        for name in shared & whole.spans.keys():
            whole.spans[name] = in_layers(whole.spans[name])
        for name in known_throughout & whole.verdicts.keys():
            whole.spans[name] = [s for s in whole.spans[name] if s != Span(State.UNKNOWN)]
        if all(part.events is not None for part, _ in parts):
            whole.events = cls.from_events(events).events
        whole.apply_verdicts()
        return whole

    def named_as(self, names: Collection[str]) -> Labels:
        """Keep the files that are among `names`, spelled as they are there."""
        return self.renamed(match_names(self.tags, names))

    def spans_of(self, name: str) -> list[Span]:
        """All that is known of one file, whichever form it came in."""
        stated = self.spans.get(name, [])
        if self.events is None:
            tags = [] if self.is_only_reviewed(name) else sorted(self.tags[name])
            return in_layers([*(Span(State.SOMEWHERE, tag) for tag in tags), *stated])
        windowed = {span.label for span in stated if span.state == State.SOMEWHERE}
        boxes = [e for e in self.events[name] if e.label not in windowed]
        return in_layers([*(Span(State.THROUGHOUT, e.label, *e[:2]) for e in boxes), *stated])

    def event_table(self) -> pd.DataFrame:
        """One row per event: filename, onset, offset, event_label, confidence."""
        import pandas as pd

        rows = [(name, *event) for name, found in (self.events or {}).items() for event in found]
        table = pd.DataFrame(rows, columns=[*EVENT_COLUMNS, "confidence"])
        return table.astype({"onset": float, "offset": float, "confidence": float})

    def verdict_table(self) -> pd.DataFrame:
        """One row per verdict, with the columns of `event_table`, correct and corrected_label."""
        import pandas as pd

        words = {True: "yes", False: "no", None: "unsure"}
        rows = [
            (name, *verdict[:4], words[verdict.correct], verdict.corrected_label or "")
            for name, said in self.verdicts.items()
            for verdict in said
        ]
        columns = [*EVENT_COLUMNS, "confidence", "correct", "corrected_label"]
        table = pd.DataFrame(rows, columns=columns)
        return table.astype({"onset": float, "offset": float, "confidence": float})

    def tag_table(self, classes: Iterable[str] | None = None) -> pd.DataFrame:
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
