"""The kinds of features, and the pretrained model that some read."""

from typing import Literal

from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from milsed.recipes.schema.base import InnerPath, Rate, Section, Threshold


class PumppMel(Section):
    """The CRNN paper's mel spectrogram, in dB below the window's maximum."""

    kind: Literal["pumpp-mel"]
    rate: Rate = 44100
    n_fft: PositiveInt = 2048  # samples
    hop: PositiveInt = 1024  # samples
    bands: PositiveInt = 128


class Spectrum(Section):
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
    centres: bool = False  # each frame loses its own mean, so that none depends on its window's
    keeps_bins: bool = False  # audio at another rate is analysed at the same frequencies
    deltas: Literal[0, 1, 2] = 0  # orders of difference to append

    def check(self) -> None:
        if not self.hop <= self.frame <= self.n_fft:
            raise ValueError("hop <= frame <= n_fft must hold")
        if not self.lowest < self.highest <= self.rate / 2:
            raise ValueError("lowest < highest <= rate / 2 must hold")
        if self.mutes and (self.relative or self.deltas):
            raise ValueError("mutes needs levels that are not relative, without deltas")


class LogMel(Spectrum):
    kind: Literal["log-mel"]


class Mfcc(Spectrum):
    kind: Literal["mfcc"]
    frame: PositiveInt = 320
    coefficients: PositiveInt = 23  # from the first; the zeroth is left out
    deltas: Literal[0, 1, 2] = 2


class BackboneFeatures(Section):
    """The embeddings of the pretrained model that training is given."""

    kind: Literal["backbone"]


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
