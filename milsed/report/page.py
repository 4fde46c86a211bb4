"""One HTML page that holds its own pictures and sounds, and asks nothing of the network."""

import io
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib.image

from milsed.audio import name_audio, open_audio
from milsed.core.errors import AudioError, MilsedError
from milsed.core.outputs import claimed
from milsed.core.parallel import parallel_map
from milsed.core.progress import say
from milsed.core.storage import PathLike, atomic_file
from milsed.detection.excerpts import make_excerpt
from milsed.drawing.excerpt import MARKED_HZ, Excerpt, height_of, playable
from milsed.drawing.plots import colour_of, data_url, plot_confusions, plot_history
from milsed.labels import Labels, match_names, read_labels
from milsed.metrics.evaluation import Evaluation, evaluate
from milsed.models import Detector, Model, load
from milsed.report.picks import EXCERPT_SECONDS, LEAD_IN, Pick, worth_hearing


def write_report(
    events: Any,
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: Detector | PathLike | None = None,
    reference: Any = None,
    excerpts: int = 40,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    overwrite: bool = False,
) -> dict[str, str]:
    """Write the page, with at most `excerpts` stretches of audio: those most worth hearing.

    Parameters
    ----------
    events, audio
        What detection gave, and the files or folders that it was given.
    model
        Adds score curves and training curves.
    reference, columns
        Adds the truth, per-class scores, confusions and the worst errors.

    Returns
    -------
    dict
        For each recording that could not be read, a line that says why.
    """
    paths = name_audio(audio)
    detector = model if model is None or isinstance(model, Detector) else load(model)
    channel = detector.channel(channel) if detector else channel
    inputs: list[PathLike] = [*paths.values(), *_tables(events, reference)]
    inputs += detector.files() if detector else []
    with claimed(output, inputs, overwrite=overwrite):
        data, failures = _contents(events, paths, detector, reference, excerpts, columns, channel)
        with atomic_file(output) as file:
            file.write(_page(data))
    return failures


def _tables(*sources: Any) -> Iterator[Path]:
    for path in (Path(source) for source in sources if isinstance(source, str | os.PathLike)):
        yield path
        yield from (inner for inner in path.rglob("*") if inner.suffix != ".html")


def _contents(
    events: Any,
    paths: Mapping[str, str],
    detector: Detector | None,
    reference: Any,
    excerpts: int,
    columns: Mapping[str, str] | None,
    channel: int | None,
) -> tuple[dict[str, Any], dict[str, str]]:
    found = read_labels(events)
    if found.events is None or excerpts < 0:
        raise MilsedError("a report needs events with times, and no fewer than 0 excerpts")
    sources = {name: paths[match] for name, match in match_names(found.tags, paths).items()}
    if not sources:
        raise MilsedError(
            f"none of the events' recordings is in the audio, which has {next(iter(paths))}"
        )
    scored = None if reference is None else evaluate(reference, found, columns=columns)
    truth = None if scored is None else scored.reference.named_as(found.tags)
    classes = sorted(
        {*found.classes, *(truth.classes if truth else []), *(detector.classes if detector else [])}
    )

    def card(pick: Pick) -> dict[str, Any] | AudioError:
        try:
            with open_audio(sources[pick.name]) as recording:
                start = min(pick.start, max(0.0, recording.seconds - EXCERPT_SECONDS))
            if pick.start + LEAD_IN > max(recording.seconds, LEAD_IN):  # a header that falls short
                start = pick.start
            span = start, start + EXCERPT_SECONDS
            excerpt = make_excerpt(
                pick.name, sources[pick.name], span, found, truth, detector, channel
            )
        except AudioError as error:
            return error
        return _card(excerpt) | {"reason": pick.reason}

    picks = worth_hearing(found.renamed({name: name for name in sources}), truth, excerpts)
    cards = list(parallel_map(card, picks))
    failures = {
        p.name: str(c) for p, c in zip(picks, cards, strict=True) if isinstance(c, AudioError)
    }
    for failure in failures.values():
        say(f"Skipped {failure}")
    data = _overview(found, classes, scored, detector)
    data["cards"] = [card for card in cards if not isinstance(card, AudioError)]
    return data, failures


def _page(data: dict[str, Any]) -> str:
    html, css, script = (
        Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".html", ".css", ".js")
    )
    # Names reach the page only as JSON without any "<", and the script sets them only as text.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return html.format(css=css, script=script, data=embedded)


def _overview(
    found: Labels, classes: list[str], scored: Evaluation | None, detector: Detector | None
) -> dict[str, Any]:
    events = [event for its_events in (found.events or {}).values() for event in its_events]
    counts, seconds = Counter(event.label for event in events), Counter[str]()
    for event in events:
        seconds[event.label] += round(1000 * (event.offset - event.onset))
    recordings = Counter(tag for tags in found.tags.values() for tag in tags)
    figures = {} if scored is None else scored.to_dict()
    levels = [] if scored is None else list(scored.counts)
    return {
        "recordings": len(found.tags),
        "events": len(events),
        "marks": [(f"{hertz / 1000:g} kHz", height_of(hertz)) for hertz in MARKED_HZ],
        "levels": {level: figures[level]["f1"] for level in levels},
        "errorRate": figures.get("segment", {}).get("error_rate"),
        "classes": [
            {
                "label": label,
                "colour": colour_of(label, classes),
                "events": counts[label],
                "recordings": recordings[label],
                "seconds": seconds[label] / 1000,
                "f1": [figures[level]["per_class"].get(label, {}).get("f1") for level in levels],
            }
            for label in classes
        ],
        "confusions": scored and plot_confusions(scored.confusions).data_url(),
        "history": plot_history(detector.history).data_url()
        if isinstance(detector, Model)
        else None,
    }


def _card(excerpt: Excerpt) -> dict[str, Any]:
    picture, scores = io.BytesIO(), excerpt.scores
    style: dict[str, Any] = {"cmap": "magma", "vmin": 0, "vmax": 1, "origin": "lower"}
    matplotlib.image.imsave(picture, excerpt.spectrogram(), format="jpeg", **style)
    curves = {} if scores is None else dict(zip(scores.classes, scores.values.T, strict=True))
    return {
        "name": excerpt.name,
        "start": excerpt.start,
        "end": excerpt.end,
        "picture": data_url("image/jpeg", picture.getvalue()),
        "sound": data_url("audio/mpeg", playable(excerpt.audio)),
        "times": [] if scores is None else scores.centres.round(3).tolist(),
        "lanes": [
            {
                "label": label,
                "curve": curves[label].astype(float).round(2).tolist() if label in curves else [],
                "events": [
                    (e.onset, e.offset, e.confidence) for e in excerpt.events if e.label == label
                ],
                "truth": [e[:2] for e in excerpt.truth or [] if e.label == label],
            }
            for label in excerpt.classes
        ],
    }
