"""A quick look at a folder and its labels, before any training."""

import difflib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from milsed.audio import find_audio, open_audio
from milsed.audio.faults import describe
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar, some
from milsed.core.storage import PathLike, digest
from milsed.data import Dataset, load_dataset
from milsed.data.augment import muda_copies
from milsed.data.augment.copies import muda_copies_of
from milsed.data.dataset import Listened
from milsed.data.learnable import learnable
from milsed.labels import Labels, folder_labels, match_names, read_each
from milsed.labels.layout import plain
from milsed.planning.rules import make_plan
from milsed.recipes import Recipe, load_recipe

FILES_PER_JOB = 64
FINGERPRINT_SAMPLES = 1 << 14
ALIKE = 0.8  # difflib's ratio


@dataclass(frozen=True, repr=False)
class Check:
    """What `check` found. Printing it gives the summary.

    Attributes
    ----------
    plan
        How `train` would go about it, in a few lines.
    refusal
        Why it would not, or else empty.
    """

    clips_per_class: dict[str, int]
    seconds: dict[str, float]
    rates: Counter[int]
    missing: list[str]
    unlabelled: list[str]
    unreadable: dict[str, str]
    duplicates: list[list[str]]
    alike: list[tuple[str, str]]
    faulty: dict[str, str]
    too_long: list[str] = field(default_factory=list)
    plan: list[str] = field(default_factory=list)
    refusal: str = ""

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
            "Read in spite of a fault": list(self.faulty.values()),
            "Too long for a tag alone": self.too_long,
            "Duplicates": [some(names, 3).replace(", ", " = ") for names in self.duplicates],
            "Labels that look alike": [f"{a!r} and {b!r}" for a, b in self.alike],
        }
        for title, items in faults.items():
            lines.append(f"{title}: {len(items):,}")
            lines += [f"  {item}" for item in items[:20]] + ["  ..."] * (len(items) > 20)
        return "\n".join([*lines, *["Plan:"] * bool(self.plan), *(f"  {s}" for s in self.plan)])


def check(
    audio: PathLike,
    labels: Any = None,
    *,
    columns: Mapping[str, str] | None = None,
    events: Any = None,
    events_audio: PathLike | None = None,
    listened: Listened = "all",
    channel: int | None = None,
    recipe: PathLike | Recipe = "default",
    settings: Mapping[str, Any] | None = None,
) -> Check:
    """Count clips per class, find faulty files and odd labels, and say what `train` would do.

    The arguments are those of `milsed.train`. It reads each file's header and first block, so
    damage further in shows only in training.
    """
    chosen, found = load_recipe(recipe, settings), find_audio(audio)
    own = [each for each in (labels, None if events_audio else events) if each is not None]
    if own:
        given = read_each([each for each in (labels, events) if each is not None], columns=columns)
        listed = Labels.joined([(part, {n: n for n in part.tags}) for part in given[: len(own)]])
    else:
        listed = folder_labels(audio, found) if any("/" in name for name in found) else Labels()
    result = _look_over(found, listed, channel)
    try:
        muda_copies.require(copy.kind for copy in muda_copies_of(chosen.copies))
        dataset = load_dataset(
            audio, labels, columns=columns, events=events, events_audio=events_audio
        )
        return _foreseen(result, found, dataset.listened(listened), chosen, channel)
    except MilsedError as error:
        return replace(result, refusal=str(error))


def _foreseen(
    result: Check, found: Mapping[str, str], dataset: Dataset, recipe: Recipe, channel: int | None
) -> Check:
    dataset = dataset if recipe.training.times else dataset.tags_only()
    too_long = [
        name
        for name in np.compress(~dataset.is_timed, dataset.names).tolist()
        if result.seconds.get(name, 0) > recipe.training.longest
    ]
    result = replace(result, too_long=too_long)
    try:
        usable = learnable(dataset, recipe, {found[n] for n in [*result.unreadable, *too_long]})
        return replace(result, plan=make_plan(usable, recipe, channel).lines)
    except MilsedError as error:
        return replace(result, refusal=str(error))


def _look_over(found: Mapping[str, str], listed: Labels, channel: int | None) -> Check:
    matches = match_names(listed.tags, found)
    present = listed.renamed(matches)

    seconds, rates, unreadable, similar = {}, Counter[int](), {}, defaultdict(list)
    faulty: dict[str, str] = {}
    paths = list(found.values())
    jobs = (paths[at : at + FILES_PER_JOB] for at in range(0, len(paths), FILES_PER_JOB))
    with progress_bar("Checking", len(paths), "file") as bar:
        probes = chain.from_iterable(parallel_map(partial(_probe, channel=channel), jobs))
        for name, probe in zip(found, probes, strict=True):
            if isinstance(probe, str):
                unreadable[name] = probe
            else:
                seconds[name] = probe.seconds
                rates[probe.rate] += 1
                similar[probe[:3]].append(name)
                faulty |= {name: probe.faults} if probe.faults else {}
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
        faulty=faulty,
    )


class _Probe(NamedTuple):
    seconds: float
    rate: int
    start: str  # a digest of the first samples
    faults: str


def _probe(paths: list[str], channel: int | None) -> list[_Probe | str]:
    probes: list[_Probe | str] = []
    for path in paths:
        try:
            with open_audio(path, channel=channel) as recording:
                start = digest(next(recording.blocks)[:FINGERPRINT_SAMPLES].tobytes())
            faults = describe(path, recording.faults) if recording.faults else ""
            probes.append(_Probe(recording.seconds, recording.rate, start, faults))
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
