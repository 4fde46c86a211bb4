"""The statements that all labels come down to: a class's state over a stretch of time."""

import math
from enum import IntEnum
from typing import NamedTuple


class State(IntEnum):
    UNKNOWN = 0
    ABSENT = 1
    SOMEWHERE = 2  # present, at times that are not known
    THROUGHOUT = 3


class Span(NamedTuple):
    """By default it covers every class, and the whole recording. Times are in seconds."""

    state: State
    label: str | None = None
    start: float = 0.0
    end: float = math.inf
