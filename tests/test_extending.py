"""Encoders and poolings of one's own."""

import numpy as np
import pytest
from helpers import run, small_recipe

import milsed
from milsed import MilsedError
from milsed.audio import read_audio
from milsed.networks.backend import keras, layers, ops
from milsed.networks.pooling import Pooling

BRIEFLY = {"training": {"steps": 15, "batch": 4}}


@milsed.register_pooling("root-mean-square")
class RootMeanSquare(Pooling):
    def pool(self, scores, real, embedding):
        return ops.sqrt(ops.sum(ops.square(scores), axis=1) / ops.sum(real, axis=1) + 1e-12)


@milsed.register_encoder("stock", stride=8)
def stock(features, size):
    x = layers.SeparableConv1D(size, 8, strides=8, activation="swish")(features)
    causal = layers.Conv1D(size, 3, padding="causal", dilation_rate=2)(x)
    x = layers.LayerNormalization()(layers.Add()([x, layers.Activation("gelu")(causal)]))
    x = x + layers.MultiHeadAttention(2, 4)(x, x)
    recurrent = [kind(4, return_sequences=True)(x) for kind in (layers.GRU, layers.LSTM)]
    return layers.Concatenate()([x, *recurrent])


class Unusual(layers.Layer):
    def call(self, x):
        return ops.erfinv(ops.tanh(x) / 2)


@milsed.register_encoder("odd", stride=4)
def odd(features):
    return layers.Dense(4)(Unusual(name="culprit")(layers.Conv1D(4, 4, 4)(features)))


def train(tones, output, settings):
    recipe = milsed.load_recipe("default", BRIEFLY | settings)
    return milsed.train(tones / "train", tones / "train_tags.csv", output, recipe=recipe)


def test_stock_layers_train_and_then_detect_where_their_code_is_absent(tones, tmp_path):
    settings = {"encoder": {"kind": "stock", "size": 16}, "pooling": "root-mean-square"}
    model = train(tones, tmp_path / "model", settings)
    assert model.recipe.remix is not None
    audio, rate = read_audio(tones / "test/test003.wav")
    inputs = model.framing.network_input(model.framing.extractor(audio, rate))
    scores = model.scores(audio, rate=rate)["audio"].values
    np.testing.assert_allclose(
        scores, model.keras_network()(inputs)["scores"][0][: len(scores)], atol=1e-4
    )

    done = run("detect", model.folder, tones / "test", "-o", tmp_path / "events.tsv")
    assert done.returncode == 0, done.stderr
    assert milsed.evaluate(tones / "test_tags.csv", tmp_path / "events.tsv")["tagging.f1"] > 0.8
    milsed.export(model, tmp_path / "one.onnx")


def test_a_network_without_an_onnx_form_is_refused_before_it_trains(tones, tmp_path, capsys):
    with pytest.raises(MilsedError, match=r"the layer culprit \(Unusual\) has no ONNX form"):
        train(tones, tmp_path / "model", {"encoder.kind": "odd"})
    assert "Epoch" not in capsys.readouterr().err


def test_an_onnx_form_that_disagrees_is_not_saved_and_the_checkpoint_stays(
    tones, tmp_path, monkeypatch
):
    from milsed.networks import conversion

    right, calls = conversion.to_onnx, []

    def wrong_after_the_first(network):
        calls.append(weights := network.get_weights())
        network.set_weights([w * (1 if len(calls) == 1 else 0.5) for w in weights])
        stored = right(network)
        network.set_weights(weights)
        return stored

    monkeypatch.setattr(conversion, "to_onnx", wrong_after_the_first)
    recipe = small_recipe("mil-dnn-mfcc", {"encoder.dense": [32], "training.steps": 2})
    with pytest.raises(MilsedError, match="its values differ from Keras's"):
        milsed.train(tones / "train", tones / "train_tags.csv", tmp_path / "model", recipe=recipe)
    assert not (tmp_path / "model").exists()
    assert list(tmp_path.glob("model.partial/*/checkpoint.npz"))


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ({"kind": "nothing"}, "'nothing' is not one of 'strided'.*register_encoder"),
        ({"kind": "stock"}, "missing a required argument: 'size'"),
        ({"kind": "stock", "size": 4, "frames_per_score": 2}, "where its stride of 2 calls for"),
    ],
)
def test_mistakes_are_named(tones, tmp_path, encoder, message):
    with pytest.raises(MilsedError, match=message):
        train(tones, tmp_path / "model", {"encoder": encoder})


def test_keras_still_has_the_private_parts_for_which_its_version_is_bounded():
    """Muon reuses Adam's state, and the ONNX writer walks the graph."""
    adam, x = keras.optimizers.Adam(), layers.Dense(1)(keras.Input((1,)))
    adam.build([variable := keras.Variable([0.0])])
    assert adam._momentums[adam._get_variable_index(variable)].shape == (1,)
    assert adam._var_key(variable) != adam._var_key(keras.Variable([0.0]))
    layer, node, _ = x._keras_history
    assert layer._inbound_nodes[node].arguments.args[0].shape == (None, 1)
