"""Clip-level counts, from scikit-learn. Tags are Boolean arrays of shape (files, classes)."""

import numpy as np
from sklearn.metrics import multilabel_confusion_matrix

from milsed.metrics.counts import Counts


def tag_counts(reference: np.ndarray, estimate: np.ndarray) -> Counts:
    if not len(reference):
        return Counts(np.zeros((reference.shape[1], 3), int), np.zeros((0, 3), int))
    # With fewer than two columns, scikit-learn would take the task for a binary one.
    padded = [np.pad(tags, ((0, 0), (0, 2))) for tags in (reference, estimate)]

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
