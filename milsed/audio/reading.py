"""Decoding in blocks, so that a recording's length never decides the memory used."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile
import soxr

from milsed.audio.finding import SNDFILE_SUFFIXES
from milsed.errors import AudioError
from milsed.storage import PathLike

if TYPE_CHECKING:
    import av

MAX_RATE = 768_000
MAX_CHANNELS = 64
BLOCK_SAMPLES = 1 << 19
SEEK_MARGIN = 1.0  # seconds, for a codec to settle
# Programs that write to a pipe can't know the size, and declare about 2 or 4 GiB.
UNKNOWN_CHUNK_SIZE = 0x7F000000
SHORT_DATA_CHUNK = re.compile(r"^ *(?:data|SSND) *: (\d+) \(should be (\d+)\)", re.MULTILINE)


class _Decoder(NamedTuple):
    rate: int
    channels: int
    seconds: float
    blocks: Iterator[np.ndarray]  # (samples, channels)


@dataclass(frozen=True)
class Recording:
    """An open recording. `seconds` is what its header says, which may be an estimate."""

    rate: int
    channels: int
    seconds: float
    blocks: Iterator[np.ndarray]


@contextmanager
def open_audio(
    path: PathLike, *, channel: int | None = None, start: float = 0
) -> Iterator[Recording]:
    """Open a file as mono blocks, from `start` seconds on.

    They are the mean of its channels, or one `channel` counted from 1.
    """
    try:
        if not os.path.getsize(path):
            raise AudioError("the file is empty")
        with _decoder(path, start) as decoder:
            _check_layout(decoder.rate, decoder.channels, channel)
            blocks = _mono_blocks(decoder.blocks, channel)
            yield Recording(decoder.rate, decoder.channels, decoder.seconds, blocks)
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise AudioError(f"{path}: {error.strerror}") from None


def read_audio(
    path: PathLike, *, channel: int | None = None, longest: float = np.inf
) -> tuple[np.ndarray, int]:
    """Read a whole file of at most `longest` seconds: its mono waveform, and its own rate."""
    with open_audio(path, channel=channel) as recording:
        blocks, samples = [], 0
        for block in recording.blocks:
            blocks.append(block)
            samples += len(block)
            if samples > longest * recording.rate:
                raise AudioError(f"it is longer than the limit of {longest:g} s")
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), recording.rate


def resample(waveform: np.ndarray, rate: float, target: float) -> np.ndarray:
    return waveform if rate == target else soxr.resample(waveform, rate, target)


def array_to_mono(samples: np.ndarray, rate: int, channel: int | None) -> np.ndarray:
    """Check a user's array, shaped (samples,) or (samples, channels), and mix it down."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise AudioError("audio must be numbers, shaped (samples,) or (samples, channels)")
    block = samples[:, None] if samples.ndim == 1 else samples
    try:
        _check_layout(rate, block.shape[1], channel)
        return _to_mono(block, channel)
    except AudioError as error:
        raise AudioError(
            f"the audio, taken as (samples, channels) = {block.shape}: {error}"
        ) from None


def _check_layout(rate: int, channels: int, channel: int | None) -> None:
    if not 0 < rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside 1 to {MAX_RATE}")
    if not 0 < channels <= MAX_CHANNELS:
        raise AudioError(f"{channels} channels is outside 1 to {MAX_CHANNELS}")
    if channel is not None and not 1 <= channel <= channels:
        raise AudioError(f"there is no channel {channel}; they run from 1 to {channels}")


def _to_mono(block: np.ndarray, channel: int | None) -> np.ndarray:
    """Mix (samples, channels) of any sample type down to float32 at full scale 1."""
    channels = block.shape[1]
    if channel is not None:
        block, channels = block[:, channel - 1 : channel], 1
    is_whole = block.dtype.kind in "iu"
    scale = np.float32((2.0 ** (1 - 8 * block.itemsize) if is_whole else 1) / channels)
    total = block[:, 0]
    for other in range(1, channels):  # several times faster than a mean over the short axis
        total = np.add(total, block[:, other], dtype=np.float32)
    mono: np.ndarray = np.multiply(total, scale, dtype=np.float32)
    if not is_whole and not np.isfinite(mono).all():
        raise AudioError("it holds samples that are NaN or infinite")
    return mono


