"""Encoders and poolings that users add. Only training needs them; a saved model does not."""

from collections.abc import Callable
from typing import Any, NamedTuple

from milsed.core.errors import MilsedError

BUILT_IN_ENCODERS = ("strided", "crnn", "instance-cnn", "instance-dnn")
BUILT_IN_POOLINGS = ("max", "mean", "softmax", "linear-softmax", "auto", "attention")


class OwnEncoder(NamedTuple):
    build: Callable[..., Any]
    stride: int


OWN_ENCODERS: dict[str, OwnEncoder] = {}
OWN_POOLINGS: dict[str, Callable[..., Any]] = {}


def register_encoder[Part: Callable[..., Any]](
    kind: str, *, stride: int = 1
) -> Callable[[Part], Part]:
    """Let recipes name the decorated function as their ``encoder.kind``.

    It takes a Keras tensor (batch, frames, values), and by keyword the recipe's other
    ``encoder`` settings. It returns (batch, frames // stride, any size).
    """
    _refuse_built_in(kind, BUILT_IN_ENCODERS)

    def register(build: Part) -> Part:
        OWN_ENCODERS[kind] = OwnEncoder(build, stride)
        return build

    return register


def register_pooling[Part: Callable[..., Any]](name: str) -> Callable[[Part], Part]:
    """Let recipes name the decorated subclass of `milsed.networks.pooling.Pooling`."""
    _refuse_built_in(name, BUILT_IN_POOLINGS)

    def register(pooling: Part) -> Part:
        OWN_POOLINGS[name] = pooling
        return pooling

    return register


def unknown(part: str, name: str) -> str:
    built_in, own = (
        (BUILT_IN_POOLINGS, OWN_POOLINGS)
        if part == "pooling"
        else (BUILT_IN_ENCODERS, OWN_ENCODERS)
    )
    names = ", ".join(map(repr, [*built_in, *own]))
    return f"{name!r} is not one of {names}; add your own with milsed.register_{part}"


def _refuse_built_in(name: str, taken: tuple[str, ...]) -> None:
    if name in taken:
        raise MilsedError(f"{name!r} is built in; choose another name")
