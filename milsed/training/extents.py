"""Where the events of one class start and stop in one bag, from its curves of scores and rise."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp

from milsed.core.scores import runs_of
from milsed.features import rise
from milsed.recipes.schema import Labelling

OUTER_SHARE = 0.4  # of a masked call at each end, so that its middle always stays


def of_highest(curves: np.ndarray) -> np.ndarray:
    return np.asarray(curves / (curves.max(axis=0) + 1e-12))


def calls(
    fit: np.ndarray, place: int, rising: np.ndarray, settings: Labelling
) -> list[tuple[int, int]]:
    """`fit` is (frames, the bag's classes), with a highest value of 1 for each.

    Tags teach only the part of a call that tells its class best, so the rise gives the rest.
    """
    evidence = of_highest(rising) ** settings.rise_power * fit[:, place]
    return _grown(_cores(evidence, fit, place, rising, settings), rising, settings)


def masked_calls(
    fit: np.ndarray, place: int, rising: np.ndarray, frames: np.ndarray, settings: Labelling
) -> list[tuple[int, int]]:
    """As `calls`, where the rise belongs to louder sounds. Those are cut off from each end."""
    decibels = np.log(10) / 10
    level = ndimage.uniform_filter1d(logsumexp(frames.astype("f4") * decibels, 1) / decibels, 3)
    spans = []
    for start, stop in _cores(fit[:, place], fit, place, rising, settings):
        is_loud = level[start:stop] > np.median(level[start:stop]) + settings.louder
        first, last = (
            np.flatnonzero(inwards[: int(OUTER_SHARE * len(inwards))]).max(initial=-1) + 1
            for inwards in (is_loud, is_loud[::-1])
        )
        spans.append((start + int(first), stop - int(last)))
    return spans


def _cores(
    evidence: np.ndarray, fit: np.ndarray, place: int, rising: np.ndarray, settings: Labelling
) -> list[tuple[int, int]]:
    return [
        (start, stop)
        for start, stop, _ in rise.peaks(of_highest(evidence), settings.peak, settings.edge)
        for fits in [fit[start:stop].mean(axis=0)]
        if rising[start:stop].max() >= rise.LEAST_RISE_DB
        and fits[place] >= settings.rival * fits.max()
    ]


def _grown(
    cores: list[tuple[int, int]], rising: np.ndarray, settings: Labelling
) -> list[tuple[int, int]]:
    """Each out to where its sound has died away, or to the dip before another sound."""

    def reach(outwards: np.ndarray, top: float, meets_another: bool) -> int:
        """How many frames to add. `outwards` starts on the core's own last frame."""
        dies = np.flatnonzero(outwards < settings.tail * top)
        sound = outwards[: max(1, dies[0])] if len(dies) else outwards
        climbs = np.flatnonzero(sound > np.minimum.accumulate(sound) + settings.climb * top)
        if len(climbs) or (meets_another and not len(dies)):
            return int(sound[: climbs[0] if len(climbs) else None].argmin())
        return len(sound) - 1

    spans: list[tuple[int, int]] = []
    for (start, stop), (limit, _) in zip(cores, [*cores[1:], (len(rising), 0)], strict=False):
        top, first = rising[start:stop].max(), spans[-1][1] if spans else 0
        before = reach(rising[first : start + 1][::-1], top, False)
        spans.append(
            (start - before, stop + reach(rising[stop - 1 : limit], top, limit < len(rising)))
        )
    return spans


def loudness_at_best(fit: np.ndarray, rising: np.ndarray, settings: Labelling) -> list[float]:
    """For each hump of one class's `fit`: the rise at its top, over the highest rise around it."""
    return [
        rising[start + fit[start:stop].argmax()] / (around.max() + 1e-9)
        for start, stop, _ in rise.peaks(fit, settings.peak, settings.edge)
        for around in [rising[max(0, start - (stop - start) // 2) : stop + (stop - start) // 2]]
        if around.max() >= rise.LEAST_RISE_DB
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
