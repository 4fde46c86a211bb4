"""Matches by the examples' own pictures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from milsed.backbones.store import Stored
from milsed.core.parallel import parallel_map
from milsed.search.scanning import Best, Block, Match, Stretch, in_blocks, kept_share, tops
from milsed.search.spectrograms import frame_seconds
from milsed.search.templates import Template

FRAMES_PER_BLOCK = 1 << 14  # more would leave the processor's cache


class Pictures(NamedTuple):
    """One class's templates, for recordings at one rate."""

    wanted: list[Template]
    unwanted: list[Template]

    @property
    def margin(self) -> int:
        return 2 * max((each.frames for each in [*self.wanted, *self.unwanted]), default=0)


def scan(index: Mapping[str, Stored], rate: int, searches: Sequence[tuple[Pictures, Best]]) -> None:
    """Offer each class's `Best` its matches among these recordings, which are all at `rate`."""
    margin = max(pictures.margin for pictures, _ in searches)

    def search(stretches: list[Stretch]) -> list[list[Match]]:
        block = Block(index, stretches, margin)
        return [
            list(matches_in(block, index, rate, pictures, best.least))
            for pictures, best in searches
        ]

    wholes = (Stretch(name, 0, len(entry)) for name, entry in index.items())
    for found in parallel_map(search, in_blocks(wholes, max(FRAMES_PER_BLOCK, 8 * margin), margin)):
        for (_, best), matches in zip(searches, found, strict=True):
            best.add(matches)


def matches_in(
    block: Block, index: Mapping[str, Stored], rate: int, pictures: Pictures, least: float
) -> Iterator[Match]:
    """Those that score above `least`. Several templates may match the same sound."""
    found = [(each, *_peaks(block, each, least)) for each in pictures.wanted]
    middles = np.concatenate([np.zeros(0), *(middles for _, middles, _ in found)])
    unwanted, done = _likeness_at(block.rows, middles, pictures.unwanted), 0
    frame = frame_seconds(rate)
    for template, middles, likeness in found:
        scores = likeness * kept_share(likeness, unwanted[done : done + len(middles)])
        done += len(middles)
        for middle, score in zip(middles[scores > least], scores[scores > least], strict=True):
            name, place = block.source(middle)
            onset, offset = ((place + side * template.length / 2) * frame for side in (-1, 1))
            if (onset := max(0.0, onset)) < (offset := min(offset, index[name].seconds)):
                yield Match(float(score), name, onset, offset)


def _peaks(block: Block, template: Template, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each match in the block's rows, to a fraction of a row, and its likeness."""
    curve = template.correlate(block.rows)
    places = tops(curve, max(1, int(template.length / template.pooling / 2)), least)
    before, top, after = (curve[(places + step).clip(0, len(curve) - 1)] for step in (-1, 0, 1))
    between = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    middles = (places + between) * template.pooling + template.onset + template.length / 2
    is_own = block.answers_for(middles)
    return middles[is_own], top[is_own]


def _likeness_at(rises: np.ndarray, middles: np.ndarray, templates: list[Template]) -> np.ndarray:
    """To the likest of the templates, with its middle near each of these."""
    likeness = np.zeros(len(middles), np.float32)
    for template in templates if len(middles) else ():
        slack = len(template.picture) // 4 + 1
        columns = len(template.picture) + 2 * slack
        firsts = middles - template.onset - template.length / 2 - slack * template.pooling
        if len(middles) * columns * template.pooling > len(rises):
            curve = template.correlate(rises)
            places = np.round(firsts / template.pooling).astype(int)
        else:  # only the rows that matter
            rows = np.round(firsts).astype(int)[:, None] + np.arange(columns * template.pooling)
            curve = template.correlate(rises.take(rows.ravel(), axis=0, mode="clip"))
            places = np.arange(len(middles)) * columns
        near = curve.take(places[:, None] + np.arange(2 * slack + 1), mode="clip")
        likeness = np.maximum(likeness, near.max(axis=1))
    return likeness
