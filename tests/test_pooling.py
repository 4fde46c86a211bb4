import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from milsed.networks.backend import keras, ops
from milsed.networks.pooling import POOLINGS

ALPHA = np.array([0.0, 4.0], np.float32)
KERNEL = np.array([[1.0, -2.0], [0.5, 3.0]], np.float32)
FORMULAS = {
    "max": lambda y: y.max(0),
    "mean": lambda y: y.mean(0),
    "softmax": lambda y: (y * softmax(y, 0)).sum(0),
    "linear-softmax": lambda y: (y**2).sum(0) / np.maximum(y.sum(0), 1e-30),
    "auto": lambda y: (y * softmax(ALPHA * y, 0)).sum(0),
    "attention": lambda y: (y * softmax(y @ KERNEL, 0)).sum(0),
}
pytestmark = pytest.mark.parametrize("name", POOLINGS)


def layer_of(name):
    layer = POOLINGS[name]()
    layer(np.zeros((1, 1, 2), np.float32))
    layer.set_weights({"auto": [ALPHA], "attention": [KERNEL]}.get(name, []))
    return layer


@settings(max_examples=20)
@given(arrays(np.float32, (8, 2), elements=st.floats(0, 1, width=32)), st.integers(1, 8))
def test_it_is_its_formula_on_the_real_frames(name, scores, real):
    pooled = layer_of(name)(scores[None], mask=np.arange(8)[None] < real)
    np.testing.assert_allclose(
        ops.convert_to_numpy(pooled)[0], FORMULAS[name](scores[:real]), atol=1e-5
    )


def test_all_zero_scores_give_finite_tags_and_gradients(name):
    import tensorflow as tf

    scores = tf.zeros((2, 5, 2))
    with tf.GradientTape() as tape:
        tape.watch(scores)
        pooled = layer_of(name)(scores, mask=np.array([[1, 1, 1, 0, 0], [0] * 5]))
    np.testing.assert_array_equal(pooled, 0)
    assert np.isfinite(tape.gradient(pooled, scores)).all()


def test_it_saves_and_reloads(name, tmp_path):
    inputs = keras.Input((None, 2))
    keras.Model(inputs, layer_of(name)(inputs)).save(tmp_path / "pool.keras")
    scores = np.random.default_rng(0).random((1, 7, 2), np.float32)
    pooled = keras.saving.load_model(tmp_path / "pool.keras")(scores)
    np.testing.assert_allclose(
        ops.convert_to_numpy(pooled)[0], FORMULAS[name](scores[0]), atol=1e-5
    )
