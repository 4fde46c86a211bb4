"""Seeded splits that keep groups together.

Groups are taken in the order of a hash of the seed and their name. So every recipe holds
out much the same clips, a smaller share lies within a larger one, and adding clips to a
data set moves few of the old ones.
"""

from collections import defaultdict

import numpy as np

from milsed.data.dataset import Dataset
from milsed.errors import MilsedError
from milsed.storage import digest


def _shuffled_groups(dataset: Dataset, seed: int) -> list[list[int]]:
    members = defaultdict(list)
    for clip, group in enumerate(dataset.groups):
        members[group].append(clip)
    return [members[group] for group in sorted(members, key=lambda g: digest(str(seed), g))]


def split(dataset: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and validation clips.

    A class keeps at least half of its clips for training, and gives one to validation if
    it can spare it. Clips with event times all train.
    """
    held = np.zeros(len(dataset), bool)
    totals = dataset.tags.sum(axis=0)
    allowed, taken = np.floor(totals * max(0.5, share)), np.zeros_like(totals)
    groups = _shuffled_groups(dataset, seed) if share else []
    room = round(share * len(dataset))
    for clips in groups:
        counts = dataset.tags[clips].sum(axis=0)
        fills_a_gap = ((taken == 0) & (counts > 0) & (totals * share >= 0.5)).any()
        is_timed = any(dataset.names[clip] in dataset.events for clip in clips)
        can_spare = (taken + counts <= allowed).all() and 2 * len(clips) <= len(dataset)
        if (room > 0 or fills_a_gap) and can_spare and not is_timed:
            held[clips] = True
            taken += counts
            room -= len(clips)
    return dataset.subset(np.flatnonzero(~held)), dataset.subset(np.flatnonzero(held))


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
