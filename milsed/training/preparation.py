"""From a data set to training and validation material."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from milsed.data import Dataset
from milsed.data.learnable import learnable
from milsed.data.splits import split
from milsed.features import make_extractor
from milsed.features.cache import FeatureCache
from milsed.features.entries import Entries
from milsed.features.framing import Framing
from milsed.planning import make_plan
from milsed.progress import say
from milsed.recipes import Recipe
from milsed.training.material import Material
from milsed.training.sampling import plan_draws

WINDOWS_PER_DRAW = 2  # a longer recording with times is drawn more often
TIMED_ODDS = 4  # of a clip with times, among many without


@dataclass(frozen=True)
class Prepared:
    """
    Attributes
    ----------
    whole
        Both sides together, for a recipe that trains on everything in the end.
    unreadable
        The paths that could not be read, or not all of them.
    """

    training: Material
    validation: Material
    whole: Material | None
    unreadable: list[str]

    @property
    def recipe(self) -> Recipe:
        return self.training.recipe


def prepare(
    dataset: Dataset, recipe: Recipe, folder: Path = Path(), **cache_options: Any
) -> Prepared:
    """Split first and copy afterwards, so that no copy of a validation clip is trained on.

    `folder` holds the embedding network, if the recipe reads one.
    """
    dataset = learnable(dataset if recipe.training.times else dataset.tags_only(), recipe, {})
    plan = make_plan(dataset, recipe, cache_options.get("channel"))
    if plan.lines:
        say("\n  ".join(["Plan:", *plan.lines]))
    recipe, settings = plan.recipe, plan.recipe.training
    framing = Framing(recipe, make_extractor(recipe, folder, to_train=True))
    timed = np.compress(dataset.is_timed, dataset.paths).tolist()
    cache = FeatureCache(framing, longest=settings.longest, unlimited=timed, **cache_options)
    originals = cache.features(Entries.of(dataset.paths))
    for failure in originals.failures.values():
        say(f"Skipped {failure}")
    partial = [entry.path for entry in originals.entries.subset(originals.is_partial)]
    dataset = learnable(dataset, recipe, originals.failures)

    def to_train_on(clips: Dataset) -> Material:
        entries, weights = plan_draws(clips, recipe)
        features = cache.features(entries)
        for path, failure in features.failures.items():
            say(f"Some copies of {path} could not be made: {failure}")
        return _by_length(Material(clips, features, weights[features.is_present], recipe, framing))

    training, validation = split(dataset, settings.validation, settings.split_seed)
    held_out = cache.features(Entries.of(validation.paths))
    return Prepared(
        to_train_on(training),
        Material(validation, held_out, np.ones(len(held_out)), recipe, framing),
        to_train_on(dataset) if settings.rejoin and len(validation) else None,
        [*originals.failures, *partial],
    )


def _by_length(material: Material) -> Material:
    weights, is_timed = material.weights.copy(), material.dataset.is_timed[material.clips]
    for entry in material.detailed.tolist():
        heard = np.diff(material.timeline(entry).heard).sum()
        draws = heard / (WINDOWS_PER_DRAW * material.framing.frames) if is_timed[entry] else 1
        weights[entry] *= max(1, draws) if heard else 0
    if material.recipe.remix and TIMED_ODDS * weights[is_timed].sum() < weights.sum():
        weights[is_timed] *= TIMED_ODDS
    return replace(material, weights=weights)
