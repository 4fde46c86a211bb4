"""The encoders of the embeddings paper, and the challenge's baseline."""

from milsed.core.errors import MilsedError
from milsed.networks.backend import layers, ops
from milsed.networks.gru import BidirectionalGru
from milsed.networks.parts import Halving, Tensor, batch_norm, scaled
from milsed.recipes import schema

VGG_GROUPS = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))  # layers, filters


def instance_cnn(features: Tensor, settings: schema.InstanceCnn, planes: int) -> Tensor:
    """(batch, frames, planes * bands) to (batch, instances, the last dense layer's size)."""
    x = _instances(batch_norm(features), settings.instance)
    count, bands = x.shape[1], x.shape[3] // planes
    if min(settings.instance, bands) < 2**settings.groups:
        raise MilsedError(f"an instance of {settings.instance} by {bands} is too small to pool")
    x = ops.transpose(ops.reshape(x, (-1, settings.instance, planes, bands)), (0, 1, 3, 2))
    for depth, filters in VGG_GROUPS[: settings.groups]:
        for _ in range(depth):
            x = layers.Conv2D(scaled(filters, settings.width), 3, padding="same")(x)
            x = layers.ReLU()(batch_norm(x) if settings.batch_norm else x)
        x = Halving()(x)
    x = ops.reshape(x, (-1, count, x.shape[1] * x.shape[2] * x.shape[3]))
    for size in settings.dense:
        x = layers.Dense(scaled(size, settings.width), activation="relu")(x)
    return x


def instance_dnn(features: Tensor, settings: schema.InstanceDnn) -> Tensor:
    """(batch, frames, values) to (batch, instances, the last layer's size)."""
    x = features
    if settings.instance > 1:
        frames = _instances(x, settings.instance)
        spread = ops.mean(ops.square(frames - ops.mean(frames, axis=2, keepdims=True)), axis=2)
        x = ops.concatenate([ops.mean(frames, axis=2), ops.sqrt(spread)], axis=-1)
    x = batch_norm(x)
    for depth, size in enumerate(scaled(size, settings.width) for size in settings.dense):
        if depth == 0 and settings.stacked > 1:
            x = layers.Conv1D(size, settings.stacked, padding="same", activation="relu")(x)
        else:
            x = layers.Dense(size, activation="relu")(x)
        x = layers.Dropout(settings.dropout)(x)
    return BidirectionalGru(scaled(settings.gru, settings.width))(x) if settings.gru else x


def _instances(x: Tensor, frames: int) -> Tensor:
    if x.shape[1] % frames:
        raise MilsedError(f"a window's {x.shape[1]} frames do not split into instances of {frames}")
    return layers.Reshape((x.shape[1] // frames, frames, x.shape[2]))(x)
