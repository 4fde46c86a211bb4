"""Activity by date and hour of the day."""

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.patches import Patch

from milsed.drawing.plots import LITERAL_TEXT, Picture

MOST_CLASSES = 12
LONGEST_TITLE = 40
NOT_RECORDED = "#d4d4d8"
COLOURS = matplotlib.colormaps["YlOrRd"].with_extremes(bad=NOT_RECORDED, under="white")


def plot_activity(hours: pd.DataFrame) -> Picture:
    """A panel for each of the commonest classes in a summary by hour, with its sites pooled.

    It shows a rate, since equal counts from unequal effort are not equal activity.
    """
    totals = hours.groupby("event_label")["events"].sum()
    shown = totals.sort_values(ascending=False, kind="stable").index[:MOST_CLASSES]
    columns = 1 if len(shown) < 3 else 2 if len(shown) < 9 else 3
    rows = -(-len(shown) // columns)
    figure = Picture(3 + 3.6 * columns, 1 + 2.2 * rows)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, label in zip(panels, shown, strict=False):
        rates = _rates(hours[hours["event_label"] == label])
        first = matplotlib.dates.date2num(rates.columns[0])
        # One event in the few seconds of an hour that were recorded must not set the scale.
        active = rates.to_numpy()[rates.to_numpy() > 0]
        most = np.quantile(active, 0.99, method="nearest") if len(active) else 1
        image = axes.imshow(
            rates.replace(0, -1),
            COLOURS,
            PowerNorm(0.5, 0, most),  # or one chorus would leave the rest too pale to see
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=(first - 0.5, first + rates.shape[1] - 0.5, 0, 24),
        )
        beyond = "max" if (active > most).any() else "neither"
        figure.colorbar(image, ax=axes, label="events per hour", extend=beyond)
        name = label if len(label) <= LONGEST_TITLE else f"{label[: LONGEST_TITLE - 1]}…"
        axes.set_title(f"{name} ({totals[label]:,})", fontsize=10, **LITERAL_TEXT)
        axes.set(yticks=range(0, 25, 6), ylabel="hour")
        ticks = rates.columns[:: -(-rates.shape[1] // 5)]
        form = "%d %b" if rates.shape[1] <= 366 else "%b %Y"
        axes.set_xticks(matplotlib.dates.date2num(ticks), ticks.strftime(form), fontsize=9)
    for axes in panels[len(shown) :]:
        axes.remove()
    figure.suptitle(_title(hours, len(shown), len(totals)), fontsize=11, **LITERAL_TEXT)
    keys = [
        Patch(facecolor="white", edgecolor="#71717a", label="no events"),
        Patch(color=NOT_RECORDED, label="not recorded"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _rates(hours: pd.DataFrame) -> pd.DataFrame:
    """(24, dates), with NaN where nothing was recorded."""
    wall = hours["start"].dt.tz_localize(None)
    cells = [wall.dt.hour.rename("hour"), wall.dt.normalize()]
    sums = hours.groupby(cells)[["events", "recorded_seconds"]].sum()
    rates = (3600 * sums["events"] / sums["recorded_seconds"].replace(0, np.nan)).unstack()
    return rates.reindex(index=range(24), columns=pd.date_range(cells[1].min(), cells[1].max()))


def _title(hours: pd.DataFrame, shown: int, classes: int) -> str:
    sites, years = hours["site"].unique(), (hours["start"].min().year, hours["start"].max().year)
    parts = [sites[0] if len(sites) == 1 else f"{len(sites):,} sites"]
    parts += [" to ".join(map(str, dict.fromkeys(years))), str(hours["start"].dt.tz)]
    parts += [f"the {shown} commonest of {classes:,} classes"] * (shown < classes)
    return ", ".join(parts)
