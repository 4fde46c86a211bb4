"""What a report holds. tests/test_review.py uses it in a browser."""

import base64
import io
import json
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import soundfile

import milsed
from milsed import MilsedError
from milsed.audio import Waveform
from milsed.core.spans import Span, State
from milsed.detection.excerpts import scores_between
from milsed.drawing.excerpt import View, playable
from milsed.labels import Event, Labels
from milsed.report.candidates import candidates_of
from milsed.report.picks import in_order

STORED = Path(__file__).parent / "stored/format-1-default"
HEADER = "filename,onset,offset,event_label,confidence\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(seconds, rate, tone=(0, 0, 0), name="a.wav"):
    """Faint noise, and a tone given as its onset, offset and frequency."""
    times = np.arange(round(seconds * rate)) / rate
    sound = np.sin(2 * np.pi * tone[2] * times) * ((times >= tone[0]) & (times < tone[1]))
    soundfile.write(name, sound / 2 + np.random.default_rng(0).normal(0, 1e-3, len(times)), rate)


def held(path="report.html"):
    """The page's data, and its excerpts."""
    texts = re.findall(r'type="application/json">(.*?)</script>', Path(path).read_text("utf-8"))
    data, *excerpts = map(json.loads, texts)
    return data, excerpts


def report(events, **options):
    found = Labels.from_events({"a.wav": events})
    milsed.write_report(found, ".", "report.html", overwrite=True, **options)
    return held()


def picked(events, purpose, most, truth=None, thresholds=None, seed=0):
    candidates = candidates_of(Labels.from_events(events), truth)
    return list(islice(in_order(candidates, purpose, thresholds or {}, seed), most))


