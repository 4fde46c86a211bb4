"""Whether a data set can be trained on."""

from collections.abc import Collection

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.core.spans import Span, State
from milsed.data.dataset import Dataset
from milsed.recipes import Recipe


def learnable(
    dataset: Dataset, recipe: Recipe, unreadable: Collection[str], learned: Collection[str] = ()
) -> Dataset:
    """The clips whose paths are not `unreadable`. Raises if the recipe can't learn from them.

    Classes that are already `learned` need no clips.
    """
    readable = dataset.subset(n for n, path in enumerate(dataset.paths) if path not in unreadable)
    if 2 * len(readable) < len(dataset):
        raise MilsedError(f"only {len(readable):,} of {len(dataset):,} clips can be read")
    if not readable.classes:
        raise MilsedError("no clip has a tag, so there is nothing to learn")
    if all(readable.known(clip) == [Span(State.UNKNOWN)] for clip in range(len(readable))):
        raise MilsedError("the labels say nothing for sure, so there is nothing to learn")
    is_new = ~np.isin(readable.classes, list(learned))
    if lost := np.compress(is_new & ~readable.tags.any(axis=0), readable.classes).tolist():
        raise MilsedError(f"no readable clip is left of {some(lost)}")
    everywhere = np.compress(is_new & readable.never_absent, readable.classes).tolist()
    if everywhere and recipe.remix is None:
        raise MilsedError(
            f"every clip is tagged {some(everywhere)}, so nothing shows what it is not; "
            "add clips without it, as rows with an empty label or as another folder"
        )
    return readable
