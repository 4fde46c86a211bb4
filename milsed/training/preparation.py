"""From a data set to training and validation examples."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from milsed.core.progress import say
from milsed.data import Dataset
from milsed.data.cache import FeatureCache
from milsed.data.entries import Entries
from milsed.data.learnable import learnable
from milsed.data.splits import split
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.planning import make_plan
from milsed.recipes import Recipe
from milsed.training.examples import Examples
from milsed.training.sampling import plan_draws

WINDOWS_PER_DRAW = 2  # a longer recording with times is drawn more often


@dataclass(frozen=True)
class SplitExamples:
    """
    Attributes
    ----------
    whole
        Both sides together, for a recipe that trains on everything in the end.
    unreadable
        The paths that could not be read, or not all of them.
    """

    training: Examples
    validation: Examples
    whole: Examples | None
    unreadable: list[str]

    @property
    def recipe(self) -> Recipe:
        return self.training.recipe


def prepare(
    dataset: Dataset, recipe: Recipe, folder: Path = Path(), **cache_options: Any
) -> SplitExamples:
    """Split first and copy afterwards, so that no copy of a validation clip is trained on.

    `folder` holds the embedding network, if the recipe reads one.
    """
    dataset = learnable(dataset if recipe.training.times else dataset.tags_only(), recipe, {})
    plan = make_plan(dataset, recipe, cache_options.get("channel"))
    if plan.lines:
        say("\n  ".join(["Plan:", *plan.lines]))
    recipe, settings = plan.recipe, plan.recipe.training
    framing = Framing(recipe, make_extractor(recipe, folder))
    timed = np.compress(dataset.is_timed, dataset.paths).tolist()
    cache = FeatureCache(framing, longest=settings.longest, unlimited=timed, **cache_options)
    originals = cache.features(Entries.of(dataset.paths))
    for failure in originals.failures.values():
        say(f"Skipped {failure}")
    partial = [entry.path for entry in originals.entries.subset(originals.is_partial)]
    dataset = learnable(dataset, recipe, originals.failures)

    def to_train_on(clips: Dataset) -> Examples:
        entries, weights = plan_draws(clips, recipe)
        features = cache.features(entries)
        for path, failure in features.failures.items():
            say(f"Some copies of {path} could not be made: {failure}")
        return _by_length(Examples(clips, features, weights[features.is_present], recipe, framing))

    training, validation = split(dataset, settings.validation, settings.split_seed)
    held_out = cache.features(Entries.of(validation.paths))
    sides = SplitExamples(
        to_train_on(training),
        Examples(validation, held_out, np.ones(len(held_out)), recipe, framing),
        to_train_on(dataset) if settings.rejoin and len(validation) else None,
        [*originals.failures, *partial],
    )
    cache.trim()
    return sides


def _by_length(examples: Examples) -> Examples:
    weights, is_timed = examples.weights.copy(), examples.dataset.is_timed[examples.clips]
    for entry in examples.detailed.tolist():
        heard = np.diff(examples.timeline(entry).heard).sum()
        draws = heard / (WINDOWS_PER_DRAW * examples.framing.frames) if is_timed[entry] else 1
        weights[entry] *= max(1, draws) if heard else 0
    if (remix := examples.recipe.remix) and remix.timed_odds * weights[
        is_timed
    ].sum() < weights.sum():
        weights[is_timed] *= remix.timed_odds
    return replace(examples, weights=weights)
