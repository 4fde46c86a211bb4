"""Which clips, and which copies of them, training draws, and how often."""

from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import pescador

from milsed.augment.copies import FILLERS, ORIGINAL, Copy, muda_copies_of
from milsed.recipes import Recipe, schema

Draws = dict[tuple[int, Copy], float]  # the weight of each version of each clip


def plan_draws(tags: np.ndarray, recipe: Recipe) -> Draws:
    """A clip shares its weight with its muda copies, so one without any is drawn as often."""
    rng = np.random.default_rng(recipe.training.split_seed)  # all seeds share the cached copies
    clips: Counter[tuple[int, Copy]] = Counter((clip, ORIGINAL) for clip in range(len(tags)))
    if recipe.training.balance == "resample":
        clips = _equal_counts(tags, rng)
    copies = muda_copies_of(recipe.copies)
    copied = set(rng.permutation(len(tags))[: recipe.copies.clips].tolist())
    draws: Draws = {}
    for (clip, copy), count in sorted(clips.items()):
        versions = [copy, *copies] if copy == ORIGINAL and clip in copied else [copy]
        draws |= {(clip, version): count / len(versions) for version in versions}
    return draws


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
    inverse = 1 / tags.sum(axis=0)
    return np.asarray(inverse / inverse.mean(), np.float32)


def stream(
    weights: np.ndarray, settings: schema.Training, rng: np.random.Generator
) -> Iterator[int]:
    """Endless entry numbers, from pescador's pool of active streamers.

    One streamer that picks its entry each time it is activated stands for one streamer per
    entry. The draws are the same, and their cost does not grow with the data set.
    """
    cumulative = np.cumsum(weights)

    def one_entry() -> Iterator[int]:
        entry = int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))
        while True:
            yield entry

    mux = pescador.StochasticMux(
        [pescador.Streamer(one_entry)],
        n_active=min(settings.streamers, len(weights)),
        rate=settings.streamer_rate,
        dist="poisson",
        random_state=int(rng.integers(2**32)),
    )
    return iter(mux)
