"""A new network with its loss and optimiser."""

from typing import Any

from milsed.models import Model
from milsed.networks.backend import keras, precision
from milsed.networks.build import build_near_head, build_network
from milsed.networks.seeding import reseed, seeded
from milsed.recipes import Recipe
from milsed.recipes.registry import BUILT_IN_ENCODERS
from milsed.training.examples import Examples
from milsed.training.inheritance import Parent
from milsed.training.learner import Learner
from milsed.training.muon import Muon
from milsed.training.sampling import class_weights


def assemble(examples: Examples, earlier: Model | None = None) -> tuple[keras.Model, Learner]:
    recipe, dataset, settings = examples.recipe, examples.dataset, examples.recipe.training
    has_bags = any(examples.timeline(entry).bags for entry in range(len(examples.features)))
    with precision(settings.precision), seeded(settings.seed):
        network = build_network(recipe, examples.framing, len(dataset.classes))
        parts, near = [network], None
        if recipe.remix and has_bags:
            head, early = build_near_head(network, recipe)
            parts, near = [network, head], head(early)
        if recipe.encoder.kind in BUILT_IN_ENCODERS:  # a user's layers keep their own ways
            for number, part in enumerate(parts):
                reseed(part, settings.seed + number * 2**32)
        parent = Parent(earlier, dataset.classes) if earlier else None
        if parent is not None:
            parent.hand_down(network, fixes_encoder=not recipe.continuing.encoder_share)
        weights = class_weights(dataset.tags, settings)
        learner = Learner(network, weights, near, parent, recipe.continuing.memory)
        has_new_class = parent is not None and not parent.knows.all()
        learner.compile(_optimizer(recipe, parts, spares_encoder=has_new_class))
    learner.optimizer.build(learner.trainable_variables)
    return network, learner


def _optimizer(recipe: Recipe, parts: list[keras.Model], *, spares_encoder: bool) -> Any:
    """Beside the head of a new class, an inherited encoder must learn slowly."""
    settings = recipe.training
    options = {"weight_decay": settings.weight_decay or None}
    if settings.optimizer == "adam" and not spares_encoder:
        return keras.optimizers.Adam(settings.learning_rate, **options)
    heads = parts if settings.optimizer == "adam" else [part.get_layer("scores") for part in parts]
    inherited = [layer for layer in parts[0].layers if spares_encoder and layer.name != "scores"]
    return Muon(
        settings.learning_rate,
        head=(weight for head in heads for weight in head.weights),
        slowed=(weight for layer in inherited for weight in layer.weights),
        share=recipe.continuing.encoder_share,
        **options,
    )
