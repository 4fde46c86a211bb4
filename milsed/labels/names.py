"""Matching the names in a label file to recordings, or to the names in another label file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from milsed.audio.finding import AUDIO_SUFFIXES
from milsed.errors import MilsedError

AUDIOSET_STEM = re.compile(r".{11,12}_(\d+\.\d+)_(\d+\.\d+)")


class _Name(NamedTuple):
    text: str
    folders: tuple[str, ...]  # innermost first, case-folded
    stem: str
    suffix: str


class _Fit(NamedTuple):
    """How well two names agree, most telling first."""

    same_prefix: bool
    shared_folders: int
    folders_agree: bool
    suffixes_agree: bool
    same_case: bool
    same_depth: bool


def split_name(text: str) -> _Name:
    *folders, base = unicodedata.normalize("NFKC", text).replace("\\", "/").split("/")
    stem, dot, suffix = base.rpartition(".")
    if dot + suffix.lower() not in AUDIO_SUFFIXES:
        stem, suffix = base, ""
    inner_first = tuple(part.casefold() for part in reversed(folders) if part not in ("", "."))
    return _Name(text, inner_first, stem, suffix.lower())


def match_names(wanted: Collection[str], available: Collection[str]) -> dict[str, str]:
    """Map each wanted name to the available one that it means; those with none are left out.

    Names may differ by folder, slash, letter case, extension or AudioSet's leading ``Y``.

    Raises
    ------
    MilsedError
        If a name fits two equally well.
    """
    exact = set(available).intersection(wanted)
    matches = {name: name for name in exact}
    by_stem = defaultdict(list)
    for other in map(split_name, available if len(exact) < len(wanted) else ()):
        by_stem[other.stem.casefold()].append(other)

    fits: dict[str, tuple[_Fit, list[str]]] = {}
    for name in (split_name(text) for text in wanted if text not in exact):
        found = [(_fit(name, other), other.text) for s in _stems(name) for other in by_stem[s]]
        if found:
            best = max(found)[0]
            fits[name.text] = best, [text for fit, text in found if fit == best]

    # A missing cat/1.wav must not lend its tags to dog/1.wav, which has a row of its own.
    def is_sure(fit: _Fit) -> bool:
        return fit.same_prefix and fit.folders_agree and fit.suffixes_agree

    taken = exact | {others[0] for fit, others in fits.values() if is_sure(fit)}
    claimed_by: dict[str, str] = {}
    for text, (fit, others) in sorted(fits.items(), key=lambda item: item[1][0], reverse=True):
        free = others if is_sure(fit) else [other for other in others if other not in taken]
        if len(free) > 1:
            raise MilsedError(f"{text} could be {free[0]} or {free[1]}; give its full name")
        if not free:
            continue
        rival = claimed_by.setdefault(free[0], text)
        if is_sure(_fit(split_name(rival), split_name(text))):  # one name, spelled two ways
            matches[text] = free[0]
        elif fits[rival][0] == fit:
            raise MilsedError(f"{rival} and {text} both fit {free[0]}; give full names")
    return {name: matches[name] for name in wanted if name in matches}


def _stems(name: _Name) -> list[str]:
    stem = name.stem.casefold()
    if not AUDIOSET_STEM.fullmatch(stem):
        return [stem]
    # An id has 11 characters, so only its length tells a prefix from an id that starts with Y.
    has_prefix = len(stem.rsplit("_", 2)[0]) == 12 and stem[0] == "y"
    return [stem, stem[1:] if has_prefix else f"y{stem}"]


def _fit(name: _Name, other: _Name) -> _Fit:
    agree = [a == b for a, b in zip(name.folders, other.folders, strict=False)]
    return _Fit(
        same_prefix=len(name.stem) == len(other.stem),
        shared_folders=[*agree, False].index(False),
        folders_agree=all(agree),
        suffixes_agree=name.suffix == other.suffix or not (name.suffix and other.suffix),
        same_case=name.stem.endswith(other.stem) or other.stem.endswith(name.stem),
        same_depth=bool(agree) and len(name.folders) == len(other.folders),
    )
