"""Files as recorders, cards and downloads leave them."""

import os
import struct
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from audio_files import RATE, TONES, loud_spans, patch, tones, write, write_timed

from milsed import AudioError
from milsed.audio import cut_audio, open_audio
from milsed.audio.faults import WRONG_LENGTH

UNCOMPRESSED = ["wav", "rf64", "w64", "aiff", "caf", "au"]
COMPRESSED = ["flac", "ogg", "opus", "mp3", "m4a", "webm", "mka"]


def read(path, **options):
    with open_audio(path, **options) as recording:
        audio = np.concatenate(list(recording.blocks))
    return audio, recording


def assert_tones(path, expected=TONES, within=0.011, **options):
    audio, recording = read(path, **options)
    np.testing.assert_allclose(loud_spans(audio, recording.rate), expected, atol=within)
    return recording


def state_length(path, change):
    """Replace the length of the sound, where each format's specification puts it."""
    data = path.read_bytes()
    offset, form = {
        ".wav": (data.find(b"data") + 4, "<I"),
        ".rf64": (28, "<Q"),
        ".w64": (data.find(b"data") + 16, "<Q"),
        ".aiff": (data.find(b"SSND") + 4, ">I"),
        ".caf": (data.find(b"data") + 4, ">Q"),
        ".au": (8, ">I"),
    }[path.suffix]
    size = change(*struct.unpack_from(form, data, offset)) % 256 ** struct.calcsize(form)
    patch(path, offset, struct.pack(form, size))


WRONG_LENGTHS = {
    "zero": lambda size: 0,
    "unknown": lambda size: -1,
    "half": lambda size: size // 2,
    "counts the header": lambda size: size + 24,
}


@pytest.mark.parametrize("kind", [*UNCOMPRESSED, *COMPRESSED])
def test_a_sound_file_has_no_faults(tmp_path, kind):
    recording = assert_tones(write(tmp_path / f"a.{kind}"))
    assert (recording.faults, recording.seconds) == ([], pytest.approx(6, abs=0.1))


@pytest.mark.parametrize("kind", UNCOMPRESSED)
@pytest.mark.parametrize("change", WRONG_LENGTHS)
def test_a_wrong_length_loses_nothing(tmp_path, kind, change):
    path = write(tmp_path / f"a.{kind}", subtype="PCM_24")
    expected, _ = read(path)
    state_length(path, WRONG_LENGTHS[change])
    audio, recording = read(path)
    np.testing.assert_array_equal(audio, expected)
    assert (recording.faults, recording.seconds) == ([WRONG_LENGTH], 6)
    np.testing.assert_array_equal(read(path, start=4)[0], expected[4 * RATE :])


@pytest.mark.parametrize("change", [None, *WRONG_LENGTHS])
def test_chunks_after_the_data_are_not_sound(tmp_path, change):
    path = write(tmp_path / "a.wav")
    chunks = b"mine\x05\0\0\0hello\0" + b"LIST\x12\0\0\0INFOICMT\x06\0\0\0a note"
    path.write_bytes(path.read_bytes() + chunks)
    if change:
        state_length(path, WRONG_LENGTHS[change])
    audio, recording = read(path)
    assert (len(audio), recording.faults) == (6 * RATE, [WRONG_LENGTH] if change else [])


@pytest.mark.parametrize("tail", [bytes(5000), b"TAG".ljust(128, b"x"), b"ID3\3\0\0\0\0\0\1x"])
@pytest.mark.parametrize("kind", ["wav", "flac", "mp3"])
def test_tags_and_padding_are_no_fault(tmp_path, tail, kind):
    path = write(tmp_path / f"a.{kind}")
    path.write_bytes(path.read_bytes() + tail)
    audio, recording = read(path)
    assert (len(audio), recording.faults) == (pytest.approx(6 * RATE, abs=50), [])


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_an_mp3_loses_its_encoders_delay_at_any_rate(tmp_path, rate):
    soundfile.write(path := tmp_path / "a.mp3", tones(rate), rate)
    audio, _ = read(path)
    np.testing.assert_allclose(audio, soundfile.read(path)[0], atol=1e-3)


