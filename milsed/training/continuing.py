"""Going on from a trained model, the parent, with new clips, verdicts or classes.

A network forgets what it does not hear again, so how much of it may change follows from the data.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.spans import Span, State
from milsed.core.storage import PathLike
from milsed.data import Dataset
from milsed.labels.spelling import respellings
from milsed.models import Model, load_model
from milsed.models.folder import SMALL_FOLDER
from milsed.models.two_stage import TwoStage
from milsed.recipes import Recipe, load_recipe

EPOCHS, LABEL_EPOCHS, FEWEST_STEPS = 3, (1, 2), 90
FIXED_SECTIONS = ("window", "features", "encoder", "pooling", "backbone")
# Nothing is held out, since the parent may have trained on any of the clips.
SHORT_RUN = {"epochs": EPOCHS, "schedule": "cosine", "warm_up": 0.1, "weight_decay": 0}
SHORT_RUN |= {"keep": "last", "validation": 0, "rejoin": 0}
# Pasting would multiply the right verdicts and not the wrong ones, and so raise every score.
FOR_VERDICTS = dict.fromkeys(["pastes", "overlay", "filled", "around_events", "tag_weight"], 0)


def parent_in(model: PathLike | Model, settings: Mapping[str, Any]) -> Model:
    """Raises unless training can go on from it with these settings."""
    parent = model if isinstance(model, Model) else load_model(model)
    if isinstance(parent, TwoStage):
        raise MilsedError(
            f"a backbone's head is fitted to all the labels at once: train afresh, which reuses "
            f"the embeddings, or go on from the small model in {parent.folder / SMALL_FOLDER}"
        )
    given = load_recipe(parent.recipe, settings)
    if changed := [s for s in FIXED_SECTIONS if getattr(given, s) != getattr(parent.recipe, s)]:
        raise MilsedError(f"a model that is trained on keeps its {changed[0]}")
    return parent


def first_run(parent: Model) -> dict[str, Any]:
    """The run that its line began with, so that one round's changes do not pass to the next."""
    facts = parent.manifest.provenance
    changing = {"training", "remix", "labelling", "continuing"}
    sections = parent.recipe.model_dump(mode="json", include=changing)
    return dict(facts.get("first_run", {"steps": facts["steps"], "settings": sections}))


def onward(parent: Model, dataset: Dataset, settings: Mapping[str, Any]) -> tuple[Dataset, Recipe]:
    """The data with the parent's classes too, and the parent's recipe for a short run on it."""
    first, dataset = first_run(parent), _with_classes_of(parent, dataset)
    base = load_recipe(parent.recipe, first["settings"])
    shares = load_recipe(base, settings).continuing
    is_old = np.isin(dataset.classes, parent.classes)
    is_sparse = all(Span(State.UNKNOWN) in dataset.known(clip) for clip in range(len(dataset)))
    steps = max(min(FEWEST_STEPS, first["steps"]), shares.steps_share * first["steps"])
    changes: dict[str, Any] = {"decision": parent.decision.model_dump(), "training": SHORT_RUN}
    changes["training.steps"] = math.ceil(steps / EPOCHS)
    if base.remix:
        changes |= {"remix.label_epochs": LABEL_EPOCHS, "remix.silence": 0}
        if parent.decision.runs == "many":  # so short a run can't tell calls from their background
            changes["labelling.steady"] = 1

    if is_old.all():
        changes["training.learning_rate"] = shares.rate_share * base.training.learning_rate
        changes |= {"training.optimizer": "adam", "labelling.hint": 0}
        changes |= {"remix": FOR_VERDICTS} if is_sparse and base.remix else {}
    elif is_sparse or not dataset.tags[:, is_old].any(axis=0).all():
        say(
            f"Only {some(np.compress(~is_old, dataset.classes).tolist())} will be learned, and "
            "only roughly, so that the other classes stay as they are. Add clips of them all to "
            "learn it well."
        )
        changes |= {"continuing.encoder_share": 0, "continuing.memory": 0}
        unknown = [Span(State.UNKNOWN, label) for label in parent.classes]
        spans = {
            name: [*(s for s in dataset.known(clip) if s.label not in parent.classes), *unknown]
            for clip, name in enumerate(dataset.names)
        }
        dataset = dataset.knowing(spans)
    return dataset, load_recipe(load_recipe(base, changes), settings)


def _with_classes_of(parent: Model, dataset: Dataset) -> Dataset:
    in_spans = {span.label for spans in dataset.spans.values() for span in spans if span.label}
    named = {*dataset.classes, *in_spans}
    spelled = {label: label for label in named} | respellings(named, parent.classes)
    own = [spelled[label] for label in dataset.classes]
    classes = sorted({*parent.classes, *own})
    tags = np.zeros((len(dataset), len(classes)), bool)
    tags[:, [classes.index(label) for label in own]] = dataset.tags
    spans = {
        name: [span._replace(label=span.label and spelled[span.label]) for span in its]
        for name, its in dataset.spans.items()
    }
    return replace(dataset, classes=classes, tags=tags, spans=spans)
