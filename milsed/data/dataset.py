"""A set of recordings, with what is known of each."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from milsed.audio import find_audio
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.spans import Span, State, has_windows, margins, only_around_boxes, without_times
from milsed.core.storage import PathLike, digest, file_stamp
from milsed.labels import Labels, folder_labels, match_names, read_each, read_labels, spelled_as
from milsed.labels.labels import in_layers, with_verdicts
from milsed.labels.spelling import class_key

Listened = Literal["all", "boxes"]


@dataclass(frozen=True)
class Dataset:
    """Clips in order of name.

    Attributes
    ----------
    tags : (clips, classes) bool
    groups
        Clips of one group stay on one side of a split. By default each is its own.
    spans
        What is known of those clips, by name, that have more than tags.
    added
        The clips whose times were given apart from the labels. Every recipe uses these.
    """

    names: list[str]
    paths: list[str]
    classes: list[str]
    tags: np.ndarray
    groups: list[str]
    spans: dict[str, list[Span]] = field(default_factory=dict)
    added: frozenset[str] = frozenset()

    @classmethod
    def of(cls, labels: Labels, paths: Mapping[str, str]) -> Dataset:
        names, classes = sorted(labels.tags), labels.classes
        tags = Labels({name: labels.tags[name] for name in names}).tag_matrix(classes)
        groups = [labels.groups.get(name, name) for name in names]
        detailed = names if labels.events is not None else sorted(labels.spans)
        spans = {name: labels.spans_of(name) for name in detailed}
        return cls(names, [paths[name] for name in names], classes, tags, groups, spans)

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: Dataset) -> Dataset:
        """These clips and then the other's, which has the same classes and other names."""
        return replace(
            self,
            names=self.names + other.names,
            paths=self.paths + other.paths,
            tags=np.concatenate([self.tags, other.tags]),
            groups=self.groups + other.groups,
            spans=self.spans | other.spans,
        )

    @property
    def sources(self) -> dict[str, str]:
        """Names and paths, as `detect` takes them."""
        return dict(zip(self.names, self.paths, strict=True))

    @property
    def labels(self) -> Labels:
        tags = ({self.classes[column] for column in np.flatnonzero(row)} for row in self.tags)
        groups = dict(zip(self.names, self.groups, strict=True))
        return Labels(dict(zip(self.names, tags, strict=True)), None, groups)

    def known(self, clip: int) -> list[Span]:
        """What is known of the clip at this position."""
        if (spans := self.spans.get(self.names[clip])) is not None:
            return spans
        return [Span(State.SOMEWHERE, self.classes[c]) for c in np.flatnonzero(self.tags[clip])]

    @property
    def is_timed(self) -> np.ndarray:
        """For each clip, whether its labels give times and leave no tag without them."""
        return np.array([_is_timed(self.spans.get(name)) for name in self.names], bool)

    @property
    def never_absent(self) -> np.ndarray:
        """For each class, whether every clip has it for a tag, with no times."""
        everywhere = np.asarray(self.tags.all(axis=0))
        for spans in self.spans.values() if everywhere.any() else ():
            everywhere &= [Span(State.SOMEWHERE, label) in spans for label in self.classes]
        return everywhere

    def identity(self) -> str:
        """Changes with any clip, tag, group or time."""
        described = repr((self.names, self.classes, self.groups, self.spans, sorted(self.added)))
        return digest(described, self.tags.tobytes(), *map(file_stamp, self.paths))

    def subset(self, clips: Iterable[int]) -> Dataset:
        """The clips at these positions. The classes stay as they are."""
        rows = sorted(clips)
        names, paths, groups = (
            [values[row] for row in rows] for values in (self.names, self.paths, self.groups)
        )
        spans = {name: self.spans[name] for name in names if name in self.spans}
        added = self.added.intersection(names)
        return Dataset(names, paths, self.classes, self.tags[rows], groups, spans, added)

    def knowing(self, spans: Mapping[str, list[Span]]) -> Dataset:
        """The same clips, with this for what is known of some, and the tags that follow."""
        tags = self.tags.copy()
        for row, name in enumerate(self.names):
            if name in spans:
                present = {span.label for span in spans[name] if span.is_present}
                tags[row] = [label in present for label in self.classes]
        return replace(self, tags=tags, spans=self.spans | dict(spans))

    def tags_only(self) -> Dataset:
        """Without the times that came among the labels."""
        spans = {n: s if n in self.added else without_times(s) for n, s in self.spans.items()}
        plain = {n for n, s in spans.items() if all(span.is_present for span in s)} - self.added
        return replace(self, spans={n: s for n, s in spans.items() if n not in plain})

    def listened(self, parts: Listened) -> Dataset:
        """With ``"boxes"``, what lies away from a recording's boxes is unknown, not background."""
        if parts not in ("all", "boxes"):
            raise MilsedError(f"what was listened to is 'all' or 'boxes', not {parts!r}")
        if parts == "all":
            return self
        return replace(self, spans={n: only_around_boxes(s) for n, s in self.spans.items()})

    def with_margins(self) -> Dataset:
        """Verdicts alone show no background, so take what lies just beside the right ones."""
        reviewed = {
            name: in_layers([*spans, *margins(spans)])
            for name, spans in self.spans.items()
            if Span(State.UNKNOWN) in spans and not has_windows(spans)
        }
        return replace(self, spans=self.spans | reviewed)

    def with_events(self, audio: PathLike, events: Any) -> Dataset:
        """Add the times of some clips in the folder `audio`, which need not be here already.

        A clip keeps its group, and any tag for which it is given no time. Verdicts only add.
        """
        found, timed = find_audio(audio), read_labels(events)
        if timed.events is None:
            raise MilsedError(f"{events} holds tags only, where event times are expected")
        timed = spelled_as(_present(timed, found, audio), self.classes)
        labels, paths, spans = self.labels, self.sources, {}
        rows = {name: row for row, name in enumerate(self.names)}
        by_path = {os.path.abspath(path): name for name, path in paths.items()}
        for name, tags in timed.tags.items():
            path = found[name]
            own = by_path.get(os.path.abspath(path)) or (path if name in paths else name)
            untimed = [Span(State.SOMEWHERE, t) for t in sorted(labels.tags.get(own, tags) - tags)]
            paths[own], spans[own] = path, in_layers([*timed.spans_of(name), *untimed])
            if own in rows and timed.is_only_reviewed(name):
                spans[own] = with_verdicts(self.known(rows[own]), timed.spans_of(name))
            labels.tags[own] = labels.tags.get(own, set()) | tags
            if labels.groups.get(own, own) == own and name in timed.groups:
                labels.groups[own] = timed.groups[name]
        return replace(
            Dataset.of(labels, paths), spans=self.spans | spans, added=self.added | set(spans)
        )


