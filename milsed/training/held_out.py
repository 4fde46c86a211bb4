"""How the network does on clips that it has not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milsed.core.scores import Scores
from milsed.core.spans import State
from milsed.data.timeline import START, STOP
from milsed.detection.events import EventDecoder
from milsed.labels import Event
from milsed.metrics.overlap import overlap_counts
from milsed.metrics.pairing import Sides
from milsed.models.validation import Validation
from milsed.recipes.schema import Decision
from milsed.training.examples import Examples, Piece
from milsed.training.frame_labels import FrameLabels


class Scored(NamedTuple):
    piece: Piece
    scores: np.ndarray  # (steps, classes)
    pooled: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """Scores of some pieces of `examples`. They are 0 wherever a class is unknown."""

    examples: Examples
    pieces: list[Piece]
    scores: list[Scores]

    @classmethod
    def of(cls, examples: Examples, scored: Sequence[Scored]) -> HeldOut:
        framing, each = examples.framing, []
        for (entry, start, stop), values, pooled in scored:
            if not (timeline := examples.timeline(entry)).is_whole:
                states = timeline.states(start, stop)[:: framing.stride]
                values = values * (
                    states.take(np.arange(len(values)), 0, mode="clip") != State.UNKNOWN
                )
            is_known = timeline.whole_states()[0] != State.UNKNOWN if timeline.is_whole else True
            edges = start * framing.extractor.hop + np.arange(len(values) + 1) * framing.resolution
            each.append(
                Scores(values * is_known, edges, pooled * is_known, examples.dataset.classes)
            )
        return cls(examples, [one.piece for one in scored], each)

    def boxed(self) -> HeldOut:
        """The pieces of those recordings whose every event the user gave."""
        is_timed = self.examples.dataset.is_timed[self.examples.clips]
        rows = [
            row
            for row, piece in enumerate(self.pieces)
            if is_timed[piece.entry] and not self.examples.timeline(piece.entry).bags
        ]
        return self.only(rows)

    def first(self, count: int) -> HeldOut:
        return self.only(range(len(self.pieces))[:count])

    def only(self, rows: Sequence[int]) -> HeldOut:
        pieces, scores = [self.pieces[n] for n in rows], [self.scores[n] for n in rows]
        return HeldOut(self.examples, pieces, scores)

    def truth(self, labels: FrameLabels) -> list[list[Event]]:
        hop, classes, events = (
            self.examples.framing.extractor.hop,
            self.examples.dataset.classes,
            [],
        )
        for entry, first, last in self.pieces:
            rows = labels[entry].where(State.THROUGHOUT)
            rows = rows[(rows[:, START] < last) & (rows[:, STOP] > first)].tolist()
            events.append(
                [Event(max(a, first) * hop, min(b, last) * hop, classes[c]) for _, c, a, b in rows]
            )
        return events

    def decoded(
        self, decision: Decision, thresholds: np.ndarray
    ) -> tuple[list[list[Event]], np.ndarray]:
        """Each piece's events, and its score for each tag."""
        events, tag_scores = [], []
        for scores in self.scores:
            decoder = EventDecoder(decision, thresholds, self.examples.framing.resolution)
            events.append(decoder.push(scores, is_last=True))
            tag_scores.append(decoder.tag_scores)
        return events, np.reshape(tag_scores, (len(events), len(thresholds)))

    def validation(self, decision: Decision, thresholds: np.ndarray) -> Validation:
        dataset, boxed = self.examples.dataset, self.boxed()
        clips, of_piece = np.unique(
            self.examples.clips[[piece.entry for piece in self.pieces]], return_inverse=True
        )
        scores = np.zeros((len(clips), len(thresholds)), np.float32)
        np.maximum.at(scores, of_piece, self.decoded(decision, thresholds)[1])
        events = np.zeros((0, 3), int)
        if boxed.pieces:
            truth = boxed.truth(FrameLabels(self.examples, None))
            pairs = list(zip(truth, boxed.decoded(decision, thresholds)[0], strict=True))
            events = overlap_counts(Sides.of(pairs, dataset.classes)).by_class
        names, classes = np.array(dataset.names, str)[clips], np.array(dataset.classes)
        return Validation(names, classes, dataset.tags[clips], scores, scores >= thresholds, events)
