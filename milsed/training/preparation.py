"""From a data set to training and validation material."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from milsed.data import Dataset
from milsed.data.splits import split
from milsed.errors import MilsedError
from milsed.features import make_extractor
from milsed.features.cache import FeatureCache
from milsed.features.entries import Entries
from milsed.features.framing import Framing
from milsed.progress import say, some
from milsed.recipes import Recipe, load_recipe
from milsed.training.material import Material
from milsed.training.sampling import plan_draws

# With "auto", steps grow with the root of the data: 2,000 clips of 10 s get about 3,800.
STEPS_PER_ROOT_SECOND = 28.0
LEAST_STEPS = 500
SECONDS_PER_WIDTH = 20_000  # and width with its fourth root, from 1 at this much audio
MOST_WIDTH = 2.0


@dataclass(frozen=True)
class Prepared:
    training: Material
    validation: Material
    unreadable: dict[str, str]

    @property
    def recipe(self) -> Recipe:
        return self.training.recipe


def prepare(
    dataset: Dataset, recipe: Recipe, folder: Path = Path(), **cache_options: Any
) -> Prepared:
    """Split first and copy afterwards, so that no copy of a validation clip is trained on.

    `folder` holds the embedding network, if the recipe reads one.
    """
    framing = Framing(recipe, make_extractor(recipe, folder, to_train=True))
    cache = FeatureCache(framing, longest=recipe.training.longest, **cache_options)
    originals = cache.features(Entries.of(dataset.paths))
    unreadable = originals.failures
    for failure in unreadable.values():
        say(f"Skipped {failure}")
    dataset = _learnable(dataset, unreadable)
    settings = recipe.training
    training, validation = split(dataset, settings.validation, settings.split_seed)
    seconds = originals.lengths.sum() * framing.extractor.hop * len(training) / len(dataset)
    recipe = _sized(recipe, seconds)

    entries, weights = plan_draws(training, recipe)
    features = cache.features(entries)
    for path, failure in features.failures.items():
        say(f"Some copies of {path} could not be made: {failure}")
    material = Material(training, features, weights[features.is_present], recipe, framing)
    held_out = cache.features(Entries.of(validation.paths))
    held = Material(validation, held_out, np.ones(len(held_out)), recipe, framing)
    return Prepared(material, held, unreadable)


def _learnable(dataset: Dataset, unreadable: dict[str, str]) -> Dataset:
    readable = dataset.subset(n for n, path in enumerate(dataset.paths) if path not in unreadable)
    if 2 * len(readable) < len(dataset):
        raise MilsedError(f"only {len(readable):,} of {len(dataset):,} clips can be read")
    if not readable.classes:
        raise MilsedError("no clip has a tag, so there is nothing to learn")
    counts = dict(zip(readable.classes, readable.tags.sum(axis=0), strict=True))
    if lost := [label for label, count in counts.items() if not count]:
        raise MilsedError(f"no readable clip is left of {some(lost)}")
    if everywhere := [label for label, count in counts.items() if count == len(readable)]:
        raise MilsedError(
            f"every clip is tagged {some(everywhere)}, so nothing shows what it is not; "
            "add clips without it, as rows with an empty label or as another folder"
        )
    return readable


def _sized(recipe: Recipe, seconds: float) -> Recipe:
    settings: dict[str, Any] = {}
    if recipe.training.steps == "auto":
        steps = max(LEAST_STEPS, STEPS_PER_ROOT_SECOND * math.sqrt(seconds))
        settings["training.steps"] = math.ceil(steps / recipe.training.epochs)
    if recipe.encoder.width == "auto":
        width = min(MOST_WIDTH, max(1, (seconds / SECONDS_PER_WIDTH) ** 0.25))
        settings["encoder.width"] = math.floor(4 * width) / 4
    return load_recipe(recipe, settings)
