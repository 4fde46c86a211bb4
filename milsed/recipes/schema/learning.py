"""How a network is trained: its data, its own labels and its schedule."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from milsed.recipes.schema.base import Chance, Fraction, Section, Seed, Threshold


class Copies(Section):
    """muda's copies of the training clips, made once and cached."""

    pitch: tuple[float, ...] = ()  # semitones
    drc: tuple[
        Literal["radio", "film standard", "film light", "music standard", "music light", "speech"],
        ...,
    ] = ()
    clips: NonNegativeInt | None = None  # copy only this many clips


class Remix(Section):
    """Changes to log-mel features, drawn afresh for each bag."""

    band_shift: NonNegativeFloat = 7  # bands
    band_stretch: Fraction = 0.18
    equaliser: NonNegativeFloat = 9
    low_pass: Chance = 0.05
    mix: Chance = 0.5
    mix_level: NonNegativeFloat = 6  # the most by which the two differ
    move: Chance = 0.6  # the rest keep their pitch, or classes that differ only in it would merge
    equaliser_knots: tuple[PositiveInt, PositiveInt] = (3, 8)
    label_epochs: tuple[NonNegativeInt, ...] = (3, 5, 7)  # the model labels the frames after these
    # The rest need times: those labels, or the user's.
    time_stretch: Fraction = 0.35
    contrast: Fraction = 0  # the most that a pasted event's ranges in dB grow, as a share
    stretch: Chance = 0.5  # repeated and dropped frames are a texture that real sounds lack
    contrast_chance: Chance = 0.5
    splice: Chance = 0.25
    splice_level: NonNegativeFloat = 20
    added_levels: tuple[float, float] = (-10, 5)  # of overlays, and of pastes against their own
    clarity: tuple[PositiveFloat, PositiveFloat] = (4, 1000)  # bounds on a paste over its host
    shortest_excerpt: PositiveInt = 40  # frames
    apart: NonNegativeFloat = 1.5  # score frames that are cleared between events of one class
    timed_odds: PositiveFloat = 4  # of a clip with times, among many without
    pastes: NonNegativeFloat = 4  # events pasted into a bag, on average
    paste_levels: tuple[float, float] | Literal["own"] = (-6, 20)  # over the ambience
    overlay: Chance = 0  # of adding a second stretch of audio, whole
    around_events: Chance = 0  # of a stretch being drawn around an event, with all classes alike
    filled: Chance = 0  # of a bag that is all one event
    silence: Chance = 0  # of a stretch of exact zeros
    tag_weight: NonNegativeFloat = 0.3  # in the loss
    frame_weight: NonNegativeFloat = 3


class Labelling(Section):
    """How the model finds events within what is only known to hold them somewhere."""

    point: PositiveFloat = 0.2  # a point stands for a call from this long before to twice after
    hint: NonNegativeFloat = 1  # at first, the weight of taking what rises for the tags
    rise_power: NonNegativeFloat = 0.3  # evidence is the score times the rise to this power
    peak: Threshold = 0.35  # a call reaches this share of its clip's highest evidence
    edge: Threshold = 0.5  # its core lasts while above this share of its own
    tail: Threshold = 0.3  # and grows while the rise is above this share of the core's
    climb: Threshold = 0.3  # unless the rise climbs again by this share
    masked: Chance = 0.75  # a class that scores best below this share of the rise nearby can't grow
    presumed_loud: NonNegativeInt = 15  # clips' worth of belief that it is not so
    rival: Chance = 0.7  # it needs this share of the score of the clip's likeliest class
    louder: NonNegativeFloat = 4  # what is this much louder at its ends is another sound
    steady: Threshold = 0.4  # a class that scores this between the rises is not made of calls
    extent: Threshold = 0.2  # it lasts while above this share of its clip's highest score
    edge_reach: PositiveInt = 12  # frames that its edges may move, to where the level changes most
    sure: Chance = 0.3  # events are pasted if their class scores this in their clip
    overlap: Chance = 0.2  # and less than this share of them holds another class too


class Training(Section):
    seed: Seed = 0
    split_seed: Seed = 20170612
    validation: Fraction = 0.25
    rejoin: Fraction = 0  # the last share of the epochs, which train on the held-out clips too
    times: bool = False  # use the times among the labels, and not only their tags
    validation_batches: NonNegativeInt = 0  # drawn at random; 0 takes each clip once
    batch: PositiveInt = 32  # windows
    epochs: PositiveInt = 150
    steps: PositiveInt | Literal["auto"] = 512  # per epoch; "auto" follows the amount of data
    streamers: PositiveInt = 1024
    streamer_rate: Annotated[float, Field(ge=1)] = 4
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0
    schedule: Literal["plateau", "cosine"] = "plateau"
    warm_up: Annotated[float, Field(gt=0, lt=1)] = 0.03  # of a cosine run
    least_rate: Fraction = 0.01  # of its peak
    reduction: Fraction = 0.1  # of the rate, on a plateau
    reduce_after: PositiveInt = 10  # epochs
    stop_after: PositiveInt = 30  # epochs
    keep: Literal["loss", "f1", "last"] = "loss"  # which epoch's weights
    targets: Literal["clip", "frames"] = "clip"  # "frames": each inherits its clip's tags
    balance: Literal["none", "weights", "resample"] = "none"
    precision: Literal["auto", "float32", "mixed_float16", "mixed_bfloat16"] = "auto"
    longest: PositiveFloat = 300  # a bag is one batch, so its length is limited by memory


class Continuing(Section):
    """How a run goes on from a trained model."""

    steps_share: PositiveFloat = 0.15  # of the first run's steps
    rate_share: PositiveFloat = 0.02  # and of its learning rate, unless there is a new class
    encoder_share: NonNegativeFloat = 0.2  # with one, the heads have all of it, and the rest this
    memory: NonNegativeFloat = 2  # the weight of its scores, where labels are silent
