"""How a model did on the clips that it did not train on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.core.storage import atomic_file
from milsed.metrics.counts import f1_score

if TYPE_CHECKING:
    import pandas as pd

FEWEST_TO_JUDGE = 3  # clips, or events


@dataclass(frozen=True)
class Validation:
    """Arrays of shape (clips, classes), beside the clips' names and the classes.

    Attributes
    ----------
    scores, tags
        Each clip's score and decision under the model's tag rule.
    events : (classes, 3)
        Hits by overlap, true events and found ones; empty if no such clip has times.
    """

    names: np.ndarray
    classes: np.ndarray
    truth: np.ndarray
    scores: np.ndarray
    tags: np.ndarray
    events: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), int))

    @classmethod
    def read(cls, path: Path) -> Validation:
        with np.load(path) as arrays:
            return cls(**arrays)

    def write(self, path: Path) -> None:
        with atomic_file(path, "wb") as file:
            np.savez_compressed(file, **vars(self))

    def figures(self) -> dict[str, Any]:
        """Micro, macro and per-class figures for the tags, as `evaluate` gives them."""
        from milsed.metrics.tags import tag_counts

        return tag_counts(self.truth, self.tags).figures(self.classes.tolist())

    def table(self) -> pd.DataFrame:
        """One row per class: clips, and its tags' f1, precision, recall and average_precision.

        With times there are also events and event_f1. Figures that rest on too little are NaN.
        """
        import pandas as pd

        from milsed.metrics.ranking import average_precisions

        figures = self.figures()["per_class"]
        table = pd.DataFrame.from_dict(figures, orient="index").rename(columns={"support": "clips"})
        table["average_precision"] = average_precisions(self.truth, self.scores)
        table = table[["clips", "f1", "precision", "recall", "average_precision"]]
        is_thin = (table["clips"] < FEWEST_TO_JUDGE) | self.truth.all(axis=0)
        table.loc[is_thin, table.columns[1:]] = np.nan
        if len(self.events):
            table["events"] = self.events[:, 1]
            table["event_f1"] = f1_score(*self.events.T)
            table.loc[table["events"] < FEWEST_TO_JUDGE, "event_f1"] = np.nan
        return table
