"""The networks' only steps outside `keras.ops`: quicker sums for training under TensorFlow."""

from typing import Any

import tensorflow as tf

from milsed.networks.parts import Tensor

LANES = 16  # oneDNN's kernels take as long for fewer channels as for this many


def normalised(x: Tensor, gain: Tensor, shift: Tensor, epsilon: float) -> tuple[Tensor, ...]:
    """Batch normalisation of (batch, frames, bands, channels), with the mean and the variance."""
    if x.shape[3] >= LANES or x.shape[2] is None:
        return tuple(tf.compat.v1.nn.fused_batch_norm(x, gain, shift, epsilon=epsilon))
    bands, channels = x.shape[2:]

    @tf.custom_gradient
    def by_rows(rows: Tensor, gain: Tensor, shift: Tensor) -> Any:
        y, mean, variance = _forward(rows, gain, shift, epsilon)
        return (y, mean, variance), lambda dy, *_: _backward(
            rows, dy, gain, mean, tf.math.rsqrt(variance + epsilon)
        )

    # A whole frame to a row fills the processor's vectors, however few the channels.
    rows = tf.reshape(x, (-1, bands * channels))
    y, mean, variance = by_rows(rows, tf.convert_to_tensor(gain), tf.convert_to_tensor(shift))
    return tf.reshape(y, tf.shape(x)), mean, variance


def _mean(rows: Tensor, like: Tensor) -> Tensor:
    return tf.reduce_mean(tf.reshape(tf.reduce_mean(rows, 0), (-1, like.shape[0])), 0)


def _along(rows: Tensor, by_channel: Tensor) -> Tensor:
    return tf.tile(by_channel, [rows.shape[1] // by_channel.shape[0]])


@tf.function(jit_compile=True, autograph=False)
def _forward(rows: Tensor, gain: Tensor, shift: Tensor, epsilon: float) -> tuple[Tensor, ...]:
    mean = _mean(rows, gain)
    variance = _mean(tf.square(rows - _along(rows, mean)), gain)
    scale = gain * tf.math.rsqrt(variance + epsilon)
    return rows * _along(rows, scale) + _along(rows, shift - mean * scale), mean, variance


@tf.function(jit_compile=True, autograph=False)
def _backward(
    rows: Tensor, dy: Tensor, gain: Tensor, mean: Tensor, inverse: Tensor
) -> tuple[Tensor, ...]:
    centred, scale = rows - _along(rows, mean), gain * inverse
    level, slope = _mean(dy, gain), _mean(dy * centred, gain) * inverse
    dx = _along(rows, scale) * (dy - _along(rows, level) - centred * _along(rows, slope * inverse))
    count = tf.cast(tf.size(rows) // tf.size(gain), tf.float32)
    return dx, slope * count, level * count
