"""Scenes whose labels are drawn from those of DCASE 2017 Task 4.

Each class of recordings stands in for one of DCASE's. A scene takes its number of tags and
their odds from a real part of the data set, and each tag's event times from a real clip.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milsed.core.errors import MilsedError
from milsed.labels import Labels
from milsed.studies.corpus import dcase_labels
from milsed.studies.scenes import FRAME, RATE, SCENE, Sound, Sources, faded, framed

LONGEST_PAUSE_FRAMES = 20  # longer ones are cut out, so that a sound fills its event
Times = list[tuple[int, int]]  # of one class in one clip, in samples


@dataclass(frozen=True)
class LikeDcase:
    """Composes the scenes of one split.

    Attributes
    ----------
    tag_counts
        How many tags each real clip has.
    odds, times
        For each of our classes: the real clips with its tag, and their events.
    """

    tag_counts: np.ndarray
    odds: dict[str, int]
    times: dict[str, list[Times]]

    def __call__(self, sources: Sources, rng: np.random.Generator) -> Iterator[Sound]:
        odds = np.array(list(self.odds.values()))
        count = min(rng.choice(self.tag_counts), np.count_nonzero(odds))
        for label in rng.choice(list(self.odds), count, False, odds / odds.sum()).tolist():
            recording = sources[label][rng.integers(len(sources[label]))]
            samples, events = np.zeros(SCENE, np.float32), []
            for start, stop in self.times[label][rng.integers(len(self.times[label]))]:
                samples[start:stop] = _lasting(recording, stop - start, rng)
                events.append((start / RATE, stop / RATE, label))
            yield Sound(samples, 0, events)


def like_dcase(folder: Path, training_sources: Sources) -> dict[str, LikeDcase]:
    """A composer for each split. DCASE's training clips have no times, so they borrow some."""
    training = dcase_labels(folder, "weak", "training")
    evaluation, testing = (dcase_labels(folder, "strong", p) for p in ("evaluation", "testing"))
    roles = _roles(training_sources, training, evaluation)

    def composer(tagged: Labels, timed: Labels) -> LikeDcase:
        clips, times = clips_by_class(tagged), _times(timed, list(roles.values()))
        return LikeDcase(
            np.array([len(tags) for tags in tagged.tags.values()]),
            {ours: clips[theirs] for ours, theirs in roles.items()},
            {ours: times[theirs] for ours, theirs in roles.items()},
        )

    return {
        "train": composer(training, evaluation),
        "dev": composer(evaluation, evaluation),
        "test": composer(testing, testing),
    }


def clips_by_class(labels: Labels) -> Counter[str]:
    return Counter(tag for tags in labels.tags.values() for tag in sorted(tags))


def _roles(sources: Sources, training: Labels, timed: Labels) -> dict[str, str]:
    """DCASE's classes at even ranks, commonest to rarest. Our steadiest sound plays the longest."""
    ranked = [label for label, _ in clips_by_class(training).most_common()]
    if len(sources) > len(ranked):
        raise MilsedError(f"the recordings have {len(sources)} classes, and DCASE {len(ranked)}")
    played = [ranked[round(rank)] for rank in np.linspace(0, len(ranked) - 1, len(sources))]
    times = _times(timed, played)

    def mean_length(label: str) -> float:
        return float(np.mean([stop - start for clip in times[label] for start, stop in clip]))

    def audible_frames(label: str) -> float:
        return float(np.mean([len(framed(recording)[2]) for recording in sources[label]]))

    ours = sorted(sorted(sources), key=audible_frames)
    return dict(zip(ours, sorted(played, key=mean_length), strict=True))


def _times(timed: Labels, classes: list[str]) -> dict[str, list[Times]]:
    by_class: dict[str, dict[str, Times]] = {label: defaultdict(list) for label in classes}
    for name, events in (timed.events or {}).items():
        for onset, offset, label, _ in events:
            start, stop = round(onset * RATE), min(round(offset * RATE), SCENE)
            if label in by_class and stop - start >= FRAME:
                by_class[label][name].append((start, stop))
    if absent := [label for label in classes if not by_class[label]]:
        raise MilsedError(f"one of DCASE's strong label files has no event of {absent[0]}")
    return {label: list(clips.values()) for label, clips in by_class.items()}


def _lasting(recording: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Its audible stretches in a loop, from the start of any audible frame, at unit level."""
    frames, power, active = framed(recording)
    runs = np.split(active, np.flatnonzero(np.diff(active) > LONGEST_PAUSE_FRAMES) + 1)
    loop = np.concatenate([faded(frames[run[0] : run[-1] + 1].ravel()) for run in runs])
    looped = np.concatenate([np.arange(run[0], run[-1] + 1) for run in runs])
    first = rng.choice(np.flatnonzero(np.isin(looped, active)))
    cut = np.resize(np.roll(loop, -first * FRAME), samples)
    heard = np.resize(np.roll(looped, -first), -(-samples // FRAME))
    return faded(cut / np.sqrt(power[heard[np.isin(heard, active)]].mean()))
