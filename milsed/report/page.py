"""One HTML page that holds its own pictures and sounds, and asks nothing of the network."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from milsed.audio import name_audio
from milsed.core.errors import MilsedError
from milsed.core.outputs import claimed
from milsed.core.progress import say, some
from milsed.core.storage import PathLike, atomic_file, digest
from milsed.labels import Labels, match_names, read_labels, spelled_as
from milsed.metrics.evaluation import evaluate
from milsed.models import Detector, load
from milsed.report.candidates import Candidate, candidates_of
from milsed.report.coverage import coverage
from milsed.report.document import write_document
from milsed.report.excerpts import write_excerpts
from milsed.report.judged import already_judged
from milsed.report.media import Media
from milsed.report.overview import overview
from milsed.report.picks import PURPOSES, as_shown, in_order
from milsed.report.stretches import Scale

MOST_EXCERPTS = 5000


def write_report(
    events: Any,
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: Detector | PathLike | None = None,
    reference: Any = None,
    excerpts: int = 200,
    purpose: str = "overview",
    skip: Any = (),
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    overwrite: bool = False,
) -> dict[str, str]:
    """Write the page on which at most `excerpts` events are seen, heard and given verdicts.

    Parameters
    ----------
    events, audio
        What detection gave, and the files or folders that it was given.
    model
        Sets the time scale and the band, and adds score curves and training curves.
    reference, columns
        Adds the truth, per-class scores, confusions and the worst errors.
    purpose, seed
        Which events to hold: ``"overview"``, ``"best"``, ``"calibration"`` or ``"teaching"``.
    skip
        A table of verdicts, or a list of them, whose events are left out.

    Returns
    -------
    dict
        For each recording that could not be read, a line that says why.
    """
    _check(excerpts, purpose, seed)
    skip = list(skip) if isinstance(skip, list | tuple) else [skip]
    paths = name_audio(audio)
    detector = model if model is None or isinstance(model, Detector) else load(model)
    channel = detector.channel(channel) if detector else channel
    thresholds = (
        dict(zip(detector.classes, detector.thresholds.tolist(), strict=True)) if detector else {}
    )
    aims = {c: detector.confidence(c, t) for c, t in thresholds.items()} if detector else {}
    inputs: list[PathLike] = [*paths.values(), *_tables(events, reference, *skip)]
    inputs += detector.files() if detector else []
    with (
        claimed(output, inputs, overwrite=overwrite),
        tempfile.TemporaryFile("w+", encoding="utf-8") as spool,
    ):
        found = _detections(events, purpose)
        sources = _sources(found, paths)
        scored = truth = None
        if reference is not None:
            scored = evaluate(reference, found, columns=columns)
            truth = spelled_as(scored.reference, found.classes).named_as({*found.tags, *sources})
        figures = overview(found, truth, scored, detector, thresholds)
        candidates = candidates_of(found, truth)
        judged = already_judged(candidates, skip)

        # Those with verdicts keep their places in the order, so a second page carries it on.
        ordered = in_order([c for c in candidates if c.name in sources], purpose, aims, seed)
        picks = as_shown(list(islice((c for c in ordered if c not in judged), excerpts)), purpose)
        picked = {pick.name: sources[pick.name] for pick in picks}
        media = Media(picked, found, truth, detector, channel)
        shown, failures = write_excerpts(spool, picks, picked, Scale(detector, candidates), media)

        lines = coverage(candidates, judged, sources, picks, shown, purpose)
        data = figures | {
            "key": digest(purpose, *(ascii(c[:2]) for c in candidates if not c.is_miss)),
            "coverage": lines,
            "items": [_item(pick) for pick in shown],
        }
        with atomic_file(output) as file:
            write_document(file, data, spool)
    for line in [*(f"Skipped {failure}" for failure in failures.values()), *lines]:
        say(line)
    return failures


def _check(excerpts: int, purpose: str, seed: int) -> None:
    if not 0 <= excerpts <= MOST_EXCERPTS:
        raise MilsedError(f"a page holds from 0 to {MOST_EXCERPTS:,} excerpts, not {excerpts:,}")
    if purpose not in PURPOSES:
        raise MilsedError(f"a report is for one of {', '.join(PURPOSES)}; not {purpose!r}")
    if seed < 0:
        raise MilsedError(f"a seed is 0 or more, not {seed}")


def _tables(*sources: Any) -> Iterator[Path]:
    for path in (Path(source) for source in sources if isinstance(source, str | os.PathLike)):
        yield path
        yield from (inner for inner in path.rglob("*") if inner.suffix != ".html")


def _detections(events: Any, purpose: str) -> Labels:
    found = read_labels(events)
    if found.events is None:
        if found.classes:
            raise MilsedError("a report needs events with times, and these are only tags")
        return Labels.from_events(dict.fromkeys(found.tags, ()))
    is_unscored = all(e.confidence is None for its in found.events.values() for e in its)
    if is_unscored and any(found.events.values()) and purpose != "overview":
        raise MilsedError(
            f"--for {purpose} needs confidences, and these events have none; "
            "have `milsed detect` write .csv or .jsonl"
        )
    return found


def _sources(found: Labels, paths: Mapping[str, str]) -> dict[str, str]:
    """Each recording's path, under the name that the events give it if they give one."""
    matches = match_names(found.tags, paths)
    if found.tags and not matches:
        raise MilsedError(
            f"none of the events' recordings ({some(list(found.tags), 1)}) is in the audio, "
            f"which has {next(iter(paths))}"
        )
    unlisted = {name: paths[name] for name in paths.keys() - matches.values()}
    return unlisted | {name: paths[match] for name, match in matches.items()}


def _item(pick: Candidate) -> dict[str, str]:
    onset, offset, label, confidence = pick.event
    return {
        "name": pick.name,
        "onset": _as_written(onset, 3, 6),
        "offset": _as_written(offset, 3, 6),
        "label": label,
        "confidence": "" if confidence is None else _as_written(confidence, 3),
        "standing": pick.standing,
    }


def _as_written(number: float, *usual_decimals: int) -> str:
    """With the decimals that `milsed detect` writes, or all that another program did."""
    texts = (f"{number:.{decimals}f}" for decimals in usual_decimals)
    return next((text for text in texts if float(text) == number), repr(float(number)))
