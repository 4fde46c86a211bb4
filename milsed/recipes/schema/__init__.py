"""The fields of a recipe. Times are in seconds, and levels in dB, unless a comment says not.

A model folder stores every field, so changing a default here never changes a stored model.
"""

from milsed.recipes.schema.base import Rate, Section, TagRule, Threshold
from milsed.recipes.schema.deciding import Decision, Fitting
from milsed.recipes.schema.encoders import (
    Crnn,
    EncoderSettings,
    InstanceCnn,
    InstanceDnn,
    Own,
    Strided,
)
from milsed.recipes.schema.features import Backbone, BackboneFeatures, LogMel, Mfcc, PumppMel
from milsed.recipes.schema.learning import Continuing, Copies, Labelling, Remix, Training
from milsed.recipes.schema.recipe import Recipe, TrainedEmbedding

__all__ = [
    "Backbone",
    "BackboneFeatures",
    "Continuing",
    "Copies",
    "Crnn",
    "Decision",
    "EncoderSettings",
    "Fitting",
    "InstanceCnn",
    "InstanceDnn",
    "Labelling",
    "LogMel",
    "Mfcc",
    "Own",
    "PumppMel",
    "Rate",
    "Recipe",
    "Remix",
    "Section",
    "Strided",
    "TagRule",
    "Threshold",
    "TrainedEmbedding",
    "Training",
]
