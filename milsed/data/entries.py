"""What the cache holds features of: recordings, and copies of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milsed.data.augment.copies import ORIGINAL, Copy


class Entry(NamedTuple):
    """One version of one recording."""

    path: str
    copy: Copy


@dataclass(frozen=True)
class Entries:
    """Many entries, held as arrays, since there may be a million.

    Attributes
    ----------
    clips, versions : (entries,) int
        Each entry's position in `paths`, and in `copies`.
    """

    paths: Sequence[str]
    copies: Sequence[Copy]
    clips: np.ndarray
    versions: np.ndarray

    @classmethod
    def of(cls, paths: Sequence[str], copy: Copy = ORIGINAL) -> Entries:
        return cls(paths, [copy], np.arange(len(paths)), np.zeros(len(paths), int))

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> Entry:
        return Entry(self.paths[self.clips[index]], self.copies[self.versions[index]])

    def __iter__(self) -> Iterator[Entry]:
        return (self[index] for index in range(len(self)))

    def subset(self, chosen: np.ndarray) -> Entries:
        return replace(self, clips=self.clips[chosen], versions=self.versions[chosen])
