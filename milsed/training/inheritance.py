"""What a network takes from the model that it goes on from: its weights, and its opinions."""

from typing import Any

import numpy as np

from milsed.models import Model
from milsed.networks.backend import keras, layers, ops
from milsed.networks.parts import Tensor


class Parent(keras.Model):
    """The earlier network, fixed, with its scores in the order of the new one's classes.

    Attributes
    ----------
    knows : (classes,)
        1 for the classes that it has, and 0 for new ones.
    """

    def __init__(self, model: Model, classes: list[str], **options: Any) -> None:
        super().__init__(**options)
        network = model.keras_network()
        self.scorer = keras.Model(network.input["features"], network.output["scores"])
        self.placing = np.equal.outer(model.classes, classes).astype(np.float32)
        self.knows = self.placing.sum(axis=0)
        self.pooling = network.get_layer("pooling")
        self.trainable, self.built = False, True

    def call(self, features: Tensor) -> Tensor:
        return ops.matmul(self.scorer(features, training=False), self.placing)

    def hand_down(self, network: keras.Model, *, fixes_encoder: bool) -> None:
        """A new class's own weights stay as they were drawn."""
        heir = keras.Model(network.input["features"], network.output["scores"])
        pairs = [*zip(self.scorer.layers, heir.layers, strict=True)]
        for old, new in [*pairs, (self.pooling, network.get_layer("pooling"))]:
            weights = zip(old.get_weights(), new.get_weights(), strict=True)
            is_by_class = new.name in ("scores", "pooling")
            new.set_weights([self._placed(*both) if is_by_class else both[0] for both in weights])
            # A few recordings would pull the statistics away from all that went before.
            if isinstance(new, layers.BatchNormalization) or (fixes_encoder and not is_by_class):
                new.trainable = False

    def _placed(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return old if old.shape == new.shape else old @ self.placing + new * (1 - self.knows)
