"""How a model did on the clips that it did not train on."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.storage import atomic_file

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Validation:
    """Arrays of shape (clips, classes), beside the clips' names and the classes.

    Attributes
    ----------
    scores, tags
        Each clip's score and decision under the model's tag rule.
    """

    names: np.ndarray
    classes: np.ndarray
    truth: np.ndarray
    scores: np.ndarray
    tags: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Validation":
        with np.load(path) as arrays:
            return cls(**arrays)

    def write(self, path: Path) -> None:
        with atomic_file(path, "wb") as file:
            np.savez_compressed(file, **vars(self))

    def figures(self) -> dict[str, Any]:
        """Micro, macro and per-class figures for the tags, as `evaluate` gives them."""
        from milsed.metrics.tags import tag_counts

        return tag_counts(self.truth, self.tags).figures(self.classes.tolist())

    def table(self) -> "pd.DataFrame":
        """One row per class: clips, f1, precision, recall and average_precision."""
        import pandas as pd

        from milsed.metrics.ranking import average_precisions

        figures = self.figures()["per_class"]
        table = pd.DataFrame.from_dict(figures, orient="index").rename(columns={"support": "clips"})
        table["average_precision"] = average_precisions(self.truth, self.scores)
        return table[["clips", "f1", "precision", "recall", "average_precision"]]
