import os

import numpy as np
import pytest
import soundfile
from helpers import encode

from milsed import AudioError
from milsed.audio import find_audio, name_audio, open_audio, read_audio

RATE = 44100
TIME = np.arange(6 * RATE) / RATE
CHIRP = 0.5 * np.sin(2 * np.pi * (200 * TIME + 100 * TIME**2))


def write(path, audio=CHIRP, **options):
    codec = {".m4a": "aac", ".mp4": "aac", ".webm": "libopus"}.get(path.suffix)
    encode(path, audio, RATE, codec) if codec else soundfile.write(path, audio, RATE, **options)
    return path


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_samples_are_those_of_libsndfile(tmp_path, subtype):
    path = write(tmp_path / "a.wav", np.column_stack([CHIRP, CHIRP / 3]), subtype=subtype)
    expected = soundfile.read(path)[0]
    np.testing.assert_allclose(read_audio(path)[0], expected.mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(read_audio(path, channel=2)[0], expected[:, 1], atol=1e-6)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3", ".m4a"])
@pytest.mark.parametrize("start", [0, 0.5, 3.25])
def test_reading_from_a_time_is_sample_exact(tmp_path, suffix, start):
    with open_audio(write(tmp_path / f"a{suffix}"), start=start) as recording:
        audio = np.concatenate(list(recording.blocks))
    assert np.std(audio[:RATE] - CHIRP[int(start * RATE) :][:RATE]) < 0.03


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac", ".ogg", ".mp3", ".m4a", ".webm"])
def test_a_truncated_file_is_named(tmp_path, suffix):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, len(TIME))
    path = write(tmp_path / f"cut{suffix}", noise)
    assert len(read_audio(path)[0]) >= len(noise)
    os.truncate(path, path.stat().st_size * 6 // 10)
    with pytest.raises(AudioError, match=f"cut{suffix}: .*(truncated|damaged)"):
        read_audio(path)


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    data = bytearray(write(tmp_path / "a.wav").read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(data)
    assert len(read_audio(tmp_path / "a.wav")[0]) == len(CHIRP)


def test_an_mp3_with_no_length_header_is_read_to_its_end(tmp_path):
    loud = np.random.default_rng(0).uniform(-0.5, 0.5, RATE)
    data = write(tmp_path / "a.mp3", np.concatenate([loud, np.zeros(20 * RATE)])).read_bytes()
    (tmp_path / "a.mp3").write_bytes(data[data.index(b"\xff\xfb", 100) :])
    assert len(read_audio(tmp_path / "a.mp3")[0]) >= 21 * RATE


@pytest.mark.parametrize(
    ("audio", "rate", "reason"),
    [
        (np.array([0, np.nan]), RATE, "NaN"),
        (np.zeros(0), RATE, "no samples"),
        (np.zeros(9), 800_000, "sample rate"),
        (np.zeros((9, 65)), RATE, "65 channels"),
    ],
)
def test_what_cannot_be_audio_is_refused(tmp_path, audio, rate, reason):
    soundfile.write(tmp_path / "a.wav", audio, rate, "FLOAT")
    with pytest.raises(AudioError, match=rf"a\.wav: .*{reason}"):
        read_audio(tmp_path / "a.wav")


def test_a_playlist_does_not_open_other_files(tmp_path):
    write(tmp_path / "real.wav")
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(AudioError, match="not audio"):
        read_audio(tmp_path / "list.mp3")


def test_finding_skips_hidden_files_and_survives_loops(tmp_path):
    for name in ["a/1.WAV", "a/._1.wav", ".DS_Store", ".git/2.wav", "notes.txt", "b/1.WAV"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert list(find_audio(tmp_path)) == ["a/1.WAV", "b/1.WAV"]
    assert list(name_audio([tmp_path / "b", tmp_path / "b/1.WAV"])) == ["1.WAV"]
    assert list(name_audio([tmp_path / "a/1.WAV", tmp_path / "b"])) == ["a/1.WAV", "b/1.WAV"]
