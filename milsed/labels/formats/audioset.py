"""AudioSet's lists: a video's id, the clip's place in it, and its classes. They give tags.

Google's own have the classes' ids. DCASE 2017's have their names, and then their ids.
"""

import re

from milsed.labels.cells import shape
from milsed.labels.labels import Labels
from milsed.labels.rows import cells_of
from milsed.labels.source import Source

VIDEO = re.compile(r"[\w-]{11}")
CLASS_ID = re.compile(r'"?(/[mtg]/\w+)')
# Names are joined with a bare comma; the commas within a name have a space after them.
NAME_SEPARATOR = re.compile(r",(?! )")


def recognises(source: Source) -> bool:
    return any(
        VIDEO.fullmatch(cells[0])
        and shape(cells[1:3]) == "nn"
        and any(map(CLASS_ID.match, cells[3:5]))
        for _, cells, _ in source.table.rows[:20]
    )


def read(source: Source) -> Labels:
    table, labels = source.table, Labels()
    roles = {"filename": 0, "onset": 1, "offset": 2, "label": 3}
    for row in cells_of(table, roles, max(len(row.cells) for row in table.rows)):
        if len(row.cells) == 1:  # a title
            continue
        if row.name().startswith("#"):
            raise row.error(f"a spreadsheet has turned the video's id into {row.name()!r}")
        if CLASS_ID.match(row["label"]):  # a spreadsheet may have split them into cells
            tags = CLASS_ID.findall(",".join(row.cells[3:]))
        else:
            tags = [tag.strip() for tag in NAME_SEPARATOR.split(row["label"]) if tag.strip()]
        start, end = row.times()
        labels.tags.setdefault(f"{row.name()}_{start:.3f}_{end:.3f}.wav", set()).update(tags)
    return labels
