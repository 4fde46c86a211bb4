"""How scores become events, and how that rule is fitted."""

from typing import Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
)

from milsed.recipes.schema.base import Fraction, Section, TagRule, Threshold


class Decision(Section):
    threshold: Threshold = 0.5  # an event must reach this
    edge_threshold: Threshold | None = None  # and extends while above this
    median: NonNegativeFloat = 0
    runs: Literal["one", "many"] = "one"  # events that a run of calls is
    gap: NonNegativeFloat = 0  # events this close are one
    gaps: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # for classes that differ
    dip: Fraction = 0  # where there is no gap, a fall and rise by this share parts two events
    follow: NonNegativeFloat = 0  # for this long after an event, the edge threshold is enough
    interpolate: bool = False  # put edges where the line between two frames crosses
    tags: TagRule = "strong"


class Fitting(Section):
    """How far the decision rule follows the held-out clips."""

    spread: PositiveFloat = 1  # in logits: of the shared threshold around the planned one
    class_spread: PositiveFloat = 0.5  # and of each class's around the shared one
    cost_of_lowering: NonNegativeFloat = 0.08  # in F1 per logit: new recordings fool it more
    least_gain: NonNegativeFloat = 2  # events found, for other edges than the planned ones
    follow_windows: PositiveFloat = 4  # the length of decision.follow, where it is used
    least_class_gain: NonNegativeFloat = 6  # and for a class to have a gap of its own
