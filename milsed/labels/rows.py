"""From the rows of a table whose layout is known to tags or events."""

import re

from milsed.errors import MilsedError
from milsed.labels.cells import Row
from milsed.labels.labels import MAX_SECONDS, Event, Labels
from milsed.labels.layout import NUMBER, Layout, plain, tick
from milsed.labels.names import AUDIOSET_STEM, split_name

TAG_SEPARATOR = re.compile(r"(?<!\\);")
# AudioSet joins names with a bare comma; the commas within a name have a space after them.
AUDIOSET_SEPARATOR = re.compile(r",(?! )")
GROUPED_DIGITS = re.compile(
    r"\d{1,3}(([,. '\u00a0\u202f])\d{3})+(?!\2)[.,]\d+"
)  # 1,234.5 or 1.234,5
COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def parse_rows(source: str, layout: Layout, delimiter: str, recording: str) -> Labels:
    """`recording` names the audio of a table that has no filename column."""
    rows = [_Cells(source, row, layout, delimiter) for row in layout.rows]
    has_times = "onset" in layout.roles and not layout.is_audioset
    if has_times and (layout.header or not all(row.times_are_in_name() for row in rows)):
        events: dict[str, list[Event]] = {} if "filename" in layout.roles else {recording: []}
        for row in rows:
            events.setdefault(row.name(recording), []).extend(row.events())
        labels = Labels.from_events(events)
        _refuse_unclear_commas(rows)
    else:
        labels = Labels()
        for row in rows:
            labels.tags.setdefault(row.name(recording), set()).update(row.tags())
        if layout.header:
            _refuse_tags_joined_by_commas(labels, rows)
    for row in rows:
        if row["group"] and labels.groups.setdefault(row.name(""), row["group"]) != row["group"]:
            raise row.error(f"{row.name('')} is already in group {labels.groups[row.name('')]!r}")
    return labels


def checked_event(onset: float, offset: float, label: str, confidence: float | None) -> Event:
    """Raises ValueError with the reason if these cannot be an event's."""
    if not label:
        raise ValueError("the event has no label")
    if onset < 0 or offset < 0:
        raise ValueError(f"a time is negative ({min(onset, offset):g})")
    if not (onset <= MAX_SECONDS and offset <= MAX_SECONDS):
        raise ValueError(f"a time is beyond {MAX_SECONDS:,.0f} s, or is not a number")
    if offset < onset:
        raise ValueError(f"the offset ({offset:g}) is before the onset ({onset:g})")
    return Event(onset, offset, label, confidence)


def _refuse_unclear_commas(rows: list["_Cells"]) -> None:
    """Among times with decimal points, 1,234 may be thousands, though elsewhere it is not."""
    times = [(row, row[role]) for row in rows for role in ("onset", "offset")]
    if any("." in time and "," not in time for _, time in times):
        for row, time in times:
            if COULD_BE_THOUSANDS.fullmatch(time):
                raise row.error(
                    f"{time} could be a fraction or thousands; write it without a comma"
                )


def _refuse_tags_joined_by_commas(labels: Labels, rows: list["_Cells"]) -> None:
    classes = set(labels.classes)
    for label in (label for label in classes if "," in label):
        if all(part.strip() in classes for part in label.split(",")):
            row = next(row for row in rows if label in row.tags())
            raise row.error(f"{label!r} could be one class or several; join tags with ';'")


class _Cells:
    """One row, read by role."""

    def __init__(self, source: str, row: Row, layout: Layout, delimiter: str) -> None:
        self.source, self.line, self.layout = source, row.line, layout
        self.cells = row.cells
        last = layout.width - 1
        if len(self.cells) > layout.width:
            if delimiter != ";" or layout.roles.get("label") != last or "onset" in layout.roles:
                raise self.error(
                    f"it has {len(self.cells)} cells where {layout.width} are expected; "
                    f"join tags with ';', and put quotes around a cell that holds {delimiter!r}"
                )
            self.cells = [*self.cells[:last], ";".join(self.cells[last:])]
        if any("\n" in self[role] for role in ("filename", "label")):
            raise self.error("a cell runs over several lines; is a quotation mark left open?")

    def __getitem__(self, role: str) -> str:
        return self._cell(self.layout.roles.get(role))

    def _cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""

    def error(self, reason: str) -> MilsedError:
        return MilsedError(f"{self.source}, line {self.line}: {reason}")

    def name(self, recording: str) -> str:
        if "filename" not in self.layout.roles:
            return recording
        if not self["filename"]:
            raise self.error("the file name is missing")
        if self.layout.is_audioset:
            start, end = self.number("onset"), self.number("offset")
            return f"{self['filename']}_{start:.3f}_{end:.3f}.wav"
        return self["filename"]

    def number(self, role: str) -> float:
        text = self[role]
        if grouped := GROUPED_DIGITS.fullmatch(text):
            text = text.replace(grouped[2], "")
        if not NUMBER.fullmatch(text):
            raise self.error(f"the {role} is {text!r}, which is not a number of seconds")
        return float(text.replace(",", "."))

    def times_are_in_name(self) -> bool:
        """DCASE 2017's weak rows give the clip's place in its video, as its name does."""
        if not (self["onset"] or self["offset"]):
            return True
        place = AUDIOSET_STEM.fullmatch(split_name(self["filename"]).stem)
        times = self.number("onset"), self.number("offset")
        return place is not None and tuple(map(float, place.groups())) == times

    def tags(self) -> list[str]:
        layout, text = self.layout, self["label"]
        if layout.class_columns:
            return [c for c, i in layout.class_columns.items() if tick(self._cell(i))]
        if layout.is_audioset:
            parts = AUDIOSET_SEPARATOR.split(text)
        elif layout.header and plain(layout.header[layout.roles["label"]]) == "eventlabels":
            parts = re.split("[,;]", text)
        else:
            parts = [part.replace("\\;", ";") for part in TAG_SEPARATOR.split(text)]
        return [part.strip() for part in parts if part.strip()]

    def events(self) -> list[Event]:
        if not (self["onset"] or self["offset"] or self["label"]):
            return []
        onset, offset = self.number("onset"), self.number("offset")
        if self["file_onset"] and self["filename"]:
            onset, offset = (
                self.number("file_onset"),
                round(self.number("file_onset") + offset - onset, 9),
            )
        if onset == offset == 0:  # how DCASE 2017 lists a file without events
            return []
        confidence = self.number("confidence") if NUMBER.fullmatch(self["confidence"]) else None
        try:
            return [checked_event(onset, offset, self["label"], confidence)]
        except ValueError as error:
            raise self.error(str(error)) from None
