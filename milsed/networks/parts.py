"""Small pieces that several encoders share."""

from typing import Any

from milsed.networks.batch_norm import BatchNorm

Tensor = Any


def scaled(size: int, width: float) -> int:
    return max(1, round(size * width))


def batch_norm(x: Tensor) -> Tensor:
    return BatchNorm()(x)
