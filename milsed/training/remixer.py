"""Bags composed afresh from several clips, for recipes with a `remix` section.

At first only tags are known, so a bag holds whole clips: one, or the sum of two. Once the
frames have labels, a bag is any stretch of audio with events from other clips pasted in.
"""

import math
from collections.abc import Iterator

import numpy as np

from milsed.augment import remix
from milsed.features.cache import CachedFeatures
from milsed.features.spectral import band_widths
from milsed.recipes import schema
from milsed.training.bags import Bag
from milsed.training.frame_labels import FrameLabels

MIX_DB = 6.0
SPLICE_DB = 20.0
PASTE_DB = (-6.0, 20.0)  # over the ambience
SHORTEST_EXCERPT = 40  # frames
TAG_WEIGHT, FRAME_WEIGHT = 0.3, 3.0  # in the loss, once frames have labels


class Remixer:
    def __init__(
        self, features: CachedFeatures, tags: np.ndarray, recipe: schema.Recipe, frames: int
    ) -> None:
        assert recipe.remix is not None
        assert isinstance(recipe.features, schema.LogMel)
        self._features, self._tags, self._frames = features, tags, frames
        self._settings, self._widths = recipe.remix, band_widths(recipe.features)
        self._by_class = [np.flatnonzero(column) for column in tags.T]

    def bags(
        self, entries: Iterator[int], labels: FrameLabels | None, rng: np.random.Generator
    ) -> Iterator[Bag]:
        while True:
            yield (
                self._mixed(next(entries), rng)
                if labels is None
                else self._pasted(entries, labels, rng)
            )

    def _mixed(self, entry: int, rng: np.random.Generator) -> Bag:
        length = math.ceil(self._features.lengths[entry] / self._frames) * self._frames
        power, tags = self._looped(entry, length, 1.0, rng)[0], self._tags[entry]
        if rng.random() < self._settings.mix:
            # By class, so that a rare one is heard often enough to be learned at all.
            other = int(rng.choice(self._by_class[rng.integers(len(self._by_class))]))
            if self._features.lengths[other] <= length:
                power += self._looped(other, length, 1.0, rng)[0] * remix.gain(rng, -MIX_DB, MIX_DB)
                tags = tags | self._tags[other]
        return Bag(self._finished(power, rng), tags)

    def _pasted(self, entries: Iterator[int], labels: FrameLabels, rng: np.random.Generator) -> Bag:
        power, activity = self._stretch(next(entries), labels, rng)
        level = np.ones((self._frames, 1), np.float32)
        if rng.random() < self._settings.splice:
            at = rng.integers(self._frames)
            after, its_activity = self._stretch(next(entries), labels, rng)
            power[at:], activity[at:] = after[at:], its_activity[at:]
            level[at:] = remix.gain(rng, -SPLICE_DB, SPLICE_DB)
        banks = labels.clear_by_class
        for _ in range(rng.poisson(self._settings.pastes) if banks else 0):
            sound, its_activity = self._event(
                rng.choice(banks[rng.integers(len(banks))]), labels, rng
            )
            at = rng.integers(self._frames - len(sound) + 1)
            power[at : at + len(sound)] += sound * remix.gain(rng, *PASTE_DB)
            activity[at : at + len(sound)] |= its_activity
        frames = self._finished(power * level, rng)
        return Bag(frames, activity.max(axis=0), activity, TAG_WEIGHT, FRAME_WEIGHT)

    def _looped(
        self, entry: int, length: int, pace: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Power at an ambience of 1, from a random start and around the end; and its frames."""
        levels = self._features[entry]
        frames = (rng.integers(len(levels)) + pace * np.arange(length)).astype(int) % len(levels)
        power = remix.recoloured(remix.to_power(levels[frames]), self._settings, rng)
        return power / remix.ambience(power @ self._widths), frames

    def _stretch(
        self, entry: int, labels: FrameLabels, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        power, frames = self._looped(entry, self._frames, remix.pace(self._settings, rng), rng)
        return power, self._activity(entry, labels)[frames]

    def _event(
        self, span: np.ndarray, labels: FrameLabels, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """An event or part of one, without its background, at an active level of 1."""
        entry, _, start, stop = span.tolist()
        if stop - start > self._frames or (
            stop - start > 2 * SHORTEST_EXCERPT and rng.random() < 0.5
        ):
            length = rng.integers(SHORTEST_EXCERPT, min(stop - start, self._frames))
            start += rng.integers(stop - start - length)
            stop = start + length
        frames = np.arange(start, stop - 0.01, remix.pace(self._settings, rng)).astype(int)[
            : self._frames
        ]
        power = np.maximum(
            remix.to_power(self._features[entry][frames]) - labels.backgrounds[entry], 0
        )
        power = remix.recoloured(power, self._settings, rng)
        return power / remix.active_level(power @ self._widths), self._activity(entry, labels)[
            frames
        ]

    def _activity(self, entry: int, labels: FrameLabels) -> np.ndarray:
        return labels.activity(entry, self._features.lengths[entry], self._tags.shape[1])

    def _finished(self, power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        is_dull = rng.random() < self._settings.low_pass
        return remix.to_levels(remix.low_passed(power, rng) if is_dull else power)
