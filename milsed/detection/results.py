"""What `detect` returns in Python."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from milsed.audio import Source, cut_audio
from milsed.audio.clock import Clock, ClockSource, Zone
from milsed.core.errors import MilsedError
from milsed.core.outputs import check_outputs, claimed, locked
from milsed.core.scores import Scores
from milsed.core.storage import PathLike, clear_drafts
from milsed.detection.scoring import Scoring
from milsed.labels import Labels, read_labels
from milsed.labels.writing import FileResult, event_outputs, write_events, write_tags

if TYPE_CHECKING:
    import pandas as pd
    from IPython.display import Audio

    from milsed.drawing.plots import Picture


@dataclass(frozen=True, repr=False)
class Detections:
    """Events and tags for some recordings. In Jupyter it draws itself.

    Attributes
    ----------
    failures
        For each recording that could not be read, or not all of it, a line that says why.
    """

    detector: Scoring
    sources: Mapping[str, Source]
    channel: int | None
    results: list[FileResult]
    failures: dict[str, str]

    @property
    def labels(self) -> Labels:
        tags = {result.name: set(result.tags) for result in self.results}
        return Labels(tags, {result.name: list(result.events) for result in self.results})

    @property
    def events(self) -> pd.DataFrame:
        """One row per event: filename, onset, offset, event_label, confidence."""
        return self.labels.event_table()

    @property
    def tags(self) -> pd.DataFrame:
        """One row per recording and one Boolean column per class."""
        return self.labels.tag_table(self.detector.classes)

    def scores(self, name: str | None = None) -> Scores:
        """One recording's frame scores. They are computed again, so that none are held."""
        name = self._chosen(name)
        return self.detector.scores({name: self.sources[name]}, channel=self.channel or 0)[name]

    def save(
        self,
        path: PathLike,
        *,
        format: str | None = None,
        timezone: Zone | None = None,
        recorder_timezone: Zone | None = None,
        clock_from: ClockSource | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the events: tsv, csv or jsonl to a file; jams, raven or audacity to a folder.

        With a zone, as in `milsed.summarise`, a file gains the column ``clock_time``.
        """
        clock = Clock(timezone, recorder_timezone, clock_from)
        sources = {result.name: self.sources[result.name] for result in self.results}
        outputs = event_outputs(path, sources, format, clock.is_asked_for)
        with locked(path):
            check_outputs(outputs, self._inputs(), overwrite=overwrite)
            clear_drafts(outputs)
            write_events(path, self.results, format, clock_time=clock.writer(sources))

    def save_tags(self, path: PathLike, *, overwrite: bool = False) -> None:
        with claimed(path, self._inputs(), overwrite=overwrite):
            write_tags(path, self.results)

    def plot(
        self, *names: str, truth: object = None, start: float = 0, seconds: float = 30
    ) -> Picture:
        """Draw a stretch of some recordings: spectrogram, scores, events, and `truth` if given."""
        from milsed.detection.excerpts import make_excerpt
        from milsed.drawing.plots import plot_excerpts

        found, span = self.labels, (start, start + seconds)
        known = None if truth is None else read_labels(truth).named_as(found.tags)
        excerpts = [
            make_excerpt(name, self.sources[name], span, found, known, self.detector, self.channel)
            for name in [self._chosen(name) for name in names or [None]]
        ]
        return plot_excerpts(excerpts, self.detector.classes)

    def listen(self, name: str | None = None, *, start: float = 0, seconds: float = 30) -> Audio:
        """A Jupyter player for a stretch of one recording."""
        from IPython.display import Audio

        from milsed.drawing.excerpt import playable

        audio = cut_audio(self.sources[self._chosen(name)], self.channel, start, start + seconds)
        player = Audio(playable(audio))
        player.mimetype = "audio/mpeg"
        return player

    def _inputs(self) -> list[PathLike]:
        return [*(s for s in self.sources.values() if isinstance(s, str)), *self.detector.files()]

    def _chosen(self, name: str | None) -> str:
        if name is None:
            return next((r for r in self.results if r.events), self.results[0]).name
        if name not in self.sources:
            raise MilsedError(f"no recording is named {name}; one is {self.results[0].name}")
        return name

    def __repr__(self) -> str:
        events = sum(len(result.events) for result in self.results)
        return f"<Detections: {events:,} events in {len(self.results):,} recordings>"

    def _repr_html_(self) -> str:
        table = self.events.to_html(max_rows=10, index=False, na_rep="")
        picture = f'<img src="{self.plot().data_url()}" alt="Spectrogram and events">'
        return f"<p>{html.escape(repr(self))}</p>{table}{picture}{self.listen()._repr_html_()}"
