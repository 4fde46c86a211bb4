"""The recordings to search, by way of their indexes."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from milsed.audio.faults import describe
from milsed.backbones.store import Describer, Store, Stored
from milsed.core.errors import AudioError
from milsed.core.progress import say, some
from milsed.data.cache import size_limit
from milsed.data.shards import evict
from milsed.search.spectrograms import Rises


class Archive:
    """Indexes whatever is new or changed.

    Attributes
    ----------
    paths, rises
        Of the recordings that can be read, by name.
    by_rate
        The same rises, for each sample rate.
    failures
        For each recording that could not be read, or not all of it, a line that says why.
    """

    def __init__(self, paths: Mapping[str, str], root: Path, channel: int | None) -> None:
        self._root, self._channel, self._limit = root, channel, size_limit(root)
        self.paths, self.failures = dict(paths), dict[str, str]()
        self.rises = self.index(Rises(), "Indexing")
        self.by_rate: dict[int, dict[str, Stored]] = defaultdict(dict)
        for name, entry in self.rises.items():
            self.by_rate[entry.rate][name] = entry
            if entry.faults:
                say(line := describe(paths[name], entry.faults))
                if any(fault.is_loss for fault in entry.faults):
                    self.failures[name] = line

    def index(self, describer: Describer, title: str) -> dict[str, Stored]:
        store = Store(describer, self._root, self._channel)
        entries, errors = store.fill(list(self.paths.values()), title)
        if not entries:
            raise AudioError(some(list(errors.values()), 3))
        for name in [name for name, path in self.paths.items() if path in errors]:
            self.failures[name] = errors[self.paths.pop(name)]
            say(f"Skipped {self.failures[name]}")
        return {name: entries[path] for name, path in self.paths.items()}

    def trim_cache(self) -> None:
        evict(self._root, self._limit)
