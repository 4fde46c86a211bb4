"""The Muon optimiser (Jordan et al. 2024). Keras's own leaves convolutions to Adam."""

import math
from collections.abc import Iterable
from typing import Any

from milsed.networks.backend import keras, ops
from milsed.networks.parts import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.775, 2.0315)  # drives every singular value to about 1
ITERATIONS = 4
ADAMS_STEP = 0.2  # the size of a typical update, so that both can share one learning rate


class Muon(keras.optimizers.Adam):
    """Moves each kernel equally in all directions of its momentum. Other weights get Adam."""

    def __init__(
        self,
        *args: Any,
        head: Iterable[keras.Variable],
        slowed: Iterable[keras.Variable] = (),
        share: float = 1.0,
        **options: Any,
    ) -> None:
        """`head` gets Adam too: a class's own weights should move only on evidence for it.

        What is `slowed` learns at this `share` of the rate.
        """
        super().__init__(*args, **options)
        # Keras would count the variables themselves among the optimiser's own.
        self._head_keys = {self._var_key(variable) for variable in head}
        self._shares = {self._var_key(variable): share for variable in slowed}

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        learning_rate *= self._shares.get(self._var_key(variable), 1.0)
        if len(variable.shape) < 2 or self._var_key(variable) in self._head_keys:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, MOMENTUM * momentum + gradient)
        shape = math.prod(variable.shape[:-1]), variable.shape[-1]
        direction = orthogonalised(ops.reshape(gradient + MOMENTUM * momentum, shape))
        size = learning_rate * ADAMS_STEP * math.sqrt(max(shape))
        self.assign_sub(variable, size * ops.reshape(direction, variable.shape))


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = QUINTIC
    x = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + keras.config.epsilon())
    for _ in range(ITERATIONS):
        gram = ops.matmul(ops.transpose(x), x)
        x = linear * x + ops.matmul(x, cubic * gram + quintic * ops.matmul(gram, gram))
    return x
