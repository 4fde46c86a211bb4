"""Small pieces that several encoders share."""

from typing import Any

from milsed.networks.backend import keras, layers, ops
from milsed.networks.batch_norm import BatchNorm

Tensor = Any


def scaled(size: int, width: float) -> int:
    return max(1, round(size * width))


def batch_norm(x: Tensor) -> Tensor:
    return BatchNorm()(x)


@keras.saving.register_keras_serializable("milsed")
def hard_sigmoid(x: Tensor) -> Tensor:
    """Keras 2.0's, which is steeper than Keras 3's."""
    return ops.clip(0.2 * x + 0.5, 0.0, 1.0)


def bidirectional_gru(x: Tensor, units: int) -> Tensor:
    """Keras 2.0's GRU: hard-sigmoid gates, and no separate recurrent bias."""
    gru = layers.GRU(
        units, return_sequences=True, reset_after=False, recurrent_activation=hard_sigmoid
    )
    return layers.Bidirectional(gru)(x)
