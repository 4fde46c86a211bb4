"""The model folder: ``model.json`` describes it, and vouches for each other file in it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from milsed.core.errors import MilsedError
from milsed.core.outputs import locked
from milsed.core.runtime import NETWORK_FILE
from milsed.core.storage import PathLike, atomic_folder, clear_drafts, file_crc32, write_json
from milsed.features import BACKBONE_FOLDER, EMBEDDER_FOLDER
from milsed.labels.labels import MAX_CLASSES
from milsed.models.migration import FORMAT_1_BACKBONE, migrated
from milsed.recipes.loading import first_problem
from milsed.recipes.schema import Decision, Recipe, Section, Threshold

FORMAT = 2
MANIFEST_FILE = "model.json"
WEIGHTS_FILE = "network.weights.h5"
HISTORY_FILE = "history.csv"
VALIDATION_FILE = "validation.npz"
GUIDE_FILE = "guide.npz"
MEMBERS_FOLDER = "members"
SMALL_FOLDER = "small"  # of a two-stage model: its first stage, as a model of its own

Rule = Literal["geometric-mean", "vote"]
Share = Annotated[float, Field(ge=0, le=1)]
Curve = Annotated[list[tuple[Share, Share]], Field(min_length=1)]  # scores, and their probabilities


class Combination(Section):
    rule: Rule
    members: list[Annotated[str, Field(pattern=rf"^{MEMBERS_FOLDER}/\d+$")]] = Field(min_length=1)
    weights: list[list[float]]  # per member and class; each class's sum to 1


class Manifest(Section):
    format: int = FORMAT
    classes: list[str] = Field(max_length=MAX_CLASSES)
    thresholds: dict[str, Threshold]
    decision: Decision
    probabilities: dict[str, Curve] = Field(default_factory=dict)  # for every class, or for none
    vouched: dict[str, Share] = Field(
        default_factory=dict
    )  # the precision that a class was set for
    channel: PositiveInt | None = None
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
        if self.probabilities and sorted(self.probabilities) != sorted(self.classes):
            raise ValueError("it needs probabilities for each class, or for none")
        for label, curve in self.probabilities.items():
            if any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(curve)):
                raise ValueError(f"the probabilities of {label!r} must rise with the score")
        if self.ensemble is not None:
            shape = [len(self.classes)] * len(self.ensemble.members)
            if list(map(len, self.ensemble.weights)) != shape:
                raise ValueError("it needs one weight for each member and class")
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
        return _as_edited(Manifest.model_validate(migrated(fields)))
    except ValidationError as error:
        raise MilsedError(f"{path} is damaged: {first_problem(error)}") from None
    except RecursionError:
        raise MilsedError(f"{path} is damaged: it is nested too deeply") from None
    except ValueError, KeyError, TypeError:
        raise MilsedError(f"{path} is damaged, or is not milsed's") from None


def _as_edited(manifest: Manifest) -> Manifest:
    """A shared threshold that is no longer the one that was written holds for every class."""
    shared = manifest.decision.threshold
    written = manifest.recipe.decision.threshold if manifest.recipe else shared
    if shared == manifest.provenance.get("threshold", written):
        return manifest
    return manifest.model_copy(update={"thresholds": dict.fromkeys(manifest.classes, shared)})


def write_manifest(folder: Path, manifest: Manifest) -> None:
    names = (name for name in _candidates(folder) if name != MANIFEST_FILE)
    checksums = {name: file_crc32(folder / name) for name in names}
    fields = manifest.model_dump(mode="json") | {"checksums": checksums}
    write_json(folder / MANIFEST_FILE, fields)


def _candidates(folder: Path) -> list[str]:
    """The files that a manifest may vouch for. Inner models have manifests of their own."""
    paths = [*folder.iterdir(), *(folder / BACKBONE_FOLDER).rglob("*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def intact(folder: Path, manifest: Manifest, name: str) -> Path:
    """The path of a file of the model, once it is known to be as it was written."""
    path = folder / name
    if not path.is_file() or file_crc32(path) != manifest.checksums.get(name):
        raise MilsedError(f"the model in {folder} is damaged: {name} is missing or has changed")
    return path


def model_files(folder: Path) -> list[Path]:
    """The model's own files, relative to its folder, which may hold others too."""
    if not (folder / MANIFEST_FILE).is_file():
        return []
    try:
        listed = set(read_manifest(folder).checksums)
    except MilsedError:
        listed = {WEIGHTS_FILE, HISTORY_FILE, VALIDATION_FILE, NETWORK_FILE, GUIDE_FILE}
        listed |= {FORMAT_1_BACKBONE}
    own = [Path(name) for name in _candidates(folder) if name in {*listed, MANIFEST_FILE}]
    for inner in [
        folder / EMBEDDER_FOLDER,
        folder / SMALL_FOLDER,
        *folder.glob(f"{MEMBERS_FOLDER}/[0-9]*"),
    ]:
        own += [inner.relative_to(folder) / name for name in model_files(inner)]
    return own


def unfinished_folder(output: PathLike) -> Path:
    """Where training keeps its checkpoints until the model is whole."""
    return Path(f"{Path(output).resolve()}.partial")


def check_destination(output: PathLike, overwrite: bool) -> None:
    """A model may go where there are at most hidden files, or on request where there is one."""
    path = Path(output)
    if not path.exists() or (path.is_dir() and not any(path.glob("[!.]*"))):
        return
    if not (path / MANIFEST_FILE).is_file():
        raise MilsedError(f"{output} exists and is not a model; choose another folder")
    if not overwrite:
        raise MilsedError(f"{output} already holds a model; add --overwrite to replace it")


@contextmanager
def claimed_model_folder(output: PathLike, overwrite: bool) -> Iterator[None]:
    """Hold the destination of a model for the work that makes it."""
    with locked(output):
        check_destination(output, overwrite)
        clear_drafts([output])
        yield


def new_model_folder(output: PathLike) -> AbstractContextManager[Path]:
    """A folder to fill, which then takes the place of a model's own files and of no others."""
    # The old manifest stays until the new one replaces it, so a kill leaves a model to overwrite.
    old = [name for name in model_files(Path(output)) if name != Path(MANIFEST_FILE)]
    return atomic_folder(output, replacing=old)


def check_apart(output: PathLike, folder: Path, role: str) -> None:
    """A model that is made from another must not be written over it, in it or around it."""
    inner, outer = sorted([Path(output).resolve(), folder.resolve()], reverse=True)
    if inner.is_relative_to(outer):
        raise MilsedError(f"{output} is, holds or is in {role}; choose another folder")


def copy_model(folder: Path, copy: Path) -> None:
    for name in model_files(folder):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, copy / name)
