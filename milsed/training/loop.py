"""Epochs of steps, each followed by validation and a checkpoint."""

import math
import time
from itertools import takewhile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from milsed.detection.events import EventDecoder
from milsed.detection.scores import Scores
from milsed.metrics.counts import f1_score
from milsed.models.validation import Validation
from milsed.networks.backend import keras, ops, precision
from milsed.networks.build import build_network
from milsed.networks.seeding import reseed
from milsed.progress import progress_bar, say
from milsed.training.bags import prefetched
from milsed.training.checkpoint import Checkpoint
from milsed.training.learner import Learner
from milsed.training.muon import Muon
from milsed.training.preparation import Prepared
from milsed.training.sampling import class_weights
from milsed.training.schedule import Schedule


class Run:
    """One training run, which goes on from `checkpoint` if that exists."""

    def __init__(self, prepared: Prepared, checkpoint: Path, minutes: float | None) -> None:
        self.training, self.held, self.recipe = (
            prepared.training,
            prepared.validation,
            prepared.recipe,
        )
        self.path, self.state = checkpoint, Checkpoint.read(checkpoint)
        settings, dataset = self.recipe.training, self.training.dataset
        with precision(settings.precision):
            self.network = build_network(self.recipe, self.training.framing, len(dataset.classes))
            reseed(self.network, settings.seed)
            self.learner = Learner(self.network, class_weights(dataset.tags, settings))
            options = {"weight_decay": settings.weight_decay or None}
            head = self.network.get_layer("scores").weights
            self.learner.compile(
                Muon(settings.learning_rate, head=head, **options)
                if settings.optimizer == "muon"
                else keras.optimizers.Adam(settings.learning_rate, **options)
            )
        self.learner.optimizer.build(self.learner.trainable_variables)
        self._variables = [*self.learner.variables, *self.learner.optimizer.variables]
        if self.state.variables:
            say(f"Continuing after epoch {self.state.progress.epochs}")
            for variable, value in zip(self._variables, self.state.variables, strict=True):
                variable.assign(value)
        self.schedule = Schedule(settings, self.state.progress, minutes)

    def fit(self) -> bool:
        """Train, and leave the kept weights in the network. False: the loss turned NaN."""
        progress, steps, is_sound = self.state.progress, self.schedule.steps, True
        total, done = self.recipe.training.epochs * steps, progress.epochs * steps
        # NumPy's threads would fight the network's for the cores.
        with (
            progress_bar("Training", total, "step", done=done) as bar,
            threadpool_limits(1, "blas"),
        ):
            while is_sound and not self.schedule.is_finished:
                is_sound = self._epoch(bar)
        if self.state.kept:
            self.network.set_weights(self.state.kept)
        return is_sound

    def _epoch(self, bar: tqdm) -> bool:
        state, schedule = self.state, self.schedule
        if self.recipe.remix and state.progress.epochs in self.recipe.remix.label_epochs:
            self._label_frames()
        row = {"epoch": state.progress.epochs + 1, **self._steps(bar)}
        weights = self.network.get_weights()
        if not (math.isfinite(row["loss"]) and all(np.isfinite(w).all() for w in weights)):
            return False
        validation, figures = self._validate()
        if not np.isfinite(validation.scores).all():
            return False
        if schedule.end_epoch(row | figures | {"seconds": round(schedule.elapsed, 1)}):
            state.kept, state.validation = weights, validation
        state.variables = [ops.convert_to_numpy(variable) for variable in self._variables]
        state.write(self.path)
        shown = f"loss {row['loss']:.4f}"
        if len(validation.names):
            shown += ", validation loss {validation_loss:.4f}, tag F1 {validation_f1:.3f}".format(
                **figures
            )
        say(f"Epoch {row['epoch']} of {self.recipe.training.epochs}: {shown}")
        return True

    def _steps(self, bar: tqdm) -> dict[str, float]:
        schedule, epochs = self.schedule, self.state.progress.epochs
        losses, windows, ends, rate = [], [], [], math.nan
        for step, batch in enumerate(
            prefetched(self.training.epoch(epochs, schedule.steps, self.state.labels))
        ):
            if schedule.learning_rate(step) != rate:
                self.learner.optimizer.learning_rate = rate = schedule.learning_rate(step)
            self.learner.reset_metrics()
            losses.append(float(self.learner.train_on_batch(batch, return_dict=True)["loss"]))
            windows.append(len(batch["features"]))
            ends.append(time.perf_counter())
            share = schedule.share_of_epoch(step + 1)
            bar.update(round((epochs + share) * schedule.steps) - bar.n)
            if share >= 1 or not math.isfinite(losses[-1]):
                break
        # The first step of a run also compiles the network, so it is left out of the speed.
        speed = sum(windows[1:]) / (ends[-1] - ends[0]) if len(ends) > 1 else math.nan
        return {
            "steps": len(losses),
            "learning_rate": rate,
            "loss": float(np.mean(losses)),
            "windows_per_second": round(speed, 1),
        }

    def _label_frames(self) -> None:
        predictions = self.learner.predictions(self.training.each_once())
        in_time = takewhile(lambda _: not self.schedule.is_out_of_time, predictions)
        labels = self.training.frame_labels(prediction.scores for prediction in in_time)
        if len(labels.backgrounds) == len(self.training.features):
            self.state.labels = labels

    def _validate(self) -> tuple[Validation, dict[str, float]]:
        held, settings, classes = self.held, self.recipe.training, self.held.dataset.classes
        resolution, decision = held.framing.resolution, self.recipe.decision
        losses, tag_scores = [], []
        for scores, pooled, loss in self.learner.predictions(held.each_once()):
            decoder = EventDecoder(decision, np.full(len(classes), decision.threshold), resolution)
            edges = np.arange(len(scores) + 1) * resolution
            decoder.push(Scores(scores, edges, pooled, classes), is_last=True)
            losses.append(loss)
            tag_scores.append(decoder.tag_scores)
            if self.schedule.is_out_of_time and len(losses) >= settings.batch:
                break
        count = len(losses)
        truth, found = held.tags[:count], np.reshape(tag_scores, (count, len(classes)))
        tags, names = found >= decision.threshold, np.array(held.dataset.names[:count], str)
        validation = Validation(names, np.array(classes), truth, found, tags)
        if not count or count < len(held.features):
            return validation, {"validation_loss": math.nan, "validation_f1": math.nan}
        # A clip's loss is the same each time that it is drawn, so the draws only weigh it.
        rng = np.random.default_rng([settings.seed, self.state.progress.epochs, 1])
        size = settings.validation_batches * settings.batch
        drawn = rng.integers(count, size=size) if size else slice(None)
        return validation, {
            "validation_loss": float(np.array(losses)[drawn].mean()) + self.learner.penalty(),
            "validation_f1": float(f1_score((truth & tags).sum(), truth.sum(), tags.sum())),
        }
