"""From a data set to training and validation examples."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.core.progress import say
from milsed.data import Dataset
from milsed.data.cache import FeatureCache
from milsed.data.entries import Entries
from milsed.data.learnable import learnable
from milsed.data.splits import split
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.models import Model
from milsed.planning import make_plan
from milsed.recipes import Recipe
from milsed.training.examples import Examples
from milsed.training.sampling import plan_draws

if TYPE_CHECKING:
    from milsed.training.teaching import Teacher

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
    parent
        The model that training goes on from.
    """

    training: Examples
    validation: Examples
    whole: Examples | None
    unreadable: list[str]
    parent: Model | None = None
    teacher: Teacher | None = None

    @property
    def recipe(self) -> Recipe:
        return self.training.recipe


def prepare(
    dataset: Dataset,
    recipe: Recipe,
    folder: Path = Path(),
    *,
    parent: Model | None = None,
    teacher: Teacher | None = None,
    **cache_options: Any,
) -> SplitExamples:
    """Split first and copy afterwards, so that no copy of a validation clip is trained on.

    `folder` holds the embedding network, if the recipe reads one.
    """
    dataset = dataset if recipe.training.times else dataset.tags_only()
    dataset = dataset if parent else dataset.with_margins()  # a parent knows the background
    learned = parent.classes if parent else []
    dataset = learnable(dataset, recipe, {}, learned)
    taught = teacher.taught if teacher else dataset.subset([])
    plan = make_plan(dataset + taught, recipe, cache_options.get("channel"))
    if plan.lines:
        say("\n  ".join(["Plan:", *plan.lines]))
    recipe, settings = plan.recipe, plan.recipe.training
    framing = Framing(recipe, make_extractor(recipe, folder))
    timed = [*np.compress(dataset.is_timed, dataset.paths).tolist(), *taught.paths]
    cache = FeatureCache(framing, longest=settings.longest, unlimited=timed, **cache_options)
    originals = cache.features(Entries.of(dataset.paths))
    for failure in originals.failures.values():
        say(f"Skipped {failure}")
    partial = [entry.path for entry in originals.entries.subset(originals.is_partial)]
    dataset = learnable(dataset, recipe, originals.failures, learned)

    def to_train_on(clips: Dataset) -> Examples:
        clips += taught
        entries, weights = plan_draws(clips, recipe)
        features = cache.features(entries)
        for path, failure in features.failures.items():
            say(f"Some copies of {path} could not be made: {failure}")
        examples = Examples(clips, features, weights[features.is_present], recipe, framing)
        return _at_most_half(_by_length(examples), len(clips) - len(taught))

    training, validation = split(dataset, settings.validation, settings.split_seed)
    held_out = cache.features(Entries.of(validation.paths))
    sides = SplitExamples(
        to_train_on(training),
        Examples(validation, held_out, np.ones(len(held_out)), recipe, framing),
        to_train_on(dataset) if settings.rejoin and len(validation) else None,
        [*originals.failures, *partial, *(teacher.unreadable if teacher else ())],
        parent,
        teacher,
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


def _at_most_half(examples: Examples, first_taught: int) -> Examples:
    """However many recordings a backbone has tagged, the user's own labels keep half the draws."""
    is_taught, weights = examples.clips >= first_taught, examples.weights.copy()
    if is_taught.any():
        weights[is_taught] *= min(1, weights[~is_taught].sum() / weights[is_taught].sum())
    return replace(examples, weights=weights)
