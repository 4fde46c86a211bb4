"""Many training runs on one corpus. Finished ones are skipped, and a failure stops no other."""

import json
import traceback
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from milsed.core.errors import MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import say, some
from milsed.core.scores import Scores
from milsed.core.storage import PathLike, digest, write_json
from milsed.data.augment import muda_copies
from milsed.data.augment.copies import muda_copies_of
from milsed.data.cache import cache_folder
from milsed.detection.results import Detections
from milsed.labels import Labels
from milsed.metrics.counts import Counts
from milsed.metrics.evaluation import Evaluation, evaluate
from milsed.models import Detector, Model, load_model
from milsed.recipes import Recipe, load_recipe, schema
from milsed.studies.corpus import Corpus
from milsed.training.preparation import prepare
from milsed.training.trainer import train

RESULT_FILE = "result.json"
LEVEL_SHARE = 0.1  # of a run's epochs: if these last ones bring no gain, it has levelled off


@dataclass(frozen=True)
class Budget:
    """What to cut from a recipe. None leaves a setting as it is published.

    Attributes
    ----------
    steps, light_steps
        Per epoch; the second is for networks without convolutions, which cost far less.
    width
        Of the convolutional networks.
    copied_clips
        How many clips get muda's copies.
    """

    epochs: int | None = None
    steps: int | None = None
    light_steps: int | None = None
    width: float | None = None
    copied_clips: int | None = None

    def apply(self, recipe: Recipe) -> Recipe:
        if self == Budget():
            return recipe
        is_light = isinstance(recipe.encoder, schema.InstanceDnn)
        settings: dict[str, Any] = {
            "training.validation_batches": 0,
            "training.epochs": self.epochs,
            "training.steps": (is_light and self.light_steps) or self.steps,
            "encoder.width": None if is_light else self.width,
            "copies.clips": self.copied_clips if muda_copies_of(recipe.copies) else None,
        }
        if isinstance(recipe.features, schema.TrainedEmbedding):
            settings["features.recipe"] = self.apply(recipe.features.recipe).model_dump()
        return load_recipe(recipe, {key: v for key, v in settings.items() if v is not None})

    @property
    def cuts(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        cuts = [f"{key} {value:g}" for key, value in self.cuts.items()]
        return ", ".join(cuts).replace("_", " ") or "as published"


@dataclass(frozen=True)
class Run:
    """A finished run. `result` is its record: recipe, seed, versions, budget and figures."""

    folder: Path
    result: dict[str, Any]

    @property
    def model(self) -> Model:
        return load_model(self.folder / "model")

    @property
    def was_improving(self) -> bool:
        training = self.result["recipe"]["training"]
        is_late = self.result["kept_epoch"] > (1 - LEVEL_SHARE) * training["epochs"]
        return bool(is_late and training["keep"] != "last")


@dataclass(frozen=True)
class Scored:
    """Tags are held to the weak reference, and events to the strong one."""

    scores: dict[str, Scores]
    detections: Detections
    tags: Evaluation
    events: Evaluation

    @property
    def counts(self) -> dict[str, Counts]:
        return self.events.counts | {"tagging": self.tags.counts["tagging"]}


class Study:
    """Runs are kept in ``folder/runs``, named for their recipe and data, so scripts share them.

    Attributes
    ----------
    failures
        For each run that failed, a line that says why.
    """

    def __init__(
        self,
        corpus: Corpus,
        folder: PathLike,
        budget: Budget | None = None,
        *,
        part: str = "test",
        cache: PathLike | None = None,
        scheduler: str | None = None,
    ) -> None:
        if part not in corpus.parts:
            raise MilsedError(f"{corpus.name} has no {part} set: only {', '.join(corpus.parts)}")
        self.corpus, self.folder, self.part = corpus, Path(folder).absolute(), part
        self.budget, self.cache, self.scheduler = budget or Budget(), cache_folder(cache), scheduler
        self.failures: list[str] = []
        self._data = corpus.train.identity()

    def on(self, corpus: Corpus) -> Study:
        """The same study on other data."""
        options: dict[str, Any] = {"cache": self.cache, "scheduler": self.scheduler}
        return Study(corpus, self.folder, self.budget, part=self.part, **options)

    def within(self, budget: Budget) -> Study:
        """The same study, with `budget` for whatever its own leaves open."""
        study = self.on(self.corpus)
        study.budget = replace(budget, **self.budget.cuts)
        return study

    def unfinished(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        """Those that are still to run, within the budget, after the first stages that they need."""
        return [recipe for batch in self._batches(recipes) for recipe in self._left(batch)]

    def try_runs(self, recipes: Iterable[Recipe]) -> list[Run | None]:
        """Train and score each recipe within the budget. None stands for a run that failed."""
        stages, wanted = self._batches(recipes)
        for batch in (stages, wanted):
            left = self._left(batch)
            muda_copies.require(copy.kind for r in left for copy in muda_copies_of(r.copies))
            for recipe in left if self.scheduler else ():  # or each run would make them alone
                if not recipe.first_stage:
                    self._share_features(recipe)
            for _ in parallel_map(
                self._run, left, scheduler=self.scheduler, trains=True, if_lost=self._note_failure
            ):
                pass  # each run leaves its result in its folder
        return [self._finished(recipe) for recipe in wanted]

    def runs(self, recipes: Iterable[Recipe]) -> list[Run]:
        """As `try_runs`, where all are needed: it raises once the others have finished."""
        runs = self.try_runs(recipes)
        if None in runs:
            raise MilsedError(f"some runs failed: {some(self.failures, 3)}")
        return [run for run in runs if run]

    def score(self, detector: Detector, part: str | None = None) -> Scored:
        clips = self.corpus.parts[part or self.part]
        found, scores = detector.detect_with_scores(clips.sources)
        tags = evaluate(clips.tags, Labels(found.labels.tags))
        return Scored(scores, found, tags, evaluate(clips.events, found))

    def _batches(self, recipes: Iterable[Recipe]) -> tuple[list[Recipe], list[Recipe]]:
        """A first stage is a run of its own, so that all who read its embeddings share it."""
        wanted = [self.budget.apply(recipe) for recipe in recipes]
        return [stage for recipe in wanted if (stage := recipe.first_stage)], wanted

    def _left(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        return list({self.key(r): r for r in recipes if self._finished(r) is None}.values())

    def _note_failure(self, recipe: Recipe, error: BaseException) -> None:
        if not isinstance(error, MilsedError | OSError):
            say("".join(traceback.format_exception(error)))
        self.failures.append(f"{recipe.name}, seed {recipe.training.seed}: {error}")
        say(f"Failed: {self.failures[-1]}")

    def _share_features(self, recipe: Recipe) -> None:
        try:
            prepare(self.corpus.train, recipe, cache=self.cache, scheduler=self.scheduler)
        except MilsedError:
            return  # the run itself meets the same error, and reports it

    def key(self, recipe: Recipe) -> str:
        return digest(self._data, recipe.model_dump_json(exclude={"name"}))[:12]

    def _folder(self, recipe: Recipe) -> Path:
        runs, key = self.folder / "runs", self.key(recipe)
        fresh = runs / f"{recipe.name}-seed{recipe.training.seed}-{key}"
        return min(runs.glob(f"*-{key}"), default=fresh)

    def _finished(self, recipe: Recipe) -> Run | None:
        path = self._folder(recipe) / f"{self.part}-{RESULT_FILE}"
        return Run(path.parent, json.loads(path.read_bytes())) if path.exists() else None

    def _run(self, recipe: Recipe) -> None:
        folder, stage = self._folder(recipe), recipe.first_stage
        if not (folder / "model").exists():
            embedder = self._folder(stage) / "model" if stage else None
            train(
                self.corpus.train,
                None,
                folder / "model",
                recipe=recipe,
                embedder=embedder,
                cache=self.cache,
            )
        model = load_model(folder / "model")
        scored, held = self.score(model), model.validation.figures()
        present = self.corpus.parts[self.part].tags.named_as(scored.scores)
        ranked = evaluate(present, present, scores=scored.scores)
        empty = [name for name, tags in scored.events.reference.tags.items() if not tags]
        result = {
            "recipe": model.recipe.model_dump(mode="json"),
            "seed": recipe.training.seed,
            "budget": asdict(self.budget),
            "data": f"{self.corpus.name}, {self.part}",
            **model.manifest.provenance,
            "average_precision": ranked["average_precision"],
            "false_on_empty": [
                sum(bool(scored.events.estimate.tags[n]) for n in empty),
                len(empty),
            ],
            "figures": {
                "validation_micro_f1": held["f1"],
                "validation_macro_f1": held["macro"]["f1"],
                "tag_f1": scored.tags["tagging.f1"],
                "segment_f1": scored.events["segment.f1"],
                "error_rate": scored.events["segment.error_rate"],
                "event_f1": scored.events["event.f1"],
            },
        }
        write_json(folder / f"{self.part}-{RESULT_FILE}", result)
