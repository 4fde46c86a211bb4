"""Epochs of steps, each followed by validation and a checkpoint."""

import math
import time
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from milsed.core.processes import Processes
from milsed.core.progress import progress_bar, say
from milsed.metrics.counts import f1_score
from milsed.models.validation import FEWEST_TO_JUDGE, Validation
from milsed.networks.backend import has_gpu, ops
from milsed.networks.conversion import converted
from milsed.recipes.schema import Decision
from milsed.training.assembly import assemble
from milsed.training.batching import prefetched
from milsed.training.checkpoint import Checkpoint
from milsed.training.decision_fit import MOST_PIECES, fit_decision, for_two_stages
from milsed.training.examples import Examples, Piece
from milsed.training.feeding import epoch_batches, feeders
from milsed.training.frame_labels import FrameLabels, ModelLabels
from milsed.training.held_out import HeldOut, Scored
from milsed.training.preparation import SplitExamples
from milsed.training.schedule import Schedule
from milsed.training.self_labelling import label_events
from milsed.training.stepping import stepper_of

STEPS_AHEAD = 2  # of the latest one whose loss has been waited for
SHOWN = {
    "validation_loss": "validation loss {:.4f}",
    "validation_f1": "tag F1 {:.3f}",
    "validation_event_f1": "event F1 {:.3f}",
}


