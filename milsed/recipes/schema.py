"""The fields of a recipe. Times are in seconds, and levels in dB, unless a comment says not.

A model folder stores every field, so changing a default here never changes a stored model.
"""

import math
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from milsed.recipes.registry import BUILT_IN_ENCODERS, OWN_ENCODERS, unknown


def _within_folder(name: str) -> str:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts:
        raise ValueError("it must lie in the model's folder")
    return name


Fraction = Annotated[float, Field(ge=0, lt=1)]
Chance = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(gt=0, le=1)]
Rate = Annotated[int, Field(ge=100, le=768_000)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
InnerPath = Annotated[str, AfterValidator(_within_folder)]
TagRule = Literal["strong", "model"]


class Section(BaseModel):
    # Defaults are validated too, or 300 and 300.0 would be two keys in the cache.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )


class PumppMel(Section):
    """The CRNN paper's mel spectrogram, in dB below the window's maximum."""

    kind: Literal["pumpp-mel"]
    rate: Rate = 44100
    n_fft: PositiveInt = 2048  # samples
    hop: PositiveInt = 1024  # samples
    bands: PositiveInt = 128


class _Spectral(Section):
    rate: Rate = 16000
    n_fft: PositiveInt = 512  # samples
    frame: PositiveInt = 400  # samples under the taper
    taper: Literal["hann", "hamming"] = "hann"
    spectrum: Literal["power", "magnitude"] = "power"  # what a band sums
    hop: PositiveInt = 160  # samples
    bands: PositiveInt = 64
    lowest: NonNegativeFloat = 0  # Hz
    highest: PositiveFloat = 8000  # Hz
    knee: PositiveFloat = 700  # Hz; bands are evenly spaced below it, and by ratio above
    mel_scale: Literal["htk", "slaney"] = "htk"  # Slaney's has a knee of its own
    relative: bool = True  # dB below the window's maximum, down to -80
    mutes: bool = False  # frames of digital silence get the lowest level, whatever is beside them
    deltas: Literal[0, 1, 2] = 0  # orders of difference to append

    def check(self) -> None:
        if not self.hop <= self.frame <= self.n_fft:
            raise ValueError("hop <= frame <= n_fft must hold")
        if not self.lowest < self.highest <= self.rate / 2:
            raise ValueError("lowest < highest <= rate / 2 must hold")
        if self.mutes and (self.relative or self.deltas):
            raise ValueError("mutes needs levels that are not relative, without deltas")


class LogMel(_Spectral):
    kind: Literal["log-mel"]


class Mfcc(_Spectral):
    kind: Literal["mfcc"]
    frame: PositiveInt = 320
    coefficients: PositiveInt = 23  # from the first; the zeroth is left out
    deltas: Literal[0, 1, 2] = 2


class TrainedEmbedding(Section):
    """The last hidden layer of another recipe, which is trained first on the same clips."""

    kind: Literal["embedding"]
    recipe: "Recipe"


class BackboneFeatures(Section):
    """The embeddings of the pretrained model that training is given."""

    kind: Literal["backbone"]


class EncoderSettings(Section):
    """What the rest of milsed needs to know of any encoder. Lengths are in feature frames."""

    @property
    def stride(self) -> int:
        """Per score."""
        raise NotImplementedError

    @property
    def granule(self) -> int:
        """Its input is a multiple of this."""
        return 1

    @property
    def shortest(self) -> int:
        return 1

    @property
    def reach(self) -> tuple[int, int] | None:
        """How far before and after a score its input can change it; None for a whole window."""
        return None


class Crnn(EncoderSettings):
    kind: Literal["crnn"]
    block_size: PositiveInt = 2
    gru_layers: NonNegativeInt = 3
    cbhg: bool = False
    width: PositiveFloat = 1  # scales every layer

    @property
    def stride(self) -> int:
        return 16


class Strided(EncoderSettings):
    """The default's encoder. It is local in time, so it takes windows of any length."""

    kind: Literal["strided"]
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (24, 40, 64, 96)
    hidden: PositiveInt = 128
    dilations: tuple[PositiveInt, ...] = (1, 2, 4)
    dropout: Fraction = 0.2
    floor_block: PositiveInt = 10  # feature frames averaged before the noise floor is found
    floor_blocks: PositiveInt = 27  # what lasts this long is floor
    floor_ahead: NonNegativeInt | None = None  # blocks; None looks as far ahead as back
    width: PositiveFloat | Literal["auto"] = "auto"  # follows the amount of data

    @property
    def stride(self) -> int:
        return 4

    @property
    def granule(self) -> int:
        return math.lcm(self.stride, self.floor_block)

    @property
    def shortest(self) -> int:
        return self.floor_block * self.floor_blocks

    @property
    def reach(self) -> tuple[int, int]:
        back = ahead = self.floor_blocks
        if self.floor_ahead is not None:  # digital silence also hides the block beside it
            back, ahead = back - self.floor_ahead + 1, self.floor_ahead + 2
        context = self.stride * (sum(self.dilations) + 4)
        return self.floor_block * back + context, self.floor_block * ahead + context

    @model_validator(mode="after")
    def _floor_fits(self) -> Self:
        if (self.floor_ahead or 0) >= self.floor_blocks:
            raise ValueError("floor_ahead < floor_blocks must hold")
        return self


class InstanceCnn(EncoderSettings):
    """VGG-16's first groups and dense layers, on each instance alone."""

    kind: Literal["instance-cnn"]
    instance: PositiveInt = 100  # feature frames
    groups: Annotated[int, Field(ge=1, le=5)] = 2
    batch_norm: bool = False
    dense: tuple[PositiveInt, ...] = (3072, 1024)
    width: PositiveFloat = 1

    @property
    def stride(self) -> int:
        return self.instance


class InstanceDnn(EncoderSettings):
    """Dense layers on each instance, and then perhaps a GRU across them."""

    kind: Literal["instance-dnn"]
    instance: PositiveInt = 1  # feature frames; several become their mean and deviation
    stacked: PositiveInt = 1  # neighbouring instances that the first layer sees
    dense: tuple[PositiveInt, ...] = (512, 512, 256, 128)
    gru: NonNegativeInt = 0  # units in each direction
    dropout: Fraction = 0
    width: PositiveFloat = 1

    @property
    def stride(self) -> int:
        return self.instance


class Own(EncoderSettings):
    """One that a user has registered. Any further settings go to their function."""

    model_config = ConfigDict(extra="allow")

    kind: str
    frames_per_score: PositiveInt
    floor: tuple[PositiveInt, PositiveInt, NonNegativeInt] = (16, 32, 5)  # as the strided one's

    @property
    def stride(self) -> int:
        return self.frames_per_score

    @property
    def granule(self) -> int:
        return math.lcm(self.stride, self.floor[0])

    @model_validator(mode="before")
    @classmethod
    def _with_stride(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or "frames_per_score" in fields:
            return fields
        if (kind := str(fields.get("kind"))) not in OWN_ENCODERS:
            raise ValueError(unknown("encoder", kind))
        return fields | {"frames_per_score": OWN_ENCODERS[kind].stride}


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


class Decision(Section):
    threshold: Threshold = 0.5  # an event must reach this
    edge_threshold: Threshold | None = None  # and extends while above this
    median: NonNegativeFloat = 0
    runs: Literal["one", "many"] = "one"  # events that a run of calls is
    gap: NonNegativeFloat = 0  # events this close are one
    gaps: dict[str, NonNegativeFloat] = {}  # the same, for the classes that differ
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


class Continuing(Section):
    """How a run goes on from a trained model."""

    steps_share: PositiveFloat = 0.15  # of the first run's steps
    rate_share: PositiveFloat = 0.02  # and of its learning rate, unless there is a new class
    encoder_share: NonNegativeFloat = 0.2  # with one, the heads have all of it, and the rest this
    memory: NonNegativeFloat = 2  # the weight of its scores, where labels are silent


class Backbone(Section):
    """A pretrained model that says what is there. What is None is found from the model."""

    rate: Rate | None = None
    window: PositiveFloat | None = None
    output: str | None = None
    keep: Literal["auto", "small", "both"] = "auto"  # the small model alone, or the two-stage form
    least_gain: NonNegativeFloat = 0.04  # in held-out F1, for "auto" to keep both
    sure: Threshold = 0.5  # the chance at which it tags an unlabelled recording
    doubtful: Threshold = 0.1  # and below which it calls a class absent
    own_say: NonNegativeFloat = 0.5  # the power of the small model's shares, beside its odds
    other_odds: PositiveFloat = 0.3  # that a sound is none of the classes
    files: tuple[InnerPath, ...] = ()  # of its copy in the model folder; the model itself is first


Features = PumppMel | LogMel | Mfcc | TrainedEmbedding | BackboneFeatures
Encoder = (
    Annotated[Crnn, Tag("crnn")]
    | Annotated[Strided, Tag("strided")]
    | Annotated[InstanceCnn, Tag("instance-cnn")]
    | Annotated[InstanceDnn, Tag("instance-dnn")]
    | Annotated[Own, Tag("own")]
)


def _encoder_tag(encoder: Any) -> str:
    kind = encoder.get("kind") if isinstance(encoder, dict) else getattr(encoder, "kind", None)
    return str(kind) if kind in BUILT_IN_ENCODERS else "own"


class Recipe(Section):
    name: str
    window: Annotated[float, Field(gt=0, le=600)] = 10  # audio that the network trains on at once
    planned: tuple[str, ...] = ()  # settings that are still to be chosen from the data
    features: Features = Field(discriminator="kind")
    encoder: Annotated[Encoder, Discriminator(_encoder_tag)]
    pooling: str
    bias_penalty: NonNegativeFloat = 0  # L2 on the output layer's bias
    copies: Copies = Copies()
    remix: Remix | None = None
    labelling: Labelling = Labelling()
    training: Training = Training()
    decision: Decision = Decision()
    fitting: Fitting = Fitting()
    continuing: Continuing = Continuing()
    backbone: Backbone = Backbone()

    @property
    def first_stage(self) -> "Recipe | None":
        """The recipe that this one takes its embeddings from, if any.

        Both hold out the same clips, or the second stage would validate on seen ones.
        """
        if not isinstance(self.features, TrainedEmbedding):
            return None
        shared = self.training.model_dump(include={"seed", "split_seed", "validation"})
        training = self.features.recipe.training.model_copy(update=shared)
        return self.features.recipe.model_copy(update={"training": training, "window": self.window})

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        features = self.features
        is_open = any(key.startswith("features.") for key in self.planned)
        if isinstance(features, _Spectral) and not is_open:
            features.check()
        is_mel = isinstance(features, PumppMel) or (
            isinstance(features, LogMel) and not features.deltas
        )
        if isinstance(self.encoder, Strided) and not is_mel:
            raise ValueError("the strided encoder needs mel features without deltas")
        if self.remix and not isinstance(features, LogMel):
            raise ValueError("remix needs log-mel features")
        if self.remix and not isinstance(self.encoder, Strided | Own):
            raise ValueError("remix changes levels, which the papers' encoders do not ignore")
        return self


TrainedEmbedding.model_rebuild()
