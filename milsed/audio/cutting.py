"""One stretch of a recording, in memory."""

import numpy as np

from milsed.audio.reading import Source, Waveform, open_audio
from milsed.core.errors import AudioError


def cut_audio(source: Source, channel: int | None, start: float, end: float) -> Waveform:
    """At least one sample, from `start` to `end` seconds or to the end of the recording."""
    if isinstance(source, Waveform):
        samples, rate = source.samples[round(start * source.rate) :], source.rate
    else:
        with open_audio(source, channel=channel, start=start) as recording:
            blocks, count, rate = [], 0, recording.rate
            for block in recording.blocks:
                blocks.append(block)
                if (count := count + len(block)) >= (end - start) * rate:
                    break
        samples = np.concatenate(blocks)
    if not len(samples):
        raise AudioError(f"the audio ends before {start:g} s")
    return Waveform(samples[: max(1, round((end - start) * rate))], rate)
