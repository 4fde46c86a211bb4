"""Finding the events in what is only known to hold them somewhere.

A network with context may score anywhere near a sound, so its scores never place an event
alone. How far the audio itself can place it depends on the class's `Kind`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from milsed.core.spans import State
from milsed.features import rise
from milsed.training import extents
from milsed.training.examples import Examples, Piece
from milsed.training.frame_labels import CLASS, Kind, ModelLabels

# For each piece, the scores with context and those without, both (steps, classes).
Scorer = Callable[[list[Piece]], Iterable[tuple[np.ndarray, np.ndarray]]]


class _Scored(NamedTuple):
    piece: Piece
    columns: list[int]
    far: np.ndarray  # (frames, columns)
    near: np.ndarray

    @property
    def fit(self) -> np.ndarray:
        return np.sqrt(extents.of_highest(self.far) * extents.of_highest(self.near))


def label_events(
    examples: Examples, score: Scorer, earlier: ModelLabels | None
) -> ModelLabels | None:
    """None if `score` stops before it has seen everything.

    The first labels go by the near scores. Later ones need not, since the network has by
    then been taught where events lie.
    """
    bags = {
        Piece(entry, *span): columns
        for entry in range(len(examples.features))
        for span, columns in examples.timeline(entry).bags.items()
    }
    settings = examples.recipe.labelling
    scored = list(_scored(examples, bags, score, earlier is None))
    if len(scored) < len(bags):
        return None
    is_blind = examples.dataset.never_absent & (earlier is None)
    kinds = earlier.kinds if earlier else _kinds(examples, scored)

    rows, peaks, alone = [], [], []
    for bag in scored:
        entry, first, last = bag.piece
        denied = examples.timeline(entry).where(State.ABSENT)[:, 1:].tolist()
        found = [
            (place, start, stop)
            for place, start, stop in _events(examples, bag, kinds, is_blind)
            if not any(
                column == bag.columns[place] and a < first + stop and b > first + start
                for column, a, b in denied
            )
        ]
        sounding = np.zeros(last - first, int)
        for _, start, stop in found:
            sounding[start:stop] += 1
        for place, start, stop in found:
            rows.append((entry, State.THROUGHOUT, bag.columns[place], first + start, first + stop))
            peaks.append(bag.far[:, place].max())
            alone.append(bool(np.mean(sounding[start:stop] > 1) < settings.overlap))
        for place in sorted(set(range(len(bag.columns))) - {place for place, _, _ in found}):
            rows.append((entry, State.UNKNOWN, bag.columns[place], first, last))
            peaks.append(0)
            alone.append(False)
    table, peak, is_clear = (
        np.array(rows, int).reshape(-1, 5),
        np.array(peaks),
        np.array(alone, bool),
    )
    for column in np.unique(table[:, CLASS]):
        # A class that the model is still unsure of needs pasting most, so its better half counts.
        own = table[:, CLASS] == column
        is_clear[own] &= peak[own] >= min(settings.sure, np.median(peak[own]))
    return ModelLabels(table, is_clear, kinds)


def _scored(
    examples: Examples, bags: dict[Piece, list[int]], score: Scorer, uses_near: bool
) -> Iterator[_Scored]:
    stride, wider = examples.framing.stride, [examples.widened(piece) for piece in bags]
    for (piece, columns), around, (far, near) in zip(
        bags.items(), wider, score(wider), strict=False
    ):
        steps = (np.arange(piece.start, piece.stop) - around.start + 0.5) / stride - 0.5
        far_frames = near_frames = _at(steps, far[:, columns])
        if uses_near:  # these flicker, and their strides centre them a frame late
            near = np.maximum(ndimage.uniform_filter1d(near[:, columns], 3, axis=0), 0)
            near_frames = _at(steps - 1 / stride, near)
        yield _Scored(piece, columns, far_frames, near_frames)


def _at(steps: np.ndarray, scores: np.ndarray) -> np.ndarray:
    curves = [np.interp(steps, np.arange(len(scores)), curve) for curve in scores.T]
    return np.stack(curves, axis=1, dtype=np.float32)


def _kinds(examples: Examples, scored: list[_Scored]) -> np.ndarray:
    settings, classes = examples.recipe.labelling, examples.tags.shape[1]
    between: list[list[float]] = [[] for _ in range(classes)]
    loudness = [[1.0] * settings.presumed_loud for _ in range(classes)]
    for bag in scored:
        rising = examples.rise(bag.piece)
        is_quiet = np.ones(len(rising), bool)
        for start, stop, _ in rise.prominent_sounds(rising):
            is_quiet[start:stop] = False
        for column, curve, fit in zip(bag.columns, bag.near.T, bag.fit.T, strict=True):
            score = curve[is_quiet].mean() if is_quiet.any() else 0
            between[column].append(1 if is_quiet.all() else score)  # it is there, and never rises
            if shares := extents.loudness_at_best(fit, rising, settings):
                loudness[column].append(float(np.median(shares)))
    is_steady = np.array([np.median(means or 0) for means in between]) >= settings.steady
    is_masked = np.array([np.mean(shares or 1) for shares in loudness]) < settings.masked
    kinds = np.select([is_steady, is_masked], [Kind.STEADY, Kind.MASKED], Kind.CALLS)
    return np.where(examples.dataset.never_absent, Kind.CALLS, kinds)


def _events(
    examples: Examples, bag: _Scored, kinds: np.ndarray, is_blind: np.ndarray
) -> Iterator[tuple[int, int, int]]:
    """The place of each event's class among the bag's columns, its start and its stop."""
    settings, hop = examples.recipe.labelling, examples.framing.extractor.hop
    gap, fit, frames = (
        round(examples.recipe.decision.gap / hop),
        bag.fit,
        examples.frames(bag.piece),
    )
    for place, column in enumerate(bag.columns):
        if kinds[column] == Kind.STEADY:
            pause = max(gap, round(settings.point / hop))
            spans = extents.stretches(bag.far[:, place], frames, settings, pause)
        elif is_blind[column]:
            spans = [peak[:2] for peak in rise.prominent_sounds(examples.rise(bag.piece))]
        elif kinds[column] == Kind.MASKED:
            spans = extents.masked_calls(fit, place, examples.rise(bag.piece), frames, settings)
        else:
            spans = extents.calls(fit, place, examples.rise(bag.piece), settings)
        yield from ((place, start, stop) for start, stop in extents.joined(spans, gap))
