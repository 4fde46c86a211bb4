import os
from pathlib import PureWindowsPath

import numpy as np
import pytest
import soundfile
from helpers import encode

from milsed import AudioError
from milsed.audio import find_audio, name_audio, open_audio, read_audio
from milsed.audio.finding import distinct_names
from milsed.audio.mixing import Mixer, array_to_mono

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


def test_reading_a_whole_file_names_its_fault(tmp_path, capsys):
    os.truncate(write(tmp_path / "cut.wav"), 44 + 2 * RATE)
    assert len(read_audio(tmp_path / "cut.wav")[0]) == RATE
    assert "cut.wav: it is truncated; the first 1.00 s" in capsys.readouterr().err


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
        (np.array([0, 1e20]), RATE, "too large"),
        (np.zeros(9), 99, "sample rate"),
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


def test_finding_goes_on_past_what_it_cannot_enter(tmp_path, monkeypatch, capsys):
    for name in ["a/1.wav", "shut/2.wav", "$RECYCLE.BIN/3.wav"]:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    for name in ["loop", "loop.wav"]:
        (tmp_path / name).symlink_to(name)

    def scandir(folder, real=os.scandir):  # permissions don't bind root
        if folder.endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(os, "scandir", scandir)
    assert list(find_audio(tmp_path)) == ["a/1.wav", "loop.wav"]
    assert "shut: Permission denied" in capsys.readouterr().err
    with pytest.raises(AudioError, match=r"loop\.wav: "):
        read_audio(tmp_path / "loop.wav")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ([r"C:\site\a.wav", r"D:\site\a.wav"], ["C/site/a.wav", "D/site/a.wav"]),
        ([r"C:\x\1\a.wav", r"C:\x\2\a.wav"], ["1/a.wav", "2/a.wav"]),
        ([r"C:\a.wav", r"\\nas\birds\a.wav"], ["C/a.wav", "nas/birds/a.wav"]),
    ],
)
def test_names_across_windows_drives(paths, names):
    assert distinct_names(list(map(PureWindowsPath, paths))) == names


@pytest.mark.parametrize("dtype", ["i2", ">i2", "i4", "i8", "u2", "u4", "u8"])
def test_16_bit_samples_in_any_integer_type(dtype):
    samples = np.round(CHIRP * 32768)
    stored = (samples + 32768 * (dtype[0] == "u")).astype(dtype)
    np.testing.assert_array_equal(array_to_mono(stored, RATE, None), samples / 32768)


@pytest.mark.parametrize(("dtype", "bits"), [("i1", 8), ("i4", 24), ("i4", 32), ("i8", 64)])
def test_integers_of_other_widths(dtype, bits):
    stored = (CHIRP * 2.0 ** (bits - 1)).astype(dtype)
    np.testing.assert_allclose(array_to_mono(stored, RATE, None), CHIRP, atol=0.01)


@pytest.mark.parametrize("signs", [[1, -1], [1, -1, -1, 1], [1, 1, -1]])
def test_channels_that_cancel_give_the_first(tmp_path, signs):
    path = write(tmp_path / "a.wav", np.outer(CHIRP, signs))
    np.testing.assert_allclose(read_audio(path)[0], CHIRP, atol=1e-4)


@pytest.mark.parametrize("hertz", [200, 1024, 4000, 11025])
def test_one_opposed_sound_among_others_is_kept(rng, hertz):
    tone = 0.1 * np.sin(2 * np.pi * hertz * TIME)
    opposed, agreed = tone * (abs(TIME - 1.7) < 0.5), tone * (abs(TIME - 4.7) < 0.5)
    audio = np.column_stack([agreed + opposed, agreed - opposed])
    audio += 0.01 * rng.standard_normal(audio.shape)
    mono = array_to_mono(audio, RATE, None)
    assert np.std(mono - opposed - agreed) < 0.008
    in_blocks = Mixer(RATE, None).mix(np.array_split(audio, 37))
    np.testing.assert_allclose(np.concatenate(list(in_blocks)), mono, atol=1e-7)


def test_unrelated_channels_are_averaged(rng):
    audio = rng.uniform(-1, 1, (60 * 8000, 2))
    np.testing.assert_allclose(array_to_mono(audio, 8000, None), audio.mean(axis=1), atol=1e-6)
