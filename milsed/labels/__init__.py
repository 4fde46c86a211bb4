"""Tags and events: reading them as users save them, matching names, and writing them."""

from milsed.labels.labels import EVENT_COLUMNS, Event, Labels
from milsed.labels.names import match_names
from milsed.labels.reading import read_labels

__all__ = ["EVENT_COLUMNS", "Event", "Labels", "match_names", "read_labels"]
