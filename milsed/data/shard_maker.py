"""The job that fills one shard of the cache, here or on a cluster's worker."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from milsed.audio import Recording, open_audio
from milsed.audio.faults import describe
from milsed.core.errors import AudioError
from milsed.core.progress import say
from milsed.data.augment.copies import ORIGINAL, Copy, make_copies
from milsed.data.entries import Entry
from milsed.data.shards import write_shard
from milsed.features.framing import Framing

TAIL_SHARE = 0.025  # of a window, or of 10 s; so little after a full one is a codec's padding
LOCAL_WINDOWS_AT_ONCE = 8


@dataclass(frozen=True)
class ShardMaker:
    folder: Path
    framing: Framing
    channel: int | None
    longest: float
    unlimited: frozenset[str]
    base: str  # of relative paths, since a worker has its own current folder

    def __call__(self, job: list[tuple[int, Entry]]) -> tuple[np.ndarray, dict[str, str]]:
        failures: dict[str, str] = {}

        def computed() -> Iterator[tuple[int, np.ndarray, bool]]:
            for path, items in groupby(job, lambda item: item[1].path):
                keys = {entry.copy: key for key, entry in items}
                try:
                    for copy, frames, is_partial in self._versions(path, keys):
                        yield keys[copy], frames, is_partial
                except AudioError as error:
                    failures[path] = str(error)

        return write_shard(self.folder, computed()), failures

    def limit(self, path: str) -> float:
        return math.inf if path in self.unlimited else self.longest

    def _versions(
        self, path: str, copies: Collection[Copy]
    ) -> Iterator[tuple[Copy, np.ndarray, bool]]:
        """Each copy's frames, and whether some of the recording is lost."""
        with open_audio(os.path.join(self.base, path), channel=self.channel) as recording:
            rate, blocks = recording.rate, _at_most(recording, self.limit(path))
            if list(copies) == [ORIGINAL]:  # so a recording of hours is never in memory at once
                made: Iterable[tuple[Copy, np.ndarray]] = [(ORIGINAL, self._frames(blocks, rate))]
            else:
                changed = make_copies(np.concatenate(list(blocks)), rate, copies)
                made = ((copy, self._frames([waveform], rate)) for copy, waveform in changed)
        if recording.faults:
            say(describe(path, recording.faults))
        for copy, frames in made:
            yield copy, frames, any(fault.is_loss for fault in recording.faults)

    def _frames(self, blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
        """Window by window, as detection sees them, since some features scale by the window."""
        framing, parts = self.framing, list[np.ndarray]()
        count = framing.frames * (LOCAL_WINDOWS_AT_ONCE if framing.is_local else 1)
        seconds = count * framing.extractor.hop if framing.is_local else framing.window
        for window in _windows(blocks, seconds * rate):
            if (
                parts
                and not framing.is_local
                and len(window) <= TAIL_SHARE * min(seconds, 10) * rate
            ):
                break
            parts[-1:] = [framing.fill(frames, count) for frames in parts[-1:]]
            parts.append(framing.extractor(window, rate)[:count].astype(np.float16))
        return np.concatenate(parts)


def _at_most(recording: Recording, seconds: float) -> Iterator[np.ndarray]:
    samples = 0
    for block in recording.blocks:
        samples += len(block)
        if samples > seconds * recording.rate:
            raise AudioError(f"it is longer than the limit of {seconds:g} s")
        yield block


def _windows(blocks: Iterable[np.ndarray], size: float) -> Iterator[np.ndarray]:
    """`size` samples at a time, on average, so that no rounding adds up."""
    held, given, count = list[np.ndarray](), 0, 1
    for block in blocks:
        held.append(block)
        while sum(map(len, held)) >= (length := round(count * size) - given):
            joined = np.concatenate(held) if len(held) > 1 else held[0]
            yield joined[:length]
            held, given, count = [joined[length:]], given + length, count + 1
    if sum(map(len, held)):
        yield np.concatenate(held)