class Run:
    """One training run, which goes on from `checkpoint` if that exists."""

    def __init__(self, sides: SplitExamples, checkpoint: Path, minutes: float | None) -> None:
        self.sides, self.held, self.recipe = sides, sides.validation, sides.recipe
        self.path, self.state = checkpoint, Checkpoint.read(checkpoint)
        self.network, self.learner = assemble(sides.training, sides.parent)
        self._variables = [*self.learner.variables, *self.learner.optimizer.variables]
        if self.state.variables:
            say(f"Continuing after epoch {self.state.progress.epochs}")
            for variable, value in zip(self._variables, self.state.variables, strict=True):
                variable.assign(value)
        self._stepper = stepper_of(self.learner)
        self.schedule = Schedule(self.recipe.training, self.state.progress, minutes)

    @property
    def training(self) -> Examples:
        whole = self.sides.whole
        return whole if whole and self.state.progress.has_rejoined else self.sides.training

    def rule(self, *, two_stage: bool = False) -> tuple[Decision, np.ndarray]:
        """The decision and each class's threshold: as fitted, or else as planned or inherited."""
        if rules := self.state.progress.rules:
            rule = rules[two_stage]
            return Decision.model_validate(rule["decision"]), np.array(rule["thresholds"])
        parent, decision = self.sides.parent, self.recipe.decision
        inherits = parent is not None and decision.threshold == parent.decision.threshold
        earlier = parent.manifest.thresholds if parent and inherits else {}
        classes = self.held.dataset.classes
        return decision, np.array([earlier.get(label, decision.threshold) for label in classes])

    def onnx_form(self) -> bytes:
        """Raises if it does not agree with the network as that is now."""
        examples = self.training
        return converted(self.network, self.recipe, examples.framing, examples.features[0])

    def fit(self) -> bool:
        """Train, and leave the kept weights in the network. False: the loss turned NaN."""
        progress, steps, is_sound = self.state.progress, self.schedule.steps, True
        total, done = self.recipe.training.epochs * steps, progress.steps
        # NumPy's threads would fight the network's for the cores.
        with (
            progress_bar("Training", total, "step", done=done) as bar,
            threadpool_limits(1, "blas"),
            feeders(has_gpu()) as processes,
        ):
            while is_sound and not self.schedule.is_finished:
                is_sound = self._epoch(bar, processes)
        if self.state.kept:
            self.network.set_weights(self.state.kept)
            if not progress.has_rejoined:
                self._fit_decision()
        return is_sound

    def _epoch(self, bar: tqdm, processes: Processes | None) -> bool:
        state, schedule = self.state, self.schedule
        self._renew_examples()
        row = {"epoch": state.progress.epochs + 1, **self._steps(bar, processes)}
        weights = self.network.get_weights()
        if not (math.isfinite(row["loss"]) and all(np.isfinite(w).all() for w in weights)):
            return False
        validation, figures = self._validate()
        if not np.isfinite(validation.scores).all():
            return False
        if schedule.end_epoch(row | figures | {"seconds": round(schedule.elapsed, 1)}):
            state.kept = weights
            state.validation = state.validation if state.progress.has_rejoined else validation
        state.variables = [ops.convert_to_numpy(variable) for variable in self._variables]
        state.write(self.path)
        shown = f"loss {row['loss']:.4f}"
        for name, value in figures.items():
            shown += "" if math.isnan(value) else f", {SHOWN[name].format(value)}"
        say(f"Epoch {row['epoch']} of {self.recipe.training.epochs}: {shown}")
        return True

    def _steps(self, bar: tqdm, processes: Processes | None) -> dict[str, float]:
        schedule, stepper = self.schedule, self._stepper
        losses, windows, began = [], [], math.nan
        epochs, labels = self.state.progress.epochs, self.state.labels
        batches = islice(epoch_batches(self.training, epochs, labels, processes), schedule.steps)
        placed = ((stepper.placed(each), np.count_nonzero(each["mask"][:, 0])) for each in batches)
        with stepper.epoch():
            for step, (batch, count) in enumerate(prefetched(placed)):
                rate = schedule.learning_rate(step)
                losses.append(stepper.step(batch, rate))
                windows.append(count)
                is_sound = math.isfinite(losses[max(0, step - STEPS_AHEAD)])
                began = began if step else time.perf_counter()
                share = schedule.share_of_epoch(step + 1)
                bar.total = bar.n + 1 + schedule.steps_left(step + 1)
                bar.update()
                if share >= 1 or not is_sound:
                    break
        loss = float(np.mean([float(each) for each in losses]))
        # The first step of a run also compiles the network, so it is left out of the speed.
        speed = sum(windows[1:]) / (time.perf_counter() - began) if windows[1:] else math.nan
        return {
            "steps": len(losses),
            "learning_rate": rate,
            "loss": loss,
            "windows_per_second": round(speed, 1),
        }

    def _renew_examples(self) -> None:
        """Before some epochs the model labels its clips, and before one the held-out ones join."""
        state, settings, remix = self.state, self.recipe.training, self.recipe.remix
        epochs, whole = state.progress.epochs, self.sides.whole
        is_due = remix is not None and epochs in remix.label_epochs
        if whole and epochs == max(1, round(settings.epochs * (1 - settings.rejoin))):
            self._fit_decision()
            needs_labels = is_due or state.labels is not None
            if not needs_labels or (labels := self._labels(whole)) is not None:
                state.progress.has_rejoined = True
                state.labels = labels if needs_labels else None
                say("The held-out clips now join the training")
        elif is_due:
            state.labels = self._labels(self.training) or state.labels

    def _labels(self, examples: Examples) -> ModelLabels | None:
        def score(pieces: list[Piece]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            predictions = self.learner.predictions(examples.batches_of(pieces))
            return (
                p[:2] for p in takewhile(lambda _: not self.schedule.is_out_of_time, predictions)
            )

        return label_events(examples, score, self.state.labels)

    def _scored(self, examples: Examples, pieces: list[Piece]) -> tuple[HeldOut, list[float]]:
        """With each piece's loss. Once time is up it stops, after a batch's worth at least."""
        scored, losses = [], []
        for piece, found in zip(
            pieces, self.learner.predictions(examples.batches_of(pieces)), strict=True
        ):
            scored.append(Scored(piece, found.scores, found.pooled))
            losses.append(found.loss)
            if self.schedule.is_out_of_time and len(losses) >= self.recipe.training.batch:
                break
        return HeldOut.of(examples, scored), losses

    def _validate(self) -> tuple[Validation, dict[str, float]]:
        settings, progress = self.recipe.training, self.state.progress
        pieces = [] if progress.has_rejoined else self.held.pieces
        held, losses = self._scored(self.held, pieces)
        validation = held.validation(*self.rule())
        figures = dict.fromkeys(list(SHOWN)[: 2 + self.held.dataset.is_timed.any()], math.nan)
        if not losses or len(losses) < len(pieces):
            return validation, figures
        # A clip's loss is the same each time that it is drawn, so the draws only weigh it.
        rng = np.random.default_rng([settings.seed, progress.epochs, 1])
        size = settings.validation_batches * settings.batch
        drawn = rng.integers(len(losses), size=size) if size else slice(None)
        figures["validation_loss"] = float(np.array(losses)[drawn].mean()) + self.learner.penalty()
        truth, tags, events = validation.truth, validation.tags, validation.events.sum(axis=0)
        if truth.sum() >= FEWEST_TO_JUDGE and not truth.all():
            figures["validation_f1"] = float(
                f1_score((truth & tags).sum(), truth.sum(), tags.sum())
            )
        if events[1] >= FEWEST_TO_JUDGE:
            figures["validation_event_f1"] = float(f1_score(*events))
        return validation, figures

    def _fit_decision(self) -> None:
        """Fit what the recipe leaves open, while the held-out clips are still unseen."""
        keys, state, teacher = self.recipe.planned, self.state, self.sides.teacher
        if not (keys or teacher):
            return
        held, _ = self._scored(self.held, self.held.pieces)
        if not (boxed := held.first(MOST_PIECES).boxed()).pieces:
            seen = self.training  # edges show how a user marks, even in clips that were trained on
            is_boxed = seen.dataset.is_timed[seen.clips]
            pieces = [p for p in seen.pieces if is_boxed[p.entry]] if is_boxed.any() else []
            boxed = self._scored(seen, pieces[:MOST_PIECES])[0].boxed()
        found = self._labels(self.held) if "decision.threshold" in keys and held.pieces else None
        labels = FrameLabels(self.held, found) if found else None
        own = fit_decision(held, boxed, labels, self.recipe.decision)
        state.progress.rules, state.validation = [own.rule], own.validation
        if teacher:
            both, start = teacher.second_stage(held), self.recipe.decision
            start = for_two_stages(start, both, labels) if labels else start
            second = fit_decision(both, teacher.second_stage(boxed), labels, start)
            state.progress.rules.append(second.rule)
            state.two_stage = second.validation
