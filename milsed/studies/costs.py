"""The time and the disk that runs will take, from short trials on this machine."""

import io
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.parallel import core_count, parallel_map
from milsed.core.progress import say
from milsed.data import Dataset
from milsed.data.augment import muda_copies
from milsed.data.augment.copies import muda_copies_of
from milsed.data.cache import FeatureCache
from milsed.data.entries import Entries
from milsed.data.shard_maker import ShardMaker
from milsed.data.splits import split
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.models import Model
from milsed.planning import make_plan
from milsed.recipes import Recipe, load_recipe
from milsed.studies.study import Study
from milsed.training.sampling import plan_draws
from milsed.training.trainer import train

TRIAL_STEPS = 6
TRIAL_CLIPS = 16
TIMED_CLIPS_PER_CORE = 4
FORWARD_SHARE = 1 / 3  # of a step's arithmetic; validation does no more
SCORINGS = 3  # of a model on the test clips: for its record, its table and an ensemble
BYTES_PER_VALUE = np.dtype(np.float16).itemsize
Work = Sequence[tuple[Study, Sequence[Recipe]]]


@dataclass(frozen=True)
class Cost:
    what: str
    seconds: float
    bytes: float
    folder: Path  # where those go


class Trial(NamedTuple):
    model: Model
    window_seconds: float  # of training
    clip_seconds: float  # of detection
    other_seconds: float  # of building, compiling and saving


def estimate(work: Work) -> list[Cost]:
    """What is left of each study's recipes. A run counts in full, as if it never stopped early."""
    left = {
        study.key(recipe): (study, recipe)
        for study, recipes in work
        for recipe in study.unfinished(recipes)
    }.values()
    muda_copies.require(copy.kind for _, recipe in left for copy in muda_copies_of(recipe.copies))
    say(f"Timing a few steps and features for {len(left)} unfinished runs")
    with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        meter = _Meter(Path(scratch))
        return [cost for study, recipe in left for cost in meter.costs(study, recipe)]


def describe(costs: Sequence[Cost]) -> str:
    alike = {cost.what: [c for c in costs if c.what == cost.what] for cost in costs}
    groups = {f"{what}, {len(g)} times" if g[1:] else what: g for what, g in alike.items()}
    rows = [
        (what, sum(cost.seconds for cost in group), sum(cost.bytes for cost in group))
        for what, group in [*groups.items(), ("In all", costs)]
    ]
    width = max(len(what) for what, _, _ in rows)
    lines = [f"{what:{width}} {_duration(s):>11} {size / 1e9:7.2f} GB" for what, s, size in rows]
    return "\n".join([*lines, "That is on this machine as busy as it is, if no run stops early."])


def check_disk(costs: Sequence[Cost]) -> None:
    """Folders on one disk share its room."""
    places = [next(p for p in (c.folder, *c.folder.parents) if p.exists()) for c in costs]
    for place in dict.fromkeys(places):
        is_there = [other.stat().st_dev == place.stat().st_dev for other in places]
        needed = np.dot([cost.bytes for cost in costs], is_there)
        if needed > (free := shutil.disk_usage(place).free):
            raise MilsedError(
                f"this needs about {needed / 1e9:.1f} GB on the disk of {place}, where "
                f"{free / 1e9:.1f} GB are free; make room, or use another with --cache or -o"
            )


def _duration(seconds: float) -> str:
    if seconds >= 2 * 86400:
        return f"{seconds / 86400:.1f} days"
    return f"{seconds / 3600:.1f} hours" if seconds >= 5400 else f"{seconds / 60:.1f} min"


