"""Compressed audio and the sound of videos, through FFmpeg, at the times that a player shows."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from milsed.audio.decoder import Decoder, View
from milsed.audio.faults import WRONG_LENGTH, Fault, cut_short
from milsed.audio.packets import Frames, all_packets, end_of, intact_until, kind_of, open_container
from milsed.audio.stated_size import stated_size
from milsed.audio.timeline import Timeline
from milsed.core.errors import AudioError

# In seconds.
SEEK_MARGIN = 1.0  # for a codec to settle
TIME_SLACK = 0.04  # timestamps are rounded, and some are a frame off
LENGTH_SLACK = 0.2
LONGEST_LOST_START = 10.0  # a stream that starts later was taken from a broadcast

# FFmpeg's names of containers.
UNTIMED = {"mp3", "aac", "wav", "amr"}  # it makes their timestamps by counting frames
BARE_FRAMES = {"mp3", "aac"}
GAPLESS = {"flac", "ogg", "wv"}  # a gap in their timestamps is damage
STATING_LENGTH = {"mov", "matroska", "wv", "asf"}

WHOLE_SAMPLES = {"u8": "PCM_16", "s16": "PCM_16", "s32": "PCM_24"}  # by FFmpeg's sample format


@contextmanager
def decode(
    file: View, start: float, like: tuple[int, int] | None = None, offset: float = 0
) -> Iterator[Decoder]:
    """`like` is a rate and channels to convert to, and `offset` is added to times in faults."""
    import av

    try:
        with open_container(file) as container:
            track = _Track(file, container, offset)
            rate, channels = like or (track.codec.rate, track.codec.channels)
            blocks = track.blocks(rate, channels, start)
            subtype = WHOLE_SAMPLES.get(track.sample_format, "FLOAT")
            yield Decoder(rate, channels, track.seconds, blocks, track.faults, subtype, track.gaps)
    except av.FFmpegError, ValueError:
        raise AudioError("it is not audio, or is damaged") from None


class _Track:
    """The first audio stream of a container."""

    def __init__(self, file: View, container: Any, offset: float) -> None:
        tracks = container.streams.audio
        if not tracks or not tracks[0].cctx:
            raise AudioError("it has no audio track")
        self._file, self._container, self._offset = file, container, offset
        self.stream, self.codec, self._kind = tracks[0], tracks[0].cctx, kind_of(container)
        self._size, self._stated_size = file.seek(0, os.SEEK_END), stated_size(file, self._kind)
        self.faults: list[Fault] = []
        self.gaps: list[tuple[float, float]] = []
        self.sample_format = self.codec.format.packed.name if self.codec.format else ""
        if len(tracks) > 1:
            self.faults.append(
                Fault(f"only the first of {len(tracks)} audio tracks is read", False)
            )
        if self.codec.name == "flac":  # or damage would be decoded as noise
            self.codec.options = {"err_detect": "crccheck+explode"}
        self._slack = 0.001 if self._kind == "flac" else TIME_SLACK  # FLAC numbers its samples
        self._origin = (container.start_time or 0) / 1e6
        if self._kind in GAPLESS and self._origin < LONGEST_LOST_START:
            self._origin = 0.0
        self._stated = self._stated_seconds()
        self.seconds = self._stated or self._measured_seconds()
        self._notable: dict[bool, list[tuple[float, float]]] = {True: [], False: []}  # by is_loss

    def _stated_seconds(self) -> float:
        stream, seconds = self.stream, (self._container.duration or 0) / 1e6
        if stream.duration and stream.time_base:
            first = float((stream.start_time or 0) * stream.time_base) - self._origin
            seconds = float(stream.duration * stream.time_base) + max(0, first)
        return seconds

    def _measured_seconds(self) -> float:
        with open_container(self._file) as container:
            return max(map(end_of, all_packets(container)), default=0) - self._origin

    def blocks(self, rate: int, channels: int, start: float) -> Iterator[np.ndarray]:
        has_sought, timeline = self._seek(start), None
        frames, bad, skipped = Frames(self._file, self._container), 0, 0
        tick, origin = float(self.stream.time_base), self._origin
        latest = self.seconds + SEEK_MARGIN if self._kind in STATING_LENGTH else np.inf
        for frame in frames:
            time = None if frame.pts is None else frame.pts * tick - origin
            if timeline is None:
                reached = min(start, time or 0) if has_sought else 0
                timeline = Timeline(rate, channels, start, reached)
                if has_sought or self._kind in UNTIMED:  # it may have begun within a frame
                    bad, skipped = frames.bad_bytes, frames.skipped_bytes
            now_bad, now_skipped = frames.bad_bytes - bad, frames.skipped_bytes - skipped
            bad, skipped = frames.bad_bytes, frames.skipped_bytes
            if self._kind in UNTIMED:
                if lost := now_bad + now_skipped:
                    count = round(lost * self._frames_per_lost_byte)
                    yield from self._wait(timeline, count * frame.samples / frame.sample_rate, True)
            elif time is not None and time < latest:
                gap = time - timeline.seconds
                if now_bad or gap > self._slack:
                    yield from self._wait(timeline, max(0, gap), bool(now_bad or now_skipped))
                if gap < -SEEK_MARGIN:  # the clock was set back, as where files are joined
                    origin += gap
            yield from timeline.add(frame)
        if timeline is not None:
            yield from timeline.flush()
            self._report_gaps()
            self._report_end(timeline.seconds, frames, ends_badly=frames.bad_bytes > bad)

    def _seek(self, start: float) -> bool:
        import av

        if start > SEEK_MARGIN and self._kind in BARE_FRAMES:
            # Seeking counts frames, so it would miss the time that damage took.
            start = intact_until(self._file, start)
        if start > SEEK_MARGIN:
            with suppress(av.FFmpegError):  # then it is read from the beginning
                self._container.seek(round((self._origin + start - SEEK_MARGIN) * 1e6))
                return True
        return False

    def _wait(self, timeline: Timeline, seconds: float, is_damage: bool) -> Iterator[np.ndarray]:
        is_loss = is_damage or self._kind in GAPLESS
        at = self._offset + timeline.seconds
        self.gaps.append((at, at + seconds))
        if is_loss or timeline.seconds:  # sound may start after the picture
            self._notable[is_loss].append((at, seconds))
        return timeline.wait(seconds)

    @cached_property
    def _frames_per_lost_byte(self) -> float:
        """From the time that the header counts and no frame gives, or else from the bit rate."""
        with open_container(self._file) as container:
            frames = Frames(self._file, container)
            lengths = Counter(frame.samples / frame.sample_rate for frame in frames)
        seconds = sum(count * length for length, count in lengths.items())
        usual = max(lengths, key=lengths.__getitem__)
        lost, stated = frames.bad_bytes + frames.skipped_bytes, self._stated_size
        # For a file much longer than it says, FFmpeg only estimates the seconds.
        if lost and stated and stated <= self._size <= 1.05 * stated:
            # Rounded up, since the padding of the last frame is then not taken off.
            return max(0, math.ceil((self._stated - seconds) / usual - 0.01)) / lost
        return lengths.total() / frames.good_bytes

    def _report_gaps(self) -> None:
        for is_loss, gaps in self._notable.items():
            if gaps:
                what = "it has damaged frames" if is_loss else "its timestamps have gaps"
                where = "at" if len(gaps) == 1 else f"in {len(gaps):,} places, the first at"
                lost = sum(seconds for _, seconds in gaps)
                text = f"{what} {where} {gaps[0][0]:.2f} s; {lost:.2f} s are read as silence"
                self.faults.append(Fault(text, is_loss))

    def _report_end(self, seconds: float, frames: Frames, ends_badly: bool) -> None:
        missing = self._stated - seconds
        if self._kind == "flac":
            if abs(missing) <= self._slack:
                return
            # A cut would hardly fall between two frames, so a clean end means a wrong count.
            if frames.last_byte >= self._size or not (ends_badly or missing > 0):
                self.faults.append(WRONG_LENGTH)
                return
            is_cut = True
        elif self._kind == "mp3":  # what follows the frames that it counts may be anything
            is_cut = frames.last_byte < (self._stated_size or 0) and missing > TIME_SLACK
        else:
            # The picture may go on after the sound.
            missing = min(missing, self._stated + self._origin - frames.others_end)
            is_cut = ends_badly or self._size < (self._stated_size or 0)
            is_cut |= self._kind in STATING_LENGTH and missing > LENGTH_SLACK
        if is_cut:
            self.faults.append(cut_short(self._offset + seconds))
