"""Stored frame scores: a ``.tsv`` file for each recording, as sed_scores_eval reads them."""

import csv
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from milsed.core.storage import PathLike, path_for
from milsed.detection.engine import Part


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
