"""Comparing an estimate with a reference.

The reference decides which files count. One that the estimate lacks is all misses, and one
that only the estimate has is named and left out. The classes are those of either side.
What the reference marks as unknown is not counted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.scores import Scores
from milsed.core.storage import PathLike
from milsed.labels import Event, Labels, match_names, read_each, spelled_as
from milsed.labels.spelling import respellings
from milsed.labels.verdicts import agreed
from milsed.metrics.counts import Counts
from milsed.metrics.overlap import overlap_counts
from milsed.metrics.pairing import Side, Sides
from milsed.metrics.sed import event_counts, segment_counts
from milsed.metrics.tags import sparse_tags, tag_confusions, tag_counts
from milsed.metrics.unknown import judged_events, unknown_tags

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores of one estimate. Index it as ``["segment.f1"]`` or ``["segment"]["f1"]``.

    Attributes
    ----------
    reference, estimate
        The labels that were compared, under the reference's names.
    """

    reference: Labels
    estimate: Labels
    classes: list[str]
    counts: dict[str, Counts]
    ranking: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """What ``milsed evaluate --json`` prints."""
        figures = {level: counts.figures(self.classes) for level, counts in self.counts.items()}
        if "overlap" in self.counts:
            figures["count"] = self.counts["overlap"].totals(self.classes)
        return figures | self.ranking | {"files": len(self.reference.tags)}

    def __getitem__(self, key: str) -> Any:
        value, parts = self.to_dict(), key.split(".", 2)
        for part in [*parts[:2], *(parts[2].rsplit(".", 1) if parts[2:] else [])]:
            value = value[part]
        return value

    @property
    def table(self) -> pd.DataFrame:
        """Micro-averaged figures and macro F1, with one row for each level."""
        import pandas as pd

        rows = {
            level: counts.micro() | {"macro_f1": self[f"{level}.macro.f1"]}
            for level, counts in self.counts.items()
        }
        for level in rows.keys() & {"event", "overlap"}:
            rows[level]["count_error"] = self["count.error"]
        return pd.DataFrame(rows, dtype=float).T

    @property
    def per_class(self) -> pd.DataFrame:
        """One row per class: its clips in the reference, its F1 at each level, and its counts."""
        import pandas as pd

        table = pd.DataFrame({"clips": self.counts["tagging"].by_class[:, 1]}, self.classes)
        for level in self.counts:
            table[f"{level}_f1"] = [row["f1"] for row in self[f"{level}.per_class"].values()]
        if "overlap" in self.counts:
            table[["events", "found"]] = self.counts["overlap"].by_class[:, 1:]
            errors = [row["error"] for row in self["count.per_class"].values()]
            table["count_error"] = np.array(errors, float)
        if "average_precision" in self.ranking:
            table["average_precision"] = pd.Series(self.ranking["average_precision"])
        return table

    def interval(self, key: str, *, draws: int = 1000, seed: int = 0) -> tuple[float, float]:
        """A 95% bootstrap interval over files for a micro figure, such as ``"segment.f1"``.

        It is too narrow where files share their source recordings.
        """
        level, figure = key.split(".")
        rng, files = np.random.default_rng(seed), len(self.reference.tags)
        samples = (self.counts[level].micro(rng.integers(files, size=files)) for _ in range(draws))
        low, high = np.nanpercentile(np.array([s[figure] for s in samples], float), [2.5, 97.5])
        return float(low), float(high)

    @property
    def confusions(self) -> pd.DataFrame:
        """True tags (rows) against predicted ones; see `milsed.metrics.tags.tag_confusions`."""
        import pandas as pd

        sides = (labels.tag_matrix(self.classes) for labels in (self.reference, self.estimate))
        names = [*self.classes, "(nothing)"]
        return pd.DataFrame(tag_confusions(*sides), names, names)

    def plot_confusions(self) -> Figure:
        from milsed.drawing.plots import plot_confusions

        return plot_confusions(self.confusions)

    def __repr__(self) -> str:
        tables = [t.to_string(float_format="%.3f", na_rep="") for t in self._tables()]
        return "\n\n".join([*tables, *self._notes()])

    def _repr_html_(self) -> str:
        tables = [t.to_html(float_format="%.3f", na_rep="") for t in self._tables()]
        return "".join([*tables, *(f"<p>{line}</p>" for line in self._notes())])

    def _tables(self) -> list[pd.DataFrame]:
        return [self.table, self.per_class] if self.classes else [self.table]

    def _notes(self) -> list[str]:
        names = {"mean_average_precision": "mean average precision", "psds": "PSDS"}
        shown = [f"{name} {self.ranking[k]:.3f}" for k, name in names.items() if k in self.ranking]
        return [", ".join(shown)] if shown else []


