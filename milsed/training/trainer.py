"""`train`, from its arguments to a saved model."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from milsed.audio import name_audio
from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike
from milsed.data import Dataset, load_dataset
from milsed.data.augment import muda_copies
from milsed.data.augment.copies import muda_copies_of
from milsed.data.dataset import Listened
from milsed.features import EMBEDDER_FOLDER
from milsed.features.embeddings import backbone_for, stored_backbone
from milsed.models import Model, load_model
from milsed.models.folder import claimed_model_folder
from milsed.recipes import Recipe, load_recipe, schema
from milsed.training.continuing import onward, parent_in
from milsed.training.job import Job
from milsed.training.summary import summarise


def train(
    audio: PathLike | Dataset,
    labels: Any = None,
    output: PathLike = "model",
    *,
    recipe: PathLike | Recipe = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    minutes: float | None = None,
    columns: Mapping[str, str] | None = None,
    events: Any = None,
    events_audio: PathLike | None = None,
    listened: Listened = "all",
    start_from: PathLike | Model | None = None,
    backbone: PathLike | None = None,
    unlabelled: PathLike | Iterable[PathLike] = (),
    embedder: PathLike | None = None,
    channel: int | None = None,
    overwrite: bool = False,
    cache: PathLike | None = None,
    scheduler: str | None = None,
) -> Model:
    """Train a detector on labelled recordings. If it is stopped, the same call goes on from there.

    Parameters
    ----------
    audio, labels, columns
        A folder and its tags or times, as for `milsed.load_dataset`; or a data set.
    output
        The model folder to make. One that holds a model needs `overwrite`.
    recipe, settings
        A preset's name or a TOML file, and changes to it, as for `milsed.load_recipe`.
    minutes
        A limit on the time that follows feature extraction.
    events, events_audio
        Event times for some or all recordings, which are in `events_audio` if not in `audio`.
    listened
        ``"boxes"`` if only the boxed parts were listened to, so that the rest is no background.
    start_from
        A model to go on from, with these clips, verdicts or classes. It gives the recipe.
    backbone
        A pretrained model: a file, a folder, or a name on Hugging Face.
    unlabelled
        More recordings, as files or folders, which the backbone labels.
    embedder
        A trained model to take embeddings from, in place of training the first stage.
    channel
        The one to use, counted from 1. The default is the mix of all. The model keeps it.
    cache
        Where features are kept. The default is ``$MILSED_CACHE``, or the user's cache folder.
    scheduler
        The address of a Dask scheduler, to compute features on.

    Examples
    --------
    ::

        model = milsed.train("clips", "tags.csv", "model")
        model.validation.table()
    """
    if minutes is not None and not minutes > 0:
        raise MilsedError(f"minutes must be above 0, not {minutes}")
    settings = {**(settings or {}), **({} if seed is None else {"training.seed": seed})}
    if start_from is None:
        parent, chosen = None, _chosen_recipe(load_recipe(recipe, settings), embedder, backbone)
        opened = None if backbone is None else backbone_for(chosen, backbone)
    elif recipe != "default" or embedder or backbone:
        raise MilsedError("a model that is trained on keeps its recipe, embedder and backbone")
    else:
        parent = parent_in(start_from, settings)
        chosen, kind = parent.recipe, parent.recipe.features.kind
        channel = parent.manifest.channel if channel is None else channel
        embedder = parent.folder / EMBEDDER_FOLDER if kind == "embedding" else None
        opened = stored_backbone(chosen, parent.folder) if kind == "backbone" else None
    if unlabelled and not (opened and chosen.remix):
        raise MilsedError("unlabelled recordings need a backbone, and the default recipe")
    muda_copies.require(copy.kind for copy in muda_copies_of(chosen.copies))
    with claimed_model_folder(output, overwrite):
        dataset = _dataset(audio, labels, columns, events, events_audio).listened(listened)
        if parent is not None:
            dataset, chosen = onward(parent, dataset, settings)
        elif dataset.added and chosen.remix is None:  # the papers' rules are for their own labels
            chosen = load_recipe(chosen, {"planned": ["decision.edge_threshold", "decision.gap"]})
        job = Job(dataset, chosen, output, minutes, overwrite, channel or None, cache, scheduler)
        job = replace(job, embedder=embedder, parent=parent, backbone=opened)
        replace(job, unlabelled=_others(unlabelled, dataset)).resume_or_start()
    model = load_model(output)
    summarise(model, dataset)
    return model


def _others(audio: PathLike | Iterable[PathLike], dataset: Dataset) -> dict[str, str]:
    """Those of these recordings that the data set does not hold."""
    own = set(map(os.path.realpath, dataset.paths))
    found = name_audio(audio) if audio else {}
    return {name: path for name, path in found.items() if os.path.realpath(path) not in own}


def _dataset(
    audio: PathLike | Dataset,
    labels: Any,
    columns: Mapping[str, str] | None,
    events: Any,
    events_audio: PathLike | None,
) -> Dataset:
    if not isinstance(audio, Dataset):
        return load_dataset(
            audio, labels, columns=columns, events=events, events_audio=events_audio
        )
    if events is None:
        return audio
    if events_audio is None:
        raise MilsedError("with a data set, events need their folder: pass events_audio=")
    return audio.with_events(events_audio, events)


def _chosen_recipe(recipe: Recipe, embedder: PathLike | None, backbone: PathLike | None) -> Recipe:
    """A recipe that reads embeddings takes them from the backbone or the embedder, if given."""
    kind = recipe.features.kind
    if backbone is not None and embedder is not None:
        raise MilsedError("give a backbone or an embedder, not both")
    if backbone is not None and kind in ("embedding", "backbone"):
        return recipe.model_copy(update={"features": schema.BackboneFeatures(kind="backbone")})
    if backbone is not None and recipe.remix is None:
        raise MilsedError(
            f"recipe {recipe.name} takes no backbone; default, mil-dnn and mil-rnn do"
        )
    if kind == "backbone":
        raise MilsedError(f"recipe {recipe.name} reads a backbone's embeddings; add --backbone")
    if kind != "embedding":
        if embedder is not None:
            raise MilsedError(f"recipe {recipe.name} reads no embeddings, so it takes no embedder")
        return recipe
    first = recipe.first_stage if embedder is None else load_model(embedder).recipe
    assert first is not None
    if first.window != recipe.window:
        raise MilsedError(f"the embedder's window is {first.window:g} s, not {recipe.window:g} s")
    return recipe.model_copy(
        update={"features": recipe.features.model_copy(update={"recipe": first})}
    )
