import importlib.util
import json
import sys

import numpy as np
import pytest
from helpers import run, small_recipe

import milsed

# Trains in JAX with TensorFlow out of reach, and scores with weights that TensorFlow trained.
IN_JAX = """
import json, sys
sys.modules["tensorflow"] = None
import numpy as np, milsed
from milsed.audio import read_audio
tones, recipes, others = json.loads(sys.argv[1])
for name, recipe in recipes.items():
    milsed.train(f"{tones}/train", f"{tones}/train_tags.csv", name, recipe=milsed.Recipe(**recipe))
for name, folder in others.items():
    model = milsed.load(folder)
    frames = model.framing.extractor(*read_audio(f"{tones}/test/test003.wav"))
    inputs = model.framing.network_input(frames)
    np.save(name, model.keras_network().predict_on_batch(inputs)["scores"][0])
"""


def test_jax_trains_and_agrees_with_tensorflow(optional, tones, tone_model, model, tmp_path):
    if not importlib.util.find_spec("jax"):
        optional("JAX is not installed")
    recipes = {
        "crnn": small_recipe("crnn-a"),
        "default": milsed.load_recipe(
            "default", {"encoder.width": 0.5, "training": {"steps": 12, "batch": 4}}
        ),
    }
    others = {
        "a": tone_model("crnn-b"),
        "b": tone_model("mil-cnn"),
        "c": tone_model("mil-rnn"),
        "d": model,
    }
    argument = (
        str(tones),
        {n: r.model_dump() for n, r in recipes.items()},
        {n: str(m.folder) for n, m in others.items()},
    )
    options = {"program": [sys.executable, "-c", IN_JAX], "env": {"KERAS_BACKEND": "jax"}}
    done = run(json.dumps(argument), cwd=tmp_path, **options)
    assert done.returncode == 0, done.stderr
    for name in recipes:
        trained = milsed.load(tmp_path / name)
        assert "jax" in trained.manifest.provenance["versions"]
        assert (
            milsed.evaluate(tones / "test_tags.csv", trained.detect(tones / "test"))["tagging.f1"]
            > 0.8
        )
    for name, other in others.items():
        frames = other.framing.extractor(*milsed.audio.read_audio(tones / "test/test003.wav"))
        inputs = other.framing.network_input(frames)
        in_tensorflow = other.keras_network()(inputs)["scores"][0]
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), in_tensorflow, atol=1e-4)


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns(tones, tmp_path, precision):
    recipe = small_recipe(
        "mil-rnn-mfcc", {"encoder.gru": 8, "training.precision": precision, "pooling": "attention"}
    )
    model = milsed.train(tones / "train", tones / "train_tags.csv", tmp_path / "m", recipe=recipe)
    assert (
        milsed.evaluate(tones / "test_tags.csv", model.detect(tones / "test"))["tagging.f1"] > 0.8
    )
