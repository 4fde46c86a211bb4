"""A network with its loss."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from milsed.networks.backend import keras, ops
from milsed.networks.parts import Tensor
from milsed.networks.pooling import TINY, LinearSoftmaxPool
from milsed.training.batching import Batch, prefetched
from milsed.training.inheritance import Parent


class Prediction(NamedTuple):
    """One bag's results. Without a head for them, the `near` scores are the others."""

    scores: np.ndarray  # (steps, classes)
    near: np.ndarray
    pooled: np.ndarray
    loss: float


class Learner(keras.Model):
    """Takes a `Batch`. The loss is binary cross-entropy, of a bag's tags, its frames or both.

    The `near` scores learn the same tags from an early layer. With no context to go by, they
    can only rise where the sound itself is. They are not part of the model.

    Where the labels say nothing, the network is held to its `parent`'s scores, with the weight
    `memory`, so that it does not forget.
    """

    def __init__(
        self,
        network: keras.Model,
        positive_weights: np.ndarray,
        near: Tensor | None = None,
        parent: Parent | None = None,
        memory: float = 0.0,
    ) -> None:
        super().__init__(autocast=False)
        outputs = [network.output["scores"], network.output["embedding"]]
        outputs += [] if near is None else [near]
        self.encoder = keras.Model(network.input["features"], outputs)
        self.pooling, self.near_pooling = network.get_layer("pooling"), LinearSoftmaxPool()
        self.positive_weights, self.parent, self.memory = positive_weights, parent, memory
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        features = ops.cast(batch["features"], "float32")
        outputs = self.encoder(features, training=training)
        members, weights = batch["members"], batch["weights"]

        def by_bag(by_window: Tensor) -> Tensor:
            gathered = ops.take(by_window, ops.maximum(members, 0), axis=0)
            return ops.reshape(gathered, (ops.shape(members)[0], -1, by_window.shape[-1]))

        is_member = ops.repeat(ops.cast(members >= 0, "float32"), batch["mask"].shape[1], axis=1)
        mask = by_bag(batch["mask"][..., None])[..., 0] * is_member
        scores, embedding, *near = map(by_bag, outputs)
        targets, known = by_bag(batch["targets"]), by_bag(batch["known"])

        def tag_loss(pooled: Tensor) -> Tensor:
            return self._cross_entropy(batch["tags"], pooled, batch["tags_known"])

        def frame_loss(scores: Tensor, known: Tensor, targets: Tensor = targets) -> Tensor:
            losses = self._cross_entropy(targets, scores, known) * mask
            return ops.sum(losses, axis=1) / ops.sum(mask, axis=1)

        pooled = self.pooling(scores, mask=mask, embedding=embedding)
        losses = weights[:, 0] * tag_loss(pooled) + weights[:, 1] * frame_loss(scores, known)
        for head in near:
            # Around a window or a point, a class is known to be absent within a tagged bag.
            absent = known * (1 - targets) * batch["tags"][:, None]
            pooled_near = self.near_pooling(head, mask=mask)
            losses += weights[:, 2] * (tag_loss(pooled_near) + frame_loss(head, absent))
        results = {"scores": scores, "near": [scores, *near][-1], "mask": mask, "pooled": pooled}
        if self.parent is not None:  # whose classes have been taught where their events lie
            results["near"] += self.parent.knows * (scores - results["near"])
        if self.parent is not None and self.memory and training:
            earlier = by_bag(self.parent(features))
            trusted = self.parent.knows * _agrees(
                earlier * mask[..., None], known * (1 - targets), batch
            )
            losses += self.memory * frame_loss(
                scores, ops.relu(1 - known) * trusted[:, None], earlier
            )
        return results | {"losses": losses}

    def _cross_entropy(self, targets: Tensor, scores: Tensor, known: Tensor) -> Tensor:
        present = self.positive_weights * targets * ops.log(scores + TINY)
        absent = (1 - targets) * ops.log(ops.maximum(1 - scores, 0) + TINY)
        return -ops.mean(known * (present + absent), axis=-1)

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        return ops.sum(y_pred["losses"] * x["share"]) + sum(self.losses)

    def penalty(self) -> float:
        """The regularisers' part of the loss."""
        return sum(float(loss) for loss in self.losses)

    def predictions(self, batches: Iterable[Batch]) -> Iterator[Prediction]:
        for batch in prefetched(iter(batches)):
            out = self.predict_on_batch(batch)
            for bag, loss in enumerate(out["losses"][batch["share"] > 0].tolist()):
                scores, near = (out[name][bag][out["mask"][bag] > 0] for name in ("scores", "near"))
                yield Prediction(scores, near, out["pooled"][bag], loss)


def _agrees(scores: Tensor, absent: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """(bags, classes): 0 where the labels show these scores to be wrong, and else 1."""
    missed = batch["tags_known"] * ops.abs(batch["tags"] - ops.max(scores, axis=1))
    return ops.cast(ops.maximum(missed, ops.max(absent * scores, axis=1)) < 0.5, "float32")
