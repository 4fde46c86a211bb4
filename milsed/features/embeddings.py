"""Features that come out of another network."""

import math
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from milsed.core.runtime import NETWORK_FILE, Runtime
from milsed.core.storage import PathLike
from milsed.features import BACKBONE_FOLDER
from milsed.features.extractor import Extractor
from milsed.features.framing import Framing
from milsed.recipes import Recipe, load_recipe

if TYPE_CHECKING:
    from milsed.backbones import Backbone


class TrainedEmbedding(Extractor):
    """The last hidden layer of a milsed model."""

    def __init__(self, recipe: Recipe, inner: Extractor, folder: Path) -> None:
        self._framing = Framing(recipe, inner)
        self._runtime = Runtime(folder / NETWORK_FILE)
        self.rate, self.hop = inner.rate, self._framing.resolution
        self.identity = f"{inner.identity} through {self._runtime.digest}"

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        inputs = self._framing.network_input(self._framing.extractor(waveform, self.rate))
        (embedding,) = self._runtime.run(["embedding"], inputs)
        return embedding[0, : int(inputs["mask"].sum())]


class BackboneFeatures(Extractor):
    """A backbone's windows, end to end. Its frames are taken to be spread evenly over each."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone, self.identity = backbone, backbone.identity
        self.rate, self.hop = backbone.rate, backbone.window / backbone.frames

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        backbone, steps = self._backbone, math.ceil(len(waveform) / self.rate / self.hop - 1e-9)
        starts = backbone.window * np.arange(math.ceil(steps / backbone.frames))
        # At full scale, so that the recording's level does not matter.
        frames = backbone.embed_at(waveform / (np.abs(waveform).max() or 1), starts)
        return frames.reshape(-1, backbone.size)[:steps]


def backbone_for(recipe: Recipe, source: PathLike) -> Backbone:
    from milsed.backbones import open_backbone

    return open_backbone(source, **recipe.backbone.model_dump(include={"rate", "window", "output"}))


def stored_backbone(recipe: Recipe, folder: Path) -> Backbone:
    return backbone_for(recipe, folder / recipe.backbone.files[0])


def store_backbone(backbone: Backbone, recipe: Recipe, folder: Path) -> Recipe:
    """Copy it into a model's folder, and return the recipe that finds it there."""
    files = {f"{BACKBONE_FOLDER}/{name}": path for name, path in backbone.files.items()}
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    found = {"rate": backbone.rate, "window": backbone.window, "output": backbone.output}
    return load_recipe(recipe, {"backbone": found | {"files": list(files)}})
