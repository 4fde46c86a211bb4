"""The model folder: ``model.json`` describes it, and vouches for each other file in it."""

import json
import zlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from milsed.errors import MilsedError
from milsed.features import EMBEDDER_FILE, EMBEDDER_FOLDER
from milsed.networks.runtime import NETWORK_FILE
from milsed.progress import some
from milsed.recipes.loading import first_problem
from milsed.recipes.schema import Decision, Recipe, Section, Threshold
from milsed.storage import PathLike, write_json

FORMAT = 1
MANIFEST_FILE = "model.json"
WEIGHTS_FILE = "network.weights.h5"
HISTORY_FILE = "history.csv"
VALIDATION_FILE = "validation.npz"
MEMBERS_FOLDER = "members"

Rule = Literal["geometric-mean", "vote"]


class Combination(Section):
    rule: Rule
    members: list[str]  # folders within this one
    weights: list[list[float]]  # per member and class; each class's sum to 1


class Manifest(Section):
    format: int = FORMAT
    classes: list[str]
    thresholds: dict[str, Threshold]
    decision: Decision
    recipe: Recipe | None = None
    ensemble: Combination | None = None
    provenance: dict[str, Any] = Field(default_factory=dict)
    checksums: dict[str, int] = Field(default_factory=dict)  # CRC-32 of each file beside this

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.recipe is None) == (self.ensemble is None):
            raise ValueError("it needs either a recipe or an ensemble")
        if sorted(self.thresholds) != sorted(self.classes):
            raise ValueError("it needs one threshold for each class")
        return self


def read_manifest(folder: PathLike) -> Manifest:
    path = Path(folder, MANIFEST_FILE)
    if not path.is_file():
        unfinished = unfinished_folder(folder).exists()
        hint = "; run the same training command again to finish it" if unfinished else ""
        raise MilsedError(f"{folder} is not a model folder: it has no {MANIFEST_FILE}{hint}")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise MilsedError(
                f"{folder} is in model format {fields['format']}, and this milsed reads "
                f"up to {FORMAT}; upgrade milsed"
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise MilsedError(f"{path} is damaged: {first_problem(error)}") from None
    except (ValueError, KeyError, TypeError):
        raise MilsedError(f"{path} is damaged, or is not milsed's") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir()) if path.is_file()}
    fields = manifest.model_dump(mode="json") | {"checksums": checksums}
    write_json(folder / MANIFEST_FILE, fields)


def intact(folder: Path, manifest: Manifest, name: str) -> Path:
    """The path of a file of the model, once it is known to be as it was written."""
    path = folder / name
    if not path.is_file() or _checksum(path) != manifest.checksums.get(name):
        raise MilsedError(f"the model in {folder} is damaged: {name} is missing or has changed")
    return path


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def unfinished_folder(output: PathLike) -> Path:
    """Where training keeps its checkpoints until the model is whole."""
    return Path(f"{Path(output).resolve()}.partial")


def check_destination(output: PathLike, overwrite: bool) -> None:
    """A model may go where there is nothing, or on request where there is only a model."""
    path = Path(output)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / MANIFEST_FILE).is_file():
        raise MilsedError(f"{output} exists and is not a model; choose another folder")
    if not overwrite:
        raise MilsedError(f"{output} already holds a model; add --overwrite to replace it")
    own = {MANIFEST_FILE, WEIGHTS_FILE, HISTORY_FILE, VALIDATION_FILE, NETWORK_FILE}
    own |= {EMBEDDER_FILE, EMBEDDER_FOLDER, MEMBERS_FOLDER}
    if others := sorted(p.name for p in path.glob("[!.]*") if p.name not in own):
        raise MilsedError(f"{output} holds more than a model; move {some(others)} out of it first")
