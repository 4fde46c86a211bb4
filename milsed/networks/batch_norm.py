"""Batch normalisation."""

from typing import Any

from milsed.networks.backend import keras, layers, ops


@keras.saving.register_keras_serializable("milsed")
class BatchNorm(layers.BatchNormalization):
    """Keras's layer, trained through TensorFlow's fused kernels where those apply.

    On a CPU, Keras's form takes a third of a CRNN's step, and the kernels a quarter of that.
    """

    def __init__(self, momentum: float = 0.9, **options: Any) -> None:
        # Keras's momentum of 0.99 leaves the statistics unusable for a few hundred steps.
        super().__init__(momentum=momentum, **options)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        is_images = len(inputs.shape) == 4 and self.axis == -1
        is_plain = self.trainable and mask is None and self.compute_dtype == "float32"
        if not (training and is_images and is_plain and keras.backend.backend() == "tensorflow"):
            return super().call(inputs, training=training, mask=mask)
        from milsed.networks.fused import normalised

        outputs, mean, variance = normalised(inputs, self.gamma, self.beta, self.epsilon)
        for moving, now in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * ops.stop_gradient(now))
        return outputs
