"""Training with a backbone: as features, as a second stage, and as a teacher."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from backbone_files import onnx_backbone
from helpers import assert_same_events, small_recipe
from sklearn.linear_model import Ridge

import milsed
from milsed import MilsedError
from milsed.backbones import open_backbone
from milsed.core.scores import Scores
from milsed.core.spans import State
from milsed.models.guide import centred, directions, guided
from milsed.models.two_stage import TwoStage
from milsed.models.validation import Validation
from milsed.recipes.schema import Backbone
from milsed.training import guide_fit
from milsed.training.forms import Comparison
from milsed.training.teaching import Teacher

BRIEFLY = {"training": {"steps": 12, "batch": 6}, "encoder.width": 0.5}


@pytest.fixture(scope="module")
def taught(once, tones):
    """Both stages, from the tags of half of the tones and the rest unlabelled."""

    def fill(folder):
        file = onnx_backbone(folder / "pretrained" / "model.onnx", external=True)
        milsed.train(
            tones / "train",
            pd.read_csv(tones / "train_tags.csv", keep_default_na=False)[:24],
            folder / "model",
            backbone=file.parent,
            unlabelled=tones / "train",
            settings=BRIEFLY | {"backbone.keep": "both"},
        )
        shutil.rmtree(file.parent)

    return milsed.load(once("taught", fill) / "model")


def test_both_forms_detect_and_the_small_one_needs_no_backbone(taught, tones, tmp_path):
    small = milsed.load(shutil.copytree(taught.folder / "small", tmp_path / "small"))
    assert (type(taught), type(small)) == (TwoStage, milsed.Model)
    assert not list(small.folder.rglob("weights.data"))
    for model in (taught, small):
        found = model.detect(tones / "test")
        assert milsed.evaluate(tones / "test_events.tsv", found)["overlap.f1"] > 0.85
    facts = taught.manifest.provenance
    assert (facts["training_clips"], facts["backbone"]) == (48, "pretrained")
    assert all(name < "train024" for name in taught.validation.names)


def test_two_stages_give_the_same_events_however_the_audio_is_cut(taught, tones):
    audio = np.concatenate([soundfile.read(path)[0] for path in sorted((tones / "test").iterdir())])
    live = taught.live(16000)
    whole = taught.detect(audio, rate=16000).results[0].events
    assert len(whole) > 8
    assert_same_events(list(live.events(np.array_split(audio, 40))), whole, within=0.02)


def test_a_two_stage_folder_is_whole_or_refused(taught, tmp_path):
    with pytest.raises(MilsedError, match=r"can't be exported.*small can"):
        milsed.export(taught, tmp_path / "model.onnx")
    with pytest.raises(MilsedError, match="go on from the small model"):
        milsed.train("clips", output=tmp_path / "next", start_from=taught)
    pair = milsed.ensemble([taught, taught.folder / "small"], tmp_path / "pair")
    assert isinstance(pair.members[0], TwoStage)
    (pair.folder / "members/1/backbone/weights.data").write_bytes(b"other")
    with pytest.raises(MilsedError, match=r"damaged: backbone/weights\.data"):
        milsed.load(pair.folder)


def test_the_backbone_tags_unlabelled_recordings_where_their_sounds_are(tones, tmp_path):
    clips = {n: soundfile.read(tones / f"test/test{n:03d}.wav")[0] for n in (0, 1, 2)}
    soundfile.write(tmp_path / "long.wav", np.concatenate([*[clips[0]] * 4, clips[2]]), 16000)
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    paths = [tones / "test/test001.wav", tmp_path / "long.wav", tmp_path / "broken.wav"]
    teacher = Teacher.of(
        open_backbone(onnx_backbone(tmp_path / "model.onnx")),
        milsed.load_dataset(tones / "train", tones / "train_tags.csv"),
        {path.name: str(path) for path in paths},
        milsed.load_recipe("default"),
        tmp_path / "cache",
        None,
    )
    assert teacher.unreadable == [str(paths[2])]
    long, short = (teacher.taught.known(teacher.taught.paths.index(str(p))) for p in paths[1::-1])
    assert [(span.state, span.label, span.is_timed) for span in short] == [
        (State.SOMEWHERE, "hum", False)
    ]
    assert {span.label for span in long} == {"whistle"}
    assert 6 < long[0].start < 8.5


def test_a_backbone_gives_mil_dnn_its_features(tones, tmp_path):
    file = onnx_backbone(tmp_path / "pretrained.onnx", shape=(1, 7680), frames=2)
    options = {"recipe": small_recipe("mil-dnn"), "backbone": file}
    milsed.train(tones / "train", tones / "train_tags.csv", tmp_path / "model", **options)
    file.unlink()
    model = milsed.load(tmp_path / "model")
    assert model.resolution == 0.48
    found = model.detect(tones / "test")
    assert milsed.evaluate(tones / "test_events.tsv", found)["segment.f1"] > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--unlabelled", "."], "need a backbone"),
        (["--recipe", "crnn-b", "--backbone", "x"], "crnn-b takes no backbone"),
        (["--backbone", "missing.onnx"], "no file or folder 'missing.onnx'"),
        (["--set", 'backbone.files=["../x"]'], "must lie in the model's folder"),
    ],
)
def test_a_mistake_is_one_line(cli, tones, tmp_path, options, message):
    status, _, said = cli("train", tones / "train", "-o", tmp_path / "model", *options)
    assert (status, message in said, said.count("\n")) == (1, True, 1)


def test_the_head_is_scikit_learns_ridge(rng, monkeypatch):
    monkeypatch.setattr(guide_fit, "PENALTIES", (0.3,))
    vectors = centred(directions(rng.normal(size=(40, 1, 8))), np.zeros(8, "f4"))
    targets, weights, folds = rng.random((40, 3)), rng.random(40), np.arange(40) % 4
    fitted, unseen = guide_fit._Ridge(vectors, weights, folds).fitted(targets)
    targets -= targets.mean(axis=0)
    ridge = Ridge(0.3, fit_intercept=False)
    np.testing.assert_allclose(fitted, ridge.fit(vectors, targets, weights).coef_.T, atol=1e-5)
    ridge.fit(vectors[folds > 0], targets[folds > 0], weights[folds > 0])
    np.testing.assert_allclose(unseen[::4], ridge.predict(vectors[::4]), atol=1e-5)


def test_the_guide_changes_the_class_and_never_the_time():
    values = np.array([[0, 0], [0.7, 0.2], [0, 0]], "f4")
    scores = Scores(values, np.arange(4.0), values.max(axis=0), ["a", "b"])
    both = guided(scores, np.array([1.5]), np.array([[-3, 3]], "f4"), Backbone()).values
    assert both[1, 1] > 0.8 > 0.01 > both[1, 0]
    assert not both[[0, 2]].any()


@pytest.mark.parametrize(
    ("clips", "mended", "kept"), [(24, 2, False), (120, 12, True), (4, 1, False)]
)
def test_two_stages_are_kept_only_for_a_clear_gain(clips, mended, kept):
    truth = (np.arange(clips) % 2 == 0)[:, None]
    small = truth & (np.arange(clips) >= 2 * mended)[:, None]
    forms = (Validation(np.arange(clips), np.array(["a"]), truth, t, t) for t in (small, truth))
    assert Comparison.of(*forms).favours_both(0.04) == kept
