"""Going on from a model, with verdicts or with a new class."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from calls import BRIEFLY, CALL, sweep
from helpers import ROOT

import milsed
from milsed.labels import Event, Labels

RATE = 16000
SOUNDS = {"call": (0.15, 0.25), "lookalike": (0.25, 0.2), "fall": (0.4, 0.3)}


def write(folder, count, kinds, seed):
    """Recordings of four sounds each, and the times of all of them."""
    rng, events = np.random.default_rng(seed), {}
    folder.mkdir()
    for number in range(count):
        audio, name = 0.005 * rng.standard_normal(24 * CALL), f"{number}.wav"
        for slot, kind in enumerate(rng.choice(kinds, 4)):
            sound, at = sweep(rng, *SOUNDS[kind]), int((1 + 5.5 * slot + 2 * rng.random()) * CALL)
            audio[at : at + len(sound)] += sound
            events.setdefault(name, []).append(
                Event(at / RATE, (at + len(sound)) / RATE, str(kind))
            )
        soundfile.write(folder / name, audio, RATE)
    return Labels.from_events(events).event_table()


def heard(found, truth):
    """What each detection really is."""
    return [
        "".join(
            truth.query("filename == @e.filename and onset < @e.offset and offset > @e.onset")[
                "event_label"
            ]
        )
        for e in found.itertuples()
    ]


@pytest.fixture(scope="module")
def parent(once):
    def fill(folder):
        boxes = write(folder / "train", 12, ["call"], 0)
        milsed.train(folder / "train", events=boxes, output=folder / "model", settings=BRIEFLY)

    return milsed.load(once("parent", fill) / "model")


def test_verdicts_end_a_false_alarm_and_keep_the_calls(parent, tmp_path):
    truth = write(tmp_path / "new", 10, ["call", "lookalike"], 1)
    verdicts = parent.detect(tmp_path / "new").events
    verdicts["correct"] = np.where(np.array(heard(verdicts, truth)) == "call", "yes", "no")
    options = {"events": verdicts, "start_from": parent.folder}
    child = milsed.train(tmp_path / "new", output=tmp_path / "child", **options)

    truth = write(tmp_path / "test", 10, ["call", "lookalike"], 2)
    before, after = (heard(m.detect(tmp_path / "test").events, truth) for m in (parent, child))
    assert before.count("lookalike") > 10
    assert after.count("lookalike") <= before.count("lookalike") / 3
    assert after.count("call") >= 0.9 * before.count("call")
    assert child.thresholds == parent.thresholds


def test_a_class_that_comes_alone_leaves_the_old_scores_as_they_were(parent, tmp_path):
    boxes = write(tmp_path / "new", 12, ["call", "fall"], 1).query("event_label == 'fall'")
    child = milsed.train(tmp_path / "new", boxes, tmp_path / "child", start_from=parent)
    write(tmp_path / "test", 1, ["call", "fall"], 2)
    assert child.classes == ["call", "fall"]
    assert child.history["loss"].is_monotonic_decreasing
    (before,), (after,) = (m.scores(tmp_path / "test/0.wav").values() for m in (parent, child))
    np.testing.assert_allclose(after.values[:, :1], before.values, atol=1e-5)
    assert child.manifest.provenance["first_run"]["steps"] == parent.manifest.provenance["steps"]


def test_with_clips_of_every_class_the_whole_network_learns(parent, tmp_path):
    boxes = write(tmp_path / "new", 12, ["call", "fall"], 1)
    child = milsed.train(tmp_path / "new", boxes, tmp_path / "child", start_from=parent)
    truth = write(tmp_path / "test", 10, ["call", "fall"], 2)
    assert milsed.evaluate(truth, child.detect(tmp_path / "test"))["overlap.f1"] > 0.9
    before, after = (m.embed(tmp_path / "test/0.wav")["0.wav"].values for m in (parent, child))
    assert np.abs(before - after).max() > 0.1


def test_a_model_of_format_1_goes_on_from_tags_in_another_spelling(tones, tmp_path):
    old = milsed.load(ROOT / "tests/stored/format-1-onnx")
    tags = pd.read_csv(tones / "train_tags.csv", keep_default_na=False)
    tags["labels"] = tags["labels"].str.upper()
    child = milsed.train(tones / "train", tags, tmp_path / "child", start_from=old)
    assert child.classes == old.classes
    scored = milsed.evaluate(tones / "test_events.tsv", child.detect(tones / "test"))
    assert scored["segment.f1"] > 0.8


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--recipe", "crnn-b"], "keeps its recipe"),
        (["--set", "features.bands=20"], "keeps its features"),
        ([], "say nothing for sure"),
    ],
)
def test_a_mistake_is_one_line(cli, tones, text_file, tmp_path, options, said):
    table = text_file("filename,onset,offset,event_label,correct\ntrain000.wav,0,1,hum,unsure\n")
    start = "--from", ROOT / "tests/stored/format-1-default", "--events", table
    status, _, error = cli("train", tones / "train", *start, "-o", tmp_path / "next", *options)
    assert (status, said in error.splitlines()[-1]) == (1, True)
    assert not list(tmp_path.glob("next*"))
