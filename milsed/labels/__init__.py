"""Tags, events and verdicts: reading them as users save them, matching names, and writing."""

from milsed.labels.class_folders import folder_labels
from milsed.labels.labels import EVENT_COLUMNS, Event, Labels
from milsed.labels.names import match_names
from milsed.labels.reading import read_each, read_labels
from milsed.labels.spelling import spelled_as
from milsed.labels.verdicts import Verdict

__all__ = [
    "EVENT_COLUMNS",
    "Event",
    "Labels",
    "Verdict",
    "folder_labels",
    "match_names",
    "read_each",
    "read_labels",
    "spelled_as",
]
