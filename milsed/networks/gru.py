"""Keras 2.0's GRU, which the papers used: hard-sigmoid gates, and no separate recurrent bias.

Keras 3's layer can do the same sums, but in this form it slices its kernel at every step,
and the gradients of those slices take a tenth of a CRNN's training time.
"""

from typing import Any

import numpy as np

from milsed.networks.backend import keras, layers, ops

GATE_SLOPE, GATE_OFFSET = 0.2, 0.5  # Keras 3's hard sigmoid is less steep


class _Cell(layers.Layer):
    """One step, on inputs that are already projected to update, reset and candidate."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.state_size = units
        self.gates = self.add_weight(shape=(units, 2 * units), initializer="zeros")
        self.candidate = self.add_weight(shape=(units, units), initializer="zeros")
        self.draw(None)

    def draw(self, seed: int | None) -> None:
        """Start both kernels as parts of one orthogonal matrix."""
        units = self.state_size
        whole = keras.initializers.Orthogonal(seed=seed)((units, 3 * units))
        self.gates.assign(whole[:, : 2 * units])
        self.candidate.assign(whole[:, 2 * units :])

    def call(self, projected: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        (state,) = states
        to_gates, to_candidate = ops.split(projected, [2 * self.state_size], axis=-1)
        gates = GATE_SLOPE * (to_gates + ops.matmul(state, self.gates)) + GATE_OFFSET
        update, reset = ops.split(ops.clip(gates, 0.0, 1.0), 2, axis=-1)
        candidate = ops.tanh(to_candidate + ops.matmul(reset * state, self.candidate))
        state = candidate + update * (state - candidate)
        return state, [state]


@keras.saving.register_keras_serializable("milsed")
class BidirectionalGru(layers.Layer):
    """(batch, time, values) to (batch, time, 2 * units)."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(**options)
        self.units = units
        self.projections = [layers.Dense(3 * units) for _ in range(2)]
        self.recurrences = [layers.RNN(_Cell(units), return_sequences=True) for _ in range(2)]

    def build(self, shape: tuple[int, ...]) -> None:
        for projection, recurrence in zip(self.projections, self.recurrences, strict=True):
            projection.build(shape)
            recurrence.build((*shape[:-1], 3 * self.units))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:-1], 2 * self.units)

    def call(self, x: Any) -> Any:
        forward = self.recurrences[0](self.projections[0](x))
        backward = self.recurrences[1](self.projections[1](ops.flip(x, 1)))
        return ops.concatenate([forward, ops.flip(backward, 1)], axis=-1)

    def direction_weights(self) -> list[list[np.ndarray]]:
        """Kernel, recurrent kernel and bias, as Keras's GRU holds them: forward, then backward."""
        return [
            [kernel, np.hstack(recurrence.get_weights()), bias]
            for projection, recurrence in zip(self.projections, self.recurrences, strict=True)
            for kernel, bias in [projection.get_weights()]
        ]
