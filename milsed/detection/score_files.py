"""Stored frame scores: a ``.tsv`` file for each recording, as sed_scores_eval reads them."""

import csv
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from milsed.detection.engine import Part
from milsed.detection.scores import Scores
from milsed.errors import MilsedError
from milsed.labels.cells import read_text
from milsed.storage import PathLike, path_for


def score_paths(folder: PathLike, names: Collection[str]) -> dict[str, Path]:
    """Each is named without the recording's extension, unless only that tells two apart."""
    stems = {name: os.path.splitext(name)[0] for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    chosen = {name: stem if uses[stem.casefold()] == 1 else name for name, stem in stems.items()}
    return {n: Path(os.path.realpath(path_for(folder, f"{s}.tsv"))) for n, s in chosen.items()}


def written_to(file: IO[str], parts: Iterable[Part]) -> Iterator[Part]:
    """Pass the parts on, and write their scores as they go by."""
    for count, part in enumerate(parts):
        scores = part.scores
        if not count:
            header = ["onset", "offset", *scores.classes]
            csv.writer(file, delimiter="\t", lineterminator="\n").writerow(header)
        rows = np.column_stack([scores.edges[:-1], scores.edges[1:], scores.values])
        np.savetxt(file, rows, ["%.6f"] * 2 + ["%.6g"] * len(scores.classes), "\t")
        yield part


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