def test_a_title_that_is_not_utf_8_is_no_fault(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.flac", "w", RATE, 1) as file:
        file.title = "Meise"
        file.write(tones())
    at = path.read_bytes().index(b"Meise")
    path.write_bytes(path.read_bytes()[:at] + b"M\xf6we " + path.read_bytes()[at + 5 :])
    audio, recording = read(path)
    assert (len(audio), recording.faults) == (6 * RATE, [])


@pytest.mark.parametrize("size", [0, 36])
def test_a_header_that_was_never_finished(tmp_path, size):
    path = write(tmp_path / "a.wav")
    patch(path, 4, struct.pack("<I", size))
    assert_tones(path)
    patch(path, 40, bytes(4))
    assert assert_tones(path).faults == [WRONG_LENGTH]


@pytest.mark.skipif(os.name == "nt", reason="it needs a sparse file")
def test_a_wav_too_long_for_its_header(tmp_path):
    path = write(tmp_path / "a.wav")
    patch(path, 44 + 2 * RATE * 50_000, path.read_bytes()[44:])
    recording = assert_tones(path, start=50_000)
    assert (recording.faults, round(recording.seconds)) == ([WRONG_LENGTH], 50_006)


def test_joined_wav_files_are_named(tmp_path):
    path = write(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() * 2)
    (fault,) = assert_tones(path).faults
    assert fault.is_loss


@pytest.mark.parametrize("samples", [0, 3 * RATE, 20 * RATE])
def test_a_flac_with_a_wrong_count_of_samples(tmp_path, samples):
    path = write(tmp_path / "a.flac")
    expected, _ = read(path)
    patch(path, 22, struct.pack(">I", samples))
    audio, recording = read(path)
    np.testing.assert_array_equal(audio, expected)
    assert recording.faults == [WRONG_LENGTH]
    np.testing.assert_array_equal(read(path, start=4)[0], expected[4 * RATE :])


@pytest.mark.parametrize("kind", [*UNCOMPRESSED, *COMPRESSED])
@pytest.mark.parametrize("share", [0.6, 0.98])
def test_what_is_left_of_a_truncated_file_is_read(tmp_path, kind, share):
    path = write(tmp_path / f"a.{kind}")
    os.truncate(path, int(path.stat().st_size * share))
    audio, recording = read(path)
    np.testing.assert_allclose(loud_spans(audio, RATE)[0], TONES[0], atol=0.011)
    (fault,) = recording.faults
    assert fault.is_loss
    assert float(fault.text.split("first ")[1].split()[0]) == pytest.approx(len(audio) / RATE, 0.02)


@pytest.mark.parametrize("kind", ["mp3", "flac", "ogg", "opus", "m4a", "aac", "webm"])
@pytest.mark.parametrize("junk", ["zeros", "noise"])
def test_sound_after_damaged_frames_keeps_its_time(tmp_path, rng, kind, junk):
    path = write(tmp_path / f"a.{kind}")
    expected, size = loud_spans(read(path)[0], RATE), path.stat().st_size // 20
    patch(path, 11 * size, bytes(size) if junk == "zeros" else rng.bytes(size))
    audio, recording = read(path)
    edges = loud_spans(audio, RATE).ravel()[[0, 1, -1]]  # WebM loses the rest of a cluster
    np.testing.assert_allclose(edges, expected.ravel()[[0, 1, -1]], atol=0.05)
    assert ["damaged" in fault.text for fault in recording.faults if fault.is_loss] == [True]


@pytest.mark.parametrize(("kind", "damage_at"), [("mp3", 0.02), ("mp3", 0.3), ("aac", 0.3)])
def test_an_excerpt_from_after_damage_has_the_sound_of_its_time(tmp_path, rng, kind, damage_at):
    path = write(tmp_path / f"a.{kind}", np.tile(tones(16000), 4), 16000)
    size = path.stat().st_size
    patch(path, int(damage_at * size), rng.bytes(size // 20))
    whole = read(path)[0]
    for start in 3, 15, 21:
        expected = loud_spans(whole[start * 16000 :][:48000], 16000)
        np.testing.assert_allclose(
            loud_spans(*cut_audio(str(path), None, start, start + 3)), expected, atol=0.011
        )


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mka", "flac"), ("a.webm", "libopus"), ("a.mp4", "aac")]
)
def test_gaps_in_timestamps_are_silence(tmp_path, name, codec):
    path = write_timed(tmp_path / name, codec, [(0, tones()), (26, tones())])
    later = np.add(TONES, 26)
    (fault,) = assert_tones(path, [*TONES, *later]).faults
    assert ("gaps at" in fault.text, fault.is_loss) == (True, False)
    assert_tones(path, later - 15, start=15)
    assert_tones(path, later[1:] - 29, start=29)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_sound_within_a_longer_video(tmp_path, name):
    path = write_timed(tmp_path / name, "aac", [(2, tones())], video=12)
    assert assert_tones(path, np.add(TONES, 2)).faults == []


def test_a_webm_with_no_length(tmp_path):
    path = write_timed(tmp_path / "a.webm", "libopus", [(0, tones())], live="1")
    assert assert_tones(path).seconds == pytest.approx(6, abs=0.1)


def test_chained_ogg_of_several_formats(tmp_path):
    links = [
        write(tmp_path / "1.ogg"),
        write(tmp_path / "2.ogg", np.column_stack([tones(22050)] * 2), 22050),
        write(tmp_path / "3.opus"),
    ]
    path = tmp_path / "chain.ogg"
    path.write_bytes(b"".join(link.read_bytes() for link in links))
    expected = np.concatenate([np.add(TONES, 6 * link) for link in range(3)])
    recording = assert_tones(path, expected)
    assert (recording.faults, recording.seconds) == ([], pytest.approx(18, abs=0.02))
    assert_tones(path, expected[3:] - 9, start=9)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("channels", [1, 3, 5, 6, 7, 8])
def test_short_vorbis_has_the_length_and_channels_that_libsndfile_gives(
    tmp_path, rng, rate, channels
):
    path = write(tmp_path / "a.ogg", rng.uniform(-0.3, 0.3, (rate // 5, channels)), rate)
    for channel, expected in enumerate(soundfile.read(path, always_2d=True)[0].T, 1):
        audio, _ = read(path, channel=channel)
        assert len(audio) == len(expected)
        np.testing.assert_allclose(audio[: rate // 10], expected[: rate // 10], atol=1e-4)


def test_a_damaged_last_ogg_page_is_named(tmp_path):
    path = write(tmp_path / "a.ogg")
    patch(path, path.stat().st_size - 20, b"scratched")
    assert [fault.is_loss for fault in read(path)[1].faults] == [True]


def test_multiplexed_ogg(tmp_path):
    path = write_timed(tmp_path / "a.ogg", "libopus", [(0, tones())], tracks=2)
    assert assert_tones(path).faults == [("only the first of 2 audio tracks is read", False)]


def test_joined_mp3_files_are_read_to_the_end(tmp_path):
    first = write_timed(tmp_path / "1.mp3", "libmp3lame", [(0, tones())])
    second = write_timed(tmp_path / "2.mp3", "libmp3lame", [(0, tones(32000))], 32000)
    (tmp_path / "a.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    assert assert_tones(tmp_path / "a.mp3", [*TONES, *np.add(TONES, 6)], 0.1).faults == []


@pytest.mark.parametrize("codec", ["GSM610", "IMA_ADPCM", "ULAW", "mp3"])
def test_compressed_sound_inside_wav(tmp_path, codec):
    path = tmp_path / "a.wav"
    if codec == "mp3":
        write_timed(path, "libmp3lame", [(0, tones())])
    else:
        write(path, rate=8000, subtype=codec)
    assert assert_tones(path, within=0.04).faults == []
    assert_tones(path, [(1.5, 2.5)], 0.04, start=3)


def write_triggered(path, comment, blocks):
    """As the recorder does: a header of 488 bytes, and a coded silence at 3 s into the file."""
    audio = (tones() * 32767).astype("<i2")
    at = 12 + 3 * RATE // 256 * 256
    marker = np.zeros(256, "<i2")
    marker[:32] = [1 if blocks >> bit & 1 else -1 for bit in range(32)]
    data = np.concatenate([audio[:at], marker, audio[at:]]).tobytes()
    info = b"INFOICMT" + struct.pack("<I", 424) + comment.ljust(424, b"\0")
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    body += b"LIST" + struct.pack("<I", len(info)) + info + b"data" + struct.pack("<I", len(data))
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body) + len(data)) + body + data)
    return np.concatenate([audio[:at], np.zeros(min(blocks, 10**4) * 256), audio[at:]]) / 32768


@pytest.mark.parametrize(
    ("name", "comment"),
    [("20240501_040000T.WAV", b""), ("pond.wav", b"by AudioMoth 24. Amplitude threshold was 2%")],
)
def test_audiomoth_silences_are_expanded(tmp_path, name, comment):
    expected = write_triggered(tmp_path / name, comment, 3750)
    for start in (0, 2, 10, 24):
        audio, recording = read(tmp_path / name, start=start)
        np.testing.assert_array_equal(audio, expected[start * RATE :])
        assert recording.seconds == 26


def test_a_silence_beyond_the_limit_is_refused(tmp_path):
    write_triggered(tmp_path / "1T.WAV", b"", 2**32 - 1)
    with pytest.raises(AudioError, match="beyond the limit"), open_audio(tmp_path / "1T.WAV"):
        pass


@pytest.mark.parametrize("kind", [*UNCOMPRESSED, *COMPRESSED])
def test_any_damage_gives_sound_or_an_audio_error(tmp_path, rng, kind):
    path = write(tmp_path / f"a.{kind}", tones(8000)[:12000], 8000)
    whole = path.read_bytes()
    for _ in range(60):
        data = bytearray(whole)
        for at in (rng.random(3) ** 6 * len(data)).astype(int):
            data[at] = rng.choice([0, 255, rng.integers(256)])
        path.write_bytes(
            data[: rng.choice([len(data), rng.integers(200), rng.integers(len(data))])]
        )
        with suppress(AudioError), open_audio(path) as recording:
            assert np.isfinite(next(recording.blocks)).all()


def test_the_extension_does_not_decide(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(), RATE, format="MP3")
    soundfile.write(tmp_path / "a.mp3", tones(), RATE, format="WAV")
    assert [assert_tones(path).faults for path in tmp_path.iterdir()] == [[], []]
