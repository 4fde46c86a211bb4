"""Which clips, and which copies of them, training draws, and how often."""

from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice, repeat

import numpy as np
import pescador

from milsed.data import Dataset
from milsed.data.augment.copies import FILLERS, ORIGINAL, Copy, muda_copies_of
from milsed.data.entries import Entries
from milsed.recipes import Recipe, schema


def plan_draws(dataset: Dataset, recipe: Recipe) -> tuple[Entries, np.ndarray]:
    """Each version of each clip, and its weight.

    A clip shares its weight with its muda copies, so one without any is drawn as often.
    """
    rng = np.random.default_rng(recipe.training.split_seed)  # all seeds share the cached copies
    counts = Counter((clip, ORIGINAL) for clip in range(len(dataset)))
    if recipe.training.balance == "resample":
        counts = _equal_counts(dataset.tags, rng)
    muda = muda_copies_of(recipe.copies)
    copies = [ORIGINAL, *FILLERS, *muda]
    rows = [(clip, copies.index(copy), count) for (clip, copy), count in sorted(counts.items())]
    clips, firsts, weights = np.array(rows).T
    is_copied = np.isin(clips, rng.permutation(len(dataset))[: recipe.copies.clips])
    sizes = 1 + len(muda) * (is_copied & (firsts == 0))
    row, place = np.nonzero(np.arange(1 + len(muda)) < sizes[:, None])
    versions = np.where(place, len(FILLERS) + place, firsts[row])
    return Entries(dataset.paths, copies, clips[row], versions), (weights / sizes)[row]


def _equal_counts(tags: np.ndarray, rng: np.random.Generator) -> Counter[tuple[int, Copy]]:
    """Clips / classes of each class: a subset of a common one, and copies to fill a rare one."""
    target = round(len(tags) / tags.shape[1])
    chosen = Counter((int(clip), ORIGINAL) for clip in np.flatnonzero(~tags.any(axis=1)))
    for column in tags.T:
        clips = rng.permutation(np.flatnonzero(column)).tolist()
        versions = [(clip, copy) for copy in [ORIGINAL, *FILLERS] for clip in clips[:target]]
        chosen.update(islice(cycle(versions), max(target, 1)))
    return chosen


def class_weights(tags: np.ndarray, settings: schema.Training) -> np.ndarray:
    """The weight of each class's positive loss term, with a mean of 1."""
    if settings.balance != "weights":
        return np.ones(tags.shape[1], np.float32)
    inverse = 1 / np.maximum(1, tags.sum(axis=0))
    return np.asarray(inverse / inverse.mean(), np.float32)


def stream(
    weights: np.ndarray, settings: schema.Training, rng: np.random.Generator
) -> Iterator[int]:
    """Endless entry numbers, from pescador's pool of active streamers.

    One streamer that picks its entry each time it is activated stands for one streamer per
    entry. The draws are the same, and their cost does not grow with the data set.
    """
    cumulative = np.cumsum(weights)

    def draw() -> int:
        return int(cumulative.searchsorted(rng.random() * cumulative[-1]))

    def one_entry() -> Iterator[int]:
        yield from repeat(draw())

    if settings.streamer_rate == 1:  # each streamer gives one clip, so the pool adds only its cost
        return iter(draw, None)
    mux = pescador.StochasticMux(
        [pescador.Streamer(one_entry)],
        n_active=min(settings.streamers, len(weights)),
        rate=settings.streamer_rate,
        dist="poisson",
        random_state=int(rng.integers(2**32)),
    )
    return iter(mux)
