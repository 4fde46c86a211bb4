"""Ogg files, which may be chains: several whole streams, one after another (RFC 3533).

Each link has its own clock and may have its own format, so each is decoded as a file.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from milsed.audio import ffmpeg
from milsed.audio.decoder import Decoder, View, read_at, silence
from milsed.audio.faults import Fault, cut_short
from milsed.core.errors import AudioError

PAGE = b"OggS\0"
FIRST_PAGE = re.compile(rb"OggS\0\x02\0{8}....\0{4}", re.DOTALL)
HEADER_BYTES, LONGEST_PAGE, END_FLAG = 27, 65_307, 4
SCAN_BYTES = 1 << 20
FRAME_SECONDS = 0.1  # at most
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# FFmpeg sorts channels by loudspeaker. These bring back the order of the file.
VORBIS_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}


@contextmanager
def decode(file: BinaryIO, size: int, start: float) -> Iterator[Decoder]:
    links = list(pairwise([0, *_later_links(file, size), size]))
    is_cut = not _has_last_page(file, *links[-1])

    def view(link: tuple[int, int]) -> View:
        return View(file, *link, {})

    def seconds_of(link: tuple[int, int]) -> float | None:
        try:
            with ffmpeg.decode(view(link), 0) as decoder:
                return decoder.seconds
        except AudioError:
            return None

    def of_link(decoder: Decoder, at: float) -> Iterator[np.ndarray]:
        yield from _exactly(decoder, at + decoder.seconds - max(at, start))
        faults.extend(decoder.faults)
        gaps.extend(decoder.gaps or [])

    def blocks() -> Iterator[np.ndarray]:
        yield from of_link(first, 0)
        at, like = first.seconds, (first.rate, first.channels)
        for link, seconds in zip(links[1:], lengths, strict=True):
            if seconds is None:
                faults.append(Fault(f"a stream that starts at {at:.2f} s can't be read", True))
            elif at + seconds > start:
                with ffmpeg.decode(view(link), max(0, start - at), like, at) as decoder:
                    yield from of_link(decoder, at)
            at += seconds or 0
        if is_cut:
            faults.append(cut_short(at))

    faults: list[Fault] = []
    gaps: list[tuple[float, float]] = []
    lengths = list(map(seconds_of, links[1:]))
    with ffmpeg.decode(view(links[0]), start) as first:
        is_vorbis = read_at(file, HEADER_BYTES + 1, 7) == b"\1vorbis"
        order = VORBIS_ORDERS.get(first.channels) if is_vorbis else None
        ordered = (block[:, order] for block in blocks()) if order else blocks()
        total = first.seconds + sum(filter(None, lengths))
        yield Decoder(first.rate, first.channels, total, ordered, faults, first.subtype, gaps)


def _exactly(decoder: Decoder, seconds: float) -> Iterator[np.ndarray]:
    """FFmpeg can end part of a frame early or late, which would add up along a chain."""
    left, slack = round(seconds * decoder.rate), round(FRAME_SECONDS * decoder.rate)
    for block in decoder.blocks:
        yield block[: max(0, left)] if len(block) - left < slack else block
        left -= len(block)
    yield from silence(left if left < slack else 0, decoder.channels, "float32")


def _later_links(file: BinaryIO, size: int) -> Iterator[int]:
    """First pages that follow one another open streams that play together, in one link."""
    expected = 0
    for at in range(0, size, SCAN_BYTES):
        for match in FIRST_PAGE.finditer(read_at(file, at, SCAN_BYTES + HEADER_BYTES)):
            if match.start() < SCAN_BYTES:
                page = at + match.start()
                if page != expected:
                    yield page
                expected = _page_end(file, page)


def _page_end(file: BinaryIO, page: int) -> int:
    segments = sum(read_at(file, page + HEADER_BYTES - 1, 1))
    return page + HEADER_BYTES + segments + sum(file.read(segments))


def _has_last_page(file: BinaryIO, start: int, end: int) -> bool:
    start = max(start, end - 2 * LONGEST_PAGE)
    tail = read_at(file, start, end - start)
    if (at := tail.rfind(PAGE)) < 0:
        return False
    page = tail[at : _page_end(file, start + at) - start]
    return len(page) >= HEADER_BYTES and bool(page[5] & END_FLAG) and _is_intact(page)


def _is_intact(page: bytes) -> bool:
    """Ogg's checksum is zlib's, with the bits in the other order and nothing inverted."""
    blanked = (page[:22] + bytes(4) + page[26:]).translate(MIRRORED)
    checksum = zlib.crc32(blanked, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4).translate(MIRRORED) == page[22:26]
