"""What every section of a recipe shares."""

from pathlib import PureWindowsPath
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
)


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
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, defer_build=True
    )
