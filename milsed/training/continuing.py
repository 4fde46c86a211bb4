"""Going on from a trained model, the parent, with new clips, verdicts or classes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.spans import Span, State
from milsed.core.storage import PathLike
from milsed.data import Dataset
from milsed.labels.spelling import respellings
from milsed.models import Model, load_model
from milsed.models.folder import SMALL_FOLDER
from milsed.models.two_stage import TwoStage
from milsed.recipes import Recipe, load_recipe

EPOCHS, LABEL_EPOCHS = 3, (1, 2)
# Pasting would multiply the right verdicts and not the wrong ones, and so raise every score.
FOR_MENDING = {f"remix.{key}": 0 for key in ("pastes", "overlay", "filled", "around_events")}
FOR_MENDING |= {"remix.tag_weight": 0, "remix.silence": 0}
FEWEST_STEPS = 90
FIXED_SECTIONS = ("window", "features", "encoder", "pooling", "backbone")


def parent_in(model: PathLike | Model) -> Model:
    parent = model if isinstance(model, Model) else load_model(model)
    if isinstance(parent, TwoStage):
        raise MilsedError(
            f"a backbone's head is fitted to all the labels at once: train afresh, which reuses "
            f"the embeddings, or go on from the small model in {parent.folder / SMALL_FOLDER}"
        )
    return parent


def first_run(parent: Model) -> dict[str, Any]:
    """The run that its line began with, so that one round's changes do not pass to the next."""
    facts = parent.manifest.provenance
    sections = parent.recipe.model_dump(mode="json", include={"training", "remix", "labelling"})
    return dict(facts.get("first_run", {"steps": facts["steps"], "settings": sections}))


def check_settings(parent: Model, settings: Mapping[str, Any]) -> Recipe:
    given = load_recipe(parent.recipe, settings)
    if changed := [s for s in FIXED_SECTIONS if getattr(given, s) != getattr(parent.recipe, s)]:
        raise MilsedError(f"a model that is trained on keeps its {changed[0]}")
    return given


def onward_recipe(parent: Model, dataset: Dataset, settings: Mapping[str, Any]) -> Recipe:
    """The parent's recipe, for a short and gentle run.

    Nothing is held out: the parent may have trained on any of the clips.
    """
    given = check_settings(parent, settings)
    first, shares = first_run(parent), given.continuing
    base = load_recipe(parent.recipe, first["settings"])
    rate = base.training.learning_rate
    steps = max(min(FEWEST_STEPS, first["steps"]), shares.steps_share * first["steps"])
    changes: dict[str, Any] = {
        "decision": parent.decision.model_dump(),
        "training.epochs": EPOCHS,
        "training.steps": math.ceil(steps / EPOCHS),
        "training.learning_rate": shares.rate_share * rate,
        "training.schedule": "cosine",
        "training.warm_up": 0.1,
        "training.weight_decay": 0,
        "training.keep": "last",
        "training.validation": 0,
        "training.rejoin": 0,
    }
    classes = with_classes_of(parent, dataset).classes
    is_new = classes != sorted(parent.classes)
    if given.remix:
        changes |= {"remix.label_epochs": LABEL_EPOCHS, "training.times": True}
        changes |= {} if is_new else {"labelling.hint": 0}
    if not is_new and all(Span(State.UNKNOWN) in dataset.known(n) for n in range(len(dataset))):
        changes |= {"training.learning_rate": shares.mending_share * rate}
        changes |= {"training.optimizer": "adam"} | (FOR_MENDING if given.remix else {})
    return load_recipe(load_recipe(base, changes), settings)


def with_classes_of(parent: Model, dataset: Dataset) -> Dataset:
    """Labels that name none of the parent's classes are taken to say nothing of them."""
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
    widened = replace(dataset, classes=classes, tags=tags, spans=spans)
    if not named or not set(spelled.values()).isdisjoint(parent.classes):
        return widened
    unknown = [Span(State.UNKNOWN, label) for label in parent.classes]
    names = enumerate(dataset.names)
    return replace(widened, spans={name: [*widened.known(n), *unknown] for n, name in names})
