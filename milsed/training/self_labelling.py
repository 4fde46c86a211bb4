"""Finding the events in what is only known to hold them somewhere.

A network with context may score anywhere near a sound, so its scores never place an event
alone. A call is a hump in its evidence: the scores times how far the audio rises. A steady sound,
such as rain, need not rise: it follows the scores, but its edges move to where the level changes.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from milsed.core.spans import State
from milsed.data.timeline import runs_of
from milsed.features import rise
from milsed.recipes.schema import Labelling
from milsed.training.examples import Examples, Piece
from milsed.training.frame_labels import CLASS, ModelLabels

# For each piece, the scores with context and those without, both (steps, classes).
Scorer = Callable[[list[Piece]], Iterable[tuple[np.ndarray, np.ndarray]]]


class _Scored(NamedTuple):
    piece: Piece
    columns: list[int]
    far: np.ndarray  # (frames, columns)
    near: np.ndarray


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
    settings, classes = examples.recipe.labelling, examples.tags.shape[1]
    scored = list(_scored(examples, bags, score, earlier is None))
    if len(scored) < len(bags):
        return None
    is_blind = examples.dataset.never_absent & (earlier is None)
    is_steady = earlier.is_steady if earlier else _steady(examples, scored, classes) & ~is_blind

    rows, peaks, alone = [], [], []
    for bag in scored:
        found = list(_events(examples, bag, is_steady, is_blind))
        entry, first, last = bag.piece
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
    return ModelLabels(table, is_clear, is_steady)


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


def _steady(examples: Examples, scored: list[_Scored], classes: int) -> np.ndarray:
    between: list[list[float]] = [[] for _ in range(classes)]
    for bag in scored:
        is_quiet = np.ones(len(bag.near), bool)
        for start, stop, _ in rise.prominent_sounds(examples.rise(bag.piece)):
            is_quiet[start:stop] = False
        for column, curve in zip(bag.columns, bag.near.T, strict=True):
            score = curve[is_quiet].mean() if is_quiet.any() else 0
            between[column].append(1 if is_quiet.all() else score)  # it is there, and never rises
    return (
        np.array([np.median(means or 0) for means in between]) >= examples.recipe.labelling.steady
    )


def _events(
    examples: Examples, bag: _Scored, is_steady: np.ndarray, is_blind: np.ndarray
) -> Iterator[tuple[int, int, int]]:
    """The place of each event's class among the bag's columns, its start and its stop."""
    settings, hop = examples.recipe.labelling, examples.framing.extractor.hop
    gap = round(examples.recipe.decision.gap / hop)
    fit = np.sqrt(_of_highest(bag.far) * _of_highest(bag.near))
    for place, column in enumerate(bag.columns):
        if is_steady[column]:
            pause = max(gap, round(settings.point / hop))
            spans = stretches(bag.far[:, place], examples.frames(bag.piece), settings, pause)
        elif is_blind[column]:
            spans = [peak[:2] for peak in rise.prominent_sounds(examples.rise(bag.piece))]
        else:
            spans = calls(fit, place, examples.rise(bag.piece), settings)
        yield from ((place, start, stop) for start, stop in joined(spans, gap))


def _of_highest(curves: np.ndarray) -> np.ndarray:
    return np.asarray(curves / (curves.max(axis=0) + 1e-12))


def calls(
    fit: np.ndarray, place: int, rising: np.ndarray, settings: Labelling
) -> list[tuple[int, int]]:
    """`fit` is (frames, the bag's classes), with a highest value of 1 for each."""
    evidence = _of_highest(_of_highest(rising) ** settings.rise_power * fit[:, place])
    return [
        (start, stop)
        for start, stop, _ in rise.peaks(evidence, settings.peak, settings.edge)
        for fits in [fit[start:stop].mean(axis=0)]
        if rising[start:stop].max() >= rise.LEAST_RISE_DB
        and fits[place] >= settings.rival * fits.max()
    ]


def stretches(
    scores: np.ndarray, frames: np.ndarray, settings: Labelling, gap: int
) -> list[tuple[int, int]]:
    """Unless they are tied to the audio, edges drift with each round of labels."""
    span = max(1, 2 * settings.edge_reach // 3)  # frames that are compared to either side
    smooth = ndimage.median_filter(scores, settings.edge_reach, mode="nearest")
    level = np.pad(frames.mean(axis=1, dtype=np.float32), span, "edge")
    change = np.correlate(level, np.repeat([-1.0, 1.0], span))  # into each frame
    spans = []
    for start, stop in joined(runs_of(smooth >= settings.extent * smooth.max()).tolist(), gap):
        inwards = min(settings.edge_reach, (stop - start - 1) // 2)
        if start > 0:
            earliest = max(0, start - settings.edge_reach)
            start = earliest + int(change[earliest : start + inwards + 1].argmax())
        if stop < len(frames):
            stop += int(change[stop - inwards : stop + settings.edge_reach + 1].argmin()) - inwards
        spans.append((start, stop))
    return spans


def joined(spans: Iterable[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    """With a gap of 0, even spans that touch stay apart."""
    whole: list[tuple[int, int]] = []
    for start, stop in spans:
        if gap and whole and start - whole[-1][1] <= gap:
            start = whole.pop()[0]
        whole.append((start, stop))
    return whole
