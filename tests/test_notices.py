"""What a search says of faulty and unfit input, and the status that it ends with."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from audio_files import RATE, patch, tones, write, write_timed
from helpers import ROOT, assert_same_events

import milsed
from milsed import MilsedError
from milsed.detection import archive

MODEL = ROOT / "tests/stored/format-1-default"


def test_a_loss_is_named_and_sets_the_status_even_after_a_stop(tmp_path, cli, monkeypatch):
    path, output = write(tmp_path / "cut.wav"), tmp_path / "e.csv"
    os.truncate(path, 44 + 2 * 3 * RATE)
    command = "detect", MODEL, path, "-o", output
    with monkeypatch.context() as patched:
        patched.setattr(archive, "write_events", lambda *_: open(tmp_path))  # noqa: SIM115
        assert cli(*command)[0] == 1
    status, _, said = cli(*command)
    assert (status, "Continuing" in said, "cut.wav: it is truncated" in said) == (3, True, True)
    found, model = milsed.load(MODEL).detect(path), milsed.load(MODEL)
    assert list(found.failures) == ["cut.wav"]
    (expected,) = model.detect(tones()[: 3 * RATE], rate=RATE).results
    assert expected.events
    assert_same_events(milsed.read_labels(output).events["cut.wav"], expected.events, 0.001)
    assert cli("embed", MODEL, path, "-o", tmp_path / "embedded")[0] == 3


def test_a_wrong_header_is_named_and_is_no_loss(tmp_path, cli):
    patch(write(tmp_path / "a.wav"), 40, bytes(4))
    status, _, said = cli("detect", MODEL, tmp_path, "-o", tmp_path / "e.csv")
    assert (status, "a.wav: its header's length" in said) == (0, True)


def test_unfit_rates_get_one_line_each_way(tmp_path, cli):
    for rate in (8000, 16000, 32000, 48000, 96000, 384000):
        soundfile.write(tmp_path / f"{rate}.wav", np.ones(rate), rate)
    status, _, said = cli("detect", MODEL, tmp_path, "-o", tmp_path / "e.csv")
    low, high = said.splitlines()
    assert status == 0
    assert low.endswith("too low for that: 16000.wav (16 kHz), 8000.wav (8 kHz)")
    assert high.endswith("is not searched: 384000.wav (384 kHz), 96000.wav (96 kHz)")


@pytest.mark.parametrize(
    ("listens_at", "highest", "rate", "is_named"),
    [
        (11025, 3000, 44100, False),
        (11025, 3000, 48000, True),
        (250000, 70000, 250000, False),
        (192000, 60000, 384000, False),
        (48000, 15000, 384000, True),
    ],
)
def test_the_rate_that_a_narrow_band_was_planned_from_is_not_named(
    tmp_path, capsys, listens_at, highest, rate, is_named
):
    manifest = shutil.copytree(MODEL, tmp_path / "model") / "model.json"
    fields = json.loads(manifest.read_text())
    fields["recipe"]["features"] |= {"rate": listens_at, "highest": highest}
    manifest.write_text(json.dumps(fields))
    milsed.load(manifest.parent).detect(np.ones(rate // 10), rate=rate)
    assert ("ultrasound" in capsys.readouterr().err) == is_named


def test_hours_of_gap_cost_few_windows(tmp_path, monkeypatch):
    path = write_timed(tmp_path / "a.mka", "flac", [(0, tones(8000)), (7200, tones(8000))], 8000)
    model, calls = milsed.load(MODEL), []
    real = model.score_batch
    monkeypatch.setattr(model, "score_batch", lambda some: calls.extend(some) or real(some))
    (result,) = model.detect(path).results
    assert result.seconds == pytest.approx(7206, abs=0.01)
    assert {event.onset > 7199 for event in result.events if not 7 < event.onset < 7199} == {0, 1}
    assert 0 < len(calls) < 40 < 7200 / model.windowing.hop


def test_live_channels_that_cancel_give_a_files_events():
    model, audio = milsed.load(MODEL), np.tile(tones(), 4)[:-777]
    blocks = np.array_split(np.column_stack([audio, -audio]), 301)
    (expected,) = model.detect(audio, rate=RATE).results
    assert expected.events
    assert_same_events(list(model.live(RATE).events(blocks)), expected.events, 1e-6)


@pytest.mark.parametrize("layout", ["--rate 99", "--rate 800000", "--rate 8000 --channels 9999999"])
def test_live_audio_beyond_the_limits(cli, layout):
    status, _, said = cli("detect", MODEL, "-", *layout.split())
    assert (status, said.count("\n"), "is outside" in said) == (1, 1, True)


@pytest.mark.parametrize("setting", ["window=" + "[" * 5000, "a." * 5000 + "a=1"])
def test_a_setting_nested_too_deeply(cli, capsys, setting):
    with pytest.raises(SystemExit):
        cli("recipes", "default", "--set", setting)
    assert "nested too deeply" in capsys.readouterr().err


def test_a_manifest_nested_too_deeply_or_in_itself(tmp_path):
    manifest = shutil.copytree(MODEL, tmp_path / "model") / "model.json"
    fields = json.loads(manifest.read_text()) | {"recipe": None}
    fields["ensemble"] = {"rule": "vote", "members": ["."], "weights": [[1] * 4]}
    for text in ("[" * 100_000, json.dumps(fields)):
        manifest.write_text(text)
        with pytest.raises(MilsedError, match="is damaged"):
            milsed.load(manifest.parent)
