"""What a model file says of itself, whatever its format."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

Run = Callable[[np.ndarray], np.ndarray]


class Port(NamedTuple):
    """An input or an output. An axis of any length is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: np.dtype
    quantisation: tuple[float, int] | None = None  # the step, and the integer that stands for 0

    def __str__(self) -> str:
        axes = ", ".join("any" if axis is None else str(axis) for axis in self.shape)
        return f"{self.name} as {self.dtype} ({axes})"

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.quantisation is not None:
            (step, zero), limits = self.quantisation, np.iinfo(self.dtype)
            values = np.clip(np.round(values / step + zero), limits.min, limits.max)
        return values.astype(self.dtype, copy=False)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        step, zero = self.quantisation or (1.0, 0)
        return (stored.astype(np.float32) - zero) * step


class Network(Protocol):
    """A model file that has been read, but not yet made ready to run.

    Attributes
    ----------
    tensors
        The names of all that it computes. Any of them can be made its output.
    classified
        The tensor that its last dense layer takes, if it has one.
    data_files
        The other files that hold its weights, by their names relative to it.
    """

    inputs: list[Port]
    outputs: list[Port]
    tensors: set[str]
    classified: str | None
    metadata: dict[str, str]
    data_files: dict[str, Path]

    def runner(self, output: str, shape: tuple[int, ...]) -> Run:
        """From an input of `shape` to `output`, in floats, on one core and from any thread.

        This and what it returns raise `CannotRun`. The network is used up.
        """


class CannotRun(Exception):
    """The runtime's complaint, on one line."""

    def __init__(self, error: Exception) -> None:
        super().__init__(" ".join(str(error).split())[:200])
