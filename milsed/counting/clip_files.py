"""Copying stretches of one recording into WAV files, in one pass and in flat memory."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from milsed.audio import Source, Waveform
from milsed.audio.decoder import Decoder
from milsed.audio.faults import Fault
from milsed.audio.limits import check_layout
from milsed.audio.reading import open_channels
from milsed.core.errors import MilsedError

WAV_SAMPLES = 2**32 // 8 - 1024  # the most that are sure to fit


class Cut(NamedTuple):
    path: Path
    onset: float
    start: float
    end: float


def write_cuts(
    source: Source, cuts: Sequence[Cut], channel: int | None
) -> tuple[list[float | None], list[Fault]]:
    """Where each of the sorted cuts really ends, or None if the recording ends before its event."""
    with _opened(source, channel, cuts[0].start) as decoder:
        rate = decoder.rate
        firsts = [round(cut.start * rate) for cut in cuts]
        ends = [max(a + 1, round(cut.end * rate)) for a, cut in zip(firsts, cuts, strict=True)]
        waiting, running, at = deque(range(len(cuts))), list[int](), firsts[0]
        for block in decoder.blocks:
            reached = at + len(block)
            while waiting and firsts[waiting[0]] < reached:
                running.append(waiting.popleft())
            for n in running:
                part = block[max(0, firsts[n] - at) : ends[n] - at]
                part = part[:, channel - 1 : channel] if channel else part
                _append(cuts[n].path, part, decoder, ends[n] - firsts[n])
            running, at = [n for n in running if ends[n] > reached], reached
            if not (waiting or running or decoder.gaps):  # damage is described only at the end
                break
    written: list[float | None] = []
    for cut, first, end in zip(cuts, firsts, ends, strict=True):
        is_late = first >= at or round(cut.onset * rate) > at
        if is_late:
            cut.path.unlink(missing_ok=True)
        written.append(None if is_late else min(end, at) / rate)
    return written, decoder.faults


@contextmanager
def _opened(source: Source, channel: int | None, start: float) -> Iterator[Decoder]:
    if isinstance(source, Waveform):
        samples, rate = source
        check_layout(rate, 1, channel)
        block = samples[round(start * rate) :, None]
        yield Decoder(rate, 1, len(samples) / rate, iter([block]), [], "FLOAT")
    else:
        with open_channels(source, channel=channel, start=start) as decoder:
            yield decoder


def _append(path: Path, samples: np.ndarray, decoder: Decoder, most: int) -> None:
    """Each part opens the file anew, since any number of clips may overlap."""
    try:
        if path.exists():
            with (
                path.open("r+b") as raw,
                soundfile.SoundFile(raw.fileno(), "r+", closefd=False) as file,
            ):
                file.seek(0, soundfile.SEEK_END)
                file.write(samples)
        else:  # through memory, since soundfile waits for the disk whenever it closes a file
            format = "WAV" if most * samples.shape[1] <= WAV_SAMPLES else "RF64"
            soundfile.write(
                encoded := io.BytesIO(), samples, decoder.rate, decoder.subtype, format=format
            )
            path.write_bytes(encoded.getbuffer())
    except (OSError, soundfile.LibsndfileError) as error:  # not to be taken for the recording's
        raise MilsedError(f"the clip {path.name} can't be written: {error}") from None
