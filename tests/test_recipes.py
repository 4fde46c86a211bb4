import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import run

import milsed
from milsed import MilsedError, load_recipe
from milsed.audio import read_audio, resample
from milsed.recipes import recipe_names

PAPERS = [name for name in recipe_names() if name not in ("default", "embedding-cnn")]


@pytest.mark.parametrize("name", PAPERS)
def test_each_learns_and_reloads_to_the_scores_of_training(tone_model, tones, name):
    model = tone_model(name)
    assert (
        milsed.evaluate(tones / "test_tags.csv", model.detect(tones / "test"))["tagging.f1"] > 0.75
    )
    held = model.validation
    if not model.decision.median:
        # Training reads its features as float16.
        fitted = model.framing.network_input
        model.framing.network_input = lambda frames: fitted(frames.astype("f2").astype("f4"))
        scores = model.scores([tones / "train" / clip for clip in held.names]).values()
        np.testing.assert_allclose([each.values.max(0) for each in scores], held.scores, atol=3e-3)


@pytest.mark.parametrize("name", [*PAPERS, "default"])
def test_keras_onnx_and_the_export_agree(tone_model, tones, tmp_path, request, name):
    model = request.getfixturevalue("model") if name == "default" else tone_model(name)
    framing = model.framing
    rate = framing.extractor.rate
    audio = resample(*read_audio(tones / "test/test003.wav"), rate)[: int(1.7 * rate)]
    (scores,) = model.scores(audio, rate=rate).values()
    in_keras = model.keras_network()(framing.network_input(framing.extractor(audio, rate)))
    np.testing.assert_allclose(
        scores.values, in_keras["scores"][0][: len(scores.values)], atol=1e-4
    )
    milsed.export(model, tmp_path / "one.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "one.onnx").run(None, {"waveform": audio})
    np.testing.assert_allclose(exported, scores.values, atol=2e-3)


@pytest.mark.parametrize("name", ["crnn-a", "mil-cnn", "mil-dnn", "mil-rnn-mfcc"])
def test_none_minds_level_offset_or_silence(tone_model, tones, name):
    model, (audio, rate) = tone_model(name), read_audio(tones / "test/test003.wav")
    plain, changed = (
        model.scores(a, rate=rate)["audio"].values for a in (audio, audio / 31.6 + 0.01)
    )
    np.testing.assert_allclose(plain, changed, atol=1e-3)
    silent = model.deciding(thresholds=1e-6, tags="model").detect(np.zeros(5 * rate), rate=rate)
    assert (len(silent.events), silent.tags.to_numpy().sum()) == (0, 0)


def test_embeddings_can_be_exported(tone_model, tones, tmp_path, cli):
    model = tone_model("mil-dnn")
    assert cli("embed", model.folder, tones / "test", "-o", tmp_path)[0] == 0
    first_stage = milsed.load(model.folder / "embedder")
    framing = first_stage.framing
    inputs = framing.network_input(framing.extractor(*read_audio(tones / "test/test003.wav")))
    with np.load(tmp_path / "test003.wav.npz") as stored:
        assert stored["edges"].tolist() == [0, 1, 2]
        np.testing.assert_allclose(
            stored["embeddings"], first_stage.keras_network()(inputs)["embedding"][0], atol=1e-4
        )


def test_a_file_builds_on_a_preset(text_file):
    recipe = load_recipe(text_file('base = "crnn-d"\n[encoder]\ncbhg = true\n', "mine.toml"))
    assert (recipe.name, recipe.encoder.cbhg, recipe.encoder.block_size) == ("mine", True, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "default"\ntraining = { epoch = 3 }', r"training\.epoch: no such setting"),
        ('base = "default"\ntraining = { batch = 0 }', r"training\.batch: .* greater than 0"),
        ('base = "default"\npooling = "median"', "pooling: .*'linear-softmax'"),
        ('base = "default"\nfeatures = { kind = "mfcc" }', "needs mel features"),
        ('base = "mine.toml"', "based on itself"),
        ('base = "crnn-z"', "neither a file nor one of crnn-a"),
        ("base = default", "line 1"),
    ],
)
def test_a_bad_recipe_says_why(text_file, text, message):
    with pytest.raises(MilsedError, match=message):
        load_recipe(text_file(text, "mine.toml"))


def test_the_export_needs_only_onnxruntime_and_numpy(model, demo, tmp_path):

    for package in (np, onnxruntime):
        for folder in Path(package.__file__).parents[1].glob(f"{package.__name__}*"):
            (tmp_path / folder.name).symlink_to(folder)
    milsed.export(model, tmp_path / "one.onnx")
    audio = np.concatenate(
        [np.zeros(32000, np.float32), *(read_audio(p)[0] for p in sorted(demo.glob("test/*"))[:3])]
    )
    np.save(tmp_path / "audio.npy", audio)
    script = (
        "import json, sys; sys.path.append('.'); import numpy, onnxruntime;"
        "s = onnxruntime.InferenceSession('one.onnx');"
        "numpy.save('scores', s.run(None, {'waveform': numpy.load('audio.npy')})[0]);"
        "facts = s.get_modelmeta().custom_metadata_map;"
        "print(json.dumps({key: json.loads(value) for key, value in facts.items()}))"
    )
    metadata = json.loads(run(script, program=[sys.executable, "-IS", "-c"], cwd=tmp_path).stdout)
    assert (metadata["classes"], metadata["sample_rate"]) == (model.classes, 32000)
    assert metadata["thresholds"] == model.thresholds.tolist()
    np.testing.assert_allclose(
        np.load(tmp_path / "scores.npy"), model.scores(audio, rate=32000)["audio"].values, atol=5e-3
    )


@pytest.mark.parametrize("name", [*PAPERS, "default"])
def test_a_recipe_reads_the_same_however_it_was_loaded(name):
    """Caches and checkpoints are named for this text."""
    recipe = milsed.load_recipe(name)
    assert repr(milsed.load_recipe(recipe, {"name": name})) == repr(recipe)
    assert repr(milsed.Recipe.model_validate_json(recipe.model_dump_json())) == repr(recipe)
