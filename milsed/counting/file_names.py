"""Users' text as names of files that every system accepts and tells apart."""

import re
import unicodedata
from collections.abc import Iterable

LONGEST = 100  # bytes, which leaves room for times within the 255 of a name
FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]|^[.\s]|[.\s]$')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)", re.I)


class FileNames:
    """Hands out each name once, even where letter case and Unicode forms count as the same."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(map(_key, taken), 1)

    def new(self, text: str) -> str:
        """A long text keeps its end, where a recording has its time."""
        short = text.encode(errors="replace")[-LONGEST:].decode(errors="ignore")
        base = FORBIDDEN.sub("_", short) or "_"
        name = base = f"_{base}" if WINDOWS_DEVICE.match(base) else base
        while _key(name) in self._uses:
            self._uses[_key(base)] += 1
            name = f"{base}-{self._uses[_key(base)]}"
        self._uses[_key(name)] = 1
        return name


def _key(name: str) -> str:
    seen = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", seen).upper().casefold())


def is_unfit(text: str) -> bool:
    return not text or bool(FORBIDDEN.search(text))
