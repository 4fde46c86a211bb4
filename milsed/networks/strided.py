"""The default encoder: a level-free front end, strided 2-D convolutions, dilated 1-D ones."""

from milsed.networks.backend import layers, ops
from milsed.networks.parts import Tensor, batch_norm, scaled
from milsed.recipes import schema

STRIDES = ((2, 2), (2, 2), (1, 2), (1, 2))  # time, frequency
DYNAMIC_RANGE_DB = 90.0
BELOW_ANY_DB = -1000.0
UNITS_PER_DB = 0.1


def strided(features: Tensor, settings: schema.Strided) -> Tensor:
    """(batch, frames, bands) in dB to (batch, frames / 4, hidden)."""
    width = 1.0 if settings.width == "auto" else settings.width
    x = against_floor(features, settings.floor_block, settings.floor_blocks)
    for depth, (channels, strides) in enumerate(zip(settings.channels, STRIDES, strict=True)):
        kernel = 3 if depth else 4
        x = layers.Conv2D(scaled(channels, width), kernel, strides, "same", use_bias=False)(x)
        x = _activated(x)
    hidden = scaled(settings.hidden, width)
    x = layers.Dropout(settings.dropout)(layers.Reshape((-1, x.shape[2] * x.shape[3]))(x))
    x = _activated(layers.Dense(hidden, use_bias=False)(x))
    for dilation in settings.dilations:
        context = layers.Conv1D(hidden, 3, padding="same", dilation_rate=dilation, use_bias=False)
        x = x + _activated(context(x))
    return layers.Dropout(settings.dropout)(x)


def against_floor(levels: Tensor, block: int, span: int) -> Tensor:
    """Two planes: each band's level above the noise floor's mean, and above its own floor.

    The floor is a morphological opening over `span` blocks. It passes under anything
    shorter, yet follows a lasting step exactly, so a change of gain or place in a long
    recording does not look like the start of a sound.
    """
    coarse = ops.average_pool(levels, block, block)
    lowest = -ops.max_pool(-coarse, span, 1)
    padding = ((0, 0), (span - 1, span - 1), (0, 0))
    floor = ops.max_pool(ops.pad(lowest, padding, constant_values=BELOW_ANY_DB), span, 1)
    # Digital silence has no level of its own, so it is held within range of what is near.
    loudest = ops.max_pool(ops.max(coarse, axis=2, keepdims=True), span, 1, "same")
    bottom = loudest - DYNAMIC_RANGE_DB
    floor = ops.repeat(ops.maximum(floor, bottom), block, axis=1)
    levels = ops.maximum(levels, ops.repeat(bottom, block, axis=1))
    planes = [levels - ops.mean(floor, axis=2, keepdims=True), levels - floor]
    return ops.concatenate([ops.expand_dims(plane, -1) for plane in planes], -1) * UNITS_PER_DB


def _activated(x: Tensor) -> Tensor:
    return layers.ReLU()(batch_norm(x))
