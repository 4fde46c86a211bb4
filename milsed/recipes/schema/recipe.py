"""A whole recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    Tag,
    model_validator,
)

from milsed.recipes.registry import BUILT_IN_ENCODERS
from milsed.recipes.schema.base import Section
from milsed.recipes.schema.deciding import Decision, Fitting
from milsed.recipes.schema.encoders import Crnn, InstanceCnn, InstanceDnn, Own, Strided
from milsed.recipes.schema.features import (
    Backbone,
    BackboneFeatures,
    LogMel,
    Mfcc,
    PumppMel,
    Spectrum,
)
from milsed.recipes.schema.learning import Continuing, Copies, Labelling, Remix, Training


class TrainedEmbedding(Section):
    """The last hidden layer of another recipe, which is trained first on the same clips."""

    kind: Literal["embedding"]
    recipe: Recipe


Features = PumppMel | LogMel | Mfcc | TrainedEmbedding | BackboneFeatures
Encoder = (
    Annotated[Crnn, Tag("crnn")]
    | Annotated[Strided, Tag("strided")]
    | Annotated[InstanceCnn, Tag("instance-cnn")]
    | Annotated[InstanceDnn, Tag("instance-dnn")]
    | Annotated[Own, Tag("own")]
)


def _encoder_tag(encoder: Any) -> str:
    kind = encoder.get("kind") if isinstance(encoder, dict) else getattr(encoder, "kind", None)
    return str(kind) if kind in BUILT_IN_ENCODERS else "own"


class Recipe(Section):
    name: str
    window: Annotated[float, Field(gt=0, le=600)] = 10  # audio that the network trains on at once
    planned: tuple[str, ...] = ()  # settings that are still to be chosen from the data
    features: Features = Field(discriminator="kind")
    encoder: Annotated[Encoder, Discriminator(_encoder_tag)]
    pooling: str
    bias_penalty: NonNegativeFloat = 0  # L2 on the output layer's bias
    copies: Copies = Copies()
    remix: Remix | None = None
    labelling: Labelling = Labelling()
    training: Training = Training()
    decision: Decision = Decision()
    fitting: Fitting = Fitting()
    continuing: Continuing = Continuing()
    backbone: Backbone = Backbone()

    @property
    def first_stage(self) -> Recipe | None:
        """The recipe that this one takes its embeddings from, if any.

        Both hold out the same clips, or the second stage would validate on seen ones.
        """
        if not isinstance(self.features, TrainedEmbedding):
            return None
        shared = self.training.model_dump(include={"seed", "split_seed", "validation"})
        training = self.features.recipe.training.model_copy(update=shared)
        return self.features.recipe.model_copy(update={"training": training, "window": self.window})

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        features = self.features
        is_open = any(key.startswith("features.") for key in self.planned)
        if isinstance(features, Spectrum) and not is_open:
            features.check()
        is_mel = isinstance(features, PumppMel) or (
            isinstance(features, LogMel) and not features.deltas
        )
        if isinstance(self.encoder, Strided) and not is_mel:
            raise ValueError("the strided encoder needs mel features without deltas")
        if self.remix and not isinstance(features, LogMel):
            raise ValueError("remix needs log-mel features")
        if self.remix and not isinstance(self.encoder, Strided | Own):
            raise ValueError("remix changes levels, which the papers' encoders do not ignore")
        return self


TrainedEmbedding.model_rebuild()
