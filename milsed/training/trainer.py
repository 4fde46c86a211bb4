"""`train`, from its arguments to a saved model."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from milsed.core.errors import MilsedError
from milsed.core.progress import say
from milsed.core.storage import PathLike, atomic_folder, digest, file_stamp
from milsed.data import Dataset, load_dataset
from milsed.data.augment import muda_copies
from milsed.data.augment.copies import muda_copies_of
from milsed.data.dataset import Listened
from milsed.features import EMBEDDER_FILE, EMBEDDER_FOLDER
from milsed.models import Model, load_model
from milsed.models.folder import (
    MANIFEST_FILE,
    check_destination,
    claimed_model_folder,
    copy_model,
    unfinished_folder,
)
from milsed.recipes import Recipe, load_recipe, schema
from milsed.training.preparation import prepare
from milsed.training.summary import summarise

EMBEDDER_SHARE = 0.75  # of a time limit
RUN_PREFIX = "milsed-run-"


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
    chosen = _chosen_recipe(recipe, settings, seed, embedder)
    muda_copies.require(copy.kind for copy in muda_copies_of(chosen.copies))
    with claimed_model_folder(output, overwrite):
        dataset = _dataset(audio, labels, columns, events, events_audio).listened(listened)
        if dataset.added and chosen.remix is None:  # the papers' rules are for their own labels
            chosen = load_recipe(chosen, {"planned": ["decision.edge_threshold", "decision.gap"]})
        options = {"channel": channel or None, "cache": cache, "scheduler": scheduler}
        _resume_or_start(dataset, chosen, output, embedder, minutes, overwrite, options)
    model = load_model(output)
    summarise(model, dataset)
    return model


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


def _resume_or_start(
    dataset: Dataset,
    chosen: Recipe,
    output: PathLike,
    embedder: PathLike | None,
    minutes: float | None,
    overwrite: bool,
    options: dict[str, Any],
) -> None:
    # Only the very same run may go on from a checkpoint, so each has a folder of its own.
    source = chosen.features.path if isinstance(chosen.features, schema.OnnxEmbedding) else embedder
    key = digest(
        repr((chosen, options["channel"])), dataset.identity(), file_stamp(source) if source else ""
    )
    work = unfinished_folder(output) / f"{RUN_PREFIX}{key}"
    work.mkdir(parents=True, exist_ok=True)
    try:
        if isinstance(chosen.features, schema.OnnxEmbedding):
            shutil.copyfile(_existing(chosen.features.path), work / EMBEDDER_FILE)
        if isinstance(chosen.features, schema.TrainedEmbedding):
            first_minutes = minutes and minutes * EMBEDDER_SHARE
            _first_stage(dataset, chosen.features.recipe, work, embedder, first_minutes, options)
            minutes = minutes if embedder or not minutes else minutes * (1 - EMBEDDER_SHARE)
        _fit_and_save(dataset, chosen, work, output, minutes, overwrite, options)
    except MilsedError:
        if not any(work.rglob("*.npz")):  # there is no progress to go on from
            _discard([work])
        raise
    load_model(output)  # the checkpoints stay unless it opens
    _discard(list(work.parent.glob(f"{RUN_PREFIX}*")))


def _chosen_recipe(
    name: PathLike | Recipe,
    settings: Mapping[str, Any] | None,
    seed: int | None,
    embedder: PathLike | None,
) -> Recipe:
    recipe = load_recipe(
        name, {**(settings or {}), **({} if seed is None else {"training.seed": seed})}
    )
    if not isinstance(recipe.features, schema.TrainedEmbedding):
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


def _existing(path: str) -> str:
    if not Path(path).is_file():
        raise MilsedError(f"the embedding model {path} does not exist")
    return path


def _first_stage(
    dataset: Dataset,
    recipe: Recipe,
    work: Path,
    trained: PathLike | None,
    minutes: float | None,
    options: dict[str, Any],
) -> None:
    if (work / EMBEDDER_FOLDER).exists():
        return
    if trained is None:
        say(f"First stage: {recipe.name}")
        train(dataset, None, work / EMBEDDER_FOLDER, recipe=recipe, minutes=minutes, **options)
        return
    with atomic_folder(work / EMBEDDER_FOLDER) as folder:
        copy_model(Path(trained), folder)


def _fit_and_save(
    dataset: Dataset,
    recipe: Recipe,
    work: Path,
    output: PathLike,
    minutes: float | None,
    overwrite: bool,
    options: dict[str, Any],
) -> None:
    sides = prepare(dataset, recipe, work, **options)
    say(
        f"Training {recipe.name} on {len(sides.training.dataset):,} clips of "
        f"{len(dataset.classes):,} classes, with {len(sides.validation.dataset):,} held out"
    )
    # Keras comes last, so that a mistake in the input is reported before it takes seconds to load.
    from milsed.training.loop import Run
    from milsed.training.saving import save_model

    run = Run(sides, work / "checkpoint.npz", minutes)
    run.onnx_form()  # a network that could not be saved is refused now, not after the last epoch
    is_sound, progress = run.fit(), run.state.progress
    fault = (
        f"the loss turned NaN in epoch {progress.epochs + 1}; try a lower training.learning_rate"
    )
    if not progress.epochs or (not is_sound and (Path(output) / MANIFEST_FILE).exists()):
        raise MilsedError(f"{fault}. No model was written")
    check_destination(output, overwrite)
    facts = {"minutes": minutes, "unreadable": sides.unreadable}
    save_model(run, work, output, options["channel"], facts)
    if not is_sound:
        raise MilsedError(f"{fault}. {output} holds the model of epoch {progress.kept_epoch}")


def _discard(runs: list[Path]) -> None:
    for work in runs:
        shutil.rmtree(work)
    if not any(runs[0].parent.iterdir()):
        runs[0].parent.rmdir()
