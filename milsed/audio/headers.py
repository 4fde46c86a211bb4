"""Where the sound of a WAV, RF64, W64, AIFF, CAF or AU file really ends.

Decoders trust the length in the header, which a recorder that lost power never wrote.
Here it is held against the file, and put right for the decoder.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from milsed.audio.decoder import read_at

TAIL_BYTES = 1 << 20  # how far from the end chunks are looked for, when the length is no guide
PLAIN_HEADER = 44  # bytes
MOST_CHUNKS = 10_000
LONGEST_NOTE = 1 << 20  # bytes
CHUNK_NAME = re.compile(rb"(?=[A-Za-z_]\w[\w ]{2})")
KNOWN_AFTER_SOUND = re.compile(
    rb"\0?(LIST|id3 |ID3[ \2-\4]|guan|wamd|iXML|bext|cue |smpl|JUNK|ANNO|MARK|APETAGEX)"
)


class Field(NamedTuple):
    """A size in a header: the count of bytes from `origin` on."""

    offset: int
    width: int
    order: Literal["little", "big"]
    origin: int

    def read(self, file: BinaryIO) -> int:
        return int.from_bytes(read_at(file, self.offset, self.width), self.order)

    def until(self, end: int) -> dict[int, bytes]:
        size = min(end - self.origin, 256**self.width - 1)
        return {self.offset: size.to_bytes(self.width, self.order)}


class Layout(NamedTuple):
    """How a format lays out its chunks."""

    first: int
    sound: bytes
    name_width: int
    size_width: int
    order: Literal["little", "big"]
    alignment: int
    counts_header: bool = False

    def size_field(self, chunk: int) -> Field:
        offset = chunk + self.name_width
        origin = chunk if self.counts_header else offset + self.size_width
        return Field(offset, self.size_width, self.order, origin)

    def end_of(self, file: BinaryIO, chunk: int) -> int:
        field = self.size_field(chunk)
        return max(field.origin + field.read(file), field.offset + field.width)

    def aligned(self, offset: int) -> int:
        return offset + -offset % self.alignment


WAV = Layout(12, b"data", 4, 4, "little", 2)
LAYOUTS = {
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], WAV),
    b"RIFX": WAV._replace(order="big"),
    b"FORM": Layout(12, b"SSND", 4, 4, "big", 2),
    b"riff": Layout(40, b"data", 16, 8, "little", 8, counts_header=True),
    b"caff": Layout(8, b"data", 4, 8, "big", 1),
}


@dataclass(frozen=True)
class Extent:
    """The bytes that hold a file's sound, and the `changes` that make its header say so."""

    start: int
    end: int
    changes: dict[int, bytes]
    state: Literal["whole", "wrong length", "cut short", "joined"] = "whole"
    overflows: bool = False  # the header has too few bits for the length


def sound_extent(file: BinaryIO, size: int) -> Extent | None:
    """None if the file is of another kind."""
    magic = read_at(file, 0, 4)
    if magic in (b".snd", b"dns."):
        order: Literal["little", "big"] = "big" if magic == b".snd" else "little"
        start = Field(4, 4, order, 0).read(file)
        return _extent(file, size, None, start, Field(8, 4, order, start), None)
    if (layout := LAYOUTS.get(magic)) is None:
        return None
    if (chunk := _sound_chunk(file, size, layout)) is None:
        return Extent(0, size, {})  # a decoder may still make sense of it
    field, whole = layout.size_field(chunk), None if magic == b"caff" else layout.size_field(0)
    start = field.offset + field.width
    if read_at(file, 12, 4) == b"ds64":
        field, whole = Field(28, 8, "little", start), Field(20, 8, "little", 8)
    start += {b"FORM": 8, b"caff": 4}.get(magic, 0)  # an offset and a block size; an edit count
    return _extent(file, size, layout, start, field, whole)


def wav_notes(file: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    """The name and the start of the content of each chunk before and after a WAV's sound."""
    if LAYOUTS.get(read_at(file, 0, 4)) != WAV or not (extent := sound_extent(file, size)):
        return
    after = extent.end + (read_at(file, extent.end, 1) == b"\0")  # not all programs pad
    for chunk in *_chunks(file, WAV, WAV.first, extent.start), *_chunks(file, WAV, after, size):
        if (name := read_at(file, chunk, 4)) != WAV.sound:
            field = WAV.size_field(chunk)
            yield name, read_at(file, field.origin, min(field.read(file), LONGEST_NOTE))


def _chunks(file: BinaryIO, layout: Layout, chunk: int, end: int) -> Iterator[int]:
    for _ in range(MOST_CHUNKS):
        if chunk >= end:
            break
        yield chunk
        chunk = layout.aligned(layout.end_of(file, chunk))


def _sound_chunk(file: BinaryIO, size: int, layout: Layout) -> int | None:
    chunks = _chunks(file, layout, layout.first, size)
    return next((chunk for chunk in chunks if read_at(file, chunk, 4) == layout.sound), None)


def _extent(
    file: BinaryIO, size: int, layout: Layout | None, start: int, field: Field, whole: Field | None
) -> Extent | None:
    if start > size:
        return None
    stated = field.read(file)
    end = field.origin + stated
    if start < end <= size and read_at(file, end, 4) in LAYOUTS:
        return Extent(start, end, {}, "joined")
    if start < end <= size and _is_not_sound(file, size, layout, end):
        return Extent(start, end, {})
    real = _start_of_last_chunks(file, size, layout, start) if layout else size
    changes = field.until(real) | (whole.until(real) if whole else {})
    is_cut = (
        end > size + PLAIN_HEADER
        and abs(end - size - start) > 8  # some programs count the header too
        and real == size
        and not _is_placeholder(stated)
        and not (whole and whole.origin + whole.read(file) == size)
    )
    overflows = real - field.origin >= 256**field.width - 1
    return Extent(start, real, changes, "cut short" if is_cut else "wrong length", overflows)


def _is_placeholder(size: int) -> bool:
    """Programs that can't know the size yet declare about the most that the field holds."""
    return 0x7F000000 <= size <= 0x80001000 or 0xFFF00000 <= size < 2**32 or size >= 2**62


def _is_not_sound(file: BinaryIO, size: int, layout: Layout | None, at: int) -> bool:
    """Whether all from here on is chunks, tags or padding."""
    if size - at < 8 or KNOWN_AFTER_SOUND.match(read_at(file, at, 9)):
        return True
    chunk = layout.aligned(at) if layout else at
    for _ in range(MOST_CHUNKS):
        if layout is None or chunk >= size or not CHUNK_NAME.match(read_at(file, chunk, 4)):
            break
        if (end := layout.end_of(file, chunk)) > size:
            break
        at = chunk = min(size, layout.aligned(end))
    if size - at == 128 and read_at(file, at, 3) == b"TAG":
        return True
    file.seek(at)
    return all(block.count(0) == len(block) for block in iter(lambda: file.read(1 << 16), b""))


def _start_of_last_chunks(file: BinaryIO, size: int, layout: Layout, start: int) -> int:
    """Sound does not happen to read as chunks that end exactly with the file."""
    tail = max(start, size - TAIL_BYTES)
    data, bounds = read_at(file, tail, TAIL_BYTES), {size}
    header = layout.name_width + layout.size_width
    for match in reversed(list(CHUNK_NAME.finditer(data))):
        at = match.start()
        stated = int.from_bytes(data[at + layout.name_width : at + header], layout.order)
        end = layout.size_field(tail + at).origin + stated
        if stated and (end in bounds or layout.aligned(end) in bounds):
            bounds.add(tail + at)
    return min(bounds)
