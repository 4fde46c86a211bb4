"""One module for each format of labels. To add one, give it a place in `FORMATS`."""

from typing import Protocol

from milsed.labels.formats import (
    audacity,
    audioset,
    birdnet,
    class_columns,
    dcase,
    event_table,
    jams_file,
    json_records,
    label_studio,
    own_table,
    praat,
    raven,
    rttm,
    tag_table,
    verdict_table,
    windows,
)
from milsed.labels.labels import Labels
from milsed.labels.source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the source is meant to be in this format, even if it has mistakes."""

    def read(self, source: Source) -> Labels:
        """A box without a label is an event whose label is `milsed.labels.rows.BLANK`."""


TAG_FORMATS: list[Format] = [class_columns, tag_table]
# The first that recognises a source reads it. Those that are not tables come first, and
# each tool's tables come before the plain ones that they are a case of. Verdicts may be
# added to any table with a header.
FORMATS: list[Format] = [praat, jams_file, rttm, label_studio, json_records]
FORMATS += [audacity, audioset, verdict_table, birdnet, raven, dcase, windows, event_table]
FORMATS += TAG_FORMATS


def format_of(source: Source) -> Format:
    if own_table.recognises(source):  # the others would split it into cells just to look
        return own_table
    for format in FORMATS:
        if format.recognises(source):
            return format
    raise source.unrecognised(" ".join(source.table.header or source.table.rows[0].cells))
