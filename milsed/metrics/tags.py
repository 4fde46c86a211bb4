"""Clip-level counts, from scikit-learn. Tags are Boolean arrays of shape (files, classes)."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import multilabel_confusion_matrix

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
    if not reference.shape[0]:
        return Counts(np.zeros((reference.shape[1], 3), int), np.zeros((0, 3), int))
    # With fewer than two columns, scikit-learn would take the task for a binary one.
    padded = [sparse.csr_array(tags, dtype=int, copy=True) for tags in (reference, estimate)]
    for tags in padded:
        tags.resize(tags.shape[0], tags.shape[1] + 2)

    def counted(samplewise: bool) -> np.ndarray:
        matrices = multilabel_confusion_matrix(*padded, samplewise=samplewise)
        return np.stack([matrices[:, 1, 1], matrices[:, 1].sum(1), matrices[:, :, 1].sum(1)], 1)

    return Counts(counted(samplewise=False)[:-2], counted(samplewise=True))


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
