"""One file or frame of labels, in the forms that the readers of each format ask for."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from milsed.core.errors import MilsedError
from milsed.labels.cells import DELIMITERS, NotLabels, Row, read_text, sheet_rows, text_rows
from milsed.labels.layout import Table, find_table
from milsed.labels.names import TableName

WORKBOOKS = (".xlsx", ".xlsm")
# What Raven, BirdNET and milsed add to the name of the one recording that a file describes.
_TOOL_SUFFIX = re.compile(r"(\.BirdNET\.[^/]*|(\.Table\.\d+)?(\.selections|\.labels)?)$", re.I)


class Source:
    """Each form is worked out once, when a reader first needs it.

    Attributes
    ----------
    recording
        What a file that names no recording describes: the one that it is named for.
    headers
        The names in it that `columns` could mean, once a reader has looked.
    """

    def __init__(
        self, path: Path, columns: Mapping[str, str], rows: list[Row] | None = None
    ) -> None:
        self.path, self.columns, self._rows = path, columns, rows
        self.suffix = path.suffix.lower()
        self.recording = TableName(_TOOL_SUFFIX.sub("", path.stem, count=1))
        self.headers: list[str] = []

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def text(self) -> str:
        return "" if self._rows is not None or self.suffix in WORKBOOKS else read_text(self.path)

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text, str(self))

    @cached_property
    def table(self) -> Table:
        """Raises NotLabels if there is neither a header nor a row that could be data."""
        if self._rows is not None or self.suffix in WORKBOOKS:
            sheets = sheet_rows(self.path) if self._rows is None else [self._rows]
            table, first = self._only_table(sheets), next(filter(None, sheets), [])[:1]
            opening = " ".join(cell for row in first for cell in row.cells)
        else:
            escaped, opening = self.suffix == ".csv", self.text.strip().partition("\n")[0]
            table = find_table(
                str(self),
                lambda delimiter: text_rows(self.text, delimiter, escaped=escaped),
                DELIMITERS,
                self.columns,
            )
        if table is None:
            raise self.unrecognised(opening) if opening else NotLabels(f"{self} is empty")
        self.headers = table.header
        return table

    def _only_table(self, sheets: list[list[Row]]) -> Table | None:
        def table_in(rows: list[Row]) -> Table | None:
            return find_table(str(self), lambda _: rows, "\t", self.columns)

        tables = [table for table in map(table_in, sheets) if table]
        tables = [table for table in tables if table.header] or tables
        if len(tables) > 1:
            raise MilsedError(f"{self} has {len(tables)} sheets of labels; it should have one")
        return tables[0] if tables else None

    def unrecognised(self, opening: str) -> NotLabels:
        return NotLabels(
            f"{self}: no columns of file names and labels are recognised in {opening[:80]!r}; "
            "use the header filename,labels or name yours with --column filename=HEADER "
            "--column label=HEADER"
        )


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise MilsedError(f"{place} is nested too deeply") from None
    except ValueError as error:
        raise MilsedError(f"{place} is not valid JSON: {error}") from None
