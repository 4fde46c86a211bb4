"""Likeness between embeddings, by what sets them apart from the archive's usual sound.

Each is put through a square root, scaled to unit length, and centred on the archive's mean.
Then the directions in which the archive varies most, such as site and weather, are shrunk.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from milsed.backbones.store import Stored
from milsed.core.vectors import signed_root, unit

SAMPLED_CELLS = 4096
MOST_DIRECTIONS = 24
SHRINKAGE = 30  # a direction is halved in power if it has this many times the mean variance
PRIOR_CELLS = 2  # or in a tiny archive the sound itself would be the mean


class Whitening:
    def __init__(self, entries: Iterable[Stored]) -> None:
        sample = unit(signed_root(_sample(list(entries))))
        self._mean = sample.sum(axis=0) / np.float32(len(sample) + PRIOR_CELLS)
        centred = sample - self._mean
        variances, directions = np.linalg.eigh(centred.T @ centred)
        count = min(MOST_DIRECTIONS, len(variances) // 8 + 1)
        usual = SHRINKAGE * variances.mean() + 1e-12
        self._directions = directions[:, -count:].T
        self._kept = np.sqrt(usual / (usual + np.maximum(variances[-count:], 0)))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """To unit vectors, whose products are likenesses."""
        return unit(self._shrunk(unit(signed_root(vectors)) - self._mean))

    def likeness(self, stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """``queries @ self(stored).T``, in two passes over `stored`, which is float16.

        Rows of zeros, such as a block's margins, are like nothing.
        """
        roots = _root_table().take(stored.view("<u2"))
        lengths = np.sqrt(np.vecdot(roots, roots))
        probes = np.vstack([self._mean, self._directions, self._shrunk(queries)])
        products = probes @ roots.T / np.maximum(lengths, 1e-12)
        squares = 1 - 2 * products[0] + self._mean @ self._mean
        products -= (probes @ self._mean)[:, None]
        along, matched = np.split(products[1:], [len(self._directions)])
        squares -= (1 - self._kept**2) @ np.square(along)
        return np.asarray(matched * (lengths > 0) / np.sqrt(np.maximum(squares, 1e-6)))

    def _shrunk(self, vectors: np.ndarray) -> np.ndarray:
        removed = (vectors @ self._directions.T * (1 - self._kept)) @ self._directions
        return np.asarray(vectors - removed, np.float32)


@cache
def _root_table() -> np.ndarray:
    """For every float16. Looking one up is quicker than even converting it."""
    every = np.arange(1 << 16, dtype="<u2").view("<f2")
    return signed_root(np.where(np.isfinite(every), every, 0))


def _sample(entries: list[Stored]) -> np.ndarray:
    """Cells from all over the archive."""
    ends = np.cumsum([len(entry) for entry in entries])
    cells = entries[0].shape[1]
    if ends[-1] * cells <= SAMPLED_CELLS:
        return np.concatenate([np.concatenate(entry.read()) for entry in entries])
    sample = []
    for cell in np.random.default_rng(0).choice(ends[-1] * cells, SAMPLED_CELLS, replace=False):
        number = int(ends.searchsorted(cell // cells, "right"))
        row = int(cell // cells - ends[number]) + len(entries[number])
        sample.append(entries[number].read(row, row + 1)[0, cell % cells].copy())
    return np.stack(sample)
