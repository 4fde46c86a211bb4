"""Learn when sounds happen from audio tagged only with what is in it.

::

    model = milsed.train("clips", "tags.csv", "model")
    found = model.detect("recordings")
    milsed.evaluate("truth.tsv", found)

Each name is imported when it is first used, and only training loads Keras.
"""

import importlib
from typing import TYPE_CHECKING, Any

from milsed.core import __version__ as __version__

_HOMES = {
    "AudioError": "core.errors",
    "Dataset": "data",
    "Detections": "detection.results",
    "Detector": "models",
    "Evaluation": "metrics.evaluation",
    "MilsedError": "core.errors",
    "Model": "models",
    "Recipe": "recipes",
    "calibrate": "calibration",
    "check": "planning.check",
    "cross_validate": "studies.cross_validation",
    "ensemble": "models.combining",
    "evaluate": "metrics.evaluation",
    "export": "models.export",
    "find": "search",
    "load": "models",
    "load_dataset": "data",
    "load_recipe": "recipes",
    "read_labels": "labels",
    "register_encoder": "recipes.registry",
    "register_pooling": "recipes.registry",
    "summarise": "counting",
    "train": "training.trainer",
    "write_clips": "counting",
    "write_report": "report.page",
}
__all__ = [
    "AudioError",
    "Dataset",
    "Detections",
    "Detector",
    "Evaluation",
    "MilsedError",
    "Model",
    "Recipe",
    "calibrate",
    "check",
    "cross_validate",
    "ensemble",
    "evaluate",
    "export",
    "find",
    "load",
    "load_dataset",
    "load_recipe",
    "read_labels",
    "register_encoder",
    "register_pooling",
    "summarise",
    "train",
    "write_clips",
    "write_report",
]

if TYPE_CHECKING:
    from milsed.calibration import calibrate
    from milsed.core.errors import AudioError, MilsedError
    from milsed.counting import summarise, write_clips
    from milsed.data import Dataset, load_dataset
    from milsed.detection.results import Detections
    from milsed.labels import read_labels
    from milsed.metrics.evaluation import Evaluation, evaluate
    from milsed.models import Detector, Model, load
    from milsed.models.combining import ensemble
    from milsed.models.export import export
    from milsed.planning.check import check
    from milsed.recipes import Recipe, load_recipe
    from milsed.recipes.registry import register_encoder, register_pooling
    from milsed.report.page import write_report
    from milsed.search import find
    from milsed.studies.cross_validation import cross_validate
    from milsed.training.trainer import train


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'milsed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"milsed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
