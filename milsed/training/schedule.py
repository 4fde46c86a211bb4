"""The learning rate, which epoch to keep, and when to stop."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

from milsed.recipes import schema

STEPS_SHARE = 0.9  # of a time limit; the rest is for the last validation


@dataclass
class Progress:
    """All that a checkpoint needs besides arrays."""

    history: list[dict[str, float]] = field(default_factory=list)
    best: float = math.inf
    kept_epoch: int = 0
    reductions: int = 0
    reduced_at: int = 0
    seconds: float = 0.0
    has_rejoined: bool = False  # the held-out clips are being trained on
    # As fitted to them before that: the model's, and with a backbone the two-stage form's.
    rules: list[dict[str, Any]] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return len(self.history)

    @property
    def steps(self) -> int:
        return int(sum(row["steps"] for row in self.history))


class Schedule:
    """With a time limit, a cosine run shortens each epoch, and so still ends at a low rate."""

    def __init__(
        self, settings: schema.Training, progress: Progress, minutes: float | None
    ) -> None:
        assert isinstance(settings.steps, int)
        self.settings, self.progress, self.steps = settings, progress, settings.steps
        self._limit = math.inf if minutes is None else 60 * minutes
        self._start = time.monotonic() - progress.seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def is_out_of_time(self) -> bool:
        return self.elapsed >= self._limit

    @property
    def is_finished(self) -> bool:
        settings, progress = self.settings, self.progress
        stale = progress.epochs - self._improved_at
        return (
            progress.epochs >= settings.epochs
            or (settings.schedule == "plateau" and stale >= settings.stop_after)
            or (progress.epochs > 0 and self.elapsed >= STEPS_SHARE * self._limit)
        )

    @property
    def _improved_at(self) -> int:
        """A plateau is one of the validation loss, even where F1 chooses the epoch to keep."""
        rows = enumerate(self.progress.history, 1)
        losses = {n: row["validation_loss"] for n, row in rows if row["validation_loss"] < math.inf}
        if self.settings.keep != "f1" or not losses or self.progress.has_rejoined:
            return self.progress.kept_epoch
        return min(losses, key=losses.__getitem__)

    def share_of_epoch(self, step: int) -> float:
        """How far through this epoch the run is, by steps or by time; 1 ends it."""
        by_time = self.elapsed / (STEPS_SHARE * self._limit)
        if self.settings.schedule == "cosine":
            by_time = by_time * self.settings.epochs - self.progress.epochs
        return min(1.0, max(step / self.steps, by_time))

    def steps_left(self, step: int) -> int:
        """Those of the recipe, or as many as the time limit leaves at the pace so far."""
        planned = (self.settings.epochs - self.progress.epochs) * self.steps - step
        by_time = (STEPS_SHARE * self._limit / max(self.elapsed, 1e-9) - 1) * (
            self.progress.steps + step
        )
        return round(max(0, min(planned, by_time)))

    def learning_rate(self, step: int) -> float:
        peak = self.settings.learning_rate
        if self.settings.schedule == "plateau":
            return peak * self.settings.reduction**self.progress.reductions
        done = (self.progress.epochs + self.share_of_epoch(step)) / self.settings.epochs
        share = min(done / self.settings.warm_up, (1 + math.cos(math.pi * done)) / 2)
        return peak * (self.settings.least_rate + (1 - self.settings.least_rate) * share)

    def end_epoch(self, row: dict[str, float]) -> bool:
        """Record an epoch, and say whether it is the one to keep so far."""
        progress = self.progress
        progress.history.append(row)
        progress.seconds = self.elapsed
        costs = {"loss": row["validation_loss"], "f1": -row["validation_f1"], "last": math.nan}
        cost = costs[self.settings.keep]
        if self.settings.keep == "f1" and not cost:
            cost = row["validation_loss"]  # while no tag is found yet, the loss still tells
        if cost < progress.best:
            progress.best, progress.kept_epoch = cost, progress.epochs
        elif math.isnan(cost) and (progress.best == math.inf or progress.has_rejoined):
            progress.kept_epoch = progress.epochs  # there is nothing to compare
        waited = progress.epochs - max(self._improved_at, progress.reduced_at)
        if waited >= self.settings.reduce_after:
            progress.reductions, progress.reduced_at = progress.reductions + 1, progress.epochs
        return progress.kept_epoch == progress.epochs
