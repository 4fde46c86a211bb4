import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import librosa
import numpy as np
import pumpp
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from milsed import MilsedError, load_recipe
from milsed.audio import resample
from milsed.data.augment.copies import Copy, make_copies
from milsed.data.cache import FeatureCache
from milsed.data.entries import Entries
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.features.spectral import analysis, varying


def noisy_chirp(seconds, rate):
    chirp = librosa.chirp(fmin=100, fmax=6000, sr=rate, duration=seconds)
    audio = 0.3 * chirp + 0.01 * np.random.default_rng(0).standard_normal(len(chirp))
    return (audio - audio.mean()).astype(np.float32)


def librosa_levels(audio, frame):
    padded = np.pad(audio, (512 - 160) // 2, "reflect")
    options = {"n_fft": 512, "win_length": frame, "hop_length": 160, "center": False}
    mel = librosa.feature.melspectrogram(y=padded, sr=16000, n_mels=64, htk=True, **options)
    return librosa.power_to_db(mel, ref=np.max)


def with_deltas(values, orders):
    deltas = [librosa.feature.delta(values, width=7, order=n, mode="nearest") for n in orders]
    return np.vstack([values, *deltas]).T


@pytest.mark.parametrize("seconds", [10, 1.024])
def test_the_crnn_features_are_pumpps(seconds):
    audio = noisy_chirp(seconds, 44100)
    mel = pumpp.feature.Mel(
        "mel", sr=44100, hop_length=1024, n_fft=2048, n_mels=128, log=True, conv="tf"
    )
    frames = make_extractor(load_recipe("crnn-b"))(audio, 44100)
    assert frames.shape == (len(audio) // 1024, 128)
    np.testing.assert_allclose(frames, mel.transform(audio, 44100)["mel/mag"][0, ..., 0], atol=0.01)


@given(samples=st.integers(2048, 9000), level=st.sampled_from([1e-4, 1]))
def test_the_crnn_features_are_pumpps_at_any_length_and_level(samples, level):
    audio = np.random.default_rng(samples).standard_normal(samples, np.float32)
    audio -= audio.mean()
    theirs = pumpp.feature.Mel("mel", 44100, 1024, 2048, 128, log=True).transform_audio(audio)
    ours = make_extractor(load_recipe("crnn-b"))(level * audio, 44100)
    np.testing.assert_allclose(ours, theirs["mag"], atol=0.01)


def test_log_mel_and_its_delta_are_librosas():
    audio = noisy_chirp(2, 16000)
    frames = make_extractor(load_recipe("mil-cnn"))(audio, 16000)
    assert frames.shape == (200, 128)
    np.testing.assert_allclose(frames, with_deltas(librosa_levels(audio, 400), [1]), atol=0.01)


def test_mfccs_and_both_differences_are_librosas():
    audio = noisy_chirp(2, 16000)
    mfccs = librosa.feature.mfcc(S=librosa_levels(audio, 320), n_mfcc=24)[1:]
    frames = make_extractor(load_recipe("mil-dnn-mfcc"))(audio, 16000)
    assert frames.shape == (200, 69)
    np.testing.assert_allclose(frames, with_deltas(mfccs, [1, 2]), atol=0.02)


def test_the_baselines_features_are_the_official_systems():
    audio, extractor = noisy_chirp(2, 44100), make_extractor(load_recipe("dcase-baseline"))
    options = {"n_fft": 2048, "win_length": 1764, "hop_length": 882, "window": "hamming"}
    spectra = librosa.stft(np.pad(audio, (2048 - 882) // 2, "reflect"), center=False, **options)
    nepers = np.log(librosa.filters.mel(sr=44100, n_fft=2048, n_mels=40) @ np.abs(spectra))
    frames = extractor(audio, 44100)
    np.testing.assert_allclose(frames, nepers.T * 20 / np.log(10), atol=0.01)
    at_another_rate = extractor(resample(audio, 44100, 48000), 48000)
    assert np.abs(np.median(at_another_rate - frames, axis=0))[:-1].max() < 0.2


@pytest.mark.parametrize(
    "change", [{"taper": "hamming"}, {"spectrum": "magnitude"}, {"mel_scale": "slaney"}]
)
def test_each_choice_of_analysis_has_its_own_cache(change):
    plain, other = (make_extractor(load_recipe("mil-cnn", {"features": c})) for c in ({}, change))
    assert plain.identity != other.identity


@given(st.integers(1, 300), st.integers(1, 9), st.floats(0, 1))
def test_a_frame_varies_if_any_two_of_its_samples_differ(frames, hop, share):
    rng = np.random.default_rng(frames)
    audio = rng.random(frames * hop, np.float32) * (rng.random(frames * hop) < share)
    wanted = np.ptp(audio.reshape(frames, hop), axis=1) > 0
    np.testing.assert_array_equal(varying(audio, hop * np.arange(frames)), wanted)


@pytest.mark.parametrize("samples", [2, 100, 319, 321, 70_000])
def test_the_ends_of_a_clip_of_any_length_are_mirrored(rng, samples):
    recipe = load_recipe("default", {"features.centres": False})
    audio = rng.standard_normal(samples, np.float32)
    padded = np.pad(audio - audio.mean(), (160, 160 + -samples % 320), "reflect")
    spectra = librosa.stft(padded, n_fft=640, hop_length=320, center=False).T
    filters = analysis(recipe.features, 32000).filters
    wanted = np.abs(spectra[:, : len(filters)]) ** 2 @ filters
    found = 10 ** (make_extractor(recipe)(audio, 32000) / 10)
    np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("frame", [640, 500])
def test_the_defaults_frames_do_not_depend_on_the_mean_of_the_audio_around_them(rng, frame):
    extractor = make_extractor(load_recipe("default", {"features.frame": frame}))
    quiet = np.diff(1e-4 * rng.standard_normal(32001, np.float32))  # next to nothing in low bands
    beside_an_offset = np.concatenate([quiet, quiet + np.float32(2e-4)])
    alone, together = (extractor(audio, 32000)[:95] for audio in (quiet, beside_an_offset))
    np.testing.assert_allclose(alone, together, atol=0.02)


@pytest.mark.parametrize(("frame", "rate"), [(640, 32000), (500, 32000), (640, 96000)])
@pytest.mark.parametrize("click", [0, 0.1])
def test_an_offset_far_above_the_sound_leaves_the_frames_as_they_are(rng, frame, rate, click):
    extractor = make_extractor(load_recipe("default", {"features.frame": frame}))
    quiet = 1e-4 * rng.standard_normal(rate, np.float32)
    quiet[1000:1002] = click, -click
    raised = quiet + np.float32(0.05)
    np.testing.assert_allclose(extractor(raised, rate), extractor(quiet, rate), atol=0.2)


@pytest.mark.parametrize(
    ("own", "n_fft", "hop", "rate", "most"),
    [
        (32000, 640, 320, 44100, 0.01),  # the same bins
        (44100, 1440, 882, 48000, 0.01),
        (44100, 512, 188, 48000, 0.2),  # the bins move as far as they may, and frames to a sample
        (44100, 512, 188, 96000, 0.01),  # resampled with the short filter
        (32000, 1024, 640, 37000, 0.01),  # no quick transform has those bins
    ],
)
def test_audio_at_another_rate_gives_the_frames_of_a_long_resampling_filter(
    rng, own, n_fft, hop, rate, most
):
    sizes = {"rate": own, "n_fft": n_fft, "frame": n_fft, "hop": hop, "highest": 14000}
    extractor = make_extractor(load_recipe("default", {"features": sizes}))
    audio = rng.standard_normal(3 * rate, np.float32)
    difference = extractor(audio, rate) - extractor(resample(audio, rate, own), own)
    assert np.abs(difference[2:-2]).mean() < most
    assert np.abs(np.median(difference, axis=0)).max() < 0.1


@pytest.mark.parametrize("rate", [44100, 48000])
def test_analysis_with_other_bins_is_near_to_resampling(rate):
    sizes = {"n_fft": 1024, "frame": 1024, "hop": 640, "keeps_bins": False}
    extractor = make_extractor(load_recipe("default", {"features": sizes}))
    audio = noisy_chirp(2, rate)
    difference = extractor(audio, rate) - extractor(resample(audio, rate, 32000), 32000)
    assert np.abs(difference).mean() < 0.25
    assert np.abs(np.median(difference, axis=0)).max() < 0.3


@pytest.mark.parametrize(
    ("name", "level"), [("crnn-b", -80), ("mil-cnn", -80), ("dcase-baseline", -200)]
)
@pytest.mark.parametrize(("samples", "offset"), [(1, 0), (30000, 0), (30000, 0.1)])
def test_silence_is_the_quietest_value(name, level, samples, offset):
    frames = make_extractor(load_recipe(name))(np.full(samples, offset, np.float32), 22050)
    np.testing.assert_allclose(frames[:, :40], level, atol=1e-3)


@pytest.mark.parametrize(("kind", "hertz"), [("speed", 1200), ("tempo", 1000)])
def test_retimed_copies(kind, hertz):
    tone = librosa.tone(1000, sr=16000, duration=1.2).astype(np.float32)
    ((_, copy),) = make_copies(tone, 16000, [Copy(kind, 1.2)])
    assert len(copy) == 16000
    assert np.abs(np.fft.rfft(copy)).argmax() == pytest.approx(hertz, abs=3)


@pytest.fixture
def clips(tones, tmp_path):
    return sorted(shutil.copytree(tones / "test", tmp_path / "clips").iterdir())


def cached(paths, cache, settings=None):
    recipe = load_recipe("default", settings)
    framing = Framing(recipe, make_extractor(recipe))
    return FeatureCache(framing, longest=60, cache=cache).features(Entries.of([*map(str, paths)]))


def test_a_warm_cache_is_mapped_and_not_rewritten(clips, tmp_path):
    first = cached(clips, tmp_path / "cache")
    files = set((tmp_path / "cache").rglob("*"))
    second = cached(clips, tmp_path / "cache")
    assert set((tmp_path / "cache").rglob("*")) == files
    assert len(files) < len(clips)
    assert not second[3].flags.owndata
    direct = make_extractor(load_recipe("default"))(*soundfile.read(clips[3], dtype="float32"))
    np.testing.assert_array_equal(first[3], second[3])
    np.testing.assert_allclose(second[3], direct, atol=0.07)


def test_a_changed_file_or_setting_is_recomputed(clips, tmp_path):
    before, times = cached(clips, tmp_path), clips[0].stat()
    clips[0].write_bytes(clips[1].read_bytes())
    os.utime(clips[0], ns=(times.st_atime_ns, times.st_mtime_ns))  # the same size and time
    np.testing.assert_array_equal(cached(clips, tmp_path)[0], before[1])
    assert not np.array_equal(cached(clips, tmp_path, {"features.lowest": 300})[1], before[1])


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.f16", lambda path: path.write_bytes(bytes(path.stat().st_size))),
        ("*.f16", lambda path: os.truncate(path, 1000)),
        ("*.f16", os.remove),
        ("*.index", lambda path: os.truncate(path, 10)),
        ("*.index", lambda path: path.write_bytes(path.read_bytes().replace(b"-", b"\xff"))),
    ],
)
def test_damage_is_rebuilt(clips, tmp_path, pattern, damage):
    expected = np.array(cached(clips, tmp_path)[5])
    for path in list(tmp_path.rglob(pattern)):
        damage(path)
    np.testing.assert_array_equal(cached(clips, tmp_path)[5], expected)


def test_two_runs_share_a_cache(clips, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: cached(clips, tmp_path), range(2))
    for index in range(len(clips)):
        # Two runs in one process reset each other's BLAS threads, which can move a last bit.
        np.testing.assert_allclose(first[index], second[index], rtol=1e-3, atol=1e-4)


def test_a_bad_clip_is_named_and_takes_no_ones_place(clips, tmp_path):
    expected = cached(clips, tmp_path)[1]
    clips[0].write_text("not audio")
    features = cached(clips, tmp_path)
    assert list(features.failures) == [str(clips[0])]
    assert features.entries[0].path == str(clips[1])
    np.testing.assert_array_equal(features[0], expected)


def test_too_little_disk_is_refused_before_any_work(clips, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(MilsedError, match=r"take about .* GB"):
        cached(clips, tmp_path)
    assert not list(tmp_path.rglob("*.f16"))


def test_the_cache_gives_up_what_was_used_longest_ago(clips, tmp_path, monkeypatch):
    kinds = [cached(clips, tmp_path / "cache", {"features.bands": n}) for n in (16, 17, 18)]
    for age, kind in zip((9e5, 1e5, 0), kinds, strict=True):
        for index in kind._cache.folder.glob("*.index"):
            os.utime(index, (time.time() - age,) * 2)

    def left(gigabytes):
        monkeypatch.setenv("MILSED_CACHE_GB", str(gigabytes))
        kinds[2]._cache.trim()
        return [any(kind._cache.folder.iterdir()) for kind in kinds]

    size = sum(path.stat().st_size for path in tmp_path.glob("cache/*/*.f16")) / 1e9
    assert [left(1.01 * size), left(0.69 * size), left(0)] == [[1, 1, 1], [0, 1, 1], [0, 0, 1]]
