"""A backbone as a teacher: it tags unlabelled recordings, and is tried as a second stage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit

from milsed.backbones import Backbone, EmbeddingCache, Embeddings
from milsed.backbones.cache import HOPS_PER_WINDOW
from milsed.core.progress import say
from milsed.core.spans import Span, State
from milsed.data import Dataset
from milsed.data.learnable import learnable
from milsed.data.splits import split
from milsed.models.guide import Guide, guided
from milsed.recipes import Recipe
from milsed.training.guide_fit import fit_guide
from milsed.training.held_out import HeldOut

WINDOWS_PER_TAG = 2 * HOPS_PER_WINDOW  # of an unlabelled recording
UNLABELLED = "\0"  # begins their names, as no file's can


@dataclass(frozen=True)
class Teacher:
    """
    Attributes
    ----------
    labelled
        The user's clips that can be read.
    unlabelled
        The paths of the other recordings that can.
    guide
        It has not seen the held-out clips, so these can judge both it and its pupil.
    """

    backbone: Backbone
    recipe: Recipe
    labelled: Dataset
    unlabelled: list[str]
    embedded: dict[str, Embeddings]
    guide: Guide
    unreadable: list[str]

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        dataset: Dataset,
        unlabelled: Mapping[str, str],
        recipe: Recipe,
        cache: Path,
        channel: int | None,
    ) -> Teacher:
        store = EmbeddingCache(backbone, backbone.window / HOPS_PER_WINDOW, cache, channel=channel)
        embedded, failures = store.embeddings([*dataset.paths, *unlabelled.values()])
        labelled, settings = learnable(dataset, recipe, failures), recipe.training
        guide = fit_guide(split(labelled, settings.validation, settings.split_seed)[0], embedded)
        readable = sorted(embedded.keys() & unlabelled.values())
        unreadable = sorted(failures.keys() & unlabelled.values())
        for path in unreadable:
            say(f"Skipped {failures[path]}")
        return cls(backbone, recipe, labelled, readable, embedded, guide, unreadable)

    @cached_property
    def taught(self) -> Dataset:
        """The unlabelled recordings, with what the guide is sure of."""
        paths, classes = self.unlabelled, self.labelled.classes
        names = [f"{UNLABELLED}{path}" for path in paths]
        blank = Dataset(names, paths, classes, np.zeros((len(paths), len(classes)), bool), names)
        spans = [list(self._spans(self.embedded[path])) for path in paths]
        taught = blank.knowing({name: its for name, its in zip(names, spans, strict=True) if its})
        if paths:
            found = taught.tags.any(axis=1).sum()
            say(f"The backbone finds a class in {found:,} of {len(paths):,} unlabelled recordings")
        return taught

    def _spans(self, recording: Embeddings) -> Iterator[Span]:
        logits, settings = self.guide.logits(recording.stored.read()), self.recipe.backbone
        parts = np.array_split(np.arange(len(logits)), -(-len(logits) // WINDOWS_PER_TAG))
        for rows in parts:
            # Each window answers for its middle, and the first and last for their ends too.
            start = (rows[0] + 1) * recording.hop if rows[0] else 0.0
            end = (rows[-1] + 2) * recording.hop if rows[-1] + 1 < len(logits) else np.inf
            chances = expit(logits[rows].max(axis=0))
            for column in np.flatnonzero(chances >= settings.doubtful):
                state = State.SOMEWHERE if chances[column] >= settings.sure else State.UNKNOWN
                yield Span(state, self.labelled.classes[column], start, end)

    def second_stage(self, held: HeldOut) -> HeldOut:
        """These scores, as the two-stage form would give them."""
        examples, scores = held.examples, []
        for piece, own in zip(held.pieces, held.scores, strict=True):
            recording = self.embedded[examples.dataset.paths[examples.clips[piece.entry]]]
            times = recording.starts + self.backbone.window / 2
            first, stop = times.searchsorted(own.edges[[0, -1]])
            rows = slice(max(0, first - 1), stop + 1)
            logits = self.guide.logits(recording.stored.read(rows.start, rows.stop))
            scores.append(guided(own, times[rows], logits, self.recipe.backbone))
        return replace(held, scores=scores)

    def final_guide(self) -> Guide:
        return fit_guide(self.labelled, self.embedded)
