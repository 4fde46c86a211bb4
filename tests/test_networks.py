from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from helpers import small_recipe
from scipy import ndimage

from milsed import load_recipe
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.networks.backend import keras, layers, ops
from milsed.networks.batch_norm import BatchNorm
from milsed.networks.build import build_network
from milsed.networks.floor import opened_floor, running_floor
from milsed.networks.gru import BidirectionalGru
from milsed.networks.seeding import reseed
from milsed.networks.to_onnx import to_onnx


def built(recipe, classes=17):
    embeddings = SimpleNamespace(hop=1.0, width=512)
    framing = Framing(recipe, embeddings if recipe.first_stage else make_extractor(recipe))
    return build_network(recipe, framing, classes), framing


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("crnn-a", 858_629), ("crnn-b", 1_449_989), ("crnn-c", 1_449_989), ("crnn-d", 1_647_029)],
)
def test_parameter_counts_of_table_1(name, parameters):
    network, _ = built(load_recipe(name))
    assert network.count_params() == parameters
    assert network.output["scores"].shape == (None, 26, 17)


VGG = [(3, 3, 2, 64), (3, 3, 64, 64), (3, 3, 64, 128), (3, 3, 128, 128)]
THIRD_GROUP = [(3, 3, 128, 256), (3, 3, 256, 256), (3, 3, 256, 256)]
DNN = [(512, 512), (512, 256), (256, 128), (128, 17)]


@pytest.mark.parametrize(
    ("name", "steps", "kernels"),
    [
        ("mil-cnn", 10, [*VGG, (25 * 16 * 128, 3072), (3072, 1024), (1024, 17)]),
        ("embedding-cnn", 10, [*VGG, *THIRD_GROUP, (12 * 8 * 256, 1024), (1024, 512), (512, 17)]),
        ("mil-dnn", 10, [(512, 512), *DNN]),
        ("mil-dnn-mfcc", 10, [(2 * 69, 512), *DNN]),
        ("mil-rnn", 10, [(512, 384), (512, 384), (256, 17)]),
        ("dcase-baseline", 500, [(5, 40, 50), (50, 50), (50, 17)]),
    ],
)
def test_full_size_layer_shapes(name, steps, kernels):
    with keras.StatelessScope(initialize_variables=False):  # shapes without 160M numbers
        network, _ = built(load_recipe(name))
    assert [tuple(w.shape) for w in network.weights if w.name == "kernel"] == kernels
    assert network.output["scores"].shape == (None, steps, 17)


@pytest.mark.parametrize("name", ["default", "crnn-a", "embedding-cnn", "dcase-baseline"])
def test_a_networks_start_depends_on_its_seed_alone(name):
    starts = []
    for _ in range(2):  # the global generator has moved on in between
        network, _ = built(small_recipe(name))
        reseed(network, 7)
        starts.append([np.array(variable) for variable in network.variables])
    for first, second in zip(*starts, strict=True):
        np.testing.assert_array_equal(first, second)


def test_the_gru_is_keras_2s(rng):
    x = rng.standard_normal((2, 9, 5), np.float32)
    ours = BidirectionalGru(4)
    ours.build(x.shape)
    ours.set_weights([rng.standard_normal(weight.shape) for weight in ours.weights])

    def gate(x):
        return ops.clip(0.2 * x + 0.5, 0.0, 1.0)

    halves = []
    for weights, step in zip(ours.direction_weights(), (1, -1), strict=True):
        theirs = layers.GRU(4, return_sequences=True, reset_after=False, recurrent_activation=gate)
        theirs.build(x.shape)
        theirs.set_weights(weights)
        halves.append(np.array(theirs(x[:, ::step]))[:, ::step])
    np.testing.assert_allclose(ours(x), np.concatenate(halves, -1), atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3, 16])
def test_fused_batch_norm_is_kerass(rng, channels):
    import tensorflow as tf

    x, results = tf.constant(3 + 2 * rng.standard_normal((8, 30, 20, channels), np.float32)), []
    for layer in (BatchNorm(), layers.BatchNormalization(momentum=0.9)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
            loss = tf.reduce_sum(y**3)
        results.append(
            [y, *tape.gradient(loss, [x, layer.beta, layer.gamma]), *layer.get_weights()]
        )
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def test_the_floor_is_a_morphological_opening(rng):
    levels = rng.uniform(-60, -20, (1, 40, 3)).astype(np.float32)
    padded = np.pad(levels[0], ((5, 5), (0, 0)), constant_values=-1000)
    floor = ndimage.grey_opening(padded, (5, 1))[5:-5]
    np.testing.assert_allclose(opened_floor(levels, 1, 5)[1][0], floor, atol=1e-4)


def test_the_running_floor_looks_little_ahead_and_past_digital_silence(rng):
    levels = rng.uniform(-60, -20, (1, 40, 3)).astype(np.float32)
    levels[0, 20:23] = -200
    heard = np.where((np.abs(np.arange(40) - 21) <= 2)[:, None], np.inf, levels[0])
    floor = [heard[max(0, n - 7) : n + 3].min(axis=0) for n in range(40)]
    np.testing.assert_allclose(running_floor(levels, 1, 10, 2)[1][0], floor, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("crnn-a", {"encoder.cbhg": True, "pooling": "attention"}),
        ("crnn-a", {"encoder.block_size": 5, "encoder.gru_layers": 2, "pooling": "auto"}),
        ("embedding-cnn", {"pooling": "mean"}),
        ("default", {}),
    ],
)
def test_onnx_agrees_with_keras(name, settings, rng):
    network, framing = built(small_recipe(name, settings), classes=3)
    reseed(network, 0)
    # Biases and statistics start at 0 or 1, where a mistake in converting them would not show.
    network.set_weights(
        [w + rng.uniform(-0.1, 0.1, w.shape) * (w.ndim == 1) for w in network.get_weights()]
    )
    inputs = {
        "features": rng.standard_normal((2, framing.frames, framing.extractor.width), np.float32),
        "mask": (np.arange(framing.steps) < [[1], [99]]).astype(np.float32),
    }
    session = onnxruntime.InferenceSession(to_onnx(network).SerializeToString())
    for output, expected in network(inputs).items():
        np.testing.assert_allclose(session.run([output], inputs)[0], expected, atol=1e-4)
