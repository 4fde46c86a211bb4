"""What each way of decoding gives, and what they share."""

import io
import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from milsed.audio.faults import Fault

BLOCK_SAMPLES = 1 << 19


class Decoder(NamedTuple):
    """`gaps` are the starts and ends of what is read as silence for want of sound.

    They are None where the length is certain and there can be none, so that `seconds` says all.
    """

    rate: int
    channels: int
    seconds: float
    blocks: Iterator[np.ndarray]  # (samples, channels)
    faults: list[Fault]  # grows as the blocks are read
    subtype: str  # libsndfile's name for a WAV sample type that holds the samples exactly
    gaps: list[tuple[float, float]] | None = None  # grows likewise


def silence(samples: int, channels: int, dtype: str) -> Iterator[np.ndarray]:
    for at in range(0, samples, BLOCK_SAMPLES):
        yield np.zeros((min(BLOCK_SAMPLES, samples - at), channels), dtype)


def read_at(file: BinaryIO | View, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size) or b""


class View(io.RawIOBase):
    """A stretch of a file with some bytes changed, for a decoder to read as a file."""

    def __init__(self, file: BinaryIO, start: int, end: int, changes: Mapping[int, bytes]) -> None:
        self._file, self._start, self._size, self._changes = file, start, end - start, changes
        self._at = 0

    def copy(self) -> View:
        """The same bytes, with a position of its own."""
        return View(self._file, self._start, self._start + self._size, self._changes)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + {os.SEEK_CUR: self._at, os.SEEK_END: self._size}.get(whence, 0))
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        wanted = min(len(buffer), self._size - self._at)
        data = bytearray(read_at(self._file, self._start + self._at, wanted))
        for offset, changed in self._changes.items():
            for place, byte in enumerate(changed, offset - self._at):
                if 0 <= place < len(data):
                    data[place] = byte
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
