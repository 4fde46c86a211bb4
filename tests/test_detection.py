import json
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from helpers import MILSED, assert_same_events, encode, run, wait_until

import milsed
import milsed.core.parallel
from milsed import AudioError, MilsedError
from milsed.audio import read_audio, resample
from milsed.demo.scenes import street_noise
from milsed.labels import Event, Labels

RATE = 32000


@pytest.fixture(scope="module")
def scenes(demo):
    return {path.name: read_audio(path)[0] for path in sorted(demo.glob("test/*.wav"))}


@pytest.fixture(scope="module")
def found(model, demo):
    return model.detect(demo / "test")


def events_of(model, audio, rate=RATE, **options):
    return model.detect(audio, rate=rate, **options).results[0].events


def agreement(found, other):
    return milsed.evaluate(found.labels.named_as(other.labels.tags), other)["segment.f1"]


def test_the_demo_learns_times_from_tags(demo, found):
    assert milsed.evaluate(demo / "test_events.tsv", found)["segment.f1"] > 0.8
    assert "synthetic" in (demo.parent / "stdout.txt").read_text()
    assert (demo / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("suffix", "rate", "form", "least"),
    [
        (".WAV", 384000, "PCM_24", 0.95),
        (".wav", 44100, "FLOAT", 0.95),
        (".wav", 32000, "PCM_U8", 0.8),
        (".wav", 8000, "PCM_16", 0.7),
        (".flac", 96000, None, 0.95),
        (".aiff", 48000, None, 0.95),
        (".ogg", 44100, None, 0.9),
        (".mp3", 44100, None, 0.9),
        (".opus", 48000, "libopus", 0.9),
        (".m4a", 44100, "aac", 0.9),
        (".mp4", 48000, "aac", 0.9),
        (".webm", 48000, "libopus", 0.9),
    ],
)
def test_every_format_gives_the_same_events(
    model, scenes, found, tmp_path, suffix, rate, form, least
):
    for name, audio in list(scenes.items())[:6]:
        write = encode if form in ("aac", "libopus") else soundfile.write
        write((tmp_path / name).with_suffix(suffix), resample(audio, RATE, rate), rate, form)
    assert agreement(found, model.detect(tmp_path)) >= least


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a * 10 ** (-30 / 20),
        lambda a: a + 0.3,
        lambda a: np.column_stack([0 * a, a]),
        lambda a: np.column_stack([a, -a]),
    ],
    ids=["quieter", "offset", "one silent channel", "antiphase"],
)
def test_level_offset_and_silent_channels_do_not_matter(model, scenes, found, tmp_path, change):
    for name, audio in scenes.items():
        soundfile.write(tmp_path / name, change(audio), RATE, "FLOAT")
    assert agreement(found, model.detect(tmp_path)) >= 0.99


def test_a_chosen_channel(model, scenes):
    left, right = list(scenes.values())[:2]
    assert events_of(model, np.column_stack([left, right]), channel=2) == events_of(model, right)
    with pytest.raises(AudioError, match="no channel 3"):
        events_of(model, np.column_stack([left, right]), channel=3)


@pytest.mark.parametrize("samples", [2, 3200, 32000, 32017])
def test_no_event_passes_the_end_of_a_short_clip(model, tone_model, scenes, samples):
    audio, events = next(iter(scenes.values()))[:samples], []
    for detector in (model, tone_model("crnn-a"), tone_model("mil-dnn")):
        events += events_of(detector.deciding(thresholds=1e-30), audio)
    assert events
    assert all(0 <= event.onset <= event.offset <= samples / RATE for event in events)


def test_silence_has_no_events(model):
    assert events_of(model.deciding(thresholds=1e-9), np.zeros(100 * RATE)) == []


def test_an_array_needs_its_rate(model):
    with pytest.raises(MilsedError, match="sample rate"):
        model.detect(np.zeros(9))


def test_window_edges_leave_no_trace(model, scenes):
    audio = np.concatenate(list(scenes.values())[:24])[54321:]
    assert len(audio) > 2 * model.windowing.window * RATE
    in_windows, at_once = model.scores(audio, rate=RATE)["audio"], model.score_waveform(audio, RATE)
    np.testing.assert_allclose(in_windows.edges, at_once.edges, atol=1e-6)
    # Each window loses its own mean, which the lowest band can just hear.
    np.testing.assert_allclose(in_windows.values, at_once.values, atol=0.02)
    assert np.abs(in_windows.values - at_once.values).mean() < 1e-4


@pytest.mark.parametrize("onset", [3.0, 3.3, 3.7, 4.1])
def test_an_event_across_fixed_windows_is_one(tone_model, onset):
    audio = 0.02 * np.random.default_rng(0).standard_normal(9 * 16000)
    audio[int(onset * 16000) :][:40000] += 0.2 * np.sin(2 * np.pi * 300 * np.arange(40000) / 16000)
    model = tone_model("dcase-baseline").deciding(thresholds=0.75)
    assert_same_events(
        [e for e in events_of(model, audio, 16000) if e.label == "hum"],
        [Event(onset, onset + 2.5, "hum")],
        0.1,
    )


