import json
import shutil

import numpy as np
import onnxruntime
import pytest
from helpers import small_recipe

import milsed
from milsed import MilsedError
from milsed.audio import read_audio, resample


@pytest.fixture
def clip(tones):
    return tones / "test/test001.wav"


def scores_of(detector, clip):
    return detector.scores(clip)[clip.name]


def test_a_model_folder_holds_no_pickle(tone_model):
    folder = tone_model("mil-dnn").folder
    assert {path.suffix for path in folder.rglob("*.*")} == {
        ".json",
        ".onnx",
        ".h5",
        ".csv",
        ".npz",
    }
    for path in folder.rglob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "network.onnx",
            lambda data: data[:-99] + b"\0\0\0\0" + data[-95:],
            r"damaged: network\.onnx",
        ),
        ("embedder/network.onnx", lambda data: b"", r"damaged: network\.onnx"),
        ("model.json", lambda data: data[:50], "is damaged"),
        ("model.json", lambda data: data.replace(b'"hum":', b'"owl":'), "one threshold for each"),
        ("model.json", lambda data: json.dumps({"format": 99}).encode(), "format 99.*upgrade"),
    ],
)
def test_a_damaged_or_newer_folder_says_so(tone_model, tmp_path, name, change, message):
    folder = shutil.copytree(tone_model("mil-dnn").folder, tmp_path / "model")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(MilsedError, match=message):
        milsed.load(folder)


def test_the_geometric_mean_under_both_tag_rules(tone_model, clip, tmp_path):
    members = [tone_model("crnn-a"), tone_model("crnn-c")]
    first, second = (scores_of(member, clip) for member in members)
    frames, pooled = np.sqrt(first.values * second.values), np.sqrt(first.pooled * second.pooled)
    between = float(frames[:, 0].max() + pooled[0]) / 2
    for rule, is_tagged in {"strong": True, "model": False}.items():
        milsed.ensemble(members, tmp_path / rule, tags=rule)
        ensemble = milsed.load(shutil.move(tmp_path / rule, tmp_path / f"moved-{rule}"))
        np.testing.assert_allclose(scores_of(ensemble, clip).values, frames, rtol=1e-4)
        np.testing.assert_allclose(scores_of(ensemble, clip).pooled, pooled, rtol=1e-4)
        assert ensemble.deciding(thresholds=between).detect(clip).tags["hum"].item() == is_tagged


def test_a_vote_across_features_and_frame_rates(tone_model, tones, clip, tmp_path, cli):
    members = [tone_model(name) for name in ("mil-dnn", "crnn-a", "dcase-baseline")]
    assert (
        cli("ensemble", *(m.folder for m in members), "--rule", "vote", "-o", tmp_path / "v")[0]
        == 0
    )
    fused = milsed.load(tmp_path / "v")
    accuracy = np.array([(m.validation.tags == m.validation.truth).mean(0) for m in members])
    votes = []
    for member in members:
        scores = scores_of(member, clip)
        frames = np.minimum(
            (np.arange(100) + 0.5) * 0.02 // member.resolution, len(scores.values) - 1
        )
        votes.append(scores.values[frames.astype(int)] >= 0.5)
    expected = (accuracy[:, None] * votes).sum(0) / accuracy.sum(0)
    np.testing.assert_allclose(scores_of(fused, clip).values, expected, atol=1e-6)
    tags = np.array([member.detect(tones / "test").tags for member in members])
    expected = (accuracy[:, None] * tags).sum(0) / accuracy.sum(0) >= 0.5
    np.testing.assert_array_equal(fused.detect(tones / "test").tags, expected)


@pytest.mark.parametrize("rule", ["geometric-mean", "vote"])
def test_an_exported_ensemble_agrees(tone_model, clip, tmp_path, rule):
    members = [tone_model("crnn-a"), tone_model("dcase-baseline"), tone_model("crnn-a")]
    fused = milsed.ensemble(members, tmp_path / "fused", rule=rule)
    milsed.export(fused, tmp_path / "one.onnx")
    audio = resample(*read_audio(clip), 44100)
    (exported,) = onnxruntime.InferenceSession(tmp_path / "one.onnx").run(None, {"waveform": audio})
    np.testing.assert_allclose(exported, fused.scores(audio, rate=44100)["audio"].values, atol=2e-3)


def test_an_ensemble_of_two_sample_rates_is_not_exported(tone_model, tmp_path):
    fused = milsed.ensemble([tone_model("crnn-a"), tone_model("mil-cnn")], tmp_path / "fused")
    with pytest.raises(MilsedError, match="16000 and 44100 Hz"):
        milsed.export(fused, tmp_path / "one.onnx")


def test_members_must_share_their_classes(tone_model, model, tmp_path):
    with pytest.raises(MilsedError, match="differ in horn"):
        milsed.ensemble([model, tone_model("mil-cnn")], tmp_path / "both")


def edited(model, folder, change):
    manifest = shutil.copytree(model.folder, folder) / "model.json"
    fields = json.loads(manifest.read_text())
    change(fields)
    manifest.write_text(json.dumps(fields))
    return milsed.load(folder)


def test_an_edited_threshold_holds(tone_model, tmp_path):
    model = tone_model("dcase-baseline")
    for_all = edited(model, tmp_path / "all", lambda m: m["decision"].update(threshold=0.2))
    for_one = edited(model, tmp_path / "one", lambda m: m["thresholds"].update(hum=0.2))
    assert (for_all.thresholds.tolist(), for_one.thresholds.tolist()) == ([0.2, 0.2], [0.2, 0.5])


def test_a_model_searches_the_channel_that_it_trained_on(tones, tmp_path):
    recipe = small_recipe("mil-dnn-mfcc", {"encoder.dense": [4], "training.steps": 2})
    labels = tones / "train_tags.csv"
    model = milsed.train(tones / "train", labels, tmp_path / "m", recipe=recipe, channel=1)
    first, second = (read_audio(tones / f"test/test00{n}.wav")[0] for n in (1, 2))

    def scores(model, audio, **options):
        return model.scores(audio, rate=16000, **options)["audio"].values.tolist()

    stereo = np.column_stack([first, second])
    assert scores(model, stereo) == scores(model, first) != scores(model, stereo, channel=0)
    other = edited(model, tmp_path / "second", lambda m: m.update(channel=2))
    assert scores(other, stereo) == scores(other, second) == scores(model, second)
