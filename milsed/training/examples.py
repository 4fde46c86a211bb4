"""The clips of one side of the split, with what is known of them on the features' frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milsed.core.spans import Span, State
from milsed.data import Dataset
from milsed.data.augment.copies import FILLERS
from milsed.data.cache import CachedFeatures
from milsed.data.timeline import Timeline
from milsed.features.framing import Framing
from milsed.features.rise import rise
from milsed.recipes import Recipe
from milsed.training.bags import Bag, Weights
from milsed.training.batching import Batch, batches

WINDOWS_PER_PIECE = 8


class Piece(NamedTuple):
    """Some frames of one entry."""

    entry: int
    start: int
    stop: int


@dataclass(frozen=True)
class Examples:
    """Entries of the feature cache, each a clip or a copy of one.

    Attributes
    ----------
    weights : (entries,)
        Each entry's odds of being drawn.
    """

    dataset: Dataset
    features: CachedFeatures
    weights: np.ndarray
    recipe: Recipe
    framing: Framing

    @property
    def clips(self) -> np.ndarray:
        """Each entry's position in the data set."""
        return self.features.entries.clips

    @cached_property
    def tags(self) -> np.ndarray:
        return np.asarray(self.dataset.tags[self.clips])

    @cached_property
    def detailed(self) -> np.ndarray:
        """The entries of which more than tags is known."""
        has_spans = np.array([name in self.dataset.spans for name in self.dataset.names], bool)
        return np.flatnonzero(has_spans[self.clips])

    def timeline(self, entry: int) -> Timeline:
        """What the user knows of an entry."""
        if (timeline := self._timelines.get(entry)) is not None:
            return timeline
        frames, columns = int(self.features.lengths[entry]), np.flatnonzero(self.tags[entry])
        rows = [(State.SOMEWHERE, column, 0, frames) for column in columns]
        return Timeline(np.array(rows, int).reshape(-1, 4), frames, self.tags.shape[1])

    @cached_property
    def _timelines(self) -> dict[int, Timeline]:
        columns, timelines = {label: n for n, label in enumerate(self.dataset.classes)}, {}
        for entry in self.detailed.tolist():
            copy = self.features.entries[entry].copy
            hop = self.framing.extractor.hop * (float(copy.value) if copy in FILLERS else 1)
            spans = map(self._without_point, self.dataset.known(self.clips[entry]))
            timelines[entry] = Timeline.of(spans, columns, int(self.features.lengths[entry]), hop)
        return timelines

    def _without_point(self, span: Span) -> Span:
        if span.state != State.THROUGHOUT or span.end > span.start:
            return span
        reach = self.recipe.labelling.point
        return Span(State.SOMEWHERE, span.label, max(0, span.start - reach), span.end + 2 * reach)

    def frames(self, piece: Piece) -> np.ndarray:
        return self.features[piece.entry][piece.start : piece.stop]

    def rise(self, piece: Piece) -> np.ndarray:
        """Each frame's dB above the background, which is judged on at least a window."""
        if piece not in self._rises:
            wider = self.widened(piece)
            curve = rise(self.frames(wider))[piece.start - wider.start : piece.stop - wider.start]
            self._rises[piece] = curve.astype(np.float32)
        return self._rises[piece]

    @cached_property
    def _rises(self) -> dict[Piece, np.ndarray]:
        return {}

    def widened(self, piece: Piece, before: float = 0.5) -> Piece:
        """Out to whole windows, as far as the entry goes, with this share of the gain in front."""
        entry, start, stop = piece
        length, stride = int(self.features.lengths[entry]), self.framing.stride
        size = stop - start + stride + -(stop - start + stride) % self.framing.frames
        first = start - int(before * (size - stride - (stop - start)))
        first = max(0, min(first, length - size + stride)) // stride * stride
        return Piece(entry, first, min(length, first + size))

    @cached_property
    def pieces(self) -> list[Piece]:
        """All that anything is known of, with long recordings in parts."""
        longest = WINDOWS_PER_PIECE * self.framing.frames
        return [
            Piece(entry, start, stop)
            for entry in range(len(self.features))
            for start, stop in self.timeline(entry).pieces(longest)
        ]

    def bag(self, piece: Piece) -> Bag:
        """The audio as it is."""
        timeline, frames = self.timeline(piece.entry), self.frames(piece)
        on_frames = self.recipe.training.targets == "frames"
        if not timeline.is_whole:
            return Bag(frames, timeline.states(*piece[1:]), Weights(1 - on_frames, 1))
        states = timeline.whole_states()
        if on_frames:
            states[states == State.SOMEWHERE] = State.THROUGHOUT
        return Bag(frames, states, Weights(1 - on_frames, on_frames))

    def drawn(self, entry: int, rng: np.random.Generator) -> Bag:
        """The whole entry, or if it has times and is long, any of its pieces."""
        pieces = self.timeline(entry).pieces(WINDOWS_PER_PIECE * self.framing.frames)
        return self.bag(Piece(entry, *pieces[rng.integers(len(pieces)) if pieces[1:] else 0]))

    def batches_of(self, pieces: Iterable[Piece]) -> Iterator[Batch]:
        return batches(map(self.bag, pieces), self.framing, self.recipe.training.batch)
