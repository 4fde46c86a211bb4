"""Reading a table's rows by the roles of their columns. Every error names the file and line."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from milsed.core.errors import MilsedError
from milsed.labels.cells import Row, shape
from milsed.labels.labels import MAX_CLASSES, MAX_SECONDS, Event, Labels
from milsed.labels.layout import Table, plain
from milsed.labels.spelling import class_key
from milsed.labels.values import answer, number, split_tags
from milsed.labels.verdicts import Verdict

TIME_ROLES = ("onset", "offset", "duration", "file_onset")
BLANK = ""  # the label of a box that has none, until `milsed.labels.blanks` settles it
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TYPED_UNIT = re.compile(r"(?<=\d)\s?(s|secs?|seconds)$")
_UNITS_ROW = re.compile(r"(s|secs?|seconds|k?hz|db|\W)*+")
_MILLISECONDS = re.compile(r".*(^|[\W_]|onset|offset|start|end|time)(ms|msecs?|milliseconds)\W*")


def checked_times(onset: float, offset: float) -> tuple[float, float]:
    """Raises ValueError with the reason if these cannot be an event's."""
    if onset < 0 or offset < 0:
        raise ValueError(f"a time is negative ({min(onset, offset):g})")
    if not (onset <= MAX_SECONDS and offset <= MAX_SECONDS):
        raise ValueError(f"a time is beyond {MAX_SECONDS:,.0f} s, or is not a number")
    if offset < onset:
        raise ValueError(f"the offset ({offset:g}) is before the onset ({onset:g})")
    return onset, offset


def checked_event(onset: float, offset: float, label: str, confidence: Any) -> Event:
    """As `checked_times`, with a label. A confidence that is no number is left out."""
    if not label:
        raise ValueError("the event has no label")
    is_number = isinstance(confidence, int | float) and math.isfinite(confidence)
    return Event(*checked_times(onset, offset), label, confidence if is_number else None)


def checked_verdict(event: Event, correct: str, corrected_label: str) -> Verdict:
    """Raises ValueError with the reason if these two cells say nothing clear of the event."""
    if not event.label:
        raise ValueError("the detection has no label")
    other, *more = split_tags(corrected_label) or [""]
    if more or "\n" in other:
        raise ValueError(f"the corrected label {corrected_label!r} should be one class")
    is_same = class_key(other) == class_key(event.label)
    is_right = answer(correct) if correct else is_same
    if other and is_right is not None and is_right != is_same:
        raise ValueError(
            f"{event.label!r} is marked {correct!r}, but its corrected label is {other!r}; "
            "change one of them"
        )
    return Verdict(*event, is_right, other if other and is_right is False else None)


def end_of(onset: float, duration: float) -> float:
    """Without the noise of a float's sum, so that 0.1 and 0.2 end at 0.3."""
    return round(onset + duration, 9) if duration else onset


