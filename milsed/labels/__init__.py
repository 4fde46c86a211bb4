"""Tags and events: reading them as users save them, matching names, and writing them."""

from milsed.labels.class_folders import folder_labels
from milsed.labels.labels import EVENT_COLUMNS, Event, Labels
from milsed.labels.names import match_names
from milsed.labels.reading import read_each, read_labels
from milsed.labels.spelling import spelled_as

__all__ = [
    "EVENT_COLUMNS",
    "Event",
    "Labels",
    "folder_labels",
    "match_names",
    "read_each",
    "read_labels",
    "spelled_as",
]
