"""The kinds of encoder."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from milsed.recipes.registry import OWN_ENCODERS, unknown
from milsed.recipes.schema.base import (
    Fraction,
    Section,
)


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

    @property
    def fill(self) -> int | None:
        """How far past the end of a short clip its mirror image matters; None for a window."""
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
        return self.floor_block * back + self._context, self.floor_block * ahead + self._context

    @property
    def fill(self) -> int:
        # A running floor has already met the levels that the mirror image repeats.
        return self.reach[1] if self.floor_ahead is None else self._context

    @property
    def _context(self) -> int:
        return self.stride * (sum(self.dilations) + 4)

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
