"""Choosing a geometric-mean ensemble from stored scores, on validation clips."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.storage import atomic_file
from milsed.metrics.counts import f1_score
from milsed.models.ensemble import LEAST_SCORE
from milsed.studies.study import Run, Study

SCORES_FILE = "validation-scores.npz"


def search_subsets(study: Study, runs: Mapping[str, Run]) -> list[dict[str, Any]]:
    """Validation tag F1 of every subset of two or more, under each tag rule, best first.

    The models must share their frames and validation clips, and use no median filter.
    """
    stored = {name: _stored_scores(study, run) for name, run in runs.items()}
    first = next(iter(stored.values()))
    for name, arrays in stored.items():
        is_alike = all(np.array_equal(arrays[key], first[key]) for key in ("names", "starts"))
        if not is_alike or runs[name].result["recipe"]["decision"]["median"]:
            raise MilsedError(f"{name} has other frames or validation clips, or a median filter")
    truth, rows = first["truth"], []

    def sums(names: list[str], chosen: tuple[str, ...], total: list[np.ndarray]) -> Iterator:
        """Each subset extends a smaller one, so that it costs one addition."""
        for at, name in enumerate(names):
            more = [
                a + stored[name][key] for a, key in zip(total, ("frames", "pooled"), strict=True)
            ]
            yield (*chosen, name), more
            yield from sums(names[at + 1 :], (*chosen, name), more)

    for members, (frames, pooled) in sums(list(stored), (), [np.zeros(1, np.float32)] * 2):
        by_rule = {"strong": np.maximum.reduceat(frames, first["starts"]), "model": pooled}
        for rule, margins in by_rule.items() if len(members) > 1 else ():
            tags = margins >= 0
            f1 = f1_score((tags & truth).sum(), truth.sum(), tags.sum())
            rows.append({"members": "+".join(members), "tags": rule, "validation_f1": float(f1)})
    return sorted(rows, key=lambda row: (-row["validation_f1"], len(row["members"])))


def _stored_scores(study: Study, run: Run) -> dict[str, np.ndarray]:
    """Logarithms of score over threshold: an ensemble passes its threshold where they sum to 0."""
    path = run.folder / SCORES_FILE
    if not path.exists():
        model, paths = run.model, study.corpus.train.sources
        held = model.validation
        scores = list(model.scores({name: paths[name] for name in held.names.tolist()}).values())

        def margins(values: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(values, LEAST_SCORE) / model.thresholds).astype(np.float32)

        with atomic_file(path, "wb") as file:
            np.savez(
                file,
                names=held.names,
                truth=held.truth,
                starts=np.cumsum([0, *(len(each.values) for each in scores[:-1])]),
                frames=margins(np.concatenate([each.values for each in scores])),
                pooled=margins(np.array([each.pooled for each in scores])),
            )
    with np.load(path) as arrays:
        return dict(arrays)
