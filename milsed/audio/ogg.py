"""Ogg files, which may be chains: several whole streams, one after another (RFC 3533).

Each link has its own clock and may have its own format, so each is decoded as a file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from milsed.audio import ffmpeg
from milsed.audio.decoder import Decoder, View, read_at, silence
from milsed.audio.faults import Fault, cut_short
from milsed.errors import AudioError

PAGE = b"OggS\0"
FIRST_PAGE = re.compile(rb"OggS\0\x02\0{8}....\0{4}", re.DOTALL)
HEADER_BYTES, LONGEST_PAGE, END_FLAG = 27, 65_307, 4
SCAN_BYTES = 1 << 20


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

    def blocks() -> Iterator[np.ndarray]:
        yield from first.blocks
        faults.extend(first.faults)
        at = first.seconds
        for link, seconds in zip(links[1:], lengths, strict=True):
            if seconds is None:
                faults.append(Fault(f"a stream that starts at {at:.2f} s can't be read", True))
            elif at + seconds > start:
                like = first.rate, first.channels
                with ffmpeg.decode(view(link), max(0, start - at), like, at) as decoder:
                    samples = round((max(at, start) - at - seconds) * first.rate)
                    for block in decoder.blocks:
                        samples += len(block)
                        yield block
                faults.extend(decoder.faults)
                yield from silence(-samples, first.channels, "float32")
            at += seconds or 0
        if is_cut:
            faults.append(cut_short(at))

    faults: list[Fault] = []
    lengths = list(map(seconds_of, links[1:]))
    with ffmpeg.decode(view(links[0]), start) as first:
        total = first.seconds + sum(filter(None, lengths))
        yield Decoder(first.rate, first.channels, total, blocks(), faults)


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
    page = tail.rfind(PAGE)
    return page >= 0 and _page_end(file, start + page) <= end and bool(tail[page + 5] & END_FLAG)