def _is_timed(spans: Sequence[Span] | None) -> bool:
    return spans is not None and all(
        span.is_timed for span in spans if span.label is not None or span.is_present
    )


def load_dataset(
    audio: PathLike,
    labels: Any = None,
    *,
    columns: Mapping[str, str] | None = None,
    events: Any = None,
    events_audio: PathLike | None = None,
) -> Dataset:
    """Join a folder of recordings with what is known of them.

    Parameters
    ----------
    labels
        Anything that `milsed.read_labels` reads. With neither these nor `events`, each folder
        in `audio` is a class.
    events, events_audio
        Event times for some or all recordings, which are in `events_audio` if not in `audio`.
    """
    found = find_audio(audio)
    given = read_each([each for each in (labels, events) if each is not None], columns=columns)
    timed = None if events is None else given[-1]
    if timed is not None and timed.events is None:
        raise MilsedError(f"{events} holds tags only, where event times are expected")
    if labels is not None:
        tags = _present(given[0], found, audio)
    elif timed is None or _has_class_folders(found, timed):
        tags = folder_labels(audio, found)
    else:
        tags = Labels()
    dataset = Dataset.of(tags, found)
    if timed is not None:
        dataset = dataset.with_events(events_audio or audio, timed)
    listed = set(dataset.paths)
    if unlisted := [name for name, path in found.items() if path not in listed]:
        say(f"Left out, having no label ({len(unlisted):,}): {some(unlisted)}")
    return dataset


def _has_class_folders(names: Iterable[str], timed: Labels) -> bool:
    """Beside events, folders are more often sites than classes, unless one is named as a class."""
    folders = {class_key(name.split("/")[0]) for name in names if "/" in name}
    return not folders.isdisjoint(map(class_key, timed.classes))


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
