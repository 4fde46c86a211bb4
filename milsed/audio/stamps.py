"""What a recording's name and metadata say of when it starts.

A time is naive unless its source states an offset from UTC.
"""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import PurePath

from milsed.audio.headers import wav_notes

YEARS = range(1970, 2100)  # a recorder that was never set starts in 1970
# After a plain time, -0001 is more likely a counter than an offset. ISO 8601's T settles it.
IN_NAME = re.compile(
    r"""(?<!\d) (?=  # looks ahead, so that a serial number can't use up the date after it
    (\d{4}) [-_.]? (\d\d) [-_.]? (\d\d) (?: (T) | [-_ $] )?
    (\d\d) [-_.:]? (\d\d) [-_.:]? (\d\d) (?!\d)
    ( Z (?![A-Za-z]) | (?(4) [+-] (?:0\d|1[0-4]) :? (?:00|30|45) (?!\d) ) )?
    )""",
    re.ASCII | re.VERBOSE,
)
GUANO = re.compile(rb"^[ \t]*Timestamp[ \t]*:[ \t]*([^\r\n\0]+)", re.MULTILINE)
AUDIOMOTH = re.compile(
    rb"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4}) "
    rb"\(UTC(?:([+-])(\d\d?)(?::([ \d]\d))?)?\)"
)


def parse_time(text: str) -> datetime | None:
    """An ISO 8601 date with a time of day, or None if it is not one."""
    with suppress(ValueError):
        time = datetime.fromisoformat(text.strip())
        if time.year in YEARS and len(text.strip()) > len("2024-05-01"):
            return time
    return None


def time_in_name(path: str) -> datetime | None:
    """The first in the file's name, or the one that a path such as 20240501/053000.WAV spells."""
    file = PurePath(path)
    is_dated = re.fullmatch(r"\d{8}", file.parent.name) and re.fullmatch(r"\d{6}T?", file.stem)
    for match in IN_NAME.finditer(f"{file.parent.name}_{file.stem}" if is_dated else file.stem):
        year, month, day, _, hour, minute, second, offset = match.groups("")
        if time := parse_time(f"{year}-{month}-{day}T{hour}:{minute}:{second}{offset}"):
            return time
    return None


def times_in_metadata(path: str) -> dict[str, datetime]:
    """By their source. What can't be read holds none."""
    texts = {}
    with suppress(OSError), open(path, "rb") as file:
        for name, content in wav_notes(file, os.path.getsize(path)):
            if name == b"guan" and (match := GUANO.search(content)):
                texts["GUANO metadata"] = match[1].decode(errors="replace")
            elif name == b"LIST" and (match := AUDIOMOTH.search(content)):
                clock, day, month, year, sign, hours, minutes = map(bytes.decode, match.groups(b""))
                offset = f"{sign or '+'}{int(hours or 0):02}:{int(minutes or 0):02}"
                texts["AudioMoth comment"] = f"{year}-{month}-{day}T{clock}{offset}"
    return {source: time for source, text in texts.items() if (time := parse_time(text))}
