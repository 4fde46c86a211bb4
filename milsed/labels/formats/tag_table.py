"""A table of names and tags, with all of a file's tags in one cell, or a row for each."""

from milsed.core.errors import MilsedError
from milsed.labels.labels import Labels
from milsed.labels.rows import cells_of, refuse_tags_joined_by_commas, tags_of, with_groups
from milsed.labels.source import Source


def recognises(source: Source) -> bool:
    table = source.table
    if table.header:
        return bool(table.candidates["filename"])
    return table.opening[:1] == "f" and (len(table.opening) == 2 or table.delimiter == ";")


def read(source: Source) -> Labels:
    table = source.table
    if not table.header:
        return Labels(tags_of(cells_of(table, {"filename": 0, "label": 1}, 2)))
    roles = table.roles("filename", "label", "group")
    if "label" not in roles:
        raise table.no_labels()
    if table.candidates["onset"] or table.candidates["offset"]:
        raise (
            table.lacks("onset")
            or table.lacks("offset")
            or MilsedError(
                f"{source} needs both an onset and an offset column, or neither; it has "
                f"{table.listed}. Name them with --column onset=HEADER --column offset=HEADER"
            )
        )
    rows = cells_of(table, roles)
    labels = Labels(tags_of(rows))
    refuse_tags_joined_by_commas(labels, rows)
    return with_groups(labels, rows)
