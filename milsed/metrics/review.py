"""What verdicts can tell of an estimate.

They judge detections that were made, so they give no recall: what no model found was never
reviewed. They do tell how many of the right ones an estimate keeps, and of the wrong ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.labels import Event
from milsed.labels.verdicts import agreed, heard
from milsed.metrics.evaluation import Evaluation
from milsed.metrics.overlap import overlap_graph
from milsed.metrics.pairing import Sides
from milsed.metrics.shares import LEVEL, share_interval

if TYPE_CHECKING:
    import pandas as pd

NOTE = (
    f"Precision is among the reviewed detections, with {LEVEL:.0%} intervals. "
    "Verdicts can't tell what was missed."
)


@dataclass(frozen=True, repr=False)
class ReviewEvaluation(Evaluation):
    """An estimate against verdicts. Index it as ``["verdicts.precision"]``."""

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """A row for each right or wrong detection, and each sound that was given another class.

        The columns are filename, onset, offset, event_label, verdict (right, wrong or
        corrected) and is_made, which is whether the estimate has such an event.
        """
        import pandas as pd

        rows, files = [], []
        for name, said in self.reference.verdicts.items():
            standing = agreed(said)
            kinds = dict.fromkeys(heard(standing), "corrected")
            kinds |= {v.place: "right" if v.correct else "wrong" for v in standing}
            rows += [(name, *place, kind) for place, kind in kinds.items()]
            found = (self.estimate.events or {}).get(name, [])
            files.append(([Event(*place) for place in kinds], found))
        table = pd.DataFrame(
            rows, columns=["filename", "onset", "offset", "event_label", "verdict"]
        )
        graph = overlap_graph(Sides.of(files, self.classes))
        return table.assign(is_made=graph.sum(axis=1) > 0)

    def to_dict(self) -> dict[str, Any]:
        classes = self.outcomes.groupby("event_label")
        per_class = {label: _figures(rows) for label, rows in classes}
        figures = _figures(self.outcomes) | {"per_class": per_class}
        return {"verdicts": figures, "files": len(self.reference.verdicts)}

    @property
    def table(self) -> pd.DataFrame:
        """The figures over all classes together."""
        return _table({"verdicts": _figures(self.outcomes)})

    @property
    def per_class(self) -> pd.DataFrame:
        return _table(self["verdicts.per_class"])

    def interval(self, key: str, *, draws: int = 1000, seed: int = 0) -> tuple[float, float]:
        """The 90% interval of ``"verdicts.precision"`` or ``"verdicts.kept_precision"``."""
        stem = key.removesuffix("precision")
        return self[f"{stem}low"], self[f"{stem}high"]

    @property
    def confusions(self) -> pd.DataFrame:
        raise MilsedError("confusions need a reference of tags or events, and this has verdicts")

    def _notes(self) -> list[str]:
        return [NOTE]


def _figures(outcomes: pd.DataFrame) -> dict[str, Any]:
    counts: dict[str, Any] = {}
    reviewed = outcomes[outcomes["verdict"] != "corrected"]
    for prefix, rows in [("", reviewed), ("kept_", reviewed[reviewed["is_made"]])]:
        is_right = (rows["verdict"] == "right").to_numpy(bool)
        low, high = share_interval(is_right, rows["filename"].factorize()[0])
        figures = {"right": int(is_right.sum()), "wrong": int((~is_right).sum())}
        shares = {"precision": float(np.mean(is_right)) if len(rows) else None}
        shares |= {"low": low, "high": high} if len(rows) else {"low": None, "high": None}
        counts |= {prefix + key: value for key, value in (figures | shares).items()}
    corrected = outcomes["is_made"][outcomes["verdict"] == "corrected"]
    return counts | {"corrected": len(corrected), "corrected_found": int(corrected.sum())}


def _table(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    table = pd.DataFrame.from_dict(rows, orient="index")
    shares = table.filter(regex="precision|low|high").columns
    table = table.astype(dict.fromkeys(shares, float))
    return table if table["corrected"].any() else table.drop(columns=table.columns[-2:])
