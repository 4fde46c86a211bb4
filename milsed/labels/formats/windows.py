"""Labelled windows: a row for each stretch that was listened to, and a column for each class.

A class is somewhere in a window that has it ticked. Outside the windows nothing is known.
"""

from milsed.core.spans import Span, State
from milsed.labels.formats.class_columns import find_classes, ticked, ticked_tags
from milsed.labels.formats.dcase import are_weak
from milsed.labels.formats.event_table import timed_rows
from milsed.labels.labels import Event, Labels, in_layers
from milsed.labels.rows import time_roles, with_groups
from milsed.labels.source import Source


def recognises(source: Source) -> bool:
    table = source.table
    return table.has_times and not table.candidates["label"] and len(table.header) > 2


def read(source: Source) -> Labels:
    table = source.table
    roles = table.roles("filename", "group") | time_roles(table)
    rows = timed_rows(source, roles)
    classes = find_classes(table, roles, rows)
    if are_weak(rows):
        return ticked_tags(rows, classes)
    events: dict[str, list[Event]] = {}
    spans: dict[str, list[Span]] = {}
    for row in rows:
        name, times = row.name(source.recording), row.times()
        present, unknown = (ticked(row, classes, s) for s in (State.SOMEWHERE, State.UNKNOWN))
        events.setdefault(name, []).extend(Event(*times, label) for label in present)
        its_spans = spans.setdefault(name, [Span(State.UNKNOWN)])
        its_spans += [Span(State.ABSENT, None, *times)]
        its_spans += [Span(State.UNKNOWN, label, *times) for label in unknown]
        its_spans += [Span(State.SOMEWHERE, label, *times) for label in present]
    labels = Labels.from_events(events)
    labels.spans = {name: in_layers(its_spans) for name, its_spans in spans.items()}
    return with_groups(labels, rows, source.recording)
