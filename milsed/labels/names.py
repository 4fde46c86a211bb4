"""Matching the names in a label file to recordings, or to the names in another label file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from milsed.core.errors import MilsedError
from milsed.core.suffixes import AUDIO_SUFFIXES

AUDIOSET_STEM = re.compile(r".{11,12}_(\d+\.\d+)_(\d+\.\d+)")
_ADDED_WORD = re.compile(r"(?<=[^._\- ])[._\- ]+\(?[^\W\d_](?=[^/]*$)")


class TableName(str):
    """A recording's name as taken from its table's, which may add words: ``pond_checked``."""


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
    Failing that, a table's name may add words to its recording's, and an AudioSet clip may
    go by its id alone.

    Raises
    ------
    MilsedError
        If a name fits two equally well.
    """
    matches = _match_whole(wanted, available)
    if len(matches) < len(wanted):
        taken = set(matches.values())
        left = [name for name in wanted if name not in matches]
        free = [name for name in available if name not in taken]
        matches |= _match_shortened(left, free)
        for other, name in _match_shortened(free, [n for n in left if n not in matches]).items():
            if (rival := matches.setdefault(name, other)) != other:
                raise MilsedError(f"{name} could be {rival} or {other}; give its full name")
    return {name: matches[name] for name in wanted if name in matches}


def _match_shortened(names: list[str], others: list[str]) -> dict[str, str]:
    stems = {split_name(other).stem.casefold() for other in others}
    shortened = {}
    for name in names:
        for short in _shorter_forms(name):
            if split_name(short).stem.casefold() in stems:
                shortened[name] = short
                break
    found = _match_whole(dict.fromkeys(shortened.values()), others)
    return {name: found[short] for name, short in shortened.items() if short in found}


def _shorter_forms(name: str) -> list[str]:
    """Longest first. A number is never dropped alone, since pond_2 is not pond."""
    if isinstance(name, TableName):
        return [name[: word.start()] for word in _ADDED_WORD.finditer(name)][::-1]
    if AUDIOSET_STEM.fullmatch(stem := split_name(name).stem):
        video = stem.rsplit("_", 2)[0][-11:]
        return [video, f"Y{video}"]
    return []


def _match_whole(wanted: Collection[str], available: Collection[str]) -> dict[str, str]:
    exact = set(available).intersection(wanted)
    matches = {name: name for name in exact}
    # Recorders give the same names in every folder, so the stem alone would be a poor index.
    by_ending = defaultdict(list)
    for other in map(split_name, available if len(exact) < len(wanted) else ()):
        for depth in range(len(other.folders) + 1):
            by_ending[other.stem.casefold(), other.folders[:depth]].append(other)

    def nearest(stem: str, folders: tuple[str, ...]) -> list[_Name]:
        endings = ((stem, folders[:depth]) for depth in range(len(folders), -1, -1))
        return next((by_ending[ending] for ending in endings if ending in by_ending), [])

    fits: dict[str, tuple[_Fit, list[str]]] = {}
    for name in (split_name(text) for text in wanted if text not in exact):
        near = [other for stem in _stems(name) for other in nearest(stem, name.folders)]
        found = [(_fit(name, other), other.text) for other in near]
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
    return matches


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
