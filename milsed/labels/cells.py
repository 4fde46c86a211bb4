"""From text, a workbook or a frame to rows of trimmed cells, and the escaping that these need."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milsed.core import storage
from milsed.core.errors import MilsedError, NotText
from milsed.labels.names import split_name
from milsed.labels.values import escape_tag, is_number

DELIMITERS = "\t,;|"
_FORMULA = re.compile(r"'*[=+\-@]")


class NotLabels(MilsedError):
    """A file is in no format of labels. In a folder of tables it is passed over."""


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    unclosed: tuple[str, ...] = ()  # those that start with a stray quotation mark


def escape_formula(text: str) -> str:
    """Keep a spreadsheet from running a name that starts like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_text(path: Path) -> str:
    try:
        return storage.read_text(path)
    except NotText as error:
        raise NotLabels(f"{error} or .xlsx") from None


def text_rows(text: str, delimiter: str, *, escaped: bool = False) -> Iterator[Row]:
    """The rows that hold anything, when `text` is split at `delimiter`.

    The csv module lets a stray quotation mark swallow the rows up to the next one. Here a
    mark opens a cell only if another closes it, with no row of the table between them.
    """
    bare = re.compile(f"[^{delimiter}\n]*")
    quoted = re.compile(f' *"((?:[^"]++|"")*+)"[^\\S\t\n]*(?=[{delimiter}\n])')
    text, start, line = text + "\n", 0, 1
    while start < len(text):
        end = text.index("\n", start)
        first_line = text[start:end]
        cells, unclosed = first_line.split(delimiter), []
        if '"' in first_line:
            cells, end = [], start - 1
            while not cells or text[end] != "\n":
                cell = quoted.match(text, end + 1)
                if cell and not _holds_rows(cell[1], len(cells), first_line, delimiter):
                    cells.append(cell[1].replace('""', '"'))
                else:
                    cell = bare.match(text, end + 1)
                    assert cell
                    cells.append(cell[0])
                    if cell[0].lstrip().startswith('"'):
                        unclosed.append(cell[0].strip())
                end = cell.end()
        if row := _trimmed(cells, escaped):
            yield Row(line, row, tuple(unclosed))
        start, line = end + 1, line + text.count("\n", start, end + 1)


def _holds_rows(cell: str, column: int, first_line: str, delimiter: str) -> bool:
    """Whether a later line of a quoted cell has a file name, or numbers, where its first has."""
    if "\n" not in cell or delimiter not in cell:
        return False
    own = shape(first_line.split(delimiter))
    for line in cell.split("\n")[1:]:
        shared = [a for a, b in zip(own, shape(line.split(delimiter)), strict=False) if a == b]
        is_full = delimiter == "\t" and len(shared) == len(own) > 2  # notes hold no tabs
        is_alike = "f" in shared or shared.count("n") > 1
        if is_full or (is_alike and line.count(delimiter) >= column):
            return True
    return False


def shape(cells: Iterable[str]) -> str:
    """A letter for each cell: n for a number, f for an audio file's name, t for other text."""
    return "".join(
        "n" if is_number(cell) else "f" if split_name(cell).suffix else "t"
        for cell in map(str.strip, cells)
    )


def sheet_rows(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet of a workbook."""
    import openpyxl

    sheets = []
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # or one far cell, merely coloured, makes billions
                texts = ([_shown(cell) for cell in cells] for cells in sheet.iter_rows())
                rows = (Row(line, _trimmed(cells, True)) for line, cells in enumerate(texts, 1))
                sheets.append([row for row in rows if row.cells])
    except zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError:
        raise NotLabels(f"{path} is not an .xlsx workbook") from None
    return sheets


def frame_rows(frame: Any) -> list[Row]:
    """The header and rows of a pandas frame."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def text(cell: Any) -> str:
        if isinstance(cell, list | set | tuple | np.ndarray):
            return ";".join(escape_tag(str(tag)) for tag in cell)
        return str(cell)

    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = (_trimmed(list(map(text, row)), False) for row in [frame.columns, *cells])
    return [Row(line, row) for line, row in enumerate(rows, 1) if row]


def _shown(cell: Any) -> str:
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # a class shown as 001
    return "" if cell.value is None else str(cell.value)


def _trimmed(cells: list[str], escaped: bool) -> list[str]:
    row = [unescape_formula(cell.strip()) if escaped else cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row
