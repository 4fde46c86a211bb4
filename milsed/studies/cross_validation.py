"""Scoring a recipe on tagged clips alone."""

from pathlib import Path
from typing import Any

from milsed.core.storage import PathLike, digest
from milsed.data import Dataset
from milsed.data.splits import folds as make_folds
from milsed.labels import Labels
from milsed.metrics.evaluation import Evaluation, evaluate
from milsed.models import load_model
from milsed.recipes import Recipe, load_recipe
from milsed.training.trainer import train


def cross_validate(
    dataset: Dataset,
    output: PathLike,
    *,
    recipe: PathLike | Recipe = "default",
    folds: int = 2,
    **options: Any,
) -> Evaluation:
    """Tag each clip with a model that was trained on the other folds, and score all those tags.

    Each fold's model holds out its own validation clips. The models are kept in `output`,
    and a second call with the same arguments uses them again. `options` go to `milsed.train`.
    """
    chosen, found = load_recipe(recipe), Labels()
    key = digest(repr((chosen, folds, options)), dataset.identity())[:12]
    for number, (rest, fold) in enumerate(
        make_folds(dataset, folds, chosen.training.split_seed), 1
    ):
        folder = Path(output, f"{chosen.name}-{key}-fold{number}")
        model = (
            load_model(folder)
            if folder.exists()
            else train(rest, None, folder, recipe=chosen, **options)
        )
        found.tags |= model.detect(fold.sources, channel=options.get("channel")).labels.tags
    return evaluate(dataset.labels, found)
