"""Calibration: its statistics against simulated truths, and the model that it writes."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.special import expit
from test_knowledge import boxes
from test_stored_models import STORED
from test_verdicts import verdicts

import milsed
from milsed import MilsedError
from milsed.calibration.curves import fit_curves
from milsed.calibration.evidence import Evidence, gather_evidence
from milsed.calibration.thresholds import find_thresholds
from milsed.cli import main
from milsed.core.scores import Scores
from milsed.labels import Event, Labels

RATE = 32000


def simulated(rng, recordings, heights=(0,), spread=1.5):
    """Each recording has one class, and its own luck with all of its detections."""
    of = np.repeat(np.arange(recordings), rng.geometric(1 / 5, recordings))
    scores, columns = rng.uniform(0.5, 1, len(of)), of % len(heights)
    luck = rng.normal(0, spread, recordings)[of]
    chances = expit(14 * (scores - 0.7) + np.take(heights, columns) + luck)
    return Evidence(scores, columns, of, (rng.random(len(of)) < chances).astype(float))


def findings(evidence, rng, wanted=0.9):
    thresholds = np.full(evidence.columns.max() + 1, 0.5)
    return find_thresholds(evidence, fit_curves(evidence.judged, rng), thresholds, wanted, rng)


def precision_of(evidence, threshold, column=0):
    return evidence.outcomes[(evidence.scores >= threshold) & (evidence.columns == column)].mean()


def judging(evidence, chosen):
    return evidence._replace(outcomes=np.where(chosen, evidence.outcomes, np.nan))


def test_intervals_cover_and_the_precision_is_met_although_recordings_differ(rng):
    world = simulated(rng, 20_000)
    found = [findings(simulated(rng, 60), rng)[0] for _ in range(40)]
    true = np.array([precision_of(world, each.threshold) for each in found])
    assert np.mean([f.low <= p <= f.high for f, p in zip(found, true, strict=True)]) >= 0.85
    vouched = true[[each.status == "vouched" for each in found]]
    assert len(vouched) >= len(found) / 2
    assert vouched.mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("power", [-3, 3])
def test_verdicts_picked_by_score_are_weighed_by_all_the_detections(rng, power):
    world = simulated(rng, 4000)
    odds = np.exp(2 * power * world.scores)
    (found,) = findings(judging(world, rng.random(len(odds)) < 1500 * odds / odds.sum()), rng, 0.8)
    assert precision_of(world, found.threshold) == pytest.approx(0.8, abs=0.025)


def test_probabilities_are_those_of_each_class_and_never_fall(rng):
    curves = fit_curves(simulated(rng, 1500, (-1, 1), spread=0), rng)
    for column, height in enumerate((-1, 1)):
        scores, given = np.transpose(curves.probabilities(column))[:, 1:]
        assert np.abs(given - expit(14 * (scores - 0.7) + height)).max() < 0.06
        assert (np.diff(given) >= 0).all()


def test_no_threshold_is_put_below_the_verdicts(rng):
    world = simulated(rng, 300, (3, 3))
    found = findings(judging(world, world.scores > np.take([0.6, 0.9], world.columns)), rng)
    assert [each.status for each in found] == ["vouched"] * 2
    assert found[0].threshold < 0.65 < 0.89 < found[1].threshold


def test_good_classes_vouch_neither_for_a_bad_one_nor_for_one_heard_once(rng):
    world = simulated(rng, 300, (4, 4, 4, -5, 4))
    found = findings(judging(world, (world.columns < 4) | (world.recordings == 4)), rng)
    assert [each.status for each in found] == [*["vouched"] * 3, "out of reach", "too few"]
    assert found[3].threshold == found[4].threshold == 0.5


def test_the_verdicts_that_are_asked_for_are_about_enough(rng):
    def right(count):
        scores = np.linspace(0.9, 1, count)
        return findings(
            Evidence(scores, np.zeros(count, int), np.arange(count), scores // 0.9), rng
        )

    (few,) = right(4)
    assert few.status == "too few"
    assert right(4 + 3 * few.more)[0].status == "vouched"


def outcomes_of(events, labels, follow=0.0):
    found = Labels.from_events({"a.wav": [Event(*event) for event in events]})
    evidence = gather_evidence(found, milsed.read_labels(labels), {"owl": 0.7}, follow).judged
    return dict(zip(evidence.scores, evidence.outcomes, strict=True))


def test_each_kind_of_label_judges_what_it_can():
    events = [(1, 1.5, "owl", 0.8), (1.5, 2, "owl", 0.9), (5, 6, "owl", 0.6), (8, 9, "owl", 0.5)]
    drawn = boxes(("a.wav", 1, 2, "owl"), ("a.wav", 8, 9, ""))
    assert outcomes_of(events, drawn) == {0.9: 1, 0.8: 0, 0.6: 0}
    windows = pd.DataFrame({"filename": "a.wav", "start": [0, 3], "end": [3, 6], "owl": [1, 0]})
    assert outcomes_of(events, windows) == {0.9: 1, 0.8: 1, 0.6: 0}
    assert outcomes_of(events, pd.DataFrame({"filename": ["a.wav"], "labels": "owl"})) == {0.9: 1}


def test_verdicts_on_followers_count_only_if_as_weak_a_detection_was_reviewed_alone():
    events = [(1, 2, "owl", 0.9), (3, 4, "owl", 0.4), (20, 21, "owl", 0.3)]
    said = verdicts(*(("a.wav", *event[:3], "yes") for event in events))
    assert outcomes_of(events, said[:2], follow=5) == {0.9: 1}
    assert outcomes_of(events, said, follow=5) == {0.9: 1, 0.4: 1, 0.3: 1}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A model with an edited decision rule, its audio, and verdicts that trust high scores."""
    site, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    manifest = shutil.copytree(STORED / "format-1-default", site / "model") / "model.json"
    fields = json.loads(manifest.read_text())
    fields["decision"] |= {"threshold": 0.3, "follow": 5, "gap": 0}
    manifest.write_text(json.dumps(fields))
    (site / "audio").mkdir()
    time = np.arange(6 * RATE) / RATE
    for number in range(14):
        pitch = rng.uniform(300, 1500) * time + 60 * np.sin(2 * np.pi * rng.uniform(0.3, 2) * time)
        tone = 10 ** rng.uniform(-2, -0.5) * np.sin(2 * np.pi * pitch) * (time % 3 > 1.5)
        soundfile.write(site / f"audio/{number}.wav", tone + rng.normal(0, 0.01, len(time)), RATE)
    events = milsed.load(site / "model").detect(site / "audio").events
    label = events["event_label"].mode()[0]
    own = events[events["event_label"] == label]
    is_right = own["confidence"] > own["confidence"].quantile(0.4)
    own.assign(correct=is_right).to_csv(site / "verdicts.csv")
    return site, label, events


