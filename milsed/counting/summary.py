"""`summarise`, and what it returns."""

import html
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from milsed.audio import Source
from milsed.audio.clock import Clock, ClockSource, Starts, Zone, no_time
from milsed.core.errors import MilsedError
from milsed.core.outputs import check_outputs, locked
from milsed.core.progress import say, some
from milsed.core.spans import State
from milsed.core.storage import PathLike, clear_drafts
from milsed.counting.effort import is_readable, searched
from milsed.counting.inputs import Audio, as_names, files_among, read_events, sources_of, with_audio
from milsed.counting.sites import place
from milsed.counting.survey import Survey, check_rows
from milsed.counting.tables import delimiter_of, write_table
from milsed.detection.results import Detections
from milsed.detection.scoring import Scoring
from milsed.labels import Labels

if TYPE_CHECKING:
    from milsed.drawing.plots import Picture

Period = Literal["hour", "day", "recording"]
PICTURES = (".png", ".svg", ".pdf")


class Summary:
    """Counts of events beside the effort that found them. In Jupyter it draws itself.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per site, period and class: site, start, event_label, events, seconds,
        recorded_seconds. By recording, it also has filename.
    failures
        For each recording that is missing or could not be read in full, a line that says why.
    """

    def __init__(
        self, survey: Survey, by: Period, starts: Starts | None, failures: dict[str, str]
    ) -> None:
        self._survey, self._starts, self.by, self.failures = survey, starts, by, failures
        self.table = survey.by_recording(starts) if by == "recording" else self._count(by)

    def presence(self) -> pd.DataFrame:
        """A row per site and class, a column per date: 1 heard, 0 not heard, NA not recorded."""
        days = self.table if self.by == "day" else self._count("day")
        dates = days["start"].dt.tz_localize(None).dt.normalize()
        season = pd.date_range(dates.min(), dates.max())
        check_rows(len(season) * len(self._survey.sites) * len(self._survey.classes))
        heard = ((days["events"] > 0) | (days["seconds"] > 0)).astype(float)
        table = heard.groupby([days["site"], days["event_label"], dates]).max().unstack()
        table = table.reindex(columns=season).astype("Int8")
        return table.set_axis(season.strftime("%Y-%m-%d"), axis=1)

    def plot(self, *classes: str, site: str | None = None) -> Picture:
        """Events per recorded hour, by date and hour: of all sites together, or of one."""
        from milsed.drawing.activity import plot_activity

        hours = self.table if self.by == "hour" else self._count("hour")
        for column, wanted in ("event_label", classes), ("site", [site] if site else []):
            known = list(hours[column].unique())
            for name in (name for name in wanted if name not in known):
                raise MilsedError(f"there is no {name!r}: only {some(known, 20)}")
            hours = hours[hours[column].isin(wanted)] if wanted else hours
        return plot_activity(hours)

    def _count(self, by: str) -> pd.DataFrame:
        timed = self._on_clock
        assert self._starts is not None
        return timed.by_period(by, self._starts.zone)

    @cached_property
    def _on_clock(self) -> Survey:
        if self._starts is None:
            raise MilsedError("this needs clock times; summarise with a timezone, or by day")
        _require_times(self._survey.recordings["filename"], self._starts)
        return self._survey.on_clock(self._starts)

    def __repr__(self) -> str:
        survey = self._survey
        return (
            f"<Summary by {self.by}: {self.table['events'].sum():,} events in "
            f"{len(survey.recordings):,} recordings, at {some(survey.sites)}>"
        )

    def _repr_html_(self) -> str:
        page = f"<p>{html.escape(repr(self))}</p>{self.table.to_html(max_rows=10, index=False)}"
        if self.by == "recording":
            return page
        return f'{page}<img src="{self.plot().data_url()}" alt="Activity by date and hour">'


