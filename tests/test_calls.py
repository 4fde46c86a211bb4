"""The default, from each kind of label to events that lie on the calls."""

import numpy as np
import pandas as pd
import pytest
from calls import BRIEFLY, CALL, recording, sweep, write_calls
from helpers import assert_same_events

import milsed

RATE = 16000


def trained(folder, rate, labels=None, settings=None, **options):
    if not (folder / "test").exists():
        write_calls(folder, "test", 16, rate)
    settings = BRIEFLY | (settings or {})
    return milsed.train(folder / "train", labels, folder / "model", settings=settings, **options)


def assert_each_call_is_an_event(model, folder, rate, least=0.9):
    found = model.detect(folder / "test")
    scored = milsed.evaluate(folder / "test_events.tsv", found)
    lengths = found.events["offset"] - found.events["onset"]
    assert scored["overlap.f1"] > least
    assert 0.75 < lengths.median() / (CALL / rate) < 1.35


@pytest.mark.parametrize("rate", [2000, RATE, 400_000], ids=["0.8 s", "0.1 s", "4 ms"])
def test_tags_give_events_that_neither_smear_nor_merge(tmp_path, rate):
    write_calls(tmp_path, "train", 40, rate)
    model = trained(tmp_path, rate, tmp_path / "train_tags.csv")
    assert_each_call_is_an_event(model, tmp_path, rate)
    assert (model.recipe.planned, model.manifest.provenance["training_clips"]) == ((), 40)
    assert len(model.validation.names) == 6


@pytest.fixture(scope="module")
def boxed(once):
    """One long recording, in which every call is boxed."""

    def fill(folder):
        write_calls(folder, "train", 1, RATE, length=500 * CALL)
        trained(folder, RATE, events=folder / "train_events.tsv", settings={"training.longest": 9})

    return once("boxed", fill)


def test_boxes_alone_train_and_are_validated_on_events(boxed):
    model = milsed.load(boxed / "model")
    assert_each_call_is_an_event(model, boxed, RATE)
    row, boxes = model.validation.table().loc["call"], pd.read_table(boxed / "train_events.tsv")
    assert row["events"] == pytest.approx(0.15 * len(boxes), abs=2)
    assert row["event_f1"] > 0.8
    assert np.isnan(row["f1"])  # one clip can't judge tags


@pytest.mark.parametrize("zeros", [(0, 30_000), (50_000, 50_900), (40_000, 90_000)])
def test_exact_zeros_make_no_event_and_change_none_elsewhere(boxed, rng, zeros):
    model, (audio, _) = milsed.load(boxed / "model"), recording(rng, RATE, True, 80 * CALL)
    start, end = np.divide(zeros, RATE)
    whole = model.detect(audio, rate=RATE).results[0].events
    audio[slice(*zeros)] = 0
    holed = model.detect(np.pad(audio, (0, 9 * RATE)), rate=RATE).results[0].events
    cut = [event for event in whole if event.offset > start and event.onset < end]
    away = [
        [e for e in events if not any(e.onset < c.offset and e.offset > c.onset for c in cut)]
        for events in (whole, holed)
    ]
    assert len(away[0]) > 5
    assert_same_events(*away, within=model.resolution + 0.001)


def test_a_clip_that_is_all_call_is_found_and_a_moment_of_background_is_not(boxed, rng):
    model, call = milsed.load(boxed / "model"), sweep(rng, 0.15, 0.25)
    noise = 0.005 * rng.standard_normal(len(call))
    (event,) = model.detect(call + noise, rate=RATE).results[0].events
    assert event.offset - event.onset > 0.6 * len(call) / RATE
    assert model.detect(noise[:80], rate=RATE).results[0].events == []


def test_times_among_the_labels_teach_what_tags_cannot(tmp_path):
    """The boxes mark the last 40% of each call, which nothing in the audio suggests."""
    write_calls(tmp_path, "train", 24, RATE)
    write_calls(tmp_path, "test", 16, RATE)
    ends = {}
    for part in ("train", "test"):
        ends[part] = boxes = pd.read_table(tmp_path / f"{part}_events.tsv")
        boxes["onset"] += 0.6 * (boxes["offset"] - boxes["onset"])
    found = trained(tmp_path, RATE, ends["train"]).detect(tmp_path / "test")
    assert milsed.evaluate(ends["test"], found)["overlap.f1"] > 0.9
    assert (found.events["offset"] - found.events["onset"]).median() < 0.55 * CALL / RATE


def test_points_and_windows_together_give_each_call(tmp_path):
    write_calls(tmp_path, "train", 32, RATE)
    boxes = pd.read_table(tmp_path / "train_events.tsv")
    is_point = boxes["filename"] < "train016"
    starts, windows = np.arange(0, 2.4, 0.6), []
    for name, calls in boxes[~is_point].groupby("filename"):
        for start in starts:
            has_call = ((calls["offset"] > start + 0.03) & (calls["onset"] < start + 0.57)).any()
            windows.append(
                {"filename": name, "start": start, "end": start + 0.6, "call": int(has_call)}
            )
    points = boxes[is_point].assign(offset=boxes["onset"])
    model = trained(tmp_path, RATE, pd.DataFrame(windows), events=points)
    assert_each_call_is_an_event(model, tmp_path, RATE, least=0.8)


def test_with_the_tag_on_every_clip_what_stands_out_is_found(tmp_path, capsys):
    write_calls(tmp_path, "train", 12, RATE, every=1)
    found = trained(tmp_path, RATE, tmp_path / "train_tags.csv").detect(tmp_path / "test")
    assert milsed.evaluate(tmp_path / "test_events.tsv", found)["overlap.recall"] > 0.9
    said = capsys.readouterr().err
    assert "Every clip is tagged call" in said
    assert "Too little is held out to judge: call" in said
