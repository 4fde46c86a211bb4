"""Writing frames as tables in which names stay text, and times state their zone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, atomic_file
from milsed.labels.cells import escape_formula

DELIMITERS = {".csv": ",", "": ",", ".tsv": "\t", ".txt": "\t"}


def delimiter_of(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in DELIMITERS:
        raise MilsedError(f"{path}: give a table the extension .csv or .tsv")
    return DELIMITERS[suffix]


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    delimiter, texts = delimiter_of(path), {}
    for header, column in table.items():
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            texts[header] = _each_once(column, pd.Timestamp.isoformat)
        elif pd.api.types.is_string_dtype(column) and Path(path).suffix.lower() == ".csv":
            texts[header] = _each_once(column, escape_formula)
    with atomic_file(path) as file:
        table.assign(**texts).to_csv(file, sep=delimiter, index=False, lineterminator="\n")


def _each_once(column: pd.Series, text_of: Callable[[Any], str]) -> pd.Categorical:
    codes, values = pd.factorize(column)
    return pd.Categorical.from_codes(codes, pd.Index(list(map(text_of, values)), dtype=object))
