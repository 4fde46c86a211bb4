"""Fitting the decision rule to held-out clips.

A few clips say little, so each value moves from the plan's only as far as the evidence goes:
its merit, the sum of event F1 and tag F1, counts once for each tag that is held out.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from milsed.labels import Event
from milsed.metrics.counts import f1_score
from milsed.metrics.overlap import overlap_counts
from milsed.metrics.pairing import Sides
from milsed.metrics.sed import COLLAR, OFFSET_SHARE, event_counts
from milsed.models.validation import Validation
from milsed.recipes.schema import Decision
from milsed.training.frame_labels import FrameLabels
from milsed.training.held_out import HeldOut

THRESHOLDS = expit(np.arange(-1.5, 4.1, 0.5))
EDGES = (0.2, 0.35, 0.5, 0.65)
GAPS = (0, 1, 3, 6, 12)  # score frames
MOST_PIECES = 400


class Fitted(NamedTuple):
    """A decision rule, and how it does on the held-out clips."""

    rule: dict[str, Any]  # its decision and thresholds, as plain values
    validation: Validation


def fit_decision(
    held: HeldOut, boxed: HeldOut, labels: FrameLabels | None, decision: Decision
) -> Fitted:
    """Fit what the recipe leaves open: edges to the `boxed` pieces, and thresholds to `labels`."""
    keys, some = held.examples.recipe.planned, held.first(MOST_PIECES)
    if boxed.pieces and keys:
        decision = fit_edges(boxed, decision, keys)
    thresholds = np.full(len(held.examples.dataset.classes), decision.threshold)
    if labels is not None:
        decision, thresholds = fit_thresholds(some, labels, decision)
    rule = {"decision": decision.model_dump(), "thresholds": thresholds.tolist()}
    return Fitted(rule, held.validation(decision, thresholds))


def for_two_stages(decision: Decision, held: HeldOut, labels: FrameLabels) -> Decision:
    """Where to start from, for scores on another scale: where as many tags are found as are true.

    The backbone hears a whole run of calls, so a weak one need not lean on a sure one.
    """
    keys, classes = held.examples.recipe.planned, held.examples.dataset.classes
    peaks = np.sort([scores.values.max(axis=0) for scores in held.scores], None)
    even = peaks[-max(1, _tags(held.truth(labels), classes).sum())]
    threshold = round(float(even.clip(THRESHOLDS[0], decision.threshold)), 2)
    changes = {"threshold": threshold, "follow": 0.0}
    if decision.edge_threshold and "decision.edge_threshold" in keys:
        share = threshold / decision.threshold
        changes["edge_threshold"] = round(share * decision.edge_threshold, 2)
    return decision.model_copy(update=changes)


def fit_edges(boxed: HeldOut, decision: Decision, keys: tuple[str, ...]) -> Decision:
    """Those of the edge threshold, dip, gaps and follow in `keys`, as best match the boxes."""
    classes, step = boxed.examples.dataset.classes, boxed.examples.framing.resolution
    truth = boxed.truth(FrameLabels(boxed.examples, None))
    # Long events overlap enough wherever their edges fall, so those are held to the collar.
    lengths = [event.offset - event.onset for events in truth for event in events]
    count = event_counts if np.median(lengths or 0) > COLLAR / OFFSET_SHARE else overlap_counts
    settings = boxed.examples.recipe.fitting

    def counts(changes: dict) -> np.ndarray:
        rule = decision.model_copy(update=changes)
        found, _ = boxed.decoded(rule, np.full(len(classes), decision.threshold))
        return count(Sides.of(list(zip(truth, found, strict=True)), classes)).by_class

    def merit(counts: np.ndarray) -> np.ndarray:
        return np.asarray(f1_score(*counts.T) * counts.T[1])

    edges = [{"edge_threshold": edge} for edge in EDGES if "decision.edge_threshold" in keys]
    gaps = [{"gap": round(gap * step, 6)} for gap in GAPS if "decision.gap" in keys]
    partings: list[dict[str, Any]] = [{}, *gaps, *([{"dip": 0}] if "decision.dip" in keys else [])]
    options = [edge | parting for edge, parting in product([{}, *edges], partings)]
    merits = [
        merit(counts(option).sum(axis=0)) + settings.least_gain * (not option) for option in options
    ]
    best = options[np.argmax(merits)]
    if "decision.follow" in keys:
        span = round(settings.follow_windows * boxed.examples.recipe.window, 2)
        other = best | {"follow": 0 if decision.follow else span}
        if merit(counts(other).sum(axis=0)) > max(merits) + settings.least_gain:
            best = other
    if gaps and "decision.gaps" in keys and len(classes) > 1:
        merits = [
            merit(counts(best)) + settings.least_class_gain,
            *(merit(counts(best | gap)) for gap in gaps),
        ]
        chosen = zip(classes, np.argmax(merits, axis=0), strict=True)
        best = best | {"gaps": {label: gaps[n - 1]["gap"] for label, n in chosen if n}}
    return decision.model_copy(update=best)


def fit_thresholds(
    held: HeldOut, labels: FrameLabels, decision: Decision
) -> tuple[Decision, np.ndarray]:
    """One threshold for all classes, and from there one for each.

    Where clips have only tags, the events to match are the model's own labels for those tags.
    """
    classes, truth = held.examples.dataset.classes, held.truth(labels)
    tags, settings = _tags(truth, classes), held.examples.recipe.fitting
    counts = np.zeros((len(THRESHOLDS), 2, len(classes), 3))
    for row, threshold in enumerate(THRESHOLDS):
        found, _ = held.decoded(decision, np.full(len(classes), threshold))
        sides = Sides.of(list(zip(truth, found, strict=True)), classes)
        counts[row, 0] = overlap_counts(sides).by_class
        guess = _tags(found, classes)
        counts[row, 1] = np.stack([tags & guess, tags, guess], -1).sum(axis=0)

    def likeliest(counts: np.ndarray, expected: float, spread: float) -> float:
        places = logit(THRESHOLDS)
        lowered = np.maximum(0, logit(expected) - places)
        merit = (f1_score(*counts.T).sum(axis=0) - settings.cost_of_lowering * lowered) * counts[
            0, 1, 1
        ]
        odds = softmax(merit - (places - logit(expected)) ** 2 / (2 * spread**2))
        return round(float(expit(odds @ places)), 2)

    shared = likeliest(counts.sum(axis=2), min(decision.threshold, 0.99), settings.spread)
    each = [likeliest(counts[:, :, n], shared, settings.class_spread) for n in range(len(classes))]
    thresholds = np.array(each if len(classes) > 1 else [shared])
    return decision.model_copy(update={"threshold": shared}), thresholds


def _tags(events: list[list[Event]], classes: list[str]) -> np.ndarray:
    present = ({event.label for event in its} for its in events)
    return np.array([[label in its for label in classes] for its in present], bool).reshape(
        len(events), len(classes)
    )
