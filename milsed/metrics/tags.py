"""Clip-level counts. Tags are Boolean arrays of shape (files, classes)."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from milsed.metrics.counts import Counts


def sparse_tags(files: Iterable[Collection[str]], classes: Sequence[str]) -> sparse.csr_array:
    column = {label: index for index, label in enumerate(classes)}
    rows = [sorted(column[tag] for tag in tags) for tags in files]
    columns, starts = [at for row in rows for at in row], np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(
        (np.ones(len(columns), int), columns, starts), (len(rows), len(classes))
    )


def tag_counts(reference: Any, estimate: Any) -> Counts:
    """The arrays may be sparse, as many files of many classes need."""
    truth, guess = (sparse.csr_array(tags, dtype=int) for tags in (reference, estimate))
    parts = truth * guess, truth, guess
    return Counts(*(np.column_stack([part.sum(axis) for part in parts]) for axis in (0, 1)))


def tag_confusions(reference: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Rows are true classes and columns predicted ones, each with a last one for "nothing".

    A tag that is found counts on the diagonal. One that is missed is shared equally among
    the clip's false tags, or goes to "nothing" if there are none. False tags on a clip with
    no misses go in the last row. So each class's row sums to its number of clips.
    """
    missed, false = reference & ~estimate, estimate & ~reference
    rows = np.column_stack([missed, ~missed.any(axis=1) & false.any(axis=1)]).astype(float)
    columns = np.column_stack([false, ~false.any(axis=1)]).astype(float)
    shared = np.where(missed.any(axis=1), columns.sum(axis=1), 1)
    return rows.T @ (columns / shared[:, None]) + np.diag([*(reference & estimate).sum(axis=0), 0])
