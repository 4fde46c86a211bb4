"""FFmpeg's packets, decoded one by one so that a bad one costs only itself."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from milsed.audio.decoder import View, read_at

if TYPE_CHECKING:
    import av

TAG = re.compile(rb"ID3|TAG|APETAGEX|LYRICSBEGIN")  # joined files have these between frames
# These readers leap over damage without a word. Beside each, the most that lies between packets.
BYTES_BETWEEN = {"aac": 0, "matroska": 256}
SEARCH_BYTES = 1 << 14
LONGEST_MP3_FRAME = 1729  # bytes
SYNC_AND_RATE = 0xFFFF0C  # the bits of a frame's first three bytes that stay the same


def open_container(file: View) -> av.container.InputContainer:
    import av

    # A playlist in disguise must not make FFmpeg open other files or addresses.
    options = {"protocol_whitelist": "none"}
    return av.open(file.copy(), "r", options=options)


def kind_of(container: Any) -> str:
    return str(container.format.name).split(",")[0]


def all_packets(container: Any) -> Iterator[Any]:
    """Up to the end, or to what can't be read past."""
    import av

    with suppress(av.FFmpegError, IndexError):  # PyAV's error for a stream that appears midway
        yield from container.demux()


def end_of(packet: Any) -> float:
    if packet.pts is None:
        return 0.0
    return (packet.pts + (packet.duration or 0)) * float(packet.time_base)


def intact_until(file: View, seconds: float) -> float:
    """How far, up to `seconds`, the frames of an MP3 or a raw AAC file follow one another.

    Nothing is decoded: junk is either leapt over, or handed out with the frame after it.
    """
    with open_container(file) as container:
        frames, usual = Frames(file, container), None
        longest = LONGEST_MP3_FRAME if kind_of(container) == "mp3" else math.inf
        tick = float(container.streams.audio[0].time_base or 0)
        for packet, _ in frames.packets():
            if not packet.size or (time := (packet.pts or 0) * tick) >= seconds:
                break
            header = int.from_bytes(bytes(packet)[:3]) & SYNC_AND_RATE
            usual = usual or header
            if header != usual or packet.size > longest or frames.skipped_bytes:
                return time
    return seconds


class Frames:
    """The frames of the first audio stream.

    Attributes
    ----------
    good_bytes, bad_bytes, skipped_bytes
        So far, those that were decoded, that could not be, and that the reader leapt over.
    last_byte
        Where in the file the last good packet ends.
    others_end
        The latest time of the other streams.
    """

    def __init__(self, file: View, container: Any) -> None:
        self._file, self._container = file.copy(), container
        self.good_bytes = self.bad_bytes = self.skipped_bytes = self.last_byte = 0
        self.others_end, self._searchable = 0.0, self._file.seek(0, os.SEEK_END)

    def __iter__(self) -> Iterator[av.AudioFrame]:
        import av

        for packet, place in self.packets():
            size = packet.size
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.bad_bytes += 0 if TAG.match(bytes(packet)) else size
                continue
            self.good_bytes += size
            self.last_byte = place + size if size else self.last_byte
            yield from frames

    def packets(self) -> Iterator[tuple[av.Packet, int]]:
        """Each with its place in the file."""
        stream, reached = self._container.streams.audio[0], 0
        kind = kind_of(self._container)
        between = BYTES_BETWEEN.get(kind)
        for packet in all_packets(self._container):
            size, place = packet.size, packet.pos or 0
            if kind == "aac" and size:  # its places leave out what was leapt over
                place = self._find(bytes(packet)[:32], max(reached, place))
            if between is not None:
                if reached and place - reached > between and not self._is_tag(reached):
                    self.skipped_bytes += place - reached
                reached = max(reached, place) + size  # laced packets share a place
            if packet.stream is stream:
                yield packet, place
            else:
                self.others_end = max(self.others_end, end_of(packet))

    def _find(self, data: bytes, start: int) -> int:
        if read_at(self._file, start, len(data)) != data:
            for at in range(start, self._searchable, SEARCH_BYTES):
                if (found := read_at(self._file, at, SEARCH_BYTES + len(data)).find(data)) >= 0:
                    return at + found
            self._searchable = 0  # or each later packet would search the whole file again
        return start

    def _is_tag(self, place: int) -> bool:
        return bool(TAG.match(read_at(self._file, place, 16)))
