"""The clips of one side of the split, ready to be made into batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from milsed.augment.copies import FILLERS
from milsed.data import Dataset
from milsed.features.cache import CachedFeatures
from milsed.features.framing import Framing
from milsed.recipes import Recipe
from milsed.training.bags import Bag, Batch, batches
from milsed.training.frame_labels import FrameLabels, activity_of, label_frames
from milsed.training.remixer import Remixer
from milsed.training.sampling import stream


@dataclass(frozen=True)
class Material:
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

    @property
    def tags(self) -> np.ndarray:
        return self.dataset.tags[self.clips]

    def given_spans(self, entry: int) -> np.ndarray | None:
        """Rows of class, start and stop in feature frames, if the user gave this clip's times."""
        events = self.dataset.events.get(self.dataset.names[self.clips[entry]])
        if events is None:
            return None
        copy = self.features.entries[entry].copy
        hop = self.framing.extractor.hop * (float(copy.value) if copy in FILLERS else 1)
        frames = self.features.lengths[entry]
        rows = [
            (self.dataset.classes.index(label), onset // hop, min(-(-offset // hop), frames))
            for onset, offset, label, _ in events
        ]
        return np.array([row for row in rows if row[1] < row[2]], int).reshape(-1, 3)

    def frame_labels(self, scores: Iterable[np.ndarray]) -> FrameLabels:
        """The times that the user gave, or else those that the entries' `scores` show."""
        entries = range(len(self.features))
        given = {n: spans for n in entries if (spans := self.given_spans(n)) is not None}
        gap = int(self.recipe.decision.gap / self.framing.resolution)
        return label_frames(self.features, self.tags, scores, given, self.framing.stride, gap)

    def bag(self, entry: int) -> Bag:
        frames, tags = self.features[entry], self.dataset.tags[self.clips[entry]]
        spans, on_frames = self.given_spans(entry), self.recipe.training.targets == "frames"
        if spans is not None:
            return Bag(frames, tags, activity_of(spans, len(frames), len(tags)), 1 - on_frames, 1)
        if on_frames:
            return Bag(frames, tags, np.broadcast_to(tags, (len(frames), len(tags))), 0, 1)
        return Bag(frames, tags)

    def each_once(self) -> Iterator[Batch]:
        bags = map(self.bag, range(len(self.features)))
        return batches(bags, self.framing, self.recipe.training.batch)

    def epoch(self, number: int, steps: int, labels: FrameLabels | None) -> Iterator[Batch]:
        """An epoch depends only on the seed and its number, so a resumed run is the same run."""
        settings = self.recipe.training
        rng = np.random.default_rng([settings.seed, number])
        entries = stream(self.weights, settings, rng)
        bags: Iterator[Bag] = map(self.bag, entries)
        if self.recipe.remix:
            remixer = Remixer(self.features, self.tags, self.recipe, self.framing.frames, rng)
            bags = remixer.bags(entries, labels)
        return islice(batches(bags, self.framing, settings.batch), steps)
