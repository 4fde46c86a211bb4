"""One run of `train`: its working folder, its stages, and the model that it leaves."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from milsed.core.errors import MilsedError
from milsed.core.progress import say
from milsed.core.storage import PathLike, atomic_folder, digest, file_stamp
from milsed.data import Dataset
from milsed.data.cache import cache_folder
from milsed.features import EMBEDDER_FOLDER
from milsed.features.embeddings import store_backbone
from milsed.models import Model, load_model
from milsed.models.folder import (
    MANIFEST_FILE,
    check_destination,
    claimed_model_folder,
    copy_model,
    unfinished_folder,
)
from milsed.recipes import Recipe, schema
from milsed.training.preparation import SplitExamples, prepare

if TYPE_CHECKING:
    from milsed.backbones import Backbone

EMBEDDER_SHARE = 0.75  # of a time limit
RUN_PREFIX = "milsed-run-"


@dataclass(frozen=True)
class Job:
    """`milsed.train` says what these are. The `parent` is the model to go on from."""

    dataset: Dataset
    recipe: Recipe
    output: PathLike
    minutes: float | None = None
    overwrite: bool = False
    channel: int | None = None
    cache: PathLike | None = None
    scheduler: str | None = None
    embedder: PathLike | None = None
    parent: Model | None = None
    backbone: Backbone | None = None
    unlabelled: Mapping[str, str] = field(default_factory=dict)

    @property
    def work(self) -> Path:
        """Only the very same run may go on from a checkpoint, so each has a folder of its own."""
        key = digest(
            repr((self.recipe, self.channel)),
            self.dataset.identity(),
            *map(file_stamp, filter(None, [self.embedder, *self.unlabelled.values()])),
            self.parent.identity() if self.parent else "",
            self.backbone.identity if self.backbone else "",
        )
        return unfinished_folder(self.output) / f"{RUN_PREFIX}{key}"

    def resume_or_start(self) -> None:
        work, minutes = self.work, self.minutes
        work.mkdir(parents=True, exist_ok=True)
        try:
            if isinstance(self.recipe.features, schema.TrainedEmbedding):
                self._first_stage(self.recipe.features.recipe, work / EMBEDDER_FOLDER)
                minutes = (
                    minutes if self.embedder or not minutes else minutes * (1 - EMBEDDER_SHARE)
                )
            self._fit_and_save(self._prepared(work), work, minutes)
        except MilsedError:
            if not any(work.rglob("*.npz")):  # there is no progress to go on from
                _discard([work])
            raise
        load_model(self.output)  # the checkpoints stay unless it opens
        _discard(list(work.parent.glob(f"{RUN_PREFIX}*")))

    def _first_stage(self, recipe: Recipe, folder: Path) -> None:
        if folder.exists():
            return
        if self.embedder is not None:
            with atomic_folder(folder) as draft:
                copy_model(Path(self.embedder), draft)
            return
        say(f"First stage: {recipe.name}")
        minutes = self.minutes and self.minutes * EMBEDDER_SHARE
        with claimed_model_folder(folder, False):
            replace(self, recipe=recipe, output=folder, minutes=minutes).resume_or_start()

    def _prepared(self, work: Path) -> SplitExamples:
        recipe, options = self.recipe, dict[str, Any](parent=self.parent)
        if self.backbone and isinstance(recipe.features, schema.BackboneFeatures):
            recipe = store_backbone(self.backbone, recipe, work)
        elif self.backbone:
            from milsed.training.teaching import Teacher

            place = cache_folder(self.cache), self.channel
            options["teacher"] = Teacher.of(
                self.backbone, self.dataset, self.unlabelled, recipe, *place
            )
        options |= {"channel": self.channel, "cache": self.cache, "scheduler": self.scheduler}
        return prepare(self.dataset, recipe, work, **options)

    def _fit_and_save(self, sides: SplitExamples, work: Path, minutes: float | None) -> None:
        clips = sides.training.dataset
        say(
            f"Training {self.recipe.name} on {len(clips):,} clips of {len(clips.classes):,} "
            f"classes, with {len(sides.validation.dataset):,} held out"
        )
        # Keras takes seconds to load, so any mistake in the input is reported first.
        from milsed.training.loop import Run
        from milsed.training.saving import save_model

        run = Run(sides, work / "checkpoint.npz", minutes)
        if self.parent is None:
            run.onnx_form()  # a network that could not be saved is refused now, not at the end
        is_sound, progress = run.fit(), run.state.progress
        fault = f"the loss turned NaN in epoch {progress.epochs + 1}"
        fault += "; try a lower training.learning_rate"
        if not progress.epochs or (not is_sound and (Path(self.output) / MANIFEST_FILE).exists()):
            raise MilsedError(f"{fault}. No model was written")
        check_destination(self.output, self.overwrite)
        save_model(run, work, self.output, self.channel, minutes)
        if not is_sound:
            raise MilsedError(
                f"{fault}. {self.output} holds the model of epoch {progress.kept_epoch}"
            )


def _discard(runs: list[Path]) -> None:
    for work in runs:
        shutil.rmtree(work)
    if not any(runs[0].parent.iterdir()):
        runs[0].parent.rmdir()
