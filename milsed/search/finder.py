"""`find`: checking what was asked, and putting the search together."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import cache as once
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from milsed.audio import name_audio
from milsed.audio.limits import UnlessMono
from milsed.backbones import Backbone, open_backbone
from milsed.core.errors import MilsedError
from milsed.core.outputs import claimed
from milsed.core.storage import PathLike
from milsed.data.cache import cache_folder
from milsed.labels import Event
from milsed.labels.writing import event_format
from milsed.search.archive import Archive
from milsed.search.examples import ExampleReader, Query
from milsed.search.listeners import BackboneListener, Listener, ModelListener
from milsed.search.matches import Matches
from milsed.search.ranking import best_matches
from milsed.search.scanning import Match
from milsed.search.sounds import trimmed

if TYPE_CHECKING:
    from milsed.models import Detector

SETTINGS = {
    "backbone.rate": (int, float),
    "backbone.window": (int, float),
    "backbone.output": (str, int),
}


def find(
    examples: Any,
    audio: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    counter_examples: Any = (),
    label: str | None = None,
    top: int = 100,
    model: Detector | PathLike | None = None,
    backbone: Backbone | PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    examples_audio: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    cache: PathLike | None = None,
    overwrite: bool = False,
) -> Matches:
    """Rank the places in `audio` that sound most like the examples.

    Parameters
    ----------
    examples, counter_examples
        A file, ``"file@start-end"`` or ``(file, start, end)`` in seconds, a folder of files, a
        table of events or verdicts, or a list of these. Each class of a table is searched for,
        and what it marks as wrong is a counter-example.
    output
        Also write the matches here, as .tsv, .csv or .jsonl.
    label
        What to call the matches. From a table it takes only that class.
    top
        The most matches of each class.
    model, backbone
        Judge likeness by this network's embeddings, and not by the spectrogram alone.
    settings
        ``backbone.rate``, ``backbone.window`` and ``backbone.output``, where they are needed.
    examples_audio, columns
        The folder of a table's recordings, if they are not in `audio`, and its headers.
    cache
        Where the index is kept.

    Examples
    --------
    ::

        milsed.find(("pond.wav", 12.3, 12.9), "recordings", label="frog").events
    """
    if top < 1:
        raise MilsedError(f"--top must be at least 1, not {top}")
    if output is not None:
        event_format(output, None)
    paths, root = name_audio(audio), cache_folder(cache)
    reader = ExampleReader(paths, examples_audio, columns)
    queries = reader.queries(examples, counter_examples, label)
    listener, channel, files = _listener(model, backbone, dict(settings or {}), channel, root)
    inputs = [*paths.values(), *reader.inputs, *files]
    with nullcontext() if output is None else claimed(output, inputs, overwrite=overwrite):
        example_channel = UnlessMono(channel) if channel else None
        span = once(partial(trimmed, channel=example_channel))  # before hours go into an index
        queries = [
            Query(q.label, [*map(span, q.wanted)], [*map(span, q.unwanted)]) for q in queries
        ]
        archive = Archive(paths, root, channel)
        ranked = best_matches(queries, archive, listener, example_channel, top)
        found = [
            (match.name, _event(match, query.label))
            for query, matches in zip(queries, ranked, strict=True)
            for match in matches
        ]
        result = Matches(found, archive.failures, inputs)
        if output is not None:
            result.write(output)
    archive.trim_cache()
    return result


def _listener(
    model: Detector | PathLike | None,
    backbone: Backbone | PathLike | None,
    settings: dict[str, Any],
    channel: int | None,
    root: Path,
) -> tuple[Listener | None, int | None, list[Path]]:
    """The network if there is one, the channel to search, and the network's files."""
    if model is not None and backbone is not None:
        raise MilsedError("give a model or a backbone, not both")
    for key, value in settings.items():
        if key not in SETTINGS:
            raise MilsedError(f"find has no setting {key}; it has {', '.join(SETTINGS)}")
        if backbone is None or isinstance(backbone, Backbone):
            raise MilsedError(f"{key} needs a backbone's file or name")
        if isinstance(value, bool) or not isinstance(value, SETTINGS[key]):
            raise MilsedError(f"{key} cannot be {value!r}")
    if backbone is not None:
        if not isinstance(backbone, Backbone):
            rate, window, name = map(settings.get, SETTINGS)
            output = None if name is None else str(name)
            backbone = open_backbone(backbone, rate=rate, window=window, output=output)
        return BackboneListener(backbone, root), channel or None, list(backbone.files.values())
    if model is None:
        return None, channel or None, []
    from milsed.models import Detector, load_model

    opened = load_model(model.folder if isinstance(model, Detector) else model)
    return ModelListener(opened), opened.channel(channel), opened.files()


def _event(match: Match, label: str) -> Event:
    digits = 3 if match.offset - match.onset >= 0.05 else 6
    times = round(match.onset, digits), round(match.offset, digits)
    return Event(*times, label, round(min(match.score, 1.0), 4))