@pytest.fixture(scope="module")
def calibrated(site):
    folder = site[0]
    return milsed.calibrate(*(folder / n for n in ("model", "verdicts.csv", "audio", "calibrated")))


def test_the_new_model_meets_the_precision_and_leaves_other_classes_alone(site, calibrated):
    folder, label, before = site
    assert calibrated.vouched == [label]
    model = milsed.load(folder / "calibrated")
    found = model.detect(folder / "audio")
    scored = milsed.evaluate(folder / "verdicts.csv", found)
    assert scored["verdicts.kept_precision"] >= 0.9
    assert scored["verdicts.kept_right"] >= 0.8 * scored["verdicts.right"]
    others = [e[e["event_label"] != label].iloc[:, :4].values for e in (before, found.events)]
    assert len(others[0])
    assert others[0].tolist() == others[1].tolist()
    assert list(model.validation.table().index) == model.classes
    assert label in repr(calibrated)
    assert label in calibrated._repr_html_()


def test_files_and_live_audio_get_the_same_probabilities(site, calibrated):
    folder, label, before = site
    best = before[before["event_label"] == label].nlargest(1, "confidence").iloc[0]
    path, model = folder / "audio" / best["filename"], calibrated.model
    events = model.detect(path).results[0].events
    curve = np.transpose(model.manifest.probabilities[label])
    highest = max(event.confidence for event in events if event.label == label)
    assert highest == pytest.approx(np.interp(best["confidence"], *curve), abs=0.01)
    assert highest != best["confidence"]
    live = sorted(model.live(RATE).events([soundfile.read(path)[0]]))
    assert [e.confidence for e in live] == pytest.approx([e.confidence for e in events], abs=0.01)


def test_no_weak_event_follows_a_sure_one_in_a_class_that_is_vouched_for(site, calibrated):
    model = calibrated.model
    values = np.repeat([0, 1, 0, 0.2, 0], 20)[:, None] * np.ones(len(model.classes))
    scores = Scores(values, np.arange(101) * model.resolution, values.max(axis=0), model.classes)
    labels = [event.label for event in model.decoder().push(scores, is_last=True)]
    assert list(map(labels.count, model.classes)) == [1 + (c != site[1]) for c in model.classes]


def test_calibrating_again_changes_little_and_an_ensemble_can_be_calibrated(site, calibrated):
    folder = site[0]
    both = milsed.ensemble([calibrated.model] * 2, folder / "both")
    assert both.confidence(site[1], 0.4) == 0.4
    for model in (calibrated.model, both):
        output = folder / f"{model.folder.name}-again"
        again = milsed.calibrate(model, folder / "verdicts.csv", folder / "audio", output)
        np.testing.assert_allclose(again.model.thresholds, calibrated.model.thresholds, atol=0.01)
        for score in (0.32, 0.6):
            first = calibrated.model.confidence(site[1], score)
            assert again.model.confidence(site[1], score) == pytest.approx(first, abs=0.1)


def test_a_few_verdicts_change_nothing_and_the_command_asks_for_more(site, tmp_path, capsys):
    folder = site[0]
    few = pd.read_csv(folder / "verdicts.csv").query("correct")[:2]
    few.to_csv(tmp_path / "few.csv")
    audio = [folder / "audio" / name for name in set(few["filename"])]
    arguments = [folder / "model", tmp_path / "few.csv", *audio, "-o", tmp_path / "new"]
    assert main(["calibrate", *map(str, arguments)]) == 0
    assert "too few" in capsys.readouterr().out
    old, new = (milsed.load(path).detect(audio) for path in (folder / "model", tmp_path / "new"))
    assert old.results == new.results


def test_mistakes_are_refused_and_nothing_is_written(site, calibrated, tmp_path):
    folder = site[0]
    usual = {"model": folder / "model", "labels": folder / "verdicts.csv"}
    usual |= {"audio": folder / "audio/0.wav", "output": tmp_path / "new"}
    for changes, message in [
        ({"precision": 90}, "as in 0.9"),
        ({"output": folder / "model", "overwrite": True}, "is in the model to calibrate"),
        ({"output": folder / "calibrated"}, "--overwrite"),
        ({"labels": boxes(("z.wav", 1, 2, "horn"))}, "no file name is in common"),
        ({"labels": verdicts(("0.wav", 1, 2, "owl", "yes"))}, "call none"),
    ]:
        with pytest.raises(MilsedError, match=message):
            milsed.calibrate(**usual | changes)
    assert not list(tmp_path.iterdir())
