"""Seeded splits that keep groups together.

Groups are taken in the order of a hash of the seed and their name. So every recipe holds
out much the same clips, a smaller share lies within a larger one, and adding clips to a
data set moves few of the old ones.
"""

from collections import defaultdict

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.spans import Span, State
from milsed.core.storage import digest
from milsed.data.dataset import Dataset

FEWEST_HELD_GROUPS = 2


def _shuffled_groups(dataset: Dataset, seed: int) -> list[list[int]]:
    members = defaultdict(list)
    for clip, group in enumerate(dataset.groups):
        members[group].append(clip)
    return [members[group] for group in sorted(members, key=lambda g: digest(str(seed), g))]


def split(dataset: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and validation clips.

    A class keeps at least half of its clips for training, and gives one to validation if
    it can spare it. Where few clips have times, those all train. Where most have times but
    the groups are too few to spare one, the end of each recording is held out instead.
    """
    is_timed = dataset.is_timed
    is_mostly_timed = 2 * is_timed.sum() > len(dataset)
    groups = _shuffled_groups(dataset, seed) if share else []
    if is_mostly_timed and 0 < share * len(groups) < FEWEST_HELD_GROUPS:
        return _split_in_time(dataset, share)
    held = np.zeros(len(dataset), bool)
    totals = dataset.tags.sum(axis=0)
    allowed, taken = np.floor(totals * max(0.5, share)), np.zeros_like(totals)
    room = round(share * len(dataset))
    largest = min(len(dataset) / 2, max(1, 2 * share * len(dataset)))
    for clips in groups:
        counts = dataset.tags[clips].sum(axis=0)
        fills_a_gap = ((taken == 0) & (counts > 0) & (totals * share >= 0.5)).any()
        can_spare = (taken + counts <= allowed).all() and len(clips) <= largest
        if (
            (room > 0 or fills_a_gap)
            and can_spare
            and (is_mostly_timed or not is_timed[clips].any())
        ):
            held[clips] = True
            taken += counts
            room -= len(clips)
    return dataset.subset(np.flatnonzero(~held)), dataset.subset(np.flatnonzero(held))


def _split_in_time(dataset: Dataset, share: float) -> tuple[Dataset, Dataset]:
    """Each side has the whole recordings, and knows nothing of the other's part of them."""
    starts, ends = {}, {}
    for clip in np.flatnonzero(dataset.is_timed).tolist():
        name, spans = dataset.names[clip], dataset.known(clip)
        if (cut := _last_pause(spans, share)) is not None:
            starts[name] = [s for s in spans if not s.is_present or s.start < cut]
            ends[name] = [s for s in spans if not s.is_present or s.start >= cut]
            starts[name].append(Span(State.UNKNOWN, start=cut))
            ends[name].append(Span(State.UNKNOWN, end=cut))
    held = dataset.subset(n for n, name in enumerate(dataset.names) if name in ends)
    return dataset.knowing(starts), held.knowing(ends)


def _last_pause(spans: list[Span], share: float) -> float | None:
    """The middle of the last pause that has `share` of the events after it, if it has few more."""
    times = np.array(sorted((s.start, s.end) for s in spans if s.is_present)).reshape(-1, 2)
    reached = np.maximum.accumulate(times[:, 1])
    before = np.flatnonzero(times[1:, 0] >= reached[:-1]) + 1
    before = before[(before <= (1 - share) * len(times)) & (before > len(times) / 2)]
    return float(times[before[-1], 0] + reached[before[-1] - 1]) / 2 if len(before) else None


def folds(dataset: Dataset, count: int, seed: int) -> list[tuple[Dataset, Dataset]]:
    """For each fold, the other folds' clips and its own. Each class is spread evenly."""
    groups = _shuffled_groups(dataset, seed)
    if not 2 <= count <= len(groups):
        raise MilsedError(f"{len(groups)} clips or groups can't make {count} folds")
    tags = np.column_stack([dataset.tags, np.ones(len(dataset))])
    rarity = 1 / np.maximum(tags.sum(axis=0), 1)
    filled, fold_of = np.zeros((count, tags.shape[1])), np.zeros(len(dataset), int)
    for clips in groups:
        counts = tags[clips].sum(axis=0)
        fold_of[clips] = fold = np.argmin(filled @ (counts * rarity**2))
        filled[fold] += counts
    return [
        (dataset.subset(np.flatnonzero(fold_of != n)), dataset.subset(np.flatnonzero(fold_of == n)))
        for n in range(count)
    ]