def _mono_blocks(blocks: Iterator[np.ndarray], channel: int | None) -> Iterator[np.ndarray]:
    samples = 0
    for block in blocks:
        samples += len(block)
        yield _to_mono(block, channel)
    if not samples:
        raise AudioError("it holds no samples")


def _decoder(path: PathLike, start: float) -> AbstractContextManager[_Decoder]:
    # MP3 goes to FFmpeg: libsndfile stops at its estimate of a variable-rate file's length.
    if os.path.splitext(path)[1].lower() in SNDFILE_SUFFIXES:
        try:
            file = soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path)
        except soundfile.LibsndfileError:
            return _ffmpeg(path, start)
        if file.format != "MP3":
            return _sndfile(file, start)
        file.close()
    return _ffmpeg(path, start)


@contextmanager
def _sndfile(file: soundfile.SoundFile, start: float) -> Iterator[_Decoder]:
    def blocks() -> Iterator[np.ndarray]:
        # NumPy converts 16-bit samples much faster than libsndfile does.
        dtype = "int16" if file.subtype == "PCM_16" else "float32"
        left = file.frames
        if start:
            left -= file.seek(min(left, round(start * file.samplerate)))
        while left > 0:
            try:
                block = file.read(min(left, BLOCK_SAMPLES), dtype, always_2d=True)
            except soundfile.LibsndfileError:
                raise AudioError("it is truncated or damaged") from None
            if not len(block):
                raise AudioError("it is truncated")
            left -= len(block)
            yield block

    with file:
        log = file.extra_info
        sizes = [(int(said), int(real)) for said, real in SHORT_DATA_CHUNK.findall(log)]
        cut_short = any(real + 8 < said < UNKNOWN_CHUNK_SIZE for said, real in sizes)
        if cut_short or "lacks an end-of-stream" in log or "Junk after the last page" in log:
            raise AudioError("it is truncated")
        yield _Decoder(file.samplerate, file.channels, file.frames / file.samplerate, blocks())


@contextmanager
def _ffmpeg(path: PathLike, start: float) -> Iterator[_Decoder]:
    import av

    def blocks() -> Iterator[np.ndarray]:
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        if start > SEEK_MARGIN:
            container.seek(round((origin + start - SEEK_MARGIN) * av.time_base))
        frames = container.decode(stream)
        if (first := next(frames, None)) is None:
            return
        position = round(((first.time or 0) - origin) * rate) if start > SEEK_MARGIN else 0
        to_float = av.AudioResampler("flt", stream.layout, rate)
        for long_frame in chain(_gathered(chain([first], frames)), [None]):
            for frame in to_float.resample(long_frame):
                early = max(0, round(start * rate) - position)
                position += frame.samples
                if early < frame.samples:
                    yield frame.to_ndarray().reshape(-1, channels)[early:]
        if length_is_exact and position / rate < 0.95 * seconds - 0.2:
            raise AudioError("it is truncated")

    try:
        # A playlist in disguise must not make FFmpeg open other files or addresses.
        with (
            open(path, "rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise AudioError("it has no audio track")
            stream = container.streams.audio[0]
            rate, channels = stream.rate, stream.channels
            seconds = (container.duration or 0) / av.time_base
            if stream.duration and stream.time_base:
                seconds = float(stream.duration * stream.time_base)
            # An MP3 has a start offset only if it has the header that also counts its frames.
            length_is_exact = container.format.name == "mp3" and bool(stream.start_time)
            length_is_exact |= "mp4" in container.format.name
            length_is_exact |= len(container.streams) == 1 and "webm" in container.format.name
            yield _Decoder(rate, channels, seconds, blocks())
    except (av.FFmpegError, ValueError):
        raise AudioError("it is not audio, or is damaged") from None


def _gathered(frames: Iterator["av.AudioFrame"]) -> Iterator["av.AudioFrame"]:
    """A codec's short frames as long ones, since converting each costs more than decoding it."""
    import av

    held = av.AudioFifo()
    for frame in chain(frames, [None]):
        if frame is not None:
            frame.pts = None
            held.write(frame)
        if (frame is None or held.samples >= BLOCK_SAMPLES // 4) and (long_frame := held.read()):
            yield long_frame
