"""The one shape of every model: an encoder, class scores over time, and a pooling."""

from milsed.features.framing import Framing
from milsed.networks.backend import keras, layers
from milsed.networks.crnn import crnn
from milsed.networks.instances import instance_cnn, instance_dnn
from milsed.networks.parts import Tensor, batch_norm
from milsed.networks.pooling import POOLINGS
from milsed.networks.strided import NEAR_LAYER, strided
from milsed.recipes import Recipe, schema

RARE_EVENT_LOGIT = -3.0


def build_network(recipe: Recipe, framing: Framing, classes: int) -> keras.Model:
    """Build an untrained network.

    Returns
    -------
    keras.Model
        From ``features`` (batch, frames, width) and ``mask`` (batch, steps) to ``scores``
        (batch, steps, classes), ``embedding`` (batch, steps, values) and ``tags``
        (batch, classes).
    """
    frames, steps = (None, None) if framing.local else (framing.frames, framing.steps)
    features = keras.Input((frames, framing.extractor.width), name="features", dtype="float32")
    mask = keras.Input((steps,), name="mask", dtype="float32")
    embedding = _encode(features, recipe)
    scores = _scorer(classes, RARE_EVENT_LOGIT if framing.local else 0, recipe.bias_penalty)(
        embedding
    )
    tags = POOLINGS[recipe.pooling](name="pooling")(scores, mask=mask, embedding=embedding)
    outputs = {"scores": scores, "embedding": embedding, "tags": tags}
    return keras.Model({"features": features, "mask": mask}, outputs)


def build_near_head(network: keras.Model) -> keras.Model:
    """From a strided network's early layer to class scores, for training alone."""
    early = keras.Input(network.get_layer(NEAR_LAYER).output.shape[1:])
    x = layers.Reshape((-1, early.shape[2] * early.shape[3]))(early)
    x = layers.Dense(network.output["embedding"].shape[-1], use_bias=False)(x)
    scorer = _scorer(network.output["scores"].shape[-1], RARE_EVENT_LOGIT, 0)
    return keras.Model(early, scorer(layers.ReLU()(batch_norm(x))))


def _scorer(classes: int, bias: float, penalty: float) -> layers.Layer:
    return layers.Dense(
        classes,
        activation="sigmoid",
        bias_initializer=keras.initializers.Constant(bias),
        bias_regularizer=keras.regularizers.L2(penalty) if penalty else None,
        dtype="float32",
        name="scores",
    )


def _encode(features: Tensor, recipe: Recipe) -> Tensor:
    match recipe.encoder:
        case schema.Crnn() as settings:
            return crnn(features, settings)
        case schema.Strided() as settings:
            return strided(features, settings)
        case schema.InstanceCnn() as settings:
            return instance_cnn(features, settings, 1 + getattr(recipe.features, "deltas", 0))
        case schema.InstanceDnn() as settings:
            return instance_dnn(features, settings)
