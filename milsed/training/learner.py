"""A network with its loss."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from milsed.networks.backend import keras, ops
from milsed.networks.parts import Tensor
from milsed.networks.pooling import TINY
from milsed.training.bags import Batch, prefetched


class Prediction(NamedTuple):
    """One bag's results."""

    scores: np.ndarray  # (steps, classes)
    pooled: np.ndarray
    loss: float


class Learner(keras.Model):
    """Takes a `Batch`. The loss is binary cross-entropy, of a bag's tags, its frames or both."""

    def __init__(self, network: keras.Model, positive_weights: np.ndarray) -> None:
        super().__init__(autocast=False)
        outputs = [network.output["scores"], network.output["embedding"]]
        self.encoder = keras.Model(network.input["features"], outputs)
        self.pooling = network.get_layer("pooling")
        self.positive_weights = positive_weights
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        scores, embedding = self.encoder(ops.cast(batch["features"], "float32"), training=training)
        members = batch["members"]

        def by_bag(by_window: Tensor) -> Tensor:
            gathered = ops.take(by_window, ops.maximum(members, 0), axis=0)
            return ops.reshape(gathered, (ops.shape(members)[0], -1, by_window.shape[-1]))

        is_member = ops.repeat(ops.cast(members >= 0, "float32"), batch["mask"].shape[1], axis=1)
        mask = by_bag(batch["mask"][..., None])[..., 0] * is_member
        scores = by_bag(scores)
        pooled = self.pooling(scores, mask=mask, embedding=by_bag(embedding))
        frame_losses = self._cross_entropy(by_bag(batch["targets"]), scores) * mask
        losses = batch["weights"][:, 0] * self._cross_entropy(batch["tags"], pooled)
        losses += batch["weights"][:, 1] * ops.sum(frame_losses, axis=1) / ops.sum(mask, axis=1)
        return {"scores": scores, "mask": mask, "pooled": pooled, "losses": losses}

    def _cross_entropy(self, targets: Tensor, scores: Tensor) -> Tensor:
        present = self.positive_weights * targets * ops.log(scores + TINY)
        absent = (1 - targets) * ops.log(ops.maximum(1 - scores, 0) + TINY)
        return -ops.mean(present + absent, axis=-1)

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        return ops.mean(y_pred["losses"]) + sum(self.losses)

    def penalty(self) -> float:
        """The regularisers' part of the loss."""
        return sum(float(loss) for loss in self.losses)

    def predictions(self, batches: Iterable[Batch]) -> Iterator[Prediction]:
        for batch in prefetched(iter(batches)):
            out = self.predict_on_batch(batch)
            for bag, loss in enumerate(out["losses"].tolist()):
                yield Prediction(out["scores"][bag][out["mask"][bag] > 0], out["pooled"][bag], loss)
