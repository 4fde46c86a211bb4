"""The two layouts that experiments read: the DCASE 2017 Task 4 download, and the scenes'."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from milsed.audio import find_audio
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.storage import PathLike
from milsed.data import Dataset, load_dataset
from milsed.labels import Labels, match_names, read_labels

DCASE_LABELS = "groundtruth_{strength}_label_{part}_set.csv"
DCASE_PARTS = {"test": "testing", "evaluation": "evaluation"}
SCENE_PARTS = ("dev", "test")


@dataclass(frozen=True)
class Part:
    """Clips to score on. `sources` has the reference's names, less any whose audio is missing."""

    sources: dict[str, str]
    tags: Labels
    events: Labels


@dataclass(frozen=True)
class Corpus:
    name: str
    train: Dataset
    parts: dict[str, Part]


def open_corpus(folder: PathLike) -> Corpus:
    """Open either layout; see docs/papers.md."""
    root = Path(folder).absolute()
    if (root / "train_tags.csv").is_file():
        corpus = _scenes(root)
    elif _find(root, "weak", "training"):
        corpus = _dcase(root)
    else:
        wanted = DCASE_LABELS.format(strength="weak", part="training")
        raise MilsedError(f"{folder} holds neither train_tags.csv nor, at any depth, {wanted}")
    if "test" not in corpus.parts:
        raise MilsedError(f"{folder} lacks the test set's audio, tags or events")
    return corpus


def _scenes(root: Path) -> Corpus:
    parts = {}
    for name in SCENE_PARTS:
        if (root / f"{name}_events.tsv").is_file():
            events, tags = read_labels(root / f"{name}_events.tsv"), root / f"{name}_tags.csv"
            parts[name] = _part(root / name, read_labels(tags) if tags.exists() else events, events)
    return Corpus(root.name, load_dataset(root / "train", root / "train_tags.csv"), parts)


def _dcase(root: Path) -> Corpus:
    # The audio folders' names differ between copies of the download, so their contents decide.
    folders = defaultdict(list)
    for path in find_audio(root).values():
        folders[os.path.dirname(path)].append(os.path.basename(path))
    training = dcase_labels(root, "weak", "training")
    audio = _folder_with(training.tags, folders)
    if audio is None:
        raise MilsedError(f"no folder in {root} holds most of the training clips")
    parts = {}
    for name, part in DCASE_PARTS.items():
        if (weak := _find(root, "weak", part)) and (strong := _find(root, "strong", part)):
            tags = read_labels(weak)
            if folder := _folder_with(tags.tags, folders):
                parts[name] = _part(folder, tags, read_labels(strong))
    return Corpus("DCASE 2017 Task 4", load_dataset(audio, training), parts)


def _find(root: Path, strength: str, part: str) -> Path | None:
    return min(root.rglob(DCASE_LABELS.format(strength=strength, part=part)), default=None)


def dcase_labels(root: Path, strength: str, part: str) -> Labels:
    if (path := _find(root, strength, part)) is None:
        wanted = DCASE_LABELS.format(strength=strength, part=part)
        raise MilsedError(f"{root} does not hold {wanted}, at any depth")
    return read_labels(path)


def _folder_with(names: Collection[str], folders: Mapping[str, list[str]]) -> Path | None:
    counts = {folder: len(match_names(names, files)) for folder, files in folders.items()}
    best = max(counts, key=lambda folder: counts[folder])
    return Path(best) if 2 * counts[best] >= len(names) else None


def _part(folder: Path, tags: Labels, events: Labels) -> Part:
    found = find_audio(folder)
    sources = {name: found[match] for name, match in match_names(tags.tags, found).items()}
    if missing := [name for name in tags.tags if name not in sources]:
        say(f"{len(missing):,} clips are not in {folder}, and count as misses: {some(missing)}")
    return Part(sources, tags, events)
