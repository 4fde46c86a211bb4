"""`clips`, held to the samples of the recordings."""

import hashlib
import ntpath
import os
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from audio_files import RATE, loud_spans, patch, write
from helpers import ROOT

import milsed
from milsed import MilsedError
from milsed.counting import clip_files
from milsed.labels import Event, Labels


@pytest.fixture(autouse=True)
def audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audio").mkdir()
    return tmp_path / "audio"


def events(*rows):
    return pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_16", 384000),
        ("a.wav", "PCM_24", 44100),
        ("a.wav", "PCM_32", 8000),
        ("a.wav", "FLOAT", 8000),
        ("a.wav", "DOUBLE", 8000),
        ("a.flac", "PCM_16", 22050),
        ("a.flac", "PCM_24", 96000),
    ],
)
def test_clips_hold_the_very_samples(audio, rng, monkeypatch, name, subtype, rate):
    soundfile.write(audio / name, rng.uniform(-1, 1, (600_000, 2)), rate, subtype)
    whole, seconds, opened = soundfile.read(audio / name)[0], 600_000 / rate, []
    real = clip_files.open_channels
    monkeypatch.setattr(
        clip_files, "open_channels", lambda *a, **k: opened.append(a) or real(*a, **k)
    )
    times = [*np.sort(rng.uniform(0, seconds, (4, 2))), (0.03, seconds), (0.5, 0.5)]
    rows = events(*((name, onset, offset, "owl") for onset, offset in times))
    table = milsed.write_clips(rows, audio, "out", padding=0.1).table
    assert (len(table), len(opened)) == (6, 1)
    for row in table.itertuples():
        first, last = max(0, round((row.onset - 0.1) * rate)), round((row.offset + 0.1) * rate)
        info = soundfile.info(path := Path("out", row.clip_file))
        assert (info.samplerate, info.subtype) == (rate, subtype)
        assert np.array_equal(soundfile.read(path)[0], whole[first:last])
        assert row.clip_end - row.clip_start == pytest.approx(info.duration, abs=1 / rate)