def test_joined_scenes_score_nearly_as_separate_ones(model, demo, scenes, found):
    truth = milsed.read_labels(demo / "test_events.tsv")
    moved = [
        Event(e.onset + 10 * n, e.offset + 10 * n, e.label)
        for n, name in enumerate(scenes)
        for e in truth.events[name]
    ]
    # At one level of background, since a lasting rise in that can pass for a sound at first.
    even = [a / np.percentile(a.reshape(100, -1).std(axis=1), 10) for a in scenes.values()]
    joined = model.detect(np.concatenate(even), rate=RATE)
    together = milsed.evaluate(Labels.from_events({"audio": moved}), joined)["segment.f1"]
    # So brief a run loses 0.07 to 0.11, depending on how the processor rounds.
    assert together > milsed.evaluate(truth, found)["segment.f1"] - 0.15


def test_a_lasting_rise_becomes_background(model, rng):
    audio = np.concatenate([gain * street_noise(rng, 30) for gain in (0.01, 0.1)])
    assert all(event.offset < 30 + model.recipe.window for event in events_of(model, audio))


def test_pcm_on_standard_input(model, scenes):
    pcm = (np.concatenate(list(scenes.values())[:3]) * 32768).astype("<i2")
    done = run(
        "detect",
        model.folder,
        "-",
        "--rate",
        RATE,
        "--channels",
        2,
        input=pcm.repeat(2).tobytes(),
        encoding=None,
    )
    printed = [Event(*json.loads(line).values()) for line in done.stdout.splitlines()]
    assert printed
    assert_same_events(printed, events_of(model, pcm))


@pytest.mark.parametrize("name", ["long.wav", "long.mp3"])
def test_a_long_file_is_never_held_whole(model, tmp_path, monkeypatch, name):
    monkeypatch.setattr(milsed.core.parallel, "core_count", lambda: 1)
    audio = np.random.default_rng(0).uniform(-0.1, 0.1, 40 * 60 * 8000).astype(np.float32)
    soundfile.write(tmp_path / name, audio, 8000)
    tracemalloc.start()
    (result,) = model.detect(tmp_path / name).results
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.seconds == pytest.approx(2400)
    assert peak < audio.nbytes


def test_bad_files_are_named_and_the_others_finish(model, demo, found, tmp_path, cli):
    folder = shutil.copytree(demo / "test", tmp_path / "audio")
    (folder / "test_0001.wav").write_bytes((folder / "test_0001.wav").read_bytes()[:30])
    for name, content in {
        "empty.wav": "",
        "text.mp3": "words",
        "._x.wav": "",
        ".DS_Store": "",
    }.items():
        (folder / name).write_text(content)
    status, _, said = cli(
        "detect", model.folder, folder, tmp_path / "gone.wav", "-o", tmp_path / "e.csv"
    )
    assert (status, said.count("Skipped")) == (3, 4)
    assert all(name in said for name in ("test_0001.wav", "empty.wav", "text.mp3", "gone.wav"))
    expected = {name: e for name, e in found.labels.events.items() if name != "test_0001.wav"}
    assert milsed.read_labels(tmp_path / "e.csv").events == expected


def test_a_killed_search_goes_on_where_it_stopped(model, demo, found, tmp_path, cli):
    for copy in range(12):
        (tmp_path / f"audio/{copy}").parent.mkdir(exist_ok=True)
        (tmp_path / f"audio/{copy}").symlink_to(demo / "test")
    command = ["detect", model.folder, tmp_path / "audio", "-o", tmp_path / "e.csv"]
    journal = tmp_path / "e.csv.partial"
    with subprocess.Popen([*MILSED, *command]) as process:
        wait_until(lambda: journal.exists() and journal.stat().st_size > 2000, process)
        process.kill()
    assert not (tmp_path / "e.csv").exists()
    with pytest.raises(MilsedError, match="unfinished"):
        milsed.read_labels(journal)
    journal.write_bytes(journal.read_bytes()[:-7])
    assert "Continuing" in cli(*command)[2]
    expected = {
        f"{copy}/{name}": e for copy in range(12) for name, e in found.labels.events.items()
    }
    assert milsed.read_labels(tmp_path / "e.csv").events == expected
    assert not journal.exists()


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_wide_integers_give_the_same_events(model, scenes, dtype):
    pcm = (np.concatenate(list(scenes.values())[:3]) * 32768).astype(np.int16)
    assert events_of(model, pcm.astype(dtype)) == events_of(model, pcm) != []


def test_a_short_clip_scores_as_if_it_were_filled_to_a_whole_window(model, rng):
    framing = model.framing
    frames = framing.extractor(rng.standard_normal(8000, np.float32) * np.hanning(8000), 16000)
    short, whole = framing.network_input(frames), framing.fill(frames, framing.frames)
    assert short["features"].shape[1] < len(whole) / 2
    np.testing.assert_array_equal(
        whole, np.pad(frames, [(0, len(whole) - len(frames)), (0, 0)], "symmetric")
    )
    steps, network = framing.real_steps(len(frames)), model.keras_network()
    wanted = network(framing.network_input(whole))["embedding"][0, :steps]
    np.testing.assert_allclose(network(short)["embedding"][0, :steps], wanted, atol=1e-4)
