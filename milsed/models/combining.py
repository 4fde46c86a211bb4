"""Saving several models as one."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.core.storage import PathLike
from milsed.models.detector import Detector
from milsed.models.folder import (
    MEMBERS_FOLDER,
    Combination,
    Manifest,
    Rule,
    check_apart,
    claimed_model_folder,
    copy_model,
    new_model_folder,
    write_manifest,
)
from milsed.models.loading import load
from milsed.models.model import Model
from milsed.recipes.schema import Decision, TagRule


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
    models = [member if isinstance(member, Detector) else load(member) for member in members]
    if rule not in ("geometric-mean", "vote"):
        raise MilsedError(f"the rule is 'geometric-mean' or 'vote', not {rule!r}")
    if len(models) < 2:
        raise MilsedError("an ensemble needs at least two models")
    first = models[0]
    for model in models:
        if differing := sorted(set(model.classes) ^ set(first.classes)):
            raise MilsedError(f"{first.folder} and {model.folder} differ in {some(differing)}")
        check_apart(output, model.folder, "a member")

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
        channel=first.manifest.channel if len({m.manifest.channel for m in models}) == 1 else None,
        provenance={"threshold": decision.threshold},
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
