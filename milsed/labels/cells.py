"""From a text or spreadsheet file to rows of trimmed cells, and the escaping that these need."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from milsed.errors import MilsedError

DELIMITERS = "\t,;|"
_FORMULA = re.compile(r"'*[=+\-@]")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end


def escape_formula(text: str) -> str:
    """Keep a spreadsheet from running a name that starts like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MilsedError(f"{path} is not UTF-8 text; save it as UTF-8 or .xlsx") from None


def text_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, when `text` is split at `delimiter`."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    escaped, line = path.suffix.lower() == ".csv", 1
    try:
        for cells in reader:
            if row := _trimmed(cells, escaped):
                yield Row(line, row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise MilsedError(f"{path}, line {line}: {error}") from None


def sheet_rows(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet of a workbook."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise MilsedError(f"{path} is not an .xlsx workbook") from None
    sheets = []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            texts = ([_shown(cell) for cell in cells] for cells in sheet.iter_rows())
            rows = (Row(line, _trimmed(cells, True)) for line, cells in enumerate(texts, 1))
            sheets.append([row for row in rows if row.cells])
    return sheets


def _shown(cell: Any) -> str:
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # a class shown as 001
    return "" if cell.value is None else str(cell.value)


def _trimmed(cells: list[str], escaped: bool) -> list[str]:
    row = [unescape_formula(cell.strip()) if escaped else cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row
