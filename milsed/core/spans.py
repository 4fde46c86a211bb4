"""What is known of a recording: for each class, its state over stretches of time.

Tags, boxes, labelled windows, points and verdicts all come down to a list of spans, each laid
over those before it. Where none says anything, the class is absent.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple


class State(IntEnum):
    """In an order that makes the state of two sounds together the greater of theirs."""

    ABSENT = 0
    UNKNOWN = 1
    SOMEWHERE = 2  # present, at times that are not known
    THROUGHOUT = 3


class Span(NamedTuple):
    """By default it covers every class, and the whole recording. Times are in seconds.

    A span of THROUGHOUT is one event, and a point if it has no length.
    """

    state: State
    label: str | None = None
    start: float = 0.0
    end: float = math.inf

    @property
    def is_timed(self) -> bool:
        return self.start > 0 or self.end < math.inf

    @property
    def is_present(self) -> bool:
        return self.state >= State.SOMEWHERE

    @property
    def is_rejection(self) -> bool:
        """Whether it denies one class alone, as the verdict that a detection is wrong does."""
        return self.state == State.ABSENT and self.label is not None


def has_windows(spans: Sequence[Span]) -> bool:
    """Whether some stretch was listened to for every class."""
    return any(span.state == State.ABSENT and not span.is_rejection for span in spans)


def without_times(spans: Sequence[Span]) -> list[Span]:
    """The same recording, known by its tags alone. Rejections stay, or a tag would claim them."""
    tags = sorted({span.label for span in spans if span.is_present and span.label})
    unknown = [span for span in spans if span.state == State.UNKNOWN and not span.is_timed]
    if has_windows(spans):  # which tag what they cover
        unknown = [span for span in unknown if span.label]
    rejections = [span for span in spans if span.is_rejection]
    return [*unknown, *(Span(State.SOMEWHERE, tag) for tag in tags), *rejections]


def margins(spans: Sequence[Span]) -> list[Span]:
    """Whoever drew or approved a box saw where the sound ends: half its length to either side."""
    return [
        Span(State.ABSENT, None, max(0.0, s.start - half), s.end + half)
        for s in spans
        if s.is_present and s.is_timed
        for half in [(s.end - s.start) / 2]
    ]


def only_around_boxes(spans: Sequence[Span]) -> list[Span]:
    """For recordings of which only the boxed parts were listened to."""
    if Span(State.UNKNOWN) in spans:  # windows and verdicts say for themselves what was heard
        return list(spans)
    return [Span(State.UNKNOWN), *around, *spans] if (around := margins(spans)) else list(spans)
