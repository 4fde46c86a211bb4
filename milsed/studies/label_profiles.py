"""How the labels of data sets compare: event lengths, events per clip and class imbalance."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milsed.drawing.plots import PALETTE, Picture
from milsed.labels import read_labels
from milsed.studies.corpus import dcase_labels
from milsed.studies.dcase_scenes import clips_by_class

FILLING_SECONDS = 9
MOST_EVENTS_SHOWN = 4


@dataclass(frozen=True)
class Profile:
    """Events are those of the test set, and tags those of the training set."""

    lengths: np.ndarray
    events_per_clip: np.ndarray
    class_shares: np.ndarray  # of the clips, commonest first

    @classmethod
    def of(cls, folder: Path) -> Profile:
        """Of a folder in the scenes' layout, or one that holds DCASE's label files."""
        if (folder / "train_tags.csv").is_file():
            tagged, timed = (read_labels(folder / n) for n in ("train_tags.csv", "test_events.tsv"))
        else:
            tagged = dcase_labels(folder, "weak", "training")
            timed = dcase_labels(folder, "strong", "testing")
        clips = list((timed.events or {}).values())
        return cls(
            np.array([event.offset - event.onset for events in clips for event in events]),
            np.array([len(events) for events in clips]),
            np.sort(list(clips_by_class(tagged).values()))[::-1] / len(tagged.tags),
        )

    def summary(self) -> dict[str, str]:
        lengths, shares = self.lengths, self.class_shares
        quartiles = ", ".join(f"{each:.1f}" for each in np.percentile(lengths, [25, 50, 75]))
        return {
            "Event length: quartiles, s": quartiles,
            f"Events of {FILLING_SECONDS} s or more": f"{np.mean(lengths >= FILLING_SECONDS):.0%}",
            "Events a test clip": f"{self.events_per_clip.mean():.2f}",
            "Tags a training clip": f"{shares.sum():.2f}",
            "Classes": str(len(shares)),
            "Training clips with the commonest class": f"{shares[0]:.0%}",
            "Commonest class to rarest": f"{shares[0] / shares[-1]:.0f} to 1",
        }


def plot_profiles(profiles: Mapping[str, Profile]) -> Picture:
    figure = Picture(8.5, 2.7)
    lengths, counts, classes = figure.subplots(1, 3)
    places, width = np.arange(MOST_EVENTS_SHOWN + 1), 0.8 / len(profiles)
    for number, (name, profile) in enumerate(profiles.items()):
        colour, shares = PALETTE[number % len(PALETTE)], profile.class_shares
        lengths.ecdf(profile.lengths, color=colour, label=name)
        clips = (np.minimum(profile.events_per_clip, MOST_EVENTS_SHOWN)[:, None] == places).mean(0)
        counts.bar(places - 0.4 + (number + 0.5) * width, clips, width, color=colour)
        classes.semilogy(np.linspace(0, 1, len(shares)), shares, ".-", color=colour)
    lengths.set(xlabel="event length, s", ylabel="share no longer than this")
    counts.set(xlabel="events in a test clip", ylabel="share of clips")
    counts.set_xticks(places, [*map(str, places[:-1]), f"{MOST_EVENTS_SHOWN}+"])
    classes.set(xlabel="classes", ylabel="share of training clips")
    classes.set_xticks([0, 1], ["commonest", "rarest"])
    figure.legend(loc="outside upper center", ncols=len(profiles), frameon=False)
    return figure
