"""Class scores over time. They carry their own time boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Scores:
    """Scores of consecutive frames.

    Attributes
    ----------
    values : (frames, classes)
    edges : (frames + 1,)
        Frame i lasts from ``edges[i]`` to ``edges[i + 1]`` seconds.
    pooled : (classes,)
        The model's own pooling of the scores; over several windows, the highest.
    """

    values: np.ndarray
    edges: np.ndarray
    pooled: np.ndarray
    classes: Sequence[str]

    @classmethod
    def join(cls, parts: Sequence[Scores]) -> Scores:
        edges = np.concatenate([parts[0].edges[:1], *(part.edges[1:] for part in parts)])
        pooled = np.max([part.pooled for part in parts], axis=0)
        return cls(np.concatenate([part.values for part in parts]), edges, pooled, parts[0].classes)

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def shifted(self, seconds: float) -> Scores:
        return replace(self, edges=self.edges + seconds)

    def between(self, start: float, end: float) -> Scores:
        """The frames centred in this span, which they are made to cover exactly."""
        first, stop = np.searchsorted(self.centres, [start, end])
        first = min(first, len(self.values) - 1)
        stop = max(stop, first + 1)
        edges = np.concatenate([[start], self.edges[first + 1 : stop], [min(end, self.edges[-1])]])
        return replace(self, values=self.values[first:stop], edges=edges)

    def on_frames_of(self, other: Scores) -> Scores:
        """These scores, read off at the centres of the other's frames."""
        frames = np.searchsorted(self.edges[1:-1], other.centres, "right")
        return replace(self, values=self.values[frames], edges=other.edges)

    def to_frame(self) -> pd.DataFrame:
        """Columns onset, offset and one per class."""
        import pandas as pd

        table = np.column_stack([self.edges[:-1], self.edges[1:], self.values])
        return pd.DataFrame(table, columns=["onset", "offset", *self.classes])


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): the start and stop of each run of True."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