class _Meter:
    """Runs with one network share a trial, and features count for the first that needs them."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._trials: dict[str, Trial] = {}
        self._counted: dict[Path, np.ndarray] = {}

    def costs(self, study: Study, recipe: Recipe) -> Iterable[Cost]:
        clips = study.corpus.train if recipe.training.times else study.corpus.train.tags_only()
        recipe = make_plan(clips, recipe).recipe
        settings, trial = recipe.training, self._trial(clips, recipe)
        assert isinstance(settings.steps, int)
        training, held = split(clips, settings.validation, settings.split_seed)
        framing = Framing(recipe, make_extractor(recipe, trial.model.folder))
        # The real first stage will give other embeddings than the trial's, so none is cached yet.
        root = self._scratch / "empty" if recipe.first_stage else study.cache
        cache = FeatureCache(framing, longest=settings.longest, cache=root)
        maker = ShardMaker(self._scratch, framing, None, settings.longest, frozenset(), "")
        missing = [
            self._missing(cache, entries)
            for entries in (Entries.of(clips.paths), plan_draws(training, recipe)[0])
        ]
        if count := sum(map(len, missing)):
            seconds, size = np.sum([_extraction(maker, entries) for entries in missing], axis=0)
            yield Cost(f"{recipe.name}: features of {count:,} clips", seconds, size, study.cache)

        windows = settings.steps * settings.batch + FORWARD_SHARE * len(held)
        scored = SCORINGS * len(study.corpus.parts[study.part].sources)
        seconds = settings.epochs * windows * trial.window_seconds + scored * trial.clip_seconds
        size = sum(path.stat().st_size for path in trial.model.folder.rglob("*"))
        what = f"{recipe.name}: {settings.epochs * settings.steps:,} steps"
        yield Cost(what, seconds + trial.other_seconds, size, study.folder)

    def _missing(self, cache: FeatureCache, entries: Entries) -> Entries:
        keys, counted = cache.keys(entries), self._counted.get(cache.folder, np.empty(0, np.uint64))
        self._counted[cache.folder] = np.union1d(counted, keys)
        return entries.subset((cache.shards.find(keys) < 0) & ~np.isin(keys, counted))

    def _trial(self, clips: Dataset, recipe: Recipe) -> Trial:
        key = repr((recipe.features, recipe.encoder, recipe.remix, recipe.training.batch))
        if key not in self._trials:
            stage = recipe.first_stage
            embedder = self._trial(clips, stage).model.folder if stage else None
            folder = self._scratch / f"trial{len(self._trials)}"
            self._trials[key] = _try_out(_few(clips), recipe, embedder, folder)
        return self._trials[key]


def _few(clips: Dataset) -> Dataset:
    with_each_class = clips.tags.argmax(axis=0).tolist()
    return clips.subset({*with_each_class, *_spread(len(clips), TRIAL_CLIPS)})


def _spread(total: int, most: int) -> list[int]:
    return np.linspace(0, total - 1, min(total, most), dtype=int).tolist()


def _try_out(clips: Dataset, recipe: Recipe, embedder: Path | None, folder: Path) -> Trial:
    briefly = {"epochs": 1, "steps": TRIAL_STEPS, "balance": "none"}
    recipe = load_recipe(recipe, {"training": briefly, "copies.clips": 0})
    start = time.perf_counter()
    model = train(clips, None, folder, recipe=recipe, embedder=embedder, cache=folder.parent)
    whole, window = time.perf_counter() - start, 1 / model.history["windows_per_second"].iloc[0]
    model.detect(clips.paths[0])  # the first call also opens the network
    start = time.perf_counter()
    model.detect(clips.sources)
    clip = (time.perf_counter() - start) / len(clips)
    return Trial(model, window, clip, max(0, whole - TRIAL_STEPS * recipe.training.batch * window))


def _extraction(maker: ShardMaker, entries: Entries) -> np.ndarray:
    """The seconds and bytes of all these, from a few of each kind of copy, made on all cores."""
    total, kinds = np.zeros(2), np.array([copy.kind for copy in entries.copies])[entries.versions]
    for kind in np.unique(kinds):
        alike = entries.subset(kinds == kind)
        jobs = [[(n, alike[n])] for n in _spread(len(alike), TIMED_CLIPS_PER_CORE * core_count())]
        maker(jobs[0])  # the first also imports what it needs
        start = time.perf_counter()
        frames = sum(places["frames"].sum() for places, _ in parallel_map(maker, jobs))
        size = int(frames) * maker.framing.extractor.width * BYTES_PER_VALUE
        total += np.array([time.perf_counter() - start, size]) * len(alike) / len(jobs)
    return total