def test_a_clip_from_after_damage_holds_its_event(audio, rng):
    path = write(audio / "a.mp3")
    patch(path, path.stat().st_size // 2, rng.bytes(3000))
    for rows in (
        [("a.mp3", 4.5, 5.5, "tone")],
        [("a.mp3", 1, 2, "tone"), ("a.mp3", 4.5, 5.5, "tone")],
    ):
        clips = milsed.write_clips(events(*rows), audio, "out", overwrite=True)
        sound = soundfile.read("out/tone/a_4.500-5.500.wav")[0]
        np.testing.assert_allclose(loud_spans(sound, RATE), [(0.5, 1.5)], atol=0.03)
        assert "damaged" in clips.failures["a.mp3"]


def test_names_neither_escape_nor_collide(audio, tmp_path):
    names = ["a/b.wav", "a_b.wav", "A_B.wav", "a_b.flac", "=" + "語" * 80 + ".wav"]
    (audio / "a").mkdir()
    for name in names:
        soundfile.write(audio / name, np.zeros(200), 100)
    labels = ["..", "../up", str(tmp_path / "root"), "C:\\x", "a/b", "a_b", "a?b", "NUL", "com1.x"]
    labels += ["end.", ".hidden", "Clips.csv", "straße", "strasse", "語" * 200, "=1+1", "a\0"]
    found = [Event(0, 1, label) for label in labels]
    found.append(Event(0.0001, 1, ".."))
    clips = milsed.write_clips(Labels.from_events(dict.fromkeys(names, found)), audio, "out")
    written = files("out")
    assert sorted(os.listdir()) == ["audio", "out"]
    assert written == sorted([*clips.table["clip_file"], "clips.csv"])
    folded = {unicodedata.normalize("NFD", name).casefold() for name in written}
    assert len(folded) == len(names) * len(found) + 1
    assert len({name.split("/")[0] for name in folded}) == len(labels) + 1
    for part in {part for name in written for part in name.split("/")}:
        assert not set(part) & set('<>:"\\|?*') and "." not in (part[0], part[-1])
        assert not ntpath.isreserved(part)
    assert set(clips.table["event_label"]) == set(labels)
    assert not re.search("[\n,]=", Path("out/clips.csv").read_text("utf-8"))
    again = milsed.write_clips(events((names[0], 0, 1, "x")), audio, "out", overwrite=True)
    assert files("out") == ["clips.csv", again.table["clip_file"].item()]


def test_only_an_earlier_runs_clips_are_replaced(audio, tmp_path):
    recording = write(audio / "a.wav")
    first, second = events(("a.wav", 1, 2, "owl")), events(("a.wav", 3, 4, "bat"))
    milsed.write_clips(first, audio, "out")
    with pytest.raises(MilsedError, match="--overwrite"):
        milsed.write_clips(second, audio, "out")
    shutil.copy("out/owl/a_1.000-2.000.wav", "outside.wav")
    shutil.copy(recording, "out/owl/a_1.000-2.000.wav")
    index = pd.read_csv("out/clips.csv")
    pd.concat([index, index.assign(clip_file="../outside.wav")]).to_csv("out/clips.csv")
    with pytest.raises(MilsedError, match="is a recording"):
        milsed.write_clips(first, audio, "out", overwrite=True)
    milsed.write_clips(second, audio, "out", overwrite=True)
    assert files("out") == ["bat/a_3.000-4.000.wav", "clips.csv", "owl/a_1.000-2.000.wav"]
    assert os.path.exists("outside.wav")
    (tmp_path / "out/fox").symlink_to(audio)
    with pytest.raises(MilsedError, match="is a link"):
        milsed.write_clips(events(("a.wav", 1, 2, "fox")), audio, "out", overwrite=True)


def test_the_command_goes_on_past_what_it_cannot_read(audio, cli):
    soundfile.write(audio / "a.wav", np.tile([0.25, 0.5], (600, 1)), 100)
    (audio / "bad.wav").write_text("not audio")
    rows = [("a.wav", 1, 2, "owl"), ("a.wav", 3, 4, "owl"), ("a.wav", 6.2, 7, "late")]
    table = events(*rows, ("bad.wav", 1, 2, "bat")).assign(confidence=[0.6, 0.9, 1, 1])
    table.to_csv("events.csv", index=False)
    command = "clips", "events.csv", audio, "-o", "out", "--overwrite"
    status, _, said = cli(*command, "--top", 1, "--channel", 2)
    assert status == 3 and "bad.wav" in said and "after its end" in said
    assert sorted(os.listdir("out")) == ["clips.csv", "owl"]
    checksum = hashlib.sha256(Path("out/owl/a_3.000-4.000.wav").read_bytes()).hexdigest()
    assert Path("out/clips.csv").read_text().splitlines() == [
        "clip_file,filename,onset,offset,event_label,confidence,clip_start,clip_end,sha256",
        f"owl/a_3.000-4.000.wav,a.wav,3.0,4.0,owl,0.9,2.5,4.5,{checksum}",
    ]
    assert list(soundfile.read("out/owl/a_3.000-4.000.wav")[0]) == [0.5] * 200
    for options in ("--class", "bat"), ("--class", "cat"), ("--padding", "nan"), ("--top", 0):
        assert cli(*command, *options)[0] == 1
    assert len(files("out")) == 2
    assert cli(*command, "--class", "owl")[0] == 0


def test_no_events_give_an_empty_index(audio):
    write(audio / "a.wav")
    clips = milsed.write_clips(events(("a.wav", None, None, None)), audio, "out")
    assert files("out") == ["clips.csv"] and "<table" in clips._repr_html_()


def test_detections_of_an_array(rng):
    sound = rng.uniform(-0.1, 0.1, 32000).astype(np.float32)
    model = milsed.load(ROOT / "tests/stored/format-1-default").deciding(thresholds=0.001)
    found = model.detect(sound, rate=32000)
    table = milsed.write_clips(found, output="out", padding=1).table
    assert len(table) == len(found.events) > 0
    assert np.array_equal(soundfile.read(Path("out", table["clip_file"][0]))[0], sound)
    assert set(milsed.summarise(found, by="recording").table["recorded_seconds"]) == {1}
