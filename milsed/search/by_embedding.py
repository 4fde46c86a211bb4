"""Matches by a network's embeddings, which say what. The examples' pictures then say when."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from milsed.backbones.store import Stored
from milsed.core.parallel import parallel_map
from milsed.core.vectors import unit
from milsed.search.by_spectrogram import Pictures, matches_in
from milsed.search.listeners import Listener, Views
from milsed.search.scanning import Best, Block, Match, Stretch, in_blocks, kept_share, tops
from milsed.search.spectrograms import frame_seconds
from milsed.search.templates import moving_sum
from milsed.search.whitening import Whitening

VALUES_PER_BLOCK = 1 << 20
CANDIDATES_PER_MATCH, SPARE_CANDIDATES = 4, 100
PICTURE_SHARE = 0.2  # of a match's score
CALL_SHARE = 0.8  # of the likest call's likeness, for another in the same window to count
MEAN_SHARE = 0.5  # of the likeness to several examples; the rest is that to the likest


class Heard(NamedTuple):
    """One class's examples, as the network hears them, and their usual length."""

    wanted: list[Views]
    unwanted: list[Views]
    seconds: float


class _Probe(NamedTuple):
    rows: slice  # of all the queries: the mean of the examples, each of them, then the others
    wanted: int
    cells: int

    def scores(self, likeness: np.ndarray) -> np.ndarray:
        """For a start at each cell."""
        own = np.stack([moving_sum(row, self.cells) for row in likeness[self.rows]]) / self.cells
        mean, wanted, unwanted = np.split(own, [1, 1 + self.wanted])
        likest = wanted.max(axis=0)
        score = MEAN_SHARE * mean[0] + (1 - MEAN_SHARE) * likest
        return np.asarray(score * kept_share(likest, unwanted.max(axis=0, initial=-1)))


def candidates(
    index: Mapping[str, Stored], listener: Listener, classes: Sequence[Heard], top: int
) -> list[list[Match]]:
    """For each class, the stretches that are most like it. They are a window long, or more."""
    whitening, vectors, probes = Whitening(index.values()), list[np.ndarray](), []
    for heard in classes:
        each = [unit(v.weights @ whitening(v.vectors)) for v in [*heard.wanted, *heard.unwanted]]
        cells = max(1, round((heard.seconds - listener.span) / listener.step) + 1)
        rows = slice(len(vectors), len(vectors) + 1 + len(each))
        probes.append(_Probe(rows, len(heard.wanted), cells))
        vectors += [unit(np.sum(each[: len(heard.wanted)], axis=0)), *each]
    queries, (_, per_row, size) = np.stack(vectors), next(iter(index.values())).shape
    margin = math.ceil(2 * (max(probe.cells for probe in probes) - 1) / per_row)
    count = CANDIDATES_PER_MATCH * top + SPARE_CANDIDATES
    bests = [Best(count, distinct=False) for _ in classes]

    def best_in(block: Block, scores: np.ndarray, cells: int, least: float) -> Iterator[Match]:
        starts = tops(scores, cells // 2, least)
        starts = starts[block.answers_for((starts + cells / 2) / per_row)]
        half = ((cells - 1) * listener.step + listener.span) / 2
        for start in starts[np.argsort(-scores[starts], kind="stable")[:count]]:
            name, row = block.source((start + cells / 2) / per_row)
            middle = (row * per_row - 0.5) * listener.step + listener.span / 2
            yield Match(float(scores[start]), name, middle - half, middle + half)

    def search(stretches: list[Stretch]) -> list[list[Match]]:
        block = Block(index, stretches, margin)
        likeness = whitening.likeness(block.rows.reshape(-1, size), queries)
        return [
            list(best_in(block, probe.scores(likeness), probe.cells, best.least))
            for probe, best in zip(probes, bests, strict=True)
        ]

    wholes = (Stretch(name, 0, len(entry)) for name, entry in index.items())
    block_rows = max(1, VALUES_PER_BLOCK // (per_row * max(size, len(queries))), 8 * margin)
    for found in parallel_map(search, in_blocks(wholes, block_rows, margin)):
        for best, matches in zip(bests, found, strict=True):
            best.add(matches)
    return [best.ranked() for best in bests]


def calls_in(
    candidate: Match, index: Mapping[str, Stored], pictures: Pictures, seconds: float, step: float
) -> list[Match]:
    """The sounds in a stretch that look most like the examples, which last about `seconds`."""
    score, name, start, end = candidate
    entry = index[name]
    middle, slack = (start + end) / 2, max((end - start - seconds) / 2, step / 2, seconds / 4)
    frame = frame_seconds(entry.rate)
    first, stop = int(max(0, middle - slack) / frame), math.ceil((middle + slack) / frame)
    if (stop := min(stop, len(entry))) <= first:
        return []
    block = Block(index, [Stretch(name, first, stop)], pictures.margin)
    calls = list(matches_in(block, index, entry.rate, pictures, 0))
    if not calls:  # the network hears what the picture does not show
        middle = min(middle, (first + stop) / 2 * frame)
        onset, offset = max(0, middle - seconds / 2), min(entry.seconds, middle + seconds / 2)
        calls = [Match(0.0, name, onset, offset)] if onset < offset else []
    least = CALL_SHARE * max((call.score for call in calls), default=0)
    return [
        call._replace(score=(1 - PICTURE_SHARE) * score + PICTURE_SHARE * call.score)
        for call in calls
        if call.score >= least
    ]
