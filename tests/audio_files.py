"""Recordings with known sound at known times, in many containers."""

from fractions import Fraction

import av
import numpy as np
import soundfile

RATE = 48000
TONES = [(1.0, 2.0), (4.5, 5.5)]


def tones(rate=RATE):
    """Six seconds of noise, with a tone during each of TONES."""
    time = np.arange(6 * rate) / rate
    audio = 0.01 * np.random.default_rng(0).standard_normal(len(time))
    for onset, offset in TONES:
        audio += 0.4 * np.sin(2 * np.pi * 700 * time) * (time >= onset) * (time < offset)
    return audio


def loud_spans(audio, rate):
    """When the tones sound, to 5 ms."""
    size = rate // 200
    levels = audio[: len(audio) - len(audio) % size].reshape(-1, size).std(axis=1)
    edges = np.flatnonzero(np.diff(levels > 0.12, prepend=False, append=False))
    spans = edges.reshape(-1, 2) * size / rate
    return spans[spans[:, 1] - spans[:, 0] > 0.01]


def write_timed(path, codec, pieces, rate=RATE, tracks=1, video=0, format=None, **options):
    """Encode each (start in seconds, mono audio) of `pieces`, beside `video` seconds of picture."""
    with av.open(str(path), "w", format, options=options) as container:
        streams = [container.add_stream(codec, rate=rate, layout="mono") for _ in range(tracks)]
        if video:
            picture = container.add_stream("mpeg4", rate=5, width=16, height=16)
            for number in range(5 * video):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
                frame.pts = number
                container.mux(picture.encode(frame))
            container.mux(picture.encode(None))
        for stream in streams:
            stream.cctx.bit_rate = 96000
            container.start_encoding()
            frame = np.concatenate([audio for _, audio in pieces]).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(frame[None], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            packets = [*stream.encode(frame), *stream.encode(None)]
            ends = np.cumsum([len(audio) for _, audio in pieces])
            for packet in packets:
                at = packet.pts * packet.time_base * rate
                piece = min(np.searchsorted(ends, at, "right"), len(pieces) - 1)
                start, audio = pieces[piece]
                late = start - (ends[piece] - len(audio)) / rate
                packet.pts = packet.dts = packet.pts + round(late / packet.time_base)
            container.mux(packets)
    return path


CODECS = {"m4a": "aac", "aac": "aac", "webm": "libopus", "opus": "libopus", "mka": "flac"}


def write(path, audio=None, rate=RATE, **options):
    audio, kind = tones(rate) if audio is None else audio, path.suffix[1:]
    if kind in CODECS:
        flags = {"movflags": "faststart"} if kind == "m4a" else {}
        return write_timed(path, CODECS[kind], [(0, audio)], rate, **flags)
    soundfile.write(path, audio, rate, **options)
    return path


def patch(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
