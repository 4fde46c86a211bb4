"""Telling of live events while they go on.

Final scores lag by what the network looks ahead. So an event is announced as soon as a
recording that stopped now would hold it. The final scores later end or withdraw it.
"""

import itertools
import math
from typing import Literal, NamedTuple

from milsed.core.scores import Scores
from milsed.detection.live import Listener
from milsed.detection.scoring import Scoring
from milsed.labels.labels import Event
from milsed.labels.writing import event_record

Status = Literal["started", "ended", "withdrawn"]

# These share out a listener's two seconds, so they do not scale with the model.
PATIENCE_SECONDS = 0.5  # a call's first moments are often taken for another class
DEADLINE_SECONDS = 1.5  # a sound that swells can't wait for its peak


class Announcement(NamedTuple):
    """Each `id` is started once, and then either ended or withdrawn.

    Only an ended `event` is final. The others are as far as they had been heard.
    """

    status: Status
    id: int
    event: Event

    def record(self) -> dict[str, object]:
        """For a JSON line. Only an event that has ended has an offset there."""
        offset = {} if self.status == "ended" else {"offset": None}
        return {"status": self.status, "id": self.id} | event_record(self.event) | offset


class Announcer(Listener[Announcement]):
    """Announces each event when it starts and when it has ended.

    Examples
    --------
    ::

        for status, number, event in model.announcer(rate=48000).events(microphone_blocks):
            print(status, number, event.label)
    """

    uses_provisional_scores = True

    def __init__(self, detector: Scoring, rate: int, channel: int | None, hop: float) -> None:
        super().__init__(detector, rate, channel, hop)
        self._numbers = itertools.count(1)
        self._open: dict[int, Event] = {}  # as each was last seen

    def _report(self, finished: list[Event], provisional: Scores | None) -> list[Announcement]:
        unseen, told = dict(self._open), []
        for index, event in enumerate([*finished, *self._unfinished(provisional)]):
            number = _first_overlapping(unseen, event)
            if number is None:
                number = next(self._numbers)
                told.append(Announcement("started", number, event))
            unseen.pop(number, None)
            self._open[number] = event
            if index < len(finished):
                told.append(Announcement("ended", number, self._open.pop(number)))
        # Only final scores withdraw, or a sound near its threshold would come and go.
        final_until = provisional.edges[0] - self._decoder.delay if provisional else math.inf
        for number, event in unseen.items():
            if event.offset <= final_until:
                told.append(Announcement("withdrawn", number, self._open.pop(number)))
        return told

    def _unfinished(self, provisional: Scores | None) -> list[Event]:
        if provisional is None:
            return []
        latest_onset = provisional.edges[-1] - PATIENCE_SECONDS
        events = self._decoder.preview(provisional, DEADLINE_SECONDS)
        return [event for event in events if event.onset <= latest_onset]


def _first_overlapping(announced: dict[int, Event], event: Event) -> int | None:
    overlapping = [
        (other.onset, number)
        for number, other in announced.items()
        if other.label == event.label and other.onset < event.offset and event.onset < other.offset
    ]
    return min(overlapping)[1] if overlapping else None
