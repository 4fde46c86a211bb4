"""Bags composed afresh from several clips, for recipes with a `remix` section.

What is only known to hold a sound somewhere must stay whole: such a bag is one clip, or the
sum of two. What has times can be cut anywhere, and gets events from other clips pasted in.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from milsed.core.spans import State
from milsed.data.augment import remix
from milsed.features import rise
from milsed.features.spectral import band_widths
from milsed.recipes import schema
from milsed.training.bags import Bag, Weights
from milsed.training.examples import Examples, Piece
from milsed.training.frame_labels import FrameLabels

LEAST_QUIET_FRAMES = 25
MEAN_OVER_MEDIAN = 1.5  # for the power of noise in a mel band
LEAST_HINT = 0.01
MOST_ENTRIES_PER_BAG = 3  # its own, a splice and an overlay


class _Sound(NamedTuple):
    power: np.ndarray  # (frames, bands)
    states: np.ndarray  # (frames, classes)


class Remixer:
    def __init__(self, examples: Examples, labels: FrameLabels) -> None:
        recipe = examples.recipe
        assert recipe.remix is not None
        assert isinstance(recipe.features, schema.LogMel)
        self._examples, self._labels = examples, labels
        self._settings, self._widths = recipe.remix, band_widths(recipe.features)
        self._frames, self._features = examples.framing.frames, examples.features
        self._apart = round(self._settings.apart * examples.framing.stride)
        self._hint = recipe.labelling.hint
        groups = [*examples.tags.T, ~examples.tags.any(axis=1)]
        self._by_class = [np.flatnonzero(group) for group in groups if group.any()]
        self._background = lru_cache(4096)(self._background_of)
        self._has_tags = labels.found is None and not examples.dataset.is_timed.all()

    def bags(self, entries: Iterator[int], rng: np.random.Generator) -> Iterator[Bag]:
        """They depend on these arguments alone. One series must end before the next begins."""
        self._rng, self._colourings = rng, remix.colourings(self._settings, len(self._widths), rng)
        for entry in entries:
            timeline = self._labels[entry]
            bags, boxes = len(timeline.bags), len(timeline.where(State.THROUGHOUT))
            if (self._has_tags and timeline.is_whole) or (
                bags and self._below(bags + boxes) < bags
            ):
                yield self._mixed(entry)
            else:
                yield self._pasted(entry, entries)

    def _mixed(self, entry: int) -> Bag:
        piece = self._bag_of(entry)
        length = math.ceil((piece.stop - piece.start) / self._frames) * self._frames
        (power, states), hint = self._looped(piece, length)
        if self._rng.random() < self._settings.mix:
            other = self._bag_of(int(self._drawn_by_class(self._by_class)))
            if other.stop - other.start <= length:
                added, its_hint = self._looped(other, length)
                power += added.power * remix.gain(
                    self._rng, -self._settings.mix_level, self._settings.mix_level
                )
                states, hint = np.maximum(states, added.states), np.maximum(hint, its_hint)
        has_frames = self._hint or len(states) > 1
        hint = self._hint * hint / np.maximum(hint.mean(axis=0), 1e-9)
        return Bag(self._finished(power), states, Weights(1, bool(has_frames), 1), hint)

    def _bag_of(self, entry: int) -> Piece:
        """A tagged clip; or one of its windows or points, with what lies around it."""
        timeline = self._labels[entry]
        if timeline.is_whole:
            return Piece(entry, 0, timeline.frames)
        at = self._anywhere(entry)
        spans = list(timeline.bags) or [(at, at + 1)]
        piece = Piece(entry, *spans[self._below(len(spans))])
        return self._examples.widened(piece, self._rng.random())

    def _looped(self, piece: Piece, length: int) -> tuple[_Sound, np.ndarray]:
        """From a random start and around the end; and where its tags most likely are."""
        timeline, size = self._labels[piece.entry], piece.stop - piece.start
        frames = (self._below(size) * timeline.is_whole + np.arange(length)) % size
        power = self._coloured(self._examples.frames(piece).take(frames, axis=0))
        if timeline.is_whole:
            states = timeline.whole_states()
        else:
            states = timeline.states(*piece[1:], self._apart).take(frames, axis=0)
        hint = np.full(size if self._hint else 1, LEAST_HINT, np.float32)
        for bag in timeline.bags if self._hint else ():
            if piece.start <= bag[0] and bag[1] <= piece.stop:
                curve, within = (
                    self._examples.rise(Piece(piece.entry, *bag)),
                    hint[bag[0] - piece.start :],
                )
                for start, stop, height in rise.sounds(curve):
                    within[start:stop] = height / curve.max()
        hint = hint.take(frames, mode="clip")[:, None] * (states == State.SOMEWHERE)
        return _Sound(power, states), hint

    def _pasted(self, entry: int, entries: Iterator[int]) -> Bag:
        rng, settings, banks = self._rng, self._settings, self._labels.events_by_class
        weights = Weights(settings.tag_weight, settings.frame_weight)
        if banks and rng.random() < settings.filled:
            power, states = self._filled(self._drawn_by_class(banks))
            return Bag(self._finished(power), states, weights)
        power, states = self._stretch(entry)
        cut = self._frames
        if rng.random() < settings.splice:
            cut, after = self._below(self._frames), self._stretch(next(entries))
            power[cut:], states[cut:] = after.power[cut:], after.states[cut:]
        if rng.random() < settings.overlay:
            added = self._stretch(next(entries))
            power += added.power * remix.gain(rng, *self._settings.added_levels)
            np.maximum(states, added.states, out=states)
        for _ in range(rng.poisson(settings.pastes) if banks else 0):
            added = self._event(self._drawn_by_class(banks), power)
            at = self._below(self._frames - len(added.power) + 1)
            place = slice(at, at + len(added.power))
            power[place] += added.power
            np.maximum(states[place], added.states, out=states[place])
        power[cut:] *= remix.gain(rng, -self._settings.splice_level, self._settings.splice_level)
        if rng.random() < settings.silence:
            lost = slice(
                *sorted(rng.integers(-self._frames // 4, self._frames * 5 // 4, 2).clip(0))
            )
            power[lost], states[lost] = 0, State.ABSENT
        return Bag(self._finished(power), states, weights)

    def _stretch(self, entry: int) -> _Sound:
        """One window, from anywhere in this entry or around any event."""
        pace, banks = remix.pace(self._settings, self._rng), self._labels.events_by_class
        if banks and self._rng.random() < self._settings.around_events:
            entry, _, _, start, stop = self._drawn_by_class(banks).tolist()
            within = start + self._below(stop - start)
        else:
            within = self._anywhere(entry)
        times = within + pace * (np.arange(self._frames) - self._below(self._frames))
        length = self._features.lengths[entry]
        if length > 4 * self._frames:  # a short clip goes round; a long one would only jump
            times += max(0, -times[0]) - max(0, times[-1] - (length - 1))
        frames = np.floor(times).astype(int) % length
        power = self._coloured(self._features[entry].take(frames, axis=0))
        return _Sound(power, self._states(entry, frames))

    def _filled(self, event: np.ndarray) -> _Sound:
        """As a clip that is all event reaches the network."""
        entry, _, column, start, stop = event.tolist()
        own = np.arange(start, min(stop, start + self._frames))
        frames = np.pad(own, (0, self._frames - len(own)), "symmetric")
        states = self._states(entry, frames)
        states[:, column] = State.THROUGHOUT
        return _Sound(self._coloured(self._features[entry].take(frames, axis=0)), states)

    def _event(self, event: np.ndarray, host: np.ndarray) -> _Sound:
        """An event, with any others of its class nearby, freed of its background."""
        rng, (entry, _, column, start, stop) = self._rng, event.tolist()
        length = self._settings.shortest_excerpt + self._below(
            max(0, self._frames - self._settings.shortest_excerpt)
        )
        within = start + self._below(stop - start)
        steps = np.arange(0, length, remix.pace(self._settings, rng))[: self._frames]
        times = within + steps - steps[self._below(len(steps))]
        frames = np.rint(times).astype(int)
        frames = frames[(frames >= 0) & (frames < self._features.lengths[entry])]
        states = self._states(entry, frames)
        is_on = states[:, column] == State.THROUGHOUT
        is_kept = ndimage.maximum_filter1d(is_on, 2 * self._examples.framing.stride + 1)[:, None]

        background, colouring = (
            self._background(entry, within // self._frames),
            next(self._colourings),
        )
        power = remix.to_power(self._features[entry].take(frames, axis=0))
        power = np.maximum(power - background, 0) @ colouring * is_kept
        if self._settings.contrast:
            remix.change_contrast(power, self._widths, self._settings, rng)
        if self._settings.paste_levels != "own":
            power /= remix.active_level(power @ self._widths)
            power *= remix.gain(rng, *self._settings.paste_levels)
        elif is_on.any():
            power *= self._gain_to_stay_as_clear(
                power[is_on].mean(axis=0), background @ colouring, host
            )
        return _Sound(power, states * is_kept)

    def _gain_to_stay_as_clear(
        self, sound: np.ndarray, background: np.ndarray, host: np.ndarray
    ) -> float:
        sound, background = sound.astype(float), background + 1e-4 * float(sound.max())
        if not sound.any():
            return 0.0
        weights = (sound / background) ** 2
        own = float(weights @ sound / (weights @ background))
        floor = np.median(host[::8], axis=0) + 1e-3 / self._widths.sum()
        wanted = min(own, self._settings.clarity[1]) * remix.gain(
            self._rng, *self._settings.added_levels
        )
        return max(wanted, min(own, self._settings.clarity[0])) * float(
            weights @ floor / (weights @ sound)
        )

    def _background_of(self, entry: int, window: int) -> np.ndarray:
        """The power between the events around this window, or 0 if they leave no room."""
        start = max(0, (window - 1) * self._frames)
        levels = self._features[entry][start : (window + 2) * self._frames]
        is_quiet = (
            self._labels[entry].states(start, start + len(levels)).max(axis=1) < State.THROUGHOUT
        )
        if is_quiet.sum() < LEAST_QUIET_FRAMES:
            return np.zeros(levels.shape[1], np.float32)
        quiet = levels[is_quiet][:: 1 + is_quiet.sum() // 128].astype(np.float32)
        return MEAN_OVER_MEDIAN * remix.to_power(np.median(quiet, axis=0).astype(np.float16))

    def _states(self, entry: int, frames: np.ndarray) -> np.ndarray:
        first = int(frames.min())
        states = self._labels[entry].states(first, int(frames.max()) + 1, self._apart)
        states[states == State.SOMEWHERE] = State.UNKNOWN  # a part does not inherit a tag
        return states.take(frames - first, axis=0)

    def _anywhere(self, entry: int) -> int:
        """A frame of which something is known."""
        heard = self._labels[entry].heard
        ends = np.cumsum(heard[:, 1] - heard[:, 0])
        at = self._below(ends[-1])
        stretch = ends.searchsorted(at, "right")
        return int(heard[stretch, 1] - (ends[stretch] - at))

    def _coloured(self, levels: np.ndarray) -> np.ndarray:
        """Power, at an ambience of 1."""
        power = remix.to_power(levels) @ next(self._colourings)
        power *= 1 / remix.ambience(power @ self._widths)
        return power

    def _drawn_by_class(self, banks: list[np.ndarray]) -> np.ndarray:
        """So that a rare class is heard often enough to be learned at all."""
        bank = banks[self._below(len(banks))]
        return bank[self._below(len(bank))]

    def _below(self, stop: int) -> int:
        return int(self._rng.random() * stop)  # a third of the cost of rng.integers

    def _finished(self, power: np.ndarray) -> np.ndarray:
        is_dull = self._rng.random() < self._settings.low_pass
        return remix.to_levels(remix.low_passed(power, self._rng) if is_dull else power)
