"""Events and effort, and the counting of them by recording or by site and period."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from milsed.audio.clock import Starts
from milsed.audio.coverage import Coverage
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.counting.inputs import Found, note_late_events
from milsed.counting.intervals import (
    SECOND,
    as_times,
    in_runs,
    joined,
    microseconds,
    period_edges,
    split,
)

MAX_ROWS = 20_000_000
END_SLACK = SECOND // 10  # times are rounded, and decoders differ by a frame


@dataclass(frozen=True)
class Survey:
    """Times are in microseconds: from each recording's start, or from 1970 once `on_clock`.

    Attributes
    ----------
    recordings
        filename and site. The other tables number recordings, sites and classes.
    effort
        recording, site, start and end of each stretch that was searched.
    events
        The same and a label. Once `on_clock`, `counts` is false for a second hearing of a sound.
    """

    recordings: pd.DataFrame
    sites: list[str]
    classes: list[str]
    effort: pd.DataFrame
    events: pd.DataFrame

    @classmethod
    def of(cls, found: Found, covered: Mapping[str, Coverage], sites: Mapping[str, str]) -> Survey:
        recordings = pd.DataFrame([(n, sites[n]) for n in covered], columns=["filename", "site"])
        site, site_names = pd.factorize(recordings["site"], sort=True)
        stretches = [(at, *s) for at, each in enumerate(covered.values()) for s in each.stretches]
        effort = pd.DataFrame(stretches, columns=["recording", "start", "end"])
        effort[["start", "end"]] = microseconds(effort[["start", "end"]].to_numpy())
        events = pd.DataFrame(
            {
                "recording": pd.Index(covered).get_indexer(found.events["filename"]),
                "label": pd.Index(found.classes).get_indexer(found.events["event_label"]),
                "start": microseconds(found.events["onset"].to_numpy()),
                "end": microseconds(found.events["offset"].to_numpy()),
            }
        )
        events = events[events["recording"] >= 0]
        length = microseconds([each.seconds for each in covered.values()])[events["recording"]]
        is_late = events["start"] > length + END_SLACK
        for at, count in events["recording"][is_late].value_counts(sort=False).items():
            note_late_events(found.failures, recordings["filename"][at], count)
        events = events.assign(
            start=np.minimum(events["start"], length - 1), end=np.minimum(events["end"], length)
        )[~is_late]
        effort, events = (t.assign(site=site[t["recording"]]) for t in (effort, events))
        return cls(recordings, list(site_names), found.classes, effort, events.assign(counts=True))

    def by_recording(self, starts: Starts | None) -> pd.DataFrame:
        check_rows(len(self.recordings) * len(self.classes))
        times = pd.to_datetime(
            self.recordings["filename"].map(starts.times if starts else {}.get), utc=True
        )
        cells = self.recordings.assign(start=times.dt.tz_convert(starts.zone if starts else "UTC"))
        keys = ["recording", "label"]
        sounding = joined(in_runs(self.events, keys), keys)
        effort, sounding = (t.assign(length=t["end"] - t["start"]) for t in (self.effort, sounding))
        pieces = (t.assign(cell=t["recording"]) for t in (effort, self.events, sounding))
        return self._table(cells, *pieces)

    def on_clock(self, starts: Starts) -> Survey:
        """With the recordings of each site on one line of time."""
        names = self.recordings["filename"]
        start = microseconds([starts.times[name].timestamp() for name in names])
        effort, events = (
            t.assign(start=t["start"] + start[t["recording"]], end=t["end"] + start[t["recording"]])
            for t in (self.effort, self.events)
        )
        effort, events = in_runs(effort, ["site"]), in_runs(events, ["site", "label"])
        shared = _runs_of_several(effort)
        if len(shared):
            events["counts"] = ~_heard_again(events)
            twice = _length(shared) - _length(joined(shared, ["site"]))
            overlapping = list(names[shared["recording"].unique()])
            say(
                f"Recordings overlap at their site: {some(overlapping, 4)}. "
                f"Not counted twice: {twice / SECOND:,.1f} s of effort and "
                f"{(~events['counts']).sum():,} events; --sites can tell recorders apart"
            )
        return Survey(self.recordings, self.sites, self.classes, effort, events)

    def by_period(self, by: str, zone: tzinfo) -> pd.DataFrame:
        """For a survey that is `on_clock`."""
        effort, events = joined(self.effort, ["site"]), self.events[self.events["counts"]]
        sounding = joined(self.events, ["site", "label"])
        edges = period_edges(pd.concat(t[["start", "end"]] for t in (effort, sounding)), by, zone)
        effort = split(effort, edges)
        events = events.assign(period=edges.searchsorted(events["start"], "right") - 1)

        def key(table: pd.DataFrame) -> np.ndarray:
            return table["site"].to_numpy() * len(edges) + table["period"].to_numpy()

        keys = pd.Index(np.union1d(key(effort), key(events)))
        check_rows(len(keys) * len(self.classes))
        site, period = np.divmod(keys.to_numpy(), len(edges))
        cells = pd.DataFrame(
            {"site": pd.Index(self.sites)[site], "start": as_times(edges[period], zone)}
        )
        pieces = (
            t.assign(cell=keys.get_indexer(key(t)))
            for t in (effort, events, split(sounding, edges))
        )
        return self._table(cells, *pieces)

    def _table(
        self,
        cells: pd.DataFrame,
        effort: pd.DataFrame,
        events: pd.DataFrame,
        sounding: pd.DataFrame,
    ) -> pd.DataFrame:
        """A row for each class in each of the cells, which the other tables number."""
        width, sounding = len(self.classes), sounding[sounding["cell"] >= 0]

        def total(table: pd.DataFrame, weights: pd.Series | None) -> np.ndarray:
            return np.bincount(table["cell"] * width + table["label"], weights, len(cells) * width)

        recorded = np.bincount(effort["cell"], effort["length"], len(cells))
        table = cells.iloc[np.arange(len(cells)).repeat(width)].reset_index(drop=True)
        table = table.assign(
            event_label=pd.Index(self.classes)[np.tile(np.arange(width), len(cells))],
            events=total(events, None),
            seconds=total(sounding, sounding["length"]) / SECOND,
            recorded_seconds=recorded.repeat(width) / SECOND,
        )
        return table[sorted(table.columns, key="filename".__eq__)]  # the others keep their places


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise MilsedError(
            f"a table of {count:,} counts is beyond the limit of {MAX_ROWS:,}; "
            "take longer periods, or fewer classes or sites at a time"
        )


def _length(spans: pd.DataFrame) -> int:
    return (spans["end"] - spans["start"]).sum()


def _runs_of_several(runs: pd.DataFrame) -> pd.DataFrame:
    """Those runs in which more than one recording has a part."""
    first = runs.groupby("run")["recording"].transform("first")
    return runs[runs["run"].isin(runs["run"][runs["recording"] != first])]


def _heard_again(events: pd.DataFrame) -> np.ndarray:
    """Of the recordings that caught a run of sound, the one with the most events is believed."""
    shared = _runs_of_several(events)
    votes = shared.groupby(["run", "recording"])["run"].transform("size")
    believed = shared["recording"].loc[votes.groupby(shared["run"]).transform("idxmax")]
    return events.index.isin(shared.index[shared["recording"] != believed.to_numpy()])