class Cells:
    """One row, read by role."""

    __slots__ = "cells", "line", "roles", "table"

    def __init__(self, table: Table, row: Row, roles: Mapping[str, int], width: int) -> None:
        self.table, self.line, self.roles, self.cells = table, row.line, roles, row.cells
        if len(self.cells) > width:
            if table.delimiter != ";" or roles.get("label") != width - 1:
                raise self.error(
                    f"it has {len(self.cells)} cells where {width} are expected; join tags "
                    f"with ';', and put quotes around a cell that holds {table.delimiter!r}"
                )
            self.cells = [*self.cells[: width - 1], ";".join(self.cells[width - 1 :])]
        for text in (
            (self["filename"], self["label"]) if row.unclosed and table.delimiter != "\t" else ()
        ):
            if text in row.unclosed:
                raise self.error(f"a quotation mark is left open in {text!r}")

    def __getitem__(self, role: str) -> str:
        return self.at(self.roles.get(role))

    def at(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def error(self, reason: str) -> MilsedError:
        return MilsedError(f"{self.table.source}, line {self.line}: {reason}")

    def name(self, recording: str = "") -> str:
        """`recording` is what a table without a column of names describes."""
        name = self["filename"] if "filename" in self.roles else recording
        if not name:
            raise self.error("the file name is missing")
        return name

    def seconds(self, role: str) -> float:
        text = self[role]
        text, has_unit = (text, 0) if text[-1:].isdigit() else _TYPED_UNIT.subn("", text)
        if (value := number(text)) is None:
            raise self.error(f"the {role} is {self[role]!r}, which is not a number of seconds")
        header = self.table.header[self.roles[role]] if self.table.header else ""
        return value / 1000 if not has_unit and _is_in_milliseconds(header) else value

    @property
    def has_times(self) -> bool:
        """A row without any lists a file that has no events."""
        return bool(self["onset"] or self["offset"] or (self["duration"] and self["label"]))

    def times(self) -> tuple[float, float]:
        onset = self.seconds("onset")
        if "offset" in self.roles:
            offset = self.seconds("offset")
        else:
            offset = end_of(onset, self.seconds("duration"))
        if "file_onset" in self.roles and "filename" in self.roles and offset >= onset:
            start = self.seconds("file_onset")
            onset, offset = start, end_of(start, offset - onset)
        try:
            return checked_times(onset, offset)
        except ValueError as error:
            raise self.error(str(error)) from None

    def tags(self) -> list[str]:
        text, header = self["label"], self.table.header
        try:
            return list(_tags_in(text, header[self.roles["label"]] if text and header else ""))
        except ValueError as error:
            raise self.error(str(error)) from None

    def events(self, tags: Sequence[str] | None = None) -> list[Event]:
        """One for each of `tags`, which are the row's own by default."""
        if not (self.has_times or self["label"]):
            return []
        times, confidence = self.times(), number(self["confidence"])
        tags = self.tags() if tags is None else tags
        return [Event(*times, tag, confidence) for tag in tags or [BLANK]]


@lru_cache(64)
def _is_in_milliseconds(header: str) -> bool:
    return bool(_MILLISECONDS.fullmatch(header.lower()))


@lru_cache(MAX_CLASSES)
def _tags_in(text: str, header: str) -> tuple[str, ...]:
    tags = split_tags(text)
    if plain(header) == "eventlabels":  # DESED's
        tags = [part.strip() for tag in tags for part in tag.split(",") if part.strip()]
    if any("\n" in tag for tag in tags):
        raise ValueError("a label runs over several lines; join tags with ';'")
    return tuple(tags)


def cells_of(table: Table, roles: Mapping[str, int], width: int = 0) -> list[Cells]:
    """The rows of data, without captions, units and totals. `width` stands in for a header."""
    rows = [Cells(table, row, roles, width or len(table.header)) for row in table.rows]
    if rows and table.header and _are_units(rows[0]):
        del rows[0]
    if len(rows) > 1 and _are_totals(rows[-1], rows[-2]):
        del rows[-1]
    first = next((role for role, column in roles.items() if column == 0), None)
    if first == "filename":
        # Where names have extensions, a lone cell without one is a title or a remark.
        full = [row.cells[0] for row in rows if len(row.cells) > 1]
        if set(shape(full[:100])) == {"f"}:
            rows = [row for row in rows if len(row.cells) > 1 or shape(row.cells) == "f"]
    elif first != "label":
        rows = [row for row in rows if len(row.cells) > 1 or (first and shape(row.cells) == "n")]
    _refuse_unclear_thousands(rows)
    return rows


def _are_units(row: Cells) -> bool:
    has_content = plain(row["filename"] + row["label"])
    return not has_content and all(_UNITS_ROW.fullmatch(cell.lower()) for cell in row.cells)


def _are_totals(row: Cells, above: Cells) -> bool:
    """A recording or class may be called Total too, but not below one that has an extension."""
    word, *sums = filter(None, row.cells)
    could_be_name = row["filename"] and shape([above["filename"]]) != "f"
    is_data = could_be_name or row["label"] == word
    return plain(word) in ("total", "totals", "sum") and set(shape(sums)) <= {"n"} and not is_data


def time_roles(table: Table) -> dict[str, int]:
    roles = table.roles(*TIME_ROLES)
    if "onset" not in roles:  # beside a duration, an offset is the way into the recording
        roles["onset"] = roles.pop("offset")
    return roles


def events_of(rows: Iterable[Cells], recording: str) -> dict[str, list[Event]]:
    events: dict[str, list[Event]] = {}
    for row in rows:
        events.setdefault(row.name(recording), []).extend(row.events())
    return events


def tags_of(rows: Iterable[Cells]) -> dict[str, set[str]]:
    tags: dict[str, set[str]] = {}
    for row in rows:
        tags.setdefault(row.name(), set()).update(row.tags())
    return tags


def with_groups(labels: Labels, rows: Iterable[Cells], recording: str = "") -> Labels:
    for row in (row for row in rows if row["group"]):
        name = row.name(recording)
        if (group := labels.groups.setdefault(name, row["group"])) != row["group"]:
            raise row.error(f"{' '.join(name.splitlines())} is already in group {group!r}")
    return labels


def refuse_tags_joined_by_commas(labels: Labels, rows: Sequence[Cells]) -> None:
    classes = set(labels.classes)
    for label in sorted(label for label in classes if "," in label):
        if all(part and part.strip() in classes for part in label.split(",")):
            row = next(row for row in rows if label in row.tags())
            raise row.error(f"{label!r} could be one class or several; join tags with ';'")


def _refuse_unclear_thousands(rows: Sequence[Cells]) -> None:
    """Among times with decimal points, 1,234 may be thousands; so may 1.234 among commas."""
    roles = [role for role in TIME_ROLES if rows and role in rows[0].roles]
    if not any("," in row[role] for role in roles for row in rows):
        return
    times = [(row, row[role]) for row in rows for role in roles]
    marks = {max(".,", key=time.rfind) for _, time in times if "." in time or "," in time}
    if len(marks) > 1:
        doubtful = [(row, time) for row, time in times if _COULD_BE_THOUSANDS.fullmatch(time)]
        sure = {time for _, time in times} - {time for _, time in doubtful}
        decimal = "," if any(time.rfind(",") > time.rfind(".") for time in sure) else "."
        for row, time in (each for each in doubtful if decimal not in each[1]):
            raise row.error(f"{time} could be a fraction or thousands; write all times one way")
