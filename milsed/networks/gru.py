"""Keras 2.0's GRU, which the papers used: hard-sigmoid gates, and no separate recurrent bias.

Keras 3's layer can do the same sums, but in this form it slices its kernel at every step,
and the gradients of those slices take a tenth of a CRNN's training time. Under JAX, both
directions also step together, since a GPU's time goes by the number of steps and not their size.
"""

from typing import Any

import numpy as np

from milsed.networks.backend import has_gpu, keras, layers, ops

GATE_SLOPE, GATE_OFFSET = 0.2, 0.5  # Keras 3's hard sigmoid is less steep
MOST_UNROLLED = 32  # steps; more take long to compile


class _Cell(layers.Layer):
    """One step in one direction."""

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
        state = _stepped(states[0], projected, self.gates, self.candidate)
        return state, [state]


def _stepped(state: Any, projected: Any, for_gates: Any, for_candidate: Any) -> Any:
    """The next state, from inputs that are already projected to update, reset and candidate."""
    to_gates, to_candidate = ops.split(projected, [for_gates.shape[-1]], axis=-1)
    gates = GATE_SLOPE * (to_gates + ops.matmul(state, for_gates)) + GATE_OFFSET
    update, reset = ops.split(ops.clip(gates, 0.0, 1.0), 2, axis=-1)
    candidate = ops.tanh(to_candidate + ops.matmul(reset * state, for_candidate))
    return candidate + update * (state - candidate)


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
        ahead, back = self.projections[0](x), self.projections[1](ops.flip(x, 1))
        if keras.backend.backend() == "jax":
            forward, backward = self._together(ops.stack([ahead, back]))
        else:
            forward, backward = self.recurrences[0](ahead), self.recurrences[1](back)
        return ops.concatenate([forward, ops.flip(backward, 1)], axis=-1)

    def _together(self, projected: Any) -> Any:
        """Both directions in one loop: (2, batch, time, 3 * units) to (2, batch, time, units)."""
        cells = [recurrence.cell for recurrence in self.recurrences]
        gates = ops.cast(ops.stack([cell.gates for cell in cells]), projected.dtype)
        candidates = ops.cast(ops.stack([cell.candidate for cell in cells]), projected.dtype)

        def step(state: Any, now: Any) -> tuple[Any, Any]:
            return (state := _stepped(state, now, gates, candidates)), state

        steps = ops.moveaxis(projected, 2, 0)
        unroll = min(len(steps), MOST_UNROLLED) if has_gpu() else 1
        _, states = ops.scan(
            step, ops.zeros_like(steps[0, ..., : self.units]), steps, unroll=unroll
        )
        return ops.moveaxis(states, 0, 2)

    def direction_weights(self) -> list[list[np.ndarray]]:
        """Kernel, recurrent kernel and bias, as Keras's GRU holds them: forward, then backward."""
        return [
            [kernel, np.hstack(recurrence.get_weights()), bias]
            for projection, recurrence in zip(self.projections, self.recurrences, strict=True)
            for kernel, bias in [projection.get_weights()]
        ]