def evaluate(
    reference: Any,
    estimate: Any,
    *,
    scores: PathLike | Mapping[str, Scores] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Evaluation:
    """Score tags, and if both sides have times, 1 s segments, events and their counts too.

    Against verdicts alone, it gives the precision among the reviewed detections, and how many
    of the right and of the wrong ones the estimate has.

    Parameters
    ----------
    reference, estimate
        Anything that `milsed.read_labels` reads.
    scores
        Frame scores, or a folder of them, which add mean average precision and PSDS.
    columns
        Names columns as for `milsed.read_labels`, on whichever side has them.

    Examples
    --------
    >>> import pandas as pd
    >>> truth = pd.DataFrame({"filename": ["a.wav", "b.wav"], "labels": ["dog", "dog;rain"]})
    >>> evaluate(truth, truth.assign(labels="dog"))["tagging.f1"]
    0.8
    """
    truth, guess = read_each([reference, estimate], columns=columns)
    if not truth.tags:
        raise MilsedError("the reference lists no files")
    reviewed = [name for name in truth.tags if truth.is_only_reviewed(name)]
    if len(reviewed) == len(truth.tags):
        return _against_verdicts(truth, guess, scores)
    if reviewed:
        say(f"Left out, since verdicts can't tell what was missed in them: {some(reviewed)}")
        truth = truth.renamed({n: n for n in truth.tags if not truth.is_only_reviewed(n)})
    guess = guess.renamed(_matched(truth.tags, guess.tags, "estimate") if guess.tags else {})
    if guess.events is None and (absent := [name for name in truth.tags if name not in guess.tags]):
        say(f"Counted as all misses, since the estimate lacks them: {some(absent)}")
    guess, parts = _judged(truth, spelled_as(guess, truth.classes))
    if foreign := sorted(set(guess.classes) - set(truth.classes)):
        say(f"Counted as false alarms, since the reference has no such class: {some(foreign, 20)}")
    classes = sorted({*truth.classes, *guess.classes})
    sides = (sparse_tags(labels.tags.values(), classes) for labels in (truth, guess))
    counts = {"tagging": tag_counts(*sides)}
    if truth.events is not None and guess.events is not None:
        events = Sides.of([(truth.events[n], guess.events[n]) for n in truth.tags], classes)
        known = Side.of([parts[name] for name in truth.tags], classes)
        counts["segment"] = segment_counts(events._replace(guess=known))
        counts["event"] = event_counts(events)
        counts["overlap"] = overlap_counts(events)
    return Evaluation(truth, guess, classes, counts, {} if scores is None else _rank(truth, scores))


def _against_verdicts(truth: Labels, guess: Labels, scores: object) -> Evaluation:
    from milsed.metrics.review import ReviewEvaluation

    judged = {name: name for name, said in truth.verdicts.items() if agreed(said)}
    if not judged:
        raise MilsedError("the reference has no verdict of right or wrong")
    if guess.events is None:
        raise MilsedError("verdicts are of events, and the estimate has only tags")
    if scores is not None:
        raise MilsedError("frame scores need a reference of tags or events, and this has verdicts")
    # Most of an archive is never reviewed, so the estimate's other files are not worth a word.
    names = match_names(guess.tags, truth.tags)
    if guess.tags and not names:
        raise _nothing_in_common(truth.tags, guess.tags, "estimate")
    if absent := sorted(judged.keys() - set(names.values())):
        say(f"Counted as without events, since the estimate lacks them: {some(absent)}")
    truth = truth.renamed(judged)
    classes = {label for said in truth.verdicts.values() for v in said for label in v.classes}
    guess = spelled_as(guess.renamed(names), classes)
    return ReviewEvaluation(truth, guess, sorted({*classes, *guess.classes}), {})


def _judged(truth: Labels, guess: Labels) -> tuple[Labels, dict[str, list[Event]]]:
    """What the reference can judge, for each of its files, and the events' parts in known time."""
    tags, events, parts = {}, {}, {}
    for name in truth.tags:
        found, spans = (guess.events or {}).get(name, []), truth.spans.get(name, [])
        tags[name], events[name] = set(guess.tags.get(name, ())), found
        if truth.events is None or guess.events is None:
            tags[name] -= unknown_tags(truth, name, tags[name])
        else:
            events[name], parts[name] = judged_events(truth.events[name], spans, found)
            # A tag that the reference has is right, wherever its events were put.
            lost = {e.label for e in found} - {e.label for e in events[name]} - truth.tags[name]
            tags[name] -= lost
    if left_out := sum(map(len, (guess.events or {}).values())) - sum(map(len, events.values())):
        say(f"Events not counted, since the reference does not know those times: {left_out:,}")
    return Labels(tags, None if guess.events is None else events), parts


def _matched(reference: Collection[str], other: Collection[str], role: str) -> dict[str, str]:
    names = match_names(other, reference)
    if not names:
        raise _nothing_in_common(reference, other, role)
    if extra := [name for name in other if name not in names]:
        say(f"Left out of the {role}, since the reference lacks them: {some(extra)}")
    return names


def _nothing_in_common(reference: Collection[str], other: Collection[str], role: str) -> Exception:
    return MilsedError(
        f"no file name is in common: the reference has {next(iter(reference))}, "
        f"and the {role} has {next(iter(other), 'none')}"
    )


def _rank(truth: Labels, stored: PathLike | Mapping[str, Scores]) -> dict[str, Any]:
    from milsed.metrics.ranking import average_precisions, psds
    from milsed.metrics.stored_scores import read_scores

    found = stored if isinstance(stored, Mapping) else read_scores(stored)
    renamed = {new: found[old] for old, new in _matched(truth.tags, found, "scores").items()}
    if absent := [name for name in truth.tags if name not in renamed]:
        raise MilsedError(f"there are no scores for {some(absent)}")
    scores, classes = [renamed[name] for name in truth.tags], truth.classes
    if spelling := respellings({label for each in scores for label in each.classes}, classes):
        scores = [replace(s, classes=[spelling.get(c, c) for c in s.classes]) for s in scores]
    peaks = [dict(zip(each.classes, each.values.max(axis=0), strict=True)) for each in scores]
    matrix = np.array([[peak.get(label, 0) for label in classes] for peak in peaks])
    unknown = Labels({name: unknown_tags(truth, name, classes) for name in truth.tags})
    precisions = average_precisions(truth.tag_matrix(classes), matrix, ~unknown.tag_matrix(classes))
    ranking = {
        "mean_average_precision": float(precisions.mean()) if classes else 0.0,
        "average_precision": dict(zip(classes, precisions.tolist(), strict=True)),
    }
    if truth.events is None:
        return ranking
    boxes = [[e for e in truth.events[name] if e.offset > e.onset] for name in truth.tags]
    points = sum(map(len, truth.events.values())) - sum(map(len, boxes))
    if any(truth.spans.values()) or (points and not any(boxes)):
        say("PSDS is left out: it needs a start and an end for each sound in the reference")
        return ranking
    if points:
        say(f"PSDS leaves out the reference's points, which have no length: {points:,}")
    return ranking | {"psds": psds(boxes, scores)}
