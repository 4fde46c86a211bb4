"""Steps of the optimiser that do not wait for their results, so that a GPU is never idle.

Under JAX, Keras's `train_on_batch` reads and assigns every variable at each step, and waits for
the loss. That takes longer than a GPU needs for the step itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from milsed.networks.backend import keras
from milsed.networks.parts import Tensor
from milsed.training.batching import Batch
from milsed.training.learner import Learner


class Stepper:
    """Steps are taken within `epoch`. The learner's variables are up to date once that ends."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._rate = learner, np.nan

    @contextmanager
    def epoch(self) -> Iterator[None]:
        yield

    def placed(self, batch: Batch) -> dict[str, Tensor]:
        """On the device. Another thread may call this."""
        return batch

    def step(self, batch: dict[str, Tensor], rate: float) -> Tensor:
        """The batch's loss. To read it is to wait for the step."""
        if rate != self._rate:
            self._learner.optimizer.learning_rate = self._rate = rate
        self._learner.reset_metrics()
        return self._learner.train_on_batch(batch, return_dict=True)["loss"]


class _JaxStepper(Stepper):
    def __init__(self, learner: Learner) -> None:
        import jax

        super().__init__(learner)
        optimizer = learner.optimizer
        weights = learner.trainable_variables, learner.non_trainable_variables
        self._variables = *weights, optimizer.variables
        is_rate = [variable is optimizer.learning_rate for variable in optimizer.variables]

        def step(state: Any, batch: dict[str, Tensor], rate: Tensor) -> tuple[Any, Tensor]:
            *weights, slots = state
            slots = [rate if it_is else slot for it_is, slot in zip(is_rate, slots, strict=True)]
            metrics = [jax.numpy.zeros(each.shape) for each in learner.metrics_variables]
            logs, (*state, _) = learner.train_step((*weights, slots, metrics), (batch,))
            return [list(part) for part in state], logs["loss"]

        self._step, self._put = jax.jit(step, donate_argnums=0), jax.device_put

    @contextmanager
    def epoch(self) -> Iterator[None]:
        self._state = [[variable.value for variable in part] for part in self._variables]
        yield
        for part, values in zip(self._variables, self._state, strict=True):
            for variable, value in zip(part, values, strict=True):
                variable.assign(value)

    def placed(self, batch: Batch) -> dict[str, Tensor]:
        return dict(self._put(batch))

    def step(self, batch: dict[str, Tensor], rate: float) -> Tensor:
        self._state, loss = self._step(self._state, batch, np.float32(rate))
        return loss


def stepper_of(learner: Learner) -> Stepper:
    return (_JaxStepper if keras.backend.backend() == "jax" else Stepper)(learner)
