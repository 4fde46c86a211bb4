"""A set of tagged clips."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from milsed.audio import find_audio
from milsed.errors import MilsedError
from milsed.labels import Event, Labels, match_names, read_labels
from milsed.progress import say, some
from milsed.storage import PathLike, digest, file_stamp


@dataclass(frozen=True)
class Dataset:
    """Clips in order of name.

    Attributes
    ----------
    tags : (clips, classes) bool
    groups
        Clips of one group stay on one side of a split. By default each is its own.
    events
        The times of those clips, by name, that have any given.
    """

    names: list[str]
    paths: list[str]
    classes: list[str]
    tags: np.ndarray
    groups: list[str]
    events: dict[str, list[Event]]

    @classmethod
    def of(
        cls, labels: Labels, paths: Mapping[str, str], events: Mapping[str, list[Event]]
    ) -> "Dataset":
        names, classes = sorted(labels.tags), labels.classes
        tags = Labels({name: labels.tags[name] for name in names}).tag_matrix(classes)
        groups = [labels.groups.get(name, name) for name in names]
        return cls(names, [paths[name] for name in names], classes, tags, groups, dict(events))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sources(self) -> dict[str, str]:
        """Names and paths, as `detect` takes them."""
        return dict(zip(self.names, self.paths, strict=True))

    @property
    def labels(self) -> Labels:
        tags = ({self.classes[column] for column in np.flatnonzero(row)} for row in self.tags)
        groups = dict(zip(self.names, self.groups, strict=True))
        return Labels(dict(zip(self.names, tags, strict=True)), None, groups)

    def identity(self) -> str:
        """Changes with any clip, tag, group or event."""
        described = repr((self.names, self.classes, self.groups, self.events))
        return digest(described, self.tags.tobytes(), *map(file_stamp, self.paths))

    def subset(self, clips: Iterable[int]) -> "Dataset":
        """The clips at these positions. The classes stay as they are."""
        rows = sorted(clips)
        names, paths, groups = (
            [values[row] for row in rows] for values in (self.names, self.paths, self.groups)
        )
        events = {name: self.events[name] for name in names if name in self.events}
        return Dataset(names, paths, self.classes, self.tags[rows], groups, events)

    def with_events(self, audio: PathLike, events: Any) -> "Dataset":
        """Add the times of some clips in the folder `audio`, which need not be here already."""
        found, timed = find_audio(audio), read_labels(events)
        if timed.events is None:
            raise MilsedError(f"{events} holds tags only, where event times are expected")
        timed = _present(timed, found, audio)
        labels, paths, times = self.labels, self.sources, dict(self.events)
        known = {os.path.abspath(path): name for name, path in paths.items()}
        for name, its_events in (timed.events or {}).items():
            path = found[name]
            own = known.get(os.path.abspath(path)) or (path if name in paths else name)
            paths[own], labels.tags[own], times[own] = path, timed.tags[name], its_events
        return Dataset.of(labels, paths, times)


def load_dataset(
    audio: PathLike, labels: Any = None, *, columns: Mapping[str, str] | None = None
) -> Dataset:
    """Join a folder of recordings with their tags.

    Parameters
    ----------
    labels
        Anything that `milsed.read_labels` reads; only the tags are used. Without it,
        each folder in `audio` is a class.
    """
    found = find_audio(audio)
    if labels is None:
        tags = folder_labels(audio, found)
    else:
        tags = _present(read_labels(labels, columns=columns), found, audio)
    if unlisted := [name for name in found if name not in tags.tags]:
        say(f"Left out, having no label ({len(unlisted):,}): {some(unlisted)}")
    return Dataset.of(tags, found, {})


def folder_labels(audio: PathLike, names: Iterable[str]) -> Labels:
    labels = Labels({name: {name.split("/")[0]} for name in names if "/" in name})
    if not labels.tags:
        raise MilsedError(f"{audio} has no folder per class, so it needs a file of --labels")
    return read_labels(labels)


def _present(listed: Labels, found: Mapping[str, str], audio: PathLike) -> Labels:
    """The labels of the clips that exist, under those clips' names."""
    if not listed.tags:
        raise MilsedError("the labels list no clips")
    matches = match_names(listed.tags, found)
    missing = [name for name in listed.tags if name not in matches]
    account = f"{len(missing):,} of {len(listed.tags):,} listed clips are not in {audio}"
    if len(missing) > len(matches):
        raise MilsedError(f"{account}: it has {next(iter(found))}, but not {some(missing, 3)}")
    present = listed.renamed(matches)
    if lost := sorted(set(listed.classes) - set(present.classes)):
        raise MilsedError(f"no clip is left of {some(lost)}, since {account}: {some(missing)}")
    if missing:
        say(f"{account}: {some(missing, 10)}")
    return present
