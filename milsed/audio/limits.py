"""What is refused as audio, before memory or time is spent on it."""

import numpy as np

from milsed.core.errors import AudioError

MIN_RATE, MAX_RATE = 100, 768_000
MAX_CHANNELS = 64
MAX_SECONDS = 1e7
MAX_SAMPLE = 2.0**32  # some programs save 32-bit integers as floats, unscaled


class UnlessMono(int):
    """A channel to use where there are several."""


def chosen_channel(channel: int | None, channels: int) -> int | None:
    return None if isinstance(channel, UnlessMono) and channels == 1 else channel


def check_layout(rate: int, channels: int, channel: int | None) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 0 < channels <= MAX_CHANNELS:
        raise AudioError(f"{channels} channels is outside 1 to {MAX_CHANNELS}")
    if (channel := chosen_channel(channel, channels)) is not None and not 1 <= channel <= channels:
        raise AudioError(f"there is no channel {channel}; they run from 1 to {channels}")


def check_seconds(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise AudioError(f"it runs to {seconds:,.0f} s, beyond the limit of {MAX_SECONDS:,.0f} s")


def check_floats(samples: np.ndarray) -> None:
    if not -MAX_SAMPLE <= float(samples.min()) <= float(samples.max()) <= MAX_SAMPLE:
        raise AudioError("it holds samples that are NaN, infinite or far too large to be sound")
