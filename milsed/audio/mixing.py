"""From channels of any sample type to mono float32 at full scale 1.

The mix is the channels' mean, but a channel is turned over for as long as it opposes the
loudest one. That is decided on a fixed grid of segments, so it does not depend on the
sizes of the blocks.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from milsed.audio.limits import check_floats, check_layout, chosen_channel
from milsed.core.errors import AudioError

SEGMENT_SECONDS = 0.5
FADE_SECONDS = 0.02
PROBES = 512  # samples of each segment that are compared
OPPOSED, AGREED = -0.4, 0.2  # correlations; between them, a channel stays as it was
SAMPLE_BITS = (16, 24, 32, 64)


def segment_samples(rate: int) -> int:
    return round(SEGMENT_SECONDS * rate)


class Mixer:
    """Takes blocks shaped (samples,) or (samples, channels).

    Attributes
    ----------
    delay
        The most audio, in seconds, that it holds back. There is none for one channel.
    """

    def __init__(self, rate: int, channel: int | None) -> None:
        check_layout(rate, 1, None)
        self.delay = 0.0
        self._rate, self._channel, self._size = rate, channel, segment_samples(rate)
        self._bits = 0
        self._held: list[np.ndarray] = []
        self._held_samples = 0
        self._signs: np.ndarray | None = None

    def mix(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            if len(mono := self.push(block)):
                yield mono
        if len(mono := self.finish()):
            yield mono

    def push(self, samples: np.ndarray) -> np.ndarray:
        block = self._checked(np.asarray(samples))
        if block.shape[1] == 1:
            return self._mean(block)
        self.delay = SEGMENT_SECONDS
        if not len(block):
            return self._mean(block)
        self._held.append(block)
        self._held_samples += len(block)
        if self._held_samples < self._size:
            self._held[-1] = block.copy()  # a sound card's driver reuses its buffer
            return np.zeros(0, np.float32)
        block = np.concatenate(self._held) if len(self._held) > 1 else block
        self._held_samples %= self._size
        whole = len(block) - self._held_samples
        self._held = [block[whole:].copy()] if self._held_samples else []
        return self._in_phase(block[:whole], self._size)

    def finish(self) -> np.ndarray:
        held, samples, self._held, self._held_samples = self._held, self._held_samples, [], 0
        return self._in_phase(np.concatenate(held), samples) if held else np.zeros(0, np.float32)

    def _checked(self, samples: np.ndarray) -> np.ndarray:
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
            raise AudioError("audio must be numbers, shaped (samples,) or (samples, channels)")
        block = samples[:, None] if samples.ndim == 1 else samples
        check_layout(self._rate, block.shape[1], self._channel)
        if (channel := chosen_channel(self._channel, block.shape[1])) is not None:
            block = block[:, channel - 1 : channel]
        if block.dtype.kind == "f" and block.size:
            check_floats(block)
        if block.dtype.kind == "f" or block.dtype == np.int16:
            return block
        return self._from_integers(block)

    def _from_integers(self, block: np.ndarray) -> np.ndarray:
        """A wide type often holds narrow samples, so the first sound sets the full scale."""
        is_signed = block.dtype.kind == "i"
        if block.itemsize <= 2:
            self._bits = 8 * block.itemsize
        elif not self._bits and block.any():
            needed = max(int(block.max()), ~int(block.min())).bit_length() + is_signed
            self._bits = next(bits for bits in SAMPLE_BITS if bits >= needed)
        scaled = block * 2.0 ** (1 - self._bits)
        return (scaled if is_signed or not self._bits else scaled - 1).astype(np.float32)

    @staticmethod
    def _mean(block: np.ndarray) -> np.ndarray:
        if block.shape[1] == 1:
            return np.asarray(np.multiply(block[:, 0], _share(block), dtype=np.float32))
        mono = block[:, 0].astype(np.float32)
        for other in block.T[1:]:  # several times faster than a mean over the short axis
            mono += other
        mono *= _share(block)
        return mono

    def _in_phase(self, block: np.ndarray, size: int) -> np.ndarray:
        mono, (loudest, likeness) = self._mean(block), _likeness(block, size)
        if likeness.min() > OPPOSED and (self._signs is None or self._signs.min() > 0):
            self._signs = np.ones(block.shape[1], np.float32)
            return mono
        rise = np.minimum(np.arange(size, dtype=np.float32) / (FADE_SECONDS * self._rate), 1)
        for at, leader, alike in zip(range(0, len(block), size), loudest, likeness, strict=True):
            before = self._signs
            signs = np.ones(len(alike), np.float32) if before is None else before.copy()
            signs[alike < OPPOSED], signs[alike > AGREED] = -signs[leader], signs[leader]
            self._signs = signs = signs * signs[0]
            part = block[at : at + size].astype(np.float32) * _share(block)
            mono[at : at + size] = part @ signs
            if before is not None and (before != signs).any():  # a jump would be a click
                mono[at : at + size] += (1 - rise) * (part @ (before - signs))
        return mono


def _share(block: np.ndarray) -> np.float32:
    return np.float32((2.0**-15 if block.dtype == np.int16 else 1) / block.shape[1])


def _likeness(block: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each segment, its loudest channel and every channel's correlation with that."""
    probed = block.reshape(-1, size, block.shape[1]).take(_probes(size), axis=1)
    # Steps between probes leave out offsets and wind, which say nothing of polarity.
    steps = np.diff(probed.transpose(0, 2, 1).astype(np.float32, order="C"))
    powers, each = np.vecdot(steps, steps), np.arange(len(steps))
    loudest = powers.argmax(axis=1)
    norms = np.sqrt(powers) * np.sqrt(powers[each, loudest, None])
    return loudest, np.vecdot(steps, steps[each, loudest, None]) / np.where(norms, norms, 1)


@lru_cache(32)
def _probes(size: int) -> np.ndarray:
    """Uneven places, since even ones are blind to tones at their own rate."""
    numbers = np.arange(PROBES)
    return ((numbers + numbers**2 * np.sqrt(2) % 1) * size / PROBES).astype(int)


def array_to_mono(samples: np.ndarray, rate: int, channel: int | None) -> np.ndarray:
    """Check a user's array, shaped (samples,) or (samples, channels), and mix it down."""
    try:
        return np.concatenate(list(Mixer(rate, channel).mix([samples])))
    except AudioError as error:
        raise AudioError(
            f"the audio, taken as (samples, channels) = {samples.shape}: {error}"
        ) from None
