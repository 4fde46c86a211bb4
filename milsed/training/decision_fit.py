"""Fitting the decision rule to the clips whose event times the user gave.

Only what places the edges is fitted, since that reflects how this user marks events. The
threshold is not: the model has trained on these clips, and is too sure of them.
"""

from itertools import product

from milsed.data import Dataset
from milsed.detection.events import EventDecoder
from milsed.metrics.sed import event_counts, segment_counts
from milsed.models import Detector
from milsed.recipes.schema import Decision

EDGE_SHARES = (0.25, 0.5, 0.75, 1.0)  # of the threshold
GAPS = (0.0, 0.25, 0.5, 1.0, 2.0)
MOST_CLIPS = 200


def fit_decision(model: Detector, dataset: Dataset, channel: int | None) -> Decision:
    """The rule with the highest sum of segment and event F1; a tie keeps the recipe's."""
    paths = dataset.sources
    timed = {name: paths[name] for name in list(dataset.events)[:MOST_CLIPS]}
    scores, own = model.scores(timed, channel=channel), model.decision

    def merit(decision: Decision) -> float:
        files = [
            (
                dataset.events[name],
                EventDecoder(decision, model.thresholds, model.resolution).push(each, is_last=True),
            )
            for name, each in scores.items()
        ]
        return sum(
            count(files, model.classes).micro()["f1"] for count in (segment_counts, event_counts)
        )

    others = [
        own.model_copy(update={"edge_threshold": share * own.threshold, "gap": gap})
        for share, gap in product(EDGE_SHARES, GAPS)
    ]
    return max([own, *others], key=merit)
