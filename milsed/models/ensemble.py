"""Several models that detect as one. They may differ in features and frame rate."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from milsed.detection.scores import Scores
from milsed.errors import MilsedError
from milsed.models.detector import Detector, Known
from milsed.models.folder import (
    MEMBERS_FOLDER,
    Combination,
    Manifest,
    Rule,
    claimed_model_folder,
    copy_model,
    new_model_folder,
    write_manifest,
)
from milsed.models.model import Model
from milsed.progress import some
from milsed.recipes.schema import Decision, TagRule
from milsed.storage import PathLike, digest

LEAST_SCORE = 1e-30  # keeps the logarithm finite


class Ensemble(Detector):
    def __init__(self, folder: Path, manifest: Manifest, members: Sequence[Detector]) -> None:
        super().__init__(folder, manifest)
        assert manifest.ensemble is not None
        self.members, self.rule = list(members), manifest.ensemble.rule
        self.weights = np.array(manifest.ensemble.weights, np.float32)
        self.resolution = min(member.resolution for member in members)
        self.windowing = min((m.windowing for m in members), key=lambda w: (w.window, -w.context))

    def score_waveform(self, waveform: np.ndarray, rate: int, known: Known | None = None) -> Scores:
        known = {} if known is None else known
        each = [member.score_waveform(waveform, rate, known) for member in self.members]
        if self.rule == "vote":
            each = [_votes(m, scores) for m, scores in zip(self.members, each, strict=True)]
        return combine(each, self.rule, self.weights)

    @property
    def highest(self) -> float:
        return max(member.highest for member in self.members)

    def identity(self) -> str:
        return digest(super().identity(), *(member.identity() for member in self.members))

    def __repr__(self) -> str:
        return f"<Ensemble: the {self.rule} of {len(self.members)} models, in {self.folder}>"


def combine(each: Sequence[Scores], rule: Rule, weights: np.ndarray) -> Scores:
    """The weighted mean on the finest member's frames: of votes, or of the scores' logarithms."""
    finest = max(each, key=lambda scores: len(scores.values))

    def mean(arrays: list[np.ndarray]) -> np.ndarray:
        if rule == "geometric-mean":
            arrays = [np.log(np.maximum(array, LEAST_SCORE)) for array in arrays]
        total = np.sum([w * array for w, array in zip(weights, arrays, strict=True)], axis=0)
        return np.asarray(np.exp(total) if rule == "geometric-mean" else total)

    values = mean([scores.on_frames_of(finest).values for scores in each])
    return Scores(values, finest.edges, mean([scores.pooled for scores in each]), finest.classes)


def _votes(member: Detector, scores: Scores) -> Scores:
    decoder = member.decoder()
    decoder.push(scores, is_last=True)
    return Scores(scores.values >= member.thresholds, scores.edges, decoder.tags, scores.classes)


def ensemble(
    members: Sequence[Detector | PathLike],
    output: PathLike,
    *,
    rule: Rule = "geometric-mean",
    tags: TagRule | None = None,
    overwrite: bool = False,
) -> Detector:
    """Save several models as one, in a folder that holds a copy of each.

    Parameters
    ----------
    rule
        ``"geometric-mean"`` of the scores, or a ``"vote"`` in which each member counts by
        its accuracy on that class over the validation clips that all of them share.
    tags
        Whether tags come from the combined frames (``"strong"``) or from the members' own
        clip-level results (``"model"``). A vote's default is ``"model"``.
    """
    from milsed.models import load

    models = [member if isinstance(member, Detector) else load(member) for member in members]
    if rule not in ("geometric-mean", "vote"):
        raise MilsedError(f"the rule is 'geometric-mean' or 'vote', not {rule!r}")
    if len(models) < 2:
        raise MilsedError("an ensemble needs at least two models")
    first = models[0]
    for model in models:
        if differing := sorted(set(model.classes) ^ set(first.classes)):
            raise MilsedError(f"{first.folder} and {model.folder} differ in {some(differing)}")
        inner, outer = sorted([Path(output).resolve(), model.folder.resolve()], reverse=True)
        if inner.is_relative_to(outer):
            raise MilsedError(f"{output} is, holds or is in a member; choose another folder")

    if rule == "vote":
        weights, decision = _accuracies(models), Decision(tags="model")
        thresholds = np.full(len(first.classes), decision.threshold)
    else:
        weights = np.ones((len(models), len(first.classes)))
        decision = min(models, key=lambda model: model.resolution).decision
        thresholds = np.exp(np.mean([np.log(model.thresholds) for model in models], axis=0))
    names = [f"{MEMBERS_FOLDER}/{number}" for number in range(1, len(models) + 1)]
    manifest = Manifest(
        classes=first.classes,
        thresholds=dict(zip(first.classes, thresholds.round(6).tolist(), strict=True)),
        decision=Decision.model_validate(decision.model_dump() | {"tags": tags or decision.tags}),
        ensemble=Combination(rule=rule, members=names, weights=(weights / weights.sum(0)).tolist()),
    )
    with claimed_model_folder(output, overwrite), new_model_folder(output) as folder:
        for name, model in zip(names, models, strict=True):
            copy_model(model.folder, folder / name)
        write_manifest(folder, manifest)
    return load(output)


def _accuracies(models: Sequence[Detector]) -> np.ndarray:
    records = [model.validation for model in models if isinstance(model, Model)]
    if len(records) < len(models):
        raise MilsedError("a vote is among single models, not ensembles")
    shared = reduce(np.intersect1d, [record.names for record in records])
    if not len(shared):
        raise MilsedError("these models have no validation clip in common to weigh them by")
    right = [(r.tags == r.truth)[np.isin(r.names, shared)].mean(axis=0) for r in records]
    return np.maximum(right, 1e-6)