def summarise(
    events: Any,
    audio: Audio = None,
    output: PathLike | None = None,
    *,
    by: Period = "day",
    timezone: Zone | None = None,
    recorder_timezone: Zone | None = None,
    clock_from: ClockSource | None = None,
    sites: Any = None,
    model: Scoring | PathLike | None = None,
    classes: str | Iterable[str] = (),
    presence: PathLike | None = None,
    plot: PathLike | None = None,
    trust_headers: bool = False,
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Summary:
    """Count events by site, period and class. What was not searched gets no row.

    Parameters
    ----------
    events, audio
        What detection gave, and the files or folders that it was given. `Detections` know theirs.
    output, presence, plot
        Files for the table, the site-by-day presence table and the picture of activity.
    timezone
        Whose days and hours are counted, such as ``"Europe/Berlin"`` or ``"UTC+2"``.
    recorder_timezone
        What the recorders' clocks were set to, if that differs and the files do not state it.
    clock_from
        Where names and metadata contradict each other, the one to believe.
    sites
        A table or frame of filename (or folder), site and optionally start; or a dict of sites.
    model
        Its classes get rows even if they were never detected. `Detections` know theirs.
    classes
        Count only these, whether they were detected or not.
    trust_headers
        Do not decode compressed recordings to find their length and their damage.

    Examples
    --------
    ::

        summary = milsed.summarise("events.csv", "season", by="hour", timezone="UTC")
        summary.table, summary.presence(), summary.plot()
    """
    if by not in ("hour", "day", "recording"):
        raise MilsedError(f"events are counted by 'hour', 'day' or 'recording', not by {by!r}")
    clock, sources = Clock(timezone, recorder_timezone, clock_from), sources_of(events, audio)
    known, model_files = _model(
        model or (events.detector if isinstance(events, Detections) else None)
    )
    inputs: list[PathLike] = [*(s for s in sources.values() if isinstance(s, str)), *model_files]
    with _claimed(output, presence, plot, [*inputs, *files_among(events, sites)], overwrite):
        placed = place(sources, sites)
        found = with_audio(
            _listened(read_events(events, columns)), sources, known, as_names(classes)
        )
        if not found.classes:
            raise MilsedError("there are no events; name the classes with --model or --class")
        starts = None
        if by != "recording" or presence or plot:
            starts = _starts(clock, found.sources, placed.starts)
        elif clock.is_asked_for:
            starts = clock.starts(found.sources, placed.starts)
        survey = Survey.of(found, searched(found, sources, trust_headers), placed.sites)
        summary = Summary(survey, by, starts, found.failures)
        _write(summary, output, presence, plot)
    return summary


def _model(model: Scoring | PathLike | None) -> tuple[list[str], list[Path]]:
    if model is None:
        return [], []
    from milsed.models import load

    detector = load(model) if isinstance(model, str | os.PathLike) else model
    return detector.classes, detector.files()


def _listened(labels: Labels) -> Labels:
    partly = [
        n for n, spans in labels.spans.items() if any(s.state == State.UNKNOWN for s in spans)
    ]
    if partly:
        say(f"Labelled only in part, yet all effort ({len(partly):,}): {some(partly)}")
    return labels


def _starts(clock: Clock, sources: Mapping[str, Source], given: Mapping[str, datetime]) -> Starts:
    """Before the recordings are measured, which can take long."""
    starts = clock.starts(sources, given)
    _require_times(
        (n for n in sources if n not in starts.times and is_readable(sources[n])), starts
    )
    return starts


def _require_times(names: Iterable[str], starts: Starts) -> None:
    if untimed := [name for name in names if name not in starts.times]:
        raise MilsedError(f"{no_time(untimed)}; give a start in --sites, or use --by recording")


@contextmanager
def _claimed(
    output: PathLike | None,
    presence: PathLike | None,
    plot: PathLike | None,
    inputs: list[PathLike],
    overwrite: bool,
) -> Iterator[None]:
    outputs = [path for path in (output, presence, plot) if path]
    with locked(*outputs):
        check_outputs(outputs, inputs, overwrite=overwrite)
        for table in filter(None, (output, presence)):
            delimiter_of(table)
        if plot and Path(plot).suffix.lower() not in PICTURES:
            raise MilsedError(f"{plot}: give a picture the extension .png, .svg or .pdf")
        clear_drafts(outputs)
        yield


def _write(
    summary: Summary, output: PathLike | None, presence: PathLike | None, plot: PathLike | None
) -> None:
    """All is made before any is written, so that a refusal leaves nothing behind."""
    days = summary.presence().reset_index() if presence else None
    if plot:
        from milsed.drawing.plots import save_figure

        save_figure(summary.plot(), plot)
    for path, table in (output, summary.table), (presence, days):
        if path:
            write_table(path, table)
