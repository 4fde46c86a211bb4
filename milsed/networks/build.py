"""The one shape of every model: an encoder, class scores over time, and a pooling."""

from milsed.core.errors import MilsedError
from milsed.features.framing import Framing
from milsed.networks.backend import keras, layers, ops
from milsed.networks.crnn import crnn
from milsed.networks.instances import instance_cnn, instance_dnn
from milsed.networks.own import FLOOR_LAYER, own
from milsed.networks.parts import Tensor, batch_norm
from milsed.networks.pooling import POOLINGS, TINY
from milsed.networks.strided import NEAR_LAYER, strided
from milsed.recipes import Recipe, schema
from milsed.recipes.registry import OWN_POOLINGS, unknown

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
    frames, steps = (None, None) if framing.is_local else (framing.frames, framing.steps)
    features = keras.Input((frames, framing.extractor.width), name="features", dtype="float32")
    mask = keras.Input((steps,), name="mask", dtype="float32")
    embedding = _encode(features, recipe)
    scores = _scorer(
        classes, RARE_EVENT_LOGIT if framing.is_local or recipe.remix else 0, recipe.bias_penalty
    )(embedding)
    if (pooling := (POOLINGS | OWN_POOLINGS).get(recipe.pooling)) is None:
        raise MilsedError(f"pooling: {unknown('pooling', recipe.pooling)}")
    tags = pooling(name="pooling")(scores, mask=mask, embedding=embedding)
    outputs = {"scores": scores, "embedding": embedding, "tags": tags}
    return keras.Model({"features": features, "mask": mask}, outputs)


def build_near_head(network: keras.Model, recipe: Recipe) -> tuple[keras.Model, Tensor]:
    """For training alone: class scores with next to no context, and the early tensor they read."""
    is_own = isinstance(recipe.encoder, schema.Own)
    source = network.get_layer(FLOOR_LAYER if is_own else NEAR_LAYER).output
    x = early = keras.Input(source.shape[1:])
    for channels, frames in ((16, recipe.encoder.stride), (32, 1)) if is_own else ():
        x = layers.Conv2D(channels, (frames, 3), (frames, 2), "same", use_bias=False)(x)
        x = layers.ReLU()(batch_norm(x))
    x = layers.Reshape((-1, x.shape[2] * x.shape[3]))(x)
    x = layers.Dense(network.output["embedding"].shape[-1], use_bias=False)(x)
    scorer = _scorer(network.output["scores"].shape[-1], RARE_EVENT_LOGIT, 0)
    return keras.Model(early, scorer(layers.ReLU()(batch_norm(x)))), source


@keras.saving.register_keras_serializable("milsed")
def unsaturated_sigmoid(logits: Tensor) -> Tensor:
    """The sigmoid's values, with a slope of at least `TINY`.

    The loss takes the logarithm of a score plus `TINY`, so its gradient is then that of a loss on
    logits. Otherwise a wide network that one step saturates would never learn again.
    """
    return ops.sigmoid(logits) + TINY * (logits - ops.stop_gradient(logits))


def _scorer(classes: int, bias: float, penalty: float) -> layers.Layer:
    return layers.Dense(
        classes,
        activation=unsaturated_sigmoid,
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
        case schema.Own() as settings:
            return own(features, settings, recipe.remix is not None)
