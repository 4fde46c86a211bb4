"""The cache's files. Each shard is written once, by one job, so runs can share a folder.

``NAME.f16`` holds the float16 frames of many entries end to end. ``NAME.json`` comes last
and maps each entry's key to its first frame, its frame count and its CRC-32. Names sort by
age, and a later entry replaces an earlier one with the same key.
"""

import json
import time
import uuid
import zlib
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from milsed.storage import atomic_file

OPEN_SHARDS = 128  # well below any system's limit on open files


class Place(NamedTuple):
    shard: str
    start: int
    frames: int
    checksum: int


def write_shard(folder: Path, entries: Iterable[tuple[str, np.ndarray]]) -> dict[str, Place]:
    shard = str(folder / f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}")
    places, start = {}, 0
    with atomic_file(f"{shard}.f16", "wb") as file:
        for key, frames in entries:
            data = frames.astype("<f2").tobytes()
            file.write(data)
            places[key] = Place(shard, start, len(frames), zlib.crc32(data))
            start += len(frames)
    if not places:
        Path(f"{shard}.f16").unlink()
        return places
    write_index(shard, places)
    return places


def write_index(shard: str, places: Mapping[str, Place]) -> None:
    with atomic_file(f"{shard}.json") as file:
        file.write(json.dumps({key: place[1:] for key, place in places.items()}))


def read_places(folder: Path, wanted: Container[str], width: int) -> dict[str, Place]:
    """Where the wanted entries are. A shard that is damaged in its index or size is passed over."""
    places = {}
    for index in sorted(folder.glob("*.json")):
        shard = str(index.with_suffix(""))
        try:
            listed = json.loads(index.read_bytes()).items()
            size = index.with_suffix(".f16").stat().st_size
            if size == 2 * width * sum(frames for _, (_, frames, _) in listed):
                places.update({key: Place(shard, *place) for key, place in listed if key in wanted})
        except (OSError, ValueError, TypeError, AttributeError):
            continue
    return places


class ShardReader:
    def __init__(self, width: int) -> None:
        @lru_cache(OPEN_SHARDS)
        def mapped(shard: str) -> np.ndarray:
            return np.asarray(np.memmap(f"{shard}.f16", "<f2", "r")).reshape(-1, width)

        self._mapped = mapped

    def read(self, place: Place, *, verify: bool) -> np.ndarray | None:
        """The entry's frames, or None if they are gone or damaged."""
        try:
            frames = self._mapped(place.shard)[place.start : place.start + place.frames]
        except (OSError, ValueError):
            return None
        return None if verify and zlib.crc32(frames.data) != place.checksum else frames
