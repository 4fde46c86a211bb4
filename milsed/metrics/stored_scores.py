"""Reading the frame scores that `detect --scores` writes."""

import csv
from pathlib import Path

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.scores import Scores
from milsed.core.storage import PathLike, read_text


def read_scores(folder: PathLike) -> dict[str, Scores]:
    paths = sorted(Path(folder).rglob("[!.]*.tsv"))
    if not paths:
        raise MilsedError(f"{folder} holds no scores; `milsed detect --scores` writes them")
    found = {p.relative_to(folder).as_posix().removesuffix(".tsv"): _read(p) for p in paths}
    if len({tuple(scores.classes) for scores in found.values()}) > 1:
        raise MilsedError(f"the files in {folder} do not all have the same classes")
    return found


def _read(path: Path) -> Scores:
    header, *lines = read_text(path).split("\n")
    columns = next(csv.reader([header], delimiter="\t"), [])
    try:
        table = np.array([line.split("\t") for line in lines if line.strip()], float)
    except ValueError as error:
        raise MilsedError(f"{path}: {error}") from None
    if columns[:2] != ["onset", "offset"] or table.shape[1:] != (len(columns),):
        raise MilsedError(f"{path} should have the columns onset, offset and one per class")
    values = table[:, 2:]
    return Scores(values, np.append(table[:, 0], table[-1, 1]), values.max(axis=0), columns[2:])
