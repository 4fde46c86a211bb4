"""The default encoder: a level-free front end, strided 2-D convolutions, dilated 1-D ones."""

from milsed.networks.backend import layers
from milsed.networks.floor import opened_floor, planes, running_floor
from milsed.networks.parts import Tensor, batch_norm, scaled
from milsed.recipes import schema

STRIDES = ((2, 2), (2, 2), (1, 2), (1, 2))  # time, frequency
NEAR_LAYER, NEAR_DEPTH = "near", 1  # it sees two score frames, so it can't misplace a sound


def strided(features: Tensor, settings: schema.Strided) -> Tensor:
    """(batch, frames, bands) in dB to (batch, frames / 4, hidden)."""
    width = 1.0 if settings.width == "auto" else settings.width
    block, span, ahead = settings.floor_block, settings.floor_blocks, settings.floor_ahead
    if ahead is None:
        x = planes(*opened_floor(features, block, span))
    else:
        x = planes(*running_floor(features, block, span, ahead))
    for depth, (channels, strides) in enumerate(zip(settings.channels, STRIDES, strict=True)):
        kernel = 3 if depth else 4
        x = layers.Conv2D(scaled(channels, width), kernel, strides, "same", use_bias=False)(x)
        x = _activated(x, NEAR_LAYER if depth == NEAR_DEPTH else None)
    hidden = scaled(settings.hidden, width)
    x = layers.Dropout(settings.dropout)(layers.Reshape((-1, x.shape[2] * x.shape[3]))(x))
    x = _activated(layers.Dense(hidden, use_bias=False)(x))
    for dilation in settings.dilations:
        context = layers.Conv1D(hidden, 3, padding="same", dilation_rate=dilation, use_bias=False)
        x = x + _activated(context(x))
    return layers.Dropout(settings.dropout)(x)


def _activated(x: Tensor, name: str | None = None) -> Tensor:
    return layers.ReLU(name=name)(batch_norm(x))
