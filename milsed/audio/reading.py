"""Decoding in blocks, so that a recording's length never decides the memory used."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from milsed.audio import audiomoth, ffmpeg, ogg, sndfile
from milsed.audio.decoder import Decoder, View, read_at
from milsed.audio.faults import WRONG_LENGTH, Fault, cut_short, describe
from milsed.audio.headers import Extent, sound_extent
from milsed.audio.limits import check_layout, check_seconds
from milsed.audio.mixing import Mixer
from milsed.core.errors import AudioError
from milsed.core.progress import say
from milsed.core.storage import PathLike

HEADER_BYTES = 8192  # the default buffer would read all of a short file for each look at its header
SHORT_FILTER_BAND = 0.341  # of the lower rate; soxr's shortest filter is flat so far


class Waveform(NamedTuple):
    samples: np.ndarray
    rate: int


Source = str | Waveform  # a path, or audio in memory


@dataclass(frozen=True)
class Recording:
    """An open recording.

    Attributes
    ----------
    seconds
        For a compressed file this is what its header says, which may be an estimate.
    faults
        What is wrong with the file. The list is whole once the blocks have been read.
    """

    rate: int
    channels: int
    seconds: float
    blocks: Iterator[np.ndarray]
    faults: list[Fault]


@contextmanager
def open_audio(
    path: PathLike, *, channel: int | None = None, start: float = 0
) -> Iterator[Recording]:
    """Open a file as mono blocks, from `start` seconds on.

    They are the mix of its channels, or one `channel` counted from 1. What can't be decoded
    is silence, so that what follows keeps its time.
    """
    with open_channels(path, channel=channel, start=start) as decoder:
        mono = _mono(decoder.blocks, decoder.rate, channel)
        yield Recording(decoder.rate, decoder.channels, decoder.seconds, mono, decoder.faults)


@contextmanager
def open_channels(
    path: PathLike, *, channel: int | None = None, start: float = 0
) -> Iterator[Decoder]:
    """As `open_audio`, with all channels as they are stored. `channel` must be among them."""
    try:
        if not (size := os.path.getsize(path)):
            raise AudioError("the file is empty")
        with open(path, "rb", HEADER_BYTES) as file, _decoder(path, file, size, start) as decoder:
            check_layout(decoder.rate, decoder.channels, channel)
            yield decoder
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from None
    except soundfile.LibsndfileError:
        raise AudioError(f"{path}: it is damaged") from None
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror}") from None


def read_audio(
    path: PathLike, *, channel: int | None = None, longest: float = np.inf
) -> tuple[np.ndarray, int]:
    """Read a whole file of at most `longest` seconds: its mono waveform, and its own rate.

    A file with faults is named on standard error.
    """
    with open_audio(path, channel=channel) as recording:
        blocks, samples = [], 0
        for block in recording.blocks:
            blocks.append(block)
            samples += len(block)
            if samples > longest * recording.rate:
                raise AudioError(f"it is longer than the limit of {longest:g} s")
    if recording.faults:
        say(describe(path, recording.faults))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), recording.rate


def resample(
    waveform: np.ndarray, rate: float, target: float, highest: float = np.inf
) -> np.ndarray:
    """What lies above `highest`, in Hz, may be dulled, which can halve the work."""
    quality = "LQ" if highest <= SHORT_FILTER_BAND * min(rate, target) else "HQ"
    return waveform if rate == target else soxr.resample(waveform, rate, target, quality)


def _mono(blocks: Iterator[np.ndarray], rate: int, channel: int | None) -> Iterator[np.ndarray]:
    mono = Mixer(rate, channel).mix(blocks)
    if (first := next(mono, None)) is None:
        raise AudioError("it holds no samples")
    yield first
    yield from mono


@contextmanager
def _decoder(path: PathLike, file: BinaryIO, size: int, start: float) -> Iterator[Decoder]:
    """A file goes by what it holds, whatever its extension."""
    if extent := sound_extent(file, size):
        with _by_extent(path, file, size, extent, start) as decoder:
            check_seconds(decoder.seconds)
            decoder.faults.extend(_faults_of(extent, decoder.seconds))
            yield decoder
    elif read_at(file, 0, len(ogg.PAGE)) == ogg.PAGE:
        with ogg.decode(file, size, start) as decoder:
            yield decoder
    else:
        with ffmpeg.decode(View(file, 0, size, {}), start) as decoder:
            yield decoder


@contextmanager
def _by_extent(
    path: PathLike, file: BinaryIO, size: int, extent: Extent, start: float
) -> Iterator[Decoder]:
    view = View(file, 0, extent.end if extent.changes else size, extent.changes)
    name = os.fsencode(path) if os.name == "posix" else path
    try:
        sound = soundfile.SoundFile(view if extent.changes else name)
    except soundfile.LibsndfileError:
        pass
    else:
        with sound:
            # libsndfile stops at its estimate of the length of an MP3 of variable rate.
            if not extent.overflows and not sound.subtype.startswith("MPEG"):
                is_triggered = audiomoth.is_triggered(path, file, sound, extent.start)
                yield (
                    audiomoth.decode(sound, extent, start)
                    if is_triggered
                    else sndfile.decode(sound, start)
                )
                return
    with ffmpeg.decode(view, start) as decoder:
        yield decoder


def _faults_of(extent: Extent, seconds: float) -> list[Fault]:
    if extent.state == "joined":
        return [Fault(f"another file is joined to it at {seconds:.2f} s, and is not read", True)]
    if extent.state == "cut short":
        return [cut_short(seconds)]
    return [WRONG_LENGTH] if extent.state == "wrong length" else []
