"""A JAMS file, for one recording. Beats, chords and other such annotations are passed over."""

import re
from typing import Any

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.labels.cells import NotLabels
from milsed.labels.labels import Event, Labels
from milsed.labels.rows import BLANK, checked_event, checked_times, end_of
from milsed.labels.source import Source

# The first of these that the file has is read. The later ones may be a piece's parts or genre.
NAMESPACES = ["scaper|tag_(open|audioset|urbansound)", "segment_open", "tag_.*"]


def recognises(source: Source) -> bool:
    return source.suffix == ".jams"


def read(source: Source) -> Labels:
    import jams

    try:
        annotations = source.json["annotations"]
        present = sorted({annotation["namespace"] for annotation in annotations})
        kinds = ([name for name in present if re.fullmatch(kind, name)] for kind in NAMESPACES)
        wanted = next(filter(None, kinds), [])
        events = [
            _event(item)
            for annotation in annotations
            if annotation["namespace"] in wanted
            for item in jams.Annotation(annotation["namespace"], annotation["data"]).data
            if not (isinstance(item.value, dict) and item.value.get("role") == "background")
        ]
    except KeyError as error:
        raise MilsedError(f"{source} is not a valid JAMS file: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, jams.JamsError) as error:
        raise MilsedError(f"{source} is not a valid JAMS file: {error}") from None
    if present and not wanted:
        raise NotLabels(
            f"{source} has no annotation of events, only {some(list(map(repr, present)))}"
        )
    return Labels.from_events({source.recording: events})


def _event(item: Any) -> Event:
    value = item.value["label"] if isinstance(item.value, dict) else item.value
    times = item.time, end_of(item.time, item.duration)
    if label := "" if value is None else str(value).strip():
        return checked_event(*times, label, item.confidence)
    return Event(*checked_times(*times), BLANK)
