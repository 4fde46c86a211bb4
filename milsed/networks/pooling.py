"""Layers that turn scores over time into a clip's tags.

Each takes scores of shape (batch, time, classes) in [0, 1], and a `mask` of shape
(batch, time) that is 0 or False at padding. It returns (batch, classes), in float32.
"""

from typing import Any

from milsed.networks.backend import keras, layers, ops
from milsed.networks.parts import Tensor

TINY = 1e-7
FAR_BELOW = -1e9  # a logit that soft-max gives no weight

serializable = keras.saving.register_keras_serializable("milsed")


class Pooling(layers.Layer):
    """Subclasses implement `pool`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"dtype": "float32"} | options)

    def call(self, scores: Tensor, mask: Tensor = None, embedding: Tensor = None) -> Tensor:
        if mask is None:
            real = ops.ones_like(scores[:, :, :1])
        else:
            real = ops.expand_dims(ops.cast(mask, "float32"), -1)
        return self.pool(scores * real, real, embedding)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor = None) -> None:
        return None

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        """`real` is (batch, time, 1), and both it and `scores` are 0 at padding."""
        raise NotImplementedError


def _weighted_mean(scores: Tensor, weights: Tensor) -> Tensor:
    return ops.sum(scores * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), TINY)


def _softmax_mean(scores: Tensor, logits: Tensor, real: Tensor) -> Tensor:
    return ops.sum(scores * ops.softmax(logits + (1.0 - real) * FAR_BELOW, axis=1), axis=1)


@serializable
class MaxPool(Pooling):
    """The highest score. Only that frame learns."""

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        return ops.max(scores, axis=1)


@serializable
class MeanPool(Pooling):
    """The mean score. Every frame learns alike."""

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        return _weighted_mean(scores, real)


@serializable
class SoftmaxPool(Pooling):
    """The CRNN paper's: frames weigh exp(score)."""

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        return _softmax_mean(scores, scores, real)


@serializable
class LinearSoftmaxPool(Pooling):
    """Frames weigh their own score, so that a tag pushes the weak ones down."""

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        return _weighted_mean(scores, scores)


@serializable
class AutoPool(Pooling):
    """Frames weigh exp(alpha * score), where each class learns its alpha, starting from 1."""

    def build(self, scores_shape: tuple[int, ...]) -> None:
        self.alpha = self.add_weight(shape=scores_shape[-1:], initializer="ones", name="alpha")

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        return _softmax_mean(scores, scores * self.alpha, real)


@serializable
class AttentionPool(Pooling):
    """Frames weigh what a learned layer reads from their `embedding`, or else their scores."""

    def build(self, scores_shape: tuple[int, ...], embedding_shape: tuple | None = None) -> None:
        shape = (embedding_shape or scores_shape)[-1], scores_shape[-1]
        self.kernel = self.add_weight(shape=shape, initializer="zeros", name="kernel")

    def pool(self, scores: Tensor, real: Tensor, embedding: Tensor) -> Tensor:
        seen = scores if embedding is None else ops.cast(embedding, "float32")
        return _softmax_mean(scores, ops.matmul(seen, self.kernel), real)


POOLINGS: dict[str, type[Pooling]] = {
    "max": MaxPool,
    "mean": MeanPool,
    "softmax": SoftmaxPool,
    "linear-softmax": LinearSoftmaxPool,
    "auto": AutoPool,
    "attention": AttentionPool,
}
