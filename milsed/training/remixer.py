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
        self,
        features: CachedFeatures,
        tags: np.ndarray,
        recipe: schema.Recipe,
        frames: int,
        rng: np.random.Generator,
    ) -> None:
        assert recipe.remix is not None
        assert isinstance(recipe.features, schema.LogMel)
        self._features, self._tags, self._frames, self._rng = features, tags, frames, rng
        self._settings, self._widths = recipe.remix, band_widths(recipe.features)
        self._by_class = [np.flatnonzero(column) for column in tags.T]
        self._colourings = remix.colourings(recipe.remix, len(self._widths), rng)

    def bags(self, entries: Iterator[int], labels: FrameLabels | None) -> Iterator[Bag]:
        while True:
            yield self._mixed(next(entries)) if labels is None else self._pasted(entries, labels)

    def _mixed(self, entry: int) -> Bag:
        length = math.ceil(self._features.lengths[entry] / self._frames) * self._frames
        power, tags = self._looped(entry, length, 1.0)[0], self._tags[entry]
        if self._rng.random() < self._settings.mix:
            other = int(self._drawn_by_class(self._by_class))
            if self._features.lengths[other] <= length:
                gain = remix.gain(self._rng, -MIX_DB, MIX_DB)
                power += self._looped(other, length, 1.0)[0] * gain
                tags = tags | self._tags[other]
        return Bag(self._finished(power), tags)

    def _pasted(self, entries: Iterator[int], labels: FrameLabels) -> Bag:
        rng, banks = self._rng, labels.clear_by_class
        power, activity = self._stretch(next(entries), labels)
        cut = self._frames
        if rng.random() < self._settings.splice:
            cut = self._below(self._frames)
            after, its_activity = self._stretch(next(entries), labels)
            power[cut:], activity[cut:] = after[cut:], its_activity[cut:]
        for _ in range(rng.poisson(self._settings.pastes) if banks else 0):
            sound, its_activity = self._event(self._drawn_by_class(banks), labels)
            at = self._below(self._frames - len(sound) + 1)
            power[at : at + len(sound)] += sound
            activity[at : at + len(sound)] |= its_activity
        power[cut:] *= remix.gain(rng, -SPLICE_DB, SPLICE_DB)
        tags = np.asarray(activity.any(axis=0))
        return Bag(self._finished(power), tags, activity, TAG_WEIGHT, FRAME_WEIGHT)

    def _looped(self, entry: int, length: int, pace: float) -> tuple[np.ndarray, np.ndarray]:
        """Power at an ambience of 1, from a random start and around the end; and its frames."""
        levels = self._features[entry]
        frames = (self._below(len(levels)) + pace * np.arange(length)).astype(int) % len(levels)
        power = remix.to_power(levels.take(frames, axis=0)) @ next(self._colourings)
        power *= 1 / remix.ambience(power @ self._widths)
        return power, frames

    def _stretch(self, entry: int, labels: FrameLabels) -> tuple[np.ndarray, np.ndarray]:
        power, frames = self._looped(entry, self._frames, remix.pace(self._settings, self._rng))
        return power, self._activity(entry, frames, labels)

    def _event(self, span: np.ndarray, labels: FrameLabels) -> tuple[np.ndarray, np.ndarray]:
        """An event or part of one, without its background, at the level to paste it at."""
        rng, (entry, _, start, stop) = self._rng, span.tolist()
        length = stop - start
        if length > self._frames or (length > 2 * SHORTEST_EXCERPT and rng.random() < 0.5):
            length = SHORTEST_EXCERPT + self._below(min(length, self._frames) - SHORTEST_EXCERPT)
            start += self._below(stop - start - length)
        times = np.arange(start, start + length - 0.01, remix.pace(self._settings, rng))
        frames = times[: self._frames].astype(int)
        power = remix.to_power(self._features[entry].take(frames, axis=0))
        power = np.maximum(power - labels.backgrounds[entry], 0) @ next(self._colourings)
        remix.change_contrast(power, self._widths, self._settings.contrast, rng)
        power /= remix.active_level(power @ self._widths)
        power *= remix.gain(rng, *PASTE_DB)
        return power, self._activity(entry, frames, labels)

    def _activity(self, entry: int, frames: np.ndarray, labels: FrameLabels) -> np.ndarray:
        whole = labels.activity(entry, self._features.lengths[entry], self._tags.shape[1])
        return whole.take(frames, axis=0)

    def _drawn_by_class(self, banks: list[np.ndarray]) -> np.ndarray:
        """So that a rare class is heard often enough to be learned at all."""
        bank = banks[self._below(len(banks))]
        return bank[self._below(len(bank))]

    def _below(self, stop: int) -> int:
        return int(self._rng.random() * stop)  # a third of the cost of rng.integers

    def _finished(self, power: np.ndarray) -> np.ndarray:
        is_dull = self._rng.random() < self._settings.low_pass
        return remix.to_levels(remix.low_passed(power, self._rng) if is_dull else power)
