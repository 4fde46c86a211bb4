"""A Praat TextGrid, in the long or the short text form.

Praat's manual defines both as one stream of numbers, quoted texts and flags, among words
that are comments. praatio is not used: it drops minus signs, can't read 1e-05 in the long
form, and takes a short file that is cut off for a whole one.
"""

import json
import re

from milsed.core.errors import MilsedError
from milsed.labels.labels import Event, Labels
from milsed.labels.layout import plain
from milsed.labels.rows import BLANK, checked_times
from milsed.labels.source import Source
from milsed.labels.values import split_tags

TOKEN = re.compile(r'"(?:[^"]++|"")*+"|![^\n]*|[^\s"=]+')
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def recognises(source: Source) -> bool:
    return source.suffix == ".textgrid" or source.text.startswith('File type = "ooTextFile')


def read(source: Source) -> Labels:
    data = source.path.read_bytes()
    if data.startswith(b"ooBinaryFile"):
        raise MilsedError(f"{source} is binary; in Praat, choose Save as text file")
    try:
        # The format is UTF-8 or UTF-16, like JSON; Praat picks the latter for a label like Krähe.
        stream = _Stream(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise MilsedError(f"{source} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    try:
        tiers = _tiers(stream)
    except ValueError as error:
        raise MilsedError(f"{source}, line {stream.line}: {error}") from None
    source.headers = [name for name, _ in tiers]
    wanted = source.columns.get("label")
    chosen = [tier for tier in tiers if wanted and plain(tier[0]) == plain(wanted)] or tiers
    return Labels.from_events({source.recording: [e for _, events in chosen for e in events]})


class _Stream:
    def __init__(self, text: str) -> None:
        self._text, self._at = re.sub("\r\n?", "\n", text), 0
        self._tokens = (
            token
            for token in TOKEN.finditer(self._text)
            if token[0][0] in '"<' or NUMBER.fullmatch(token[0])
        )

    @property
    def line(self) -> int:
        return self._text.count("\n", 0, self._at) + 1

    def next(self, required: bool = True) -> str:
        if token := next(self._tokens, None):
            self._at = token.start()
            return token[0]
        if required:
            raise ValueError("the TextGrid is cut short")
        return ""

    def number(self) -> float:
        if not NUMBER.fullmatch(token := self.next()):
            raise ValueError(f"a number is expected before {token[:40]!r}")
        return float(token)

    def count(self) -> range:
        if not (token := self.next()).isdecimal():
            raise ValueError(f"a count is expected, not {token[:40]!r}")
        return range(int(token))

    def text(self) -> str:
        if not (token := self.next()).startswith('"'):
            raise ValueError(f"a quoted text is expected before {token[:40]!r}")
        return " ".join(token[1:-1].replace('""', '"').splitlines()).strip()


def _tiers(stream: _Stream) -> list[tuple[str, list[Event]]]:
    if not stream.text().startswith("ooTextFile") or stream.text() != "TextGrid":
        raise ValueError("this is not a TextGrid")
    stream.number(), stream.number()
    tiers = [_tier(stream) for _ in stream.count()] if stream.next() == "<exists>" else []
    if stream.next(required=False):
        raise ValueError("the TextGrid goes on beyond the size that it states")
    return tiers


def _tier(stream: _Stream) -> tuple[str, list[Event]]:
    kind, name, events = stream.text(), stream.text(), []
    if kind not in ("IntervalTier", "TextTier"):
        raise ValueError(f"{kind[:40]!r} is not a kind of tier")
    stream.number(), stream.number()
    for _ in stream.count():
        onset = stream.number()
        offset = stream.number() if kind == "IntervalTier" else onset
        # An interval without text is the gap between two sounds, but a point was put there.
        tags = split_tags(stream.text()) or ([] if kind == "IntervalTier" else [BLANK])
        events += [Event(*checked_times(onset, offset), tag) for tag in tags]
    return name, events
