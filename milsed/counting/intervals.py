"""Many stretches of time at once. Times are whole microseconds, so that sums are exact."""

from datetime import datetime, tzinfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
QUARTER = HOUR // 4  # clocks change only on a quarter, and by whole quarters


def microseconds(seconds: ArrayLike) -> np.ndarray:
    return np.rint(np.multiply(seconds, SECOND)).astype(np.int64)


def as_times(times: ArrayLike, zone: tzinfo) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(times, "datetime64[us]"), tz="UTC").tz_convert(zone)


def in_runs(spans: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sort `start` and `end` within each key, and give those that overlap the same `run`."""
    spans = spans.sort_values([*keys, "start"], ignore_index=True)
    group = spans.groupby(keys, sort=False).ngroup()
    reach = spans["end"].groupby(group).cummax().shift(fill_value=0)
    follows = (spans["start"] < reach) | (spans["start"] == spans["start"].shift(fill_value=0))
    return spans.assign(run=(~(follows & (group == group.shift()))).cumsum())


def joined(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """One row for each run of `in_runs`."""
    return runs.groupby("run").agg(dict.fromkeys([*keys, "start"], "first") | {"end": "max"})


def split(spans: pd.DataFrame, edges: np.ndarray) -> pd.DataFrame:
    """One row for each `period` that a span reaches into, with the `length` that lies there."""
    first = edges.searchsorted(spans["start"], "right") - 1
    rows, period = _ranges(first, edges.searchsorted(spans["end"]))
    pieces = spans.iloc[rows].reset_index(drop=True)
    start, end = np.maximum(pieces.pop("start"), edges[period]), pieces.pop("end")
    return pieces.assign(period=period, length=np.minimum(end, edges[period + 1]) - start)


def period_edges(spans: pd.DataFrame, by: str, zone: tzinfo) -> np.ndarray:
    """Where the zone's hours or days start, all around `spans`.

    They are read off its wall clock, so an hour that comes twice is two periods, and a day
    whose midnight is skipped starts when its date does.
    """
    margin = 2  # days
    first, last = (spans[["start", "end"]] // DAY).drop_duplicates().to_numpy().T
    days = np.unique(_ranges(first - margin, last + margin + 1)[1])
    offset = datetime(2000, 1, 1, tzinfo=zone).utcoffset()
    odd_minutes = microseconds(offset.total_seconds() if offset else 0) % QUARTER
    grid = (days[:, None] * DAY + np.arange(0, DAY, QUARTER)).ravel() - odd_minutes
    wall = as_times(grid, zone).tz_localize(None).to_numpy().astype(np.int64)
    if by == "day":
        return grid[np.diff(wall // DAY, prepend=wall[0] // DAY) != 0]
    return grid[(wall % HOUR == 0) | (np.diff(wall - grid, prepend=wall[0] - grid[0]) != 0)]


def _ranges(firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of every range, and before them the range that each belongs to."""
    counts = np.maximum(ends - firsts, 0)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts - firsts)[rows]
