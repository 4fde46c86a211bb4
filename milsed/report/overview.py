"""The figures of the whole events file, whichever events the page holds."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from milsed.drawing.plots import PALETTE, plot_history
from milsed.labels import Labels
from milsed.labels.spelling import class_key
from milsed.metrics.evaluation import Evaluation
from milsed.models import Detector, Model

MOST_CONFUSIONS = 15


def overview(
    found: Labels,
    truth: Labels | None,
    scored: Evaluation | None,
    detector: Detector | None,
    thresholds: Mapping[str, float],
) -> dict[str, Any]:
    classes = sorted({*found.classes, *(truth.classes if truth else []), *thresholds})
    lengths, recordings = defaultdict(list), Counter[str]()
    for events in (found.events or {}).values():
        recordings.update({event.label for event in events})
        for event in events:
            lengths[event.label].append(event.offset - event.onset)
    figures = scored.to_dict() if scored else {}
    levels = list(scored.counts) if scored else []
    f1 = [
        {class_key(label): its["f1"] for label, its in figures[level]["per_class"].items()}
        for level in levels
    ]
    return {
        "recordings": len(found.tags),
        "events": sum(map(len, lengths.values())),
        "levels": {level: figures[level]["f1"] for level in levels},
        "errorRate": figures.get("segment", {}).get("error_rate"),
        "classes": [
            {
                "label": label,
                "colour": PALETTE[at % len(PALETTE)],
                "threshold": thresholds.get(label),
                "events": len(lengths[label]),
                "recordings": recordings[label],
                "seconds": sum(lengths[label]),
                "f1": [its.get(class_key(label)) for its in f1],
            }
            for at, label in enumerate(classes)
        ],
        "confusions": _confusions(scored) if scored and levels else [],
        "history": plot_history(detector.history).data_url()
        if isinstance(detector, Model)
        else None,
    }


def _confusions(scored: Evaluation) -> list[tuple[str, str, float]]:
    """The commonest, as text: a plot's font lacks most of the world's scripts."""
    table = scored.confusions
    counts = table.to_numpy() * (1 - np.eye(len(table)))
    cells = sorted(np.argwhere(counts >= 0.5).tolist(), key=lambda cell: -counts[*cell])
    return [
        (table.index[row], table.columns[column], round(float(counts[row, column]), 1))
        for row, column in cells[:MOST_CONFUSIONS]
    ]
