"""From waveforms to feature frames."""

from pathlib import Path

from milsed.features.crnn_mel import CrnnMel
from milsed.features.extractor import Extractor
from milsed.features.spectral import Spectral
from milsed.recipes import Recipe, schema

# Where a model folder keeps the source of its embeddings.
EMBEDDER_FOLDER = "embedder"
BACKBONE_FOLDER = "backbone"


def make_extractor(recipe: Recipe, folder: Path = Path()) -> Extractor:
    """The features of `recipe`. `folder` is the model's, which holds any embedding network."""
    settings = recipe.features
    if isinstance(settings, schema.PumppMel):
        return CrnnMel(settings)
    if isinstance(settings, schema.LogMel | schema.Mfcc):
        return Spectral(settings)

    from milsed.features.embeddings import BackboneFeatures, TrainedEmbedding, stored_backbone

    if isinstance(settings, schema.BackboneFeatures):
        return BackboneFeatures(stored_backbone(recipe, folder))
    inner = folder / EMBEDDER_FOLDER
    return TrainedEmbedding(settings.recipe, make_extractor(settings.recipe, inner), inner)
