"""A quick look at a folder and its labels, before any training."""

import difflib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from milsed.audio import find_audio, open_audio
from milsed.data.dataset import folder_labels
from milsed.errors import AudioError
from milsed.labels import Labels, match_names, read_labels
from milsed.labels.layout import plain
from milsed.parallel import parallel_map
from milsed.progress import progress_bar, some
from milsed.storage import PathLike, digest

FILES_PER_JOB = 64
FINGERPRINT_SAMPLES = 1 << 14
ALIKE = 0.8  # difflib's ratio


@dataclass(frozen=True, repr=False)
class Check:
    """What `check` found. Printing it gives the summary."""

    clips_per_class: dict[str, int]
    seconds: dict[str, float]
    rates: Counter[int]
    missing: list[str]
    unlabelled: list[str]
    unreadable: dict[str, str]
    duplicates: list[list[str]]
    alike: list[tuple[str, str]]

    def __repr__(self) -> str:
        seconds = np.array([*self.seconds.values()] or [0])
        rates = ", ".join(f"{rate} Hz ({count:,})" for rate, count in self.rates.most_common())
        lines = [
            f"{len(self.seconds):,} readable clips, {seconds.sum() / 3600:.2f} hours",
            f"Durations: {seconds.min():.2f} s to {seconds.max():.2f} s, "
            f"median {np.median(seconds):.2f} s",
            f"Rates: {rates}",
            *(f"{count:>8,}  {label}" for label, count in self.clips_per_class.items()),
        ]
        faults = {
            "Missing": self.missing,
            "Without a label": self.unlabelled,
            "Unreadable": list(self.unreadable.values()),
            "Duplicates": [some(names, 3).replace(", ", " = ") for names in self.duplicates],
            "Labels that look alike": [f"{a!r} and {b!r}" for a, b in self.alike],
        }
        for title, items in faults.items():
            lines.append(f"{title}: {len(items):,}")
            lines += [f"  {item}" for item in items[:20]] + ["  ..."] * (len(items) > 20)
        return "\n".join(lines)


def check(
    audio: PathLike, labels: Any = None, *, columns: Mapping[str, str] | None = None
) -> Check:
    """Count clips per class, and find missing, unreadable and duplicate files and odd labels.

    It reads each file's header and first block, so damage further in shows only in training.
    """
    found = find_audio(audio)
    if labels is not None:
        listed = read_labels(labels, columns=columns)
    else:
        listed = folder_labels(audio, found) if any("/" in name for name in found) else Labels()
    matches = match_names(listed.tags, found)
    present = listed.renamed(matches)

    seconds, rates, unreadable, similar = {}, Counter[int](), {}, defaultdict(list)
    paths = list(found.values())
    jobs = (paths[at : at + FILES_PER_JOB] for at in range(0, len(paths), FILES_PER_JOB))
    with progress_bar("Checking", len(paths), "file") as bar:
        for name, probe in zip(found, chain.from_iterable(parallel_map(_probe, jobs)), strict=True):
            if isinstance(probe, str):
                unreadable[name] = probe
            else:
                seconds[name] = probe[0]
                rates[probe[1]] += 1
                similar[probe].append(name)
            bar.update()

    counts = Counter(tag for name, tags in present.tags.items() if name in seconds for tag in tags)
    return Check(
        clips_per_class={label: counts[label] for label in listed.classes},
        seconds=seconds,
        rates=rates,
        missing=[name for name in listed.tags if name not in matches],
        unlabelled=[name for name in found if name not in present.tags] if listed.tags else [],
        unreadable=unreadable,
        duplicates=[same for names in similar.values() for same in _identical(names, found)],
        alike=_alike(listed.classes),
    )


def _probe(paths: list[str]) -> list[tuple[float, int, str] | str]:
    probes: list[tuple[float, int, str] | str] = []
    for path in paths:
        try:
            with open_audio(path) as recording:
                start = next(recording.blocks)[:FINGERPRINT_SAMPLES]
            probes.append((recording.seconds, recording.rate, digest(start.tobytes())))
        except AudioError as error:
            probes.append(str(error))
    return probes


def _identical(names: list[str], paths: Mapping[str, str]) -> Iterable[list[str]]:
    """Of recordings that start alike, the sets whose samples are all the same."""
    contents: dict[str, str] = {}
    same = defaultdict(list)
    for name in names if len(names) > 1 else ():
        real = os.path.realpath(paths[name])
        if real not in contents:
            try:
                with open_audio(real) as recording:
                    contents[real] = digest(*(digest(b.tobytes()) for b in recording.blocks))
            except AudioError:
                contents[real] = real
        same[contents[real]].append(name)
    return (group for group in same.values() if len(group) > 1)


def _alike(classes: list[str]) -> list[tuple[str, str]]:
    """Numbered classes, such as call1 and call2, are taken to be meant."""
    by_numbers = defaultdict(list)
    for label in classes:
        by_numbers[tuple(re.findall(r"\d+", label))].append(label)
    pairs = []
    for labels in by_numbers.values():
        for at, label in enumerate(labels):
            matcher = difflib.SequenceMatcher(b=plain(label))
            for other in labels[at + 1 :]:
                matcher.set_seq1(plain(other))
                is_shuffled = matcher.quick_ratio() == 1
                if is_shuffled or (matcher.quick_ratio() >= ALIKE and matcher.ratio() >= ALIKE):
                    pairs.append((label, other))
    return pairs
