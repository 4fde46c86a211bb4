"""What reviewers said of detections, and what stands where several spoke of one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

Place = tuple[float, float, str]  # onset, offset and class


class Verdict(NamedTuple):
    """A detection, and what a reviewer made of it.

    Attributes
    ----------
    correct
        None if the reviewer was unsure.
    corrected_label
        The class that a wrong detection really is, if that was said.
    """

    onset: float
    offset: float
    label: str
    confidence: float | None
    correct: bool | None
    corrected_label: str | None = None

    @property
    def place(self) -> Place:
        return self.onset, self.offset, self.label

    @property
    def classes(self) -> list[str]:
        return [self.label, self.corrected_label] if self.corrected_label else [self.label]


def agreed(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """One right or wrong for each detection of a recording, unless it was called both.

    A wrong one that was given two other classes is merely wrong.
    """
    standing = []
    for said in _firm_by_place(verdicts).values():
        if len({verdict.correct for verdict in said}) == 1:
            others = {verdict.corrected_label for verdict in said} - {None}
            other = others.pop() if len(others) == 1 else None
            standing.append(said[0]._replace(corrected_label=other))
    return standing


def disputed(verdicts: Iterable[Verdict]) -> list[Place]:
    """The detections of a recording that were called both right and wrong."""
    firm = _firm_by_place(verdicts)
    return [place for place, said in firm.items() if len({v.correct for v in said}) > 1]


def heard(verdicts: Iterable[Verdict]) -> dict[Place, float | None]:
    """The sounds that these verdicts say are there, with the confidence that each was given."""
    sounds = {}
    for verdict in verdicts:
        if verdict.correct:
            sounds[verdict.place] = verdict.confidence
        elif verdict.corrected_label:
            sounds.setdefault((verdict.onset, verdict.offset, verdict.corrected_label), None)
    return sounds


def _firm_by_place(verdicts: Iterable[Verdict]) -> dict[Place, list[Verdict]]:
    firm = defaultdict(list)
    for verdict in verdicts:
        if verdict.correct is not None:
            firm[verdict.place].append(verdict)
    return dict(sorted(firm.items()))
