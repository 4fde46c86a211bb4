"""An encoder that a user has registered."""

import inspect

from milsed.core.errors import MilsedError
from milsed.networks.backend import layers, ops
from milsed.networks.floor import planes, running_floor
from milsed.networks.parts import Tensor
from milsed.recipes import schema
from milsed.recipes.registry import OWN_ENCODERS, unknown

FLOOR_LAYER = "above_floor"


def own(features: Tensor, settings: schema.Own, is_remixed: bool) -> Tensor:
    """Remixing changes levels, so then it gets the two planes above the floor, side by side."""
    if settings.kind not in OWN_ENCODERS:
        raise MilsedError(f"encoder: {unknown('encoder', settings.kind)}")
    build, options, x = OWN_ENCODERS[settings.kind].build, settings.model_extra or {}, features
    try:
        inspect.signature(build).bind(x, **options)
    except TypeError as error:
        raise MilsedError(f"the encoder {settings.kind}: {error}") from None
    if is_remixed:
        x = layers.Identity(name=FLOOR_LAYER)(planes(*running_floor(x, *settings.floor)))
        x = ops.concatenate([x[..., 0], x[..., 1]], axis=-1)
    encoded, steps = build(x, **options), features.shape[1] // settings.stride
    if len(encoded.shape) != 3 or encoded.shape[1] != steps:
        raise MilsedError(
            f"the encoder {settings.kind} gives the shape {encoded.shape}, where its stride of "
            f"{settings.stride} calls for (None, {steps}, any size)"
        )
    return encoded
