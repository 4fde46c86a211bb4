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
class Halving(layers.MaxPooling2D):
    """Max-pooling of 2 by 2. Under JAX, the gradient of a plain maximum is far quicker."""

    def call(self, inputs: Tensor) -> Tensor:
        if keras.backend.backend() != "jax":
            return super().call(inputs)
        _, rows, columns, channels = inputs.shape
        whole = inputs[:, : rows // 2 * 2, : columns // 2 * 2]
        return ops.max(ops.reshape(whole, (-1, rows // 2, 2, columns // 2, 2, channels)), (2, 4))
