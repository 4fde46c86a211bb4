"""Choosing between the small model alone and the two-stage form, by the held-out clips."""

import math
from typing import NamedTuple

import numpy as np

from milsed.metrics.counts import f1_score
from milsed.models.validation import FEWEST_TO_JUDGE, Validation

RESAMPLES = 1000
LUCKY_TAGS = 2  # resampling a few clips understates what chance can do


class Comparison(NamedTuple):
    """Two F1s, of events where the held-out clips have times and else of tags. NaN if too few."""

    figure: str
    small: float
    both: float
    error: float  # how far chance alone may have set them apart

    @classmethod
    def of(cls, small: Validation, both: Validation) -> Comparison:
        """The error comes from resampling clips; or events, which are taken to differ freely."""
        if (events := small.events[:, 1].sum()) >= FEWEST_TO_JUDGE:
            one, two = (float(f1_score(*form.events.sum(axis=0))) for form in (small, both))
            return cls(
                "event F1", one, two, math.sqrt((one * (1 - one) + two * (1 - two)) / events)
            )
        if small.truth.sum() < FEWEST_TO_JUDGE or small.truth.all():
            return cls("tag F1", math.nan, math.nan, math.nan)
        clips = len(small.truth)
        draws = np.random.default_rng(0).multinomial(clips, np.full(clips, 1 / clips), RESAMPLES)
        draws[0] = 1  # the clips as they are
        alone, together = (
            f1_score(*np.sum([form.truth & form.tags, form.truth, form.tags], axis=2) @ draws.T)
            for form in (small, both)
        )
        error = np.std(together - alone) + LUCKY_TAGS / small.truth.sum()
        return cls("tag F1", float(alone[0]), float(together[0]), float(error))

    def favours_both(self, least_gain: float) -> bool:
        return self.both - self.small >= max(least_gain, self.error)

    def __str__(self) -> str:
        if math.isnan(self.small):
            return "Too little is held out to compare the small model with the two-stage form."
        return (
            f"On the held-out clips, the {self.figure} is {self.small:.2f} for the small model "
            f"alone, and {self.both:.2f} with the backbone as a second stage."
        )