def test_a_calibration_sample_is_even_and_gives_each_event_the_same_chance():
    events = {"a.wav": [Event(n, n + 0.5, "owl", min(1, 0.5 + n / 60)) for n in range(40)]}
    samples = [picked(events, "calibration", 8, seed=seed) for seed in range(1000)]
    chances = Counter(pick.event.onset for sample in samples for pick in sample)
    assert len(chances) == 40
    assert 150 < min(chances.values()) <= max(chances.values()) < 250
    for sample in samples:
        assert {int(pick.event.onset // 10) for pick in sample} == {0, 1, 2, 3}
    assert picked(events, "calibration", 8) == samples[0] != samples[1]
    truth = Labels.from_events({"a.wav": [*events["a.wav"][:9], Event(90, 91, "owl")]})
    assert [p.event for p in picked(events, "calibration", 8, truth)] == [
        p.event for p in samples[0]
    ]


def test_teaching_starts_at_the_threshold_and_spreads_over_classes_and_recordings():
    events = {
        "a.wav": [Event(n, n + 1, "owl", 0.5 + n / 100) for n in range(40)],
        "b.wav": [Event(0, 1, "owl", 0.9), Event(2, 3, "owl", 0.99), Event(4, 5, "fox", 1.0)],
    }
    picks = picked(events, "teaching", 3, thresholds={"owl": 0.7})
    assert [pick.event.confidence for pick in picks] == [0.7, 1.0, 0.9]
    assert picked(events, "teaching", 1)[0].event.confidence == 0.5


def test_an_overview_has_every_class_and_the_worst_errors_however_near_they_lie():
    common = [Event(20 * n, 20 * n + 1, "car", 0.6 + n / 1e4) for n in range(2000)]
    found = {"a.wav": [*common, Event(3, 4, "owl", 0.6), Event(6, 7, "owl", 0.9)]}
    truth = Labels.from_events({"a.wav": [*common, Event(8, 9, "fox"), Event(10, 14, "fox")]})
    truth.spans["a.wav"] = [Span(State.UNKNOWN, "owl", 5, 8)]
    picks = [(pick.standing, pick.event.onset) for pick in picked(found, "overview", 8, truth)]
    assert picks[:3] == [("false", 3), ("missed", 10), ("matched", 39_980)]
    assert {("missed", 8), ("", 6)} <= set(picks)
    against_tags = picked(found, "overview", 2, Labels({"a.wav": {"car", "fox"}}))
    assert [(p.standing, p.event.label) for p in against_tags] == [
        ("false", "owl"),
        ("missed tag", "fox"),
    ]


def test_a_second_page_carries_on_where_the_verdicts_end(cli):
    record(10, 4000)
    rows = [f"a.wav,{n / 2},{n / 2 + 0.1},owl,{0.5 + n / 100}\n" for n in range(20)]
    Path("events.csv").write_text(HEADER + "".join(rows) + "gone.wav,1,2,owl,0.9\n")
    command = ["report", "events.csv", "a.wav", "--for", "calibration", "--overwrite", "--excerpts"]
    assert cli(*command, 6)[0] == 0
    onsets = [float(item["onset"]) for item in held()[0]["items"]]
    # As a spreadsheet may save it, and with times that have moved a little.
    said = zip(onsets, ["yes", "no", "unsure", ""], strict=False)
    lines = [f"a.wav;{at + 0.01:.2f};{at + 0.1:.2f};Owl;{answer}\n" for at, answer in said]
    text = "filename;onset;offset;event_label;Correct\n" + "".join(lines).replace(".", ",")
    Path("verdicts.csv").write_text(text.replace(",wav", ".wav"))
    status, _, told = cli(*command, 3, "--skip", "verdicts.csv")
    data, _ = held()
    assert (status, [float(item["onset"]) for item in data["items"]]) == (0, onsets[3:])
    assert "3 with verdicts, 1 whose recordings were not given, 14 for lack of room" in told
    assert "\n".join(data["coverage"]) in told


@pytest.mark.parametrize("purpose", ["overview", "best"])
def test_matches_come_best_first(purpose):
    record(4, 4000)
    scores = [0.3, 0.8, -0.1, 0.6]
    data, _ = report([Event(n, n + 0.1, "x", s) for n, s in enumerate(scores)], purpose=purpose)
    assert [item["confidence"] for item in data["items"]] == ["0.800", "0.600", "0.300", "-0.100"]


@pytest.mark.parametrize(
    ("rate", "length", "hertz", "slowing"),
    [
        (4000, 60, 300, 1),
        (48_000, 0.1, 9000, 1),
        (192_000, 0.05, 40_000, 8),
        (500_000, 0.003, 200_000, 16),
    ],
)
def test_picture_and_sound_suit_the_rate_and_the_length(rate, length, hertz, slowing):
    onset = 12 * length if length < 1 else 15
    record(2 * onset + length, rate, (onset, onset + length, hertz))
    _, [excerpt] = report([Event(onset, onset + length, "call")])
    start, seconds = excerpt["start"], excerpt["end"] - excerpt["start"]
    assert start < onset < onset + length < excerpt["end"]
    assert seconds <= 17 * length

    sound, sound_rate = soundfile.read(io.BytesIO(base64.b64decode(excerpt["sound"])))
    assert excerpt["slowing"] == slowing
    loudest = np.abs(np.fft.rfft(sound)).argmax() * sound_rate / len(sound)
    assert loudest == pytest.approx(hertz / slowing, rel=0.01)
    heard = np.flatnonzero(np.abs(sound) > 0.4)[[0, -1]] / sound_rate / slowing + start
    assert heard == pytest.approx([onset, onset + length], abs=length / 20)

    picture = matplotlib.image.imread(io.BytesIO(base64.b64decode(excerpt["picture"])), "jpeg")
    rows, columns = np.nonzero(picture.mean(axis=2) > 190)
    middle = start + seconds * (columns.mean() + 0.5) / picture.shape[1]
    assert middle == pytest.approx(onset + length / 2, abs=length / 20)
    marks, heights = np.array(excerpt["marks"]).T
    assert np.interp(1 - rows.mean() / len(picture), heights, marks) == pytest.approx(
        hertz, rel=0.06
    )


def test_a_model_sets_the_band_and_the_time_scale_and_adds_its_scores():
    record(14, 96_000, (6, 8, 1000))
    data, [excerpt] = report([Event(6, 6.01, "horn", 0.9)], model=STORED)
    assert (excerpt["slowing"], excerpt["end"] - excerpt["start"]) == (1, pytest.approx(10))
    assert 8000 <= excerpt["marks"][-1][0] <= 15_000
    scores = milsed.load(STORED).scores("a.wav")["a.wav"].between(excerpt["start"], excerpt["end"])
    assert max(excerpt["lanes"][0]["curve"]) == pytest.approx(
        100 * scores.values[:, 0].max(), abs=3
    )
    assert data["history"].startswith("data:image/png")


def test_what_lies_outside_the_band_is_not_played():
    waves = np.sin(2 * np.pi * np.outer([500, 3000, 7000], np.arange(32_000) / 32_000))
    audio = Waveform(np.float32([1, 0.01, 1] @ waves), 32_000)
    sound, _ = soundfile.read(io.BytesIO(playable(audio, View(32_000, 2000, 5000, 700, 0.01))))
    assert np.abs(np.fft.rfft(sound)).argmax() == 3000


def test_an_excerpt_of_a_long_file_has_the_scores_that_the_file_got():
    record(110, 8000, (80, 83, 700))
    found = milsed.load(STORED).detect("a.wav")
    np.testing.assert_allclose(
        scores_between(found.detector, "a.wav", None, 77.7, 89.7).values,
        found.scores().between(77.7, 89.7).values,
        atol=1e-3,
    )
    assert all(
        part in found._repr_html_() for part in ("<table", "data:image/png", "data:audio/mpeg")
    )


def test_without_confidences_nothing_is_called_a_score():
    record(4, 4000)
    data, _ = report([Event(0, 0, "tick"), Event(1, 3, "tick"), Event(4, 4, "tick")], excerpts=2)
    assert data["coverage"][0] == "The page holds 2 of 3 detections: a random sample of each class."
    with pytest.raises(MilsedError, match="needs confidences"):
        report([Event(1, 2, "tick")], purpose="teaching")


def test_no_detections_leave_the_references_events_as_misses():
    record(4, 4000)
    Path("events.csv").write_text(HEADER)
    truth = Labels.from_events({"a.wav": [Event(1, 2, "owl")]})
    milsed.write_report("events.csv", ".", "report.html", reference=truth)
    assert [item["standing"] for item in held()[0]["items"]] == ["missed"]


def test_unreadable_audio_is_named_and_the_rest_is_shown(cli):
    record(2, 4000)
    Path("b.wav").write_bytes(b"not audio")
    rows = "a.wav,0,1,owl,0.9\na.wav,50,51,owl,0.8\nb.wav,0,1,owl,0.7\n"
    Path("events.csv").write_text(HEADER + rows)
    status, _, told = cli("report", "events.csv", ".")
    data, excerpts = held()
    assert (status, len(data["items"]), len(excerpts)) == (3, 1, 1)
    assert "2 whose audio could not be read" in told
    assert told.count("Skipped") == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--excerpts", 5001], "from 0 to 5,000"),
        (["--excerpts", -1], "from 0 to 5,000"),
        (["--excerpts", 900], "hours"),
        (["--for", "fun"], "calibration, teaching"),
        (["--seed", -1], "0 or more"),
        (["--skip", "events.csv"], "no table of verdicts"),
        (["--skip", "absent.csv"], "absent.csv"),
        (["--skip", "mine.csv", "-o", "mine.csv", "--overwrite"], "is an input"),
    ],
)
def test_a_mistake_gets_one_line_and_no_page(cli, options, words):
    record(70, 100)
    table = {"filename": "a.wav", "onset": np.arange(900) / 100, "offset": 69, "event_label": "hum"}
    pd.DataFrame(table).to_csv("events.csv", index=False)
    Path("mine.csv").write_text("mine")
    status, _, told = cli("report", "events.csv", "a.wav", *options)
    assert (status, told.count("\n"), words in told) == (1, 1, True)
    assert not Path("report.html").exists()
    assert Path("mine.csv").read_text() == "mine"
