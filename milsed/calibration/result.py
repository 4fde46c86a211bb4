"""What `calibrate` returns."""

import html
from dataclasses import dataclass

import pandas as pd

from milsed.metrics.shares import LEVEL
from milsed.models import Detector


@dataclass(frozen=True, repr=False)
class Calibration:
    """The new model, and what can be said of each class.

    Attributes
    ----------
    table
        A row for each class: status; the detections that were judged, and their recordings;
        threshold, which is on the score, and the probability there; precision, low and high
        at that threshold. For a class that is not vouched for, best is the precision that a
        higher one may reach, and more is about how many verdicts it still needs.
    unit
        Whose precision it is: events, or tags if the labels had no times.
    failures
        For each recording that could not be read, or not all of it, a line that says why.
    """

    model: Detector
    table: pd.DataFrame
    wanted: float
    unit: str
    failures: dict[str, str]

    @property
    def vouched(self) -> list[str]:
        """The classes whose thresholds were set."""
        return list(self.table.index[self.table["status"] == "vouched"])

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(na_rep=""), "", *self._notes()])

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(note)}</p>" for note in self._notes())
        return "".join([self._shown().to_html(na_rep=""), *notes])

    def _shown(self) -> pd.DataFrame:
        shapes = dict.fromkeys(["probability", "precision", "low", "high", "best"], "{:.2f}")
        shapes |= {"threshold": "{:g}", "more": "{:.0f}"}
        texts = {
            name: self.table[name].astype(float).map(shape.format, na_action="ignore")
            for name, shape in shapes.items()
        }
        return self.table.assign(**texts).dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        notes = [
            f"Vouched for {len(self.vouched):,} of {len(self.table):,} classes at a precision of "
            f"{self.wanted:g} in {self.unit}. Intervals are {LEVEL:.0%}."
        ]
        if len(self.vouched) < len(self.table):
            notes += ["The others keep their thresholds; 'best' is what a higher one may reach."]
        if (self.table["status"] == "too few").any():
            notes += ["'more' is about how many verdicts to add: high scores, in other recordings."]
        if (self.table["status"] == "out of reach").any():
            notes += ["A class that is out of reach needs more training, or a lower precision."]
        if self.model.manifest.probabilities:
            return [*notes, "Confidences are probabilities. Thresholds are on the score."]
        return [*notes, "Too little was judged to give probabilities, so confidences are scores."]
