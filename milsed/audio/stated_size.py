"""How many bytes a compressed file says that it has, which FFmpeg does not tell."""

import re

from milsed.audio.decoder import View, read_at

# Both headers count the bytes of all frames: Xing's if its two lowest flags are set.
MP3_BYTES = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\3\7\13\17]....|VBRI.{6})(....)", re.DOTALL)
MATROSKA_SEGMENT = re.compile(rb"\x18\x53\x80\x67[^\0]")


def stated_size(file: View, kind: str) -> int | None:
    """`kind` is FFmpeg's name for the container."""
    if kind == "avi":
        return 8 + int.from_bytes(read_at(file, 4, 4), "little")
    if kind == "matroska":
        return _of_matroska(read_at(file, 0, 256))
    return _of_mp3(file) if kind == "mp3" else None


def _of_mp3(file: View) -> int | None:
    start = 0
    while (header := read_at(file, start, 10)).startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
    match = MP3_BYTES.search(read_at(file, start, 64))
    return start + int.from_bytes(match[1]) if match else None


def _of_matroska(head: bytes) -> int | None:
    """The first set bit of a size gives its width, and all ones after it mean unknown."""
    if not (match := MATROSKA_SEGMENT.search(head)):
        return None
    at = match.end() - 1
    width = 9 - head[at].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(head[at : at + width]) & unknown
    return None if size == unknown else at + width + size
