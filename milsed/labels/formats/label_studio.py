"""Label Studio's exports: JSON, JSON-MIN and CSV.

Regions are events. A project that has none gives its choices as tags. Predictions, drafts
and tasks that were skipped or never done say nothing of their recordings.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.labels.cells import NotLabels
from milsed.labels.labels import Event, Labels
from milsed.labels.layout import HEADERS, plain
from milsed.labels.names import split_name
from milsed.labels.rows import BLANK, cells_of, checked_times
from milsed.labels.source import Source, parse_json

UPLOAD = re.compile(r".*\bupload/(\d+/)?([0-9a-f]{8}-)?")  # what an upload puts before a name
CHOICE_KEY = f"{HEADERS['label']}|choices?|topic"

Values = list[dict[str, Any]]  # of one annotation: its regions and choices


def recognises(source: Source) -> bool:
    if source.suffix == ".json":
        return any(isinstance(task, dict) and _is_task(task) for task in _tasks(source))
    is_table = source.suffix in (".csv", ".tsv", ".xlsx")
    return is_table and {"annotation_id", "annotator"} <= set(source.table.header)


def read(source: Source) -> Labels:
    done: dict[str, list[Values]] = {}
    for at, task in enumerate(_tasks(source), 1):
        try:
            is_flat = not isinstance(task.get("data"), dict)
            name = _recording(task if is_flat else task["data"], source)
            annotations = [_flat_values(task, source)] if is_flat else list(_full_values(task))
            done.setdefault(name, []).extend(annotations)
        except (TypeError, AttributeError, KeyError, ValueError) as error:
            raise _malformed(f"{source}, task {at}", error) from None
    if undone := [name for name, annotations in done.items() if not annotations]:
        say(f"Left out, having no annotation in {source} ({len(undone):,}): {some(undone)}")
    if several := [name for name, annotations in done.items() if len(annotations) > 1]:
        say(f"Only the last annotation is read where there are several: {some(several)}")
    latest = {name: annotations[-1] for name, annotations in done.items() if annotations}
    events, tags = {}, {}
    for name, values in latest.items():
        try:
            events[name] = _events([value for value in values if "start" in value])
            tags[name] = {tag for value in values for tag in _classes(value)}
        except (TypeError, KeyError, IndexError, ValueError, OverflowError) as error:
            raise _malformed(f"{source}, task {name!r}", error) from None
    is_flat = source.suffix != ".json" or "data" not in _tasks(source)[0]
    if is_flat and latest and not any(latest.values()):
        raise NotLabels(f"{source}: no labels are found; give their key with --column label=KEY")
    has_only_choices = any(tags.values()) and not any(events.values())
    return Labels(tags) if has_only_choices else Labels.from_events(events)


def _is_task(task: dict[str, Any]) -> bool:
    firsts = [value[0] for value in task.values() if isinstance(value, list) and value]
    has_regions = any(isinstance(f, dict) and {"start", "labels"} <= f.keys() for f in firsts)
    return has_regions or "annotation_id" in task or {"data", "annotations"} <= task.keys()


def _malformed(place: str, error: Exception) -> MilsedError:
    return MilsedError(f"{place}: {error}" + " is missing" * isinstance(error, KeyError))


def _tasks(source: Source) -> list[Any]:
    if source.suffix == ".json":
        return source.json if isinstance(source.json, list) else [source.json]
    table = source.table
    return [dict(zip(table.header, row.cells, strict=False)) for row in cells_of(table, {})]


def _recording(data: dict[str, Any], source: Source) -> str:
    source.headers = source.headers or list(data)
    named = [value for key, value in data.items() if key == source.columns.get("filename")]
    for value in named or data.values():
        if isinstance(value, str):
            name = _path_in(value)
            if name and (named or split_name(name).suffix):
                return name
    raise NotLabels(
        f"{source}: a task names no audio file; give its key with --column filename=KEY"
    )


def _path_in(address: str) -> str:
    if not re.match(r"\w\w+://|/data/", address):
        return UPLOAD.sub("", address, count=1)
    parts = urlsplit(address)
    if local := parse_qs(parts.query).get("d"):  # /data/local-files/?d=site/pond.wav
        return local[0]
    return UPLOAD.sub("", unquote(parts.path), count=1).lstrip("/")


def _full_values(task: dict[str, Any]) -> Iterator[Values]:
    kept = [each for each in task.get("annotations") or [] if not each.get("was_cancelled")]
    for annotation in [each for each in kept if each.get("ground_truth")] or kept:
        # A relation between two regions has no value.
        yield [dict(result["value"]) for result in annotation["result"] if "value" in result]


def _flat_values(task: dict[str, Any], source: Source) -> Values:
    """Here a lone choice is bare text, so only its key tells it from the task's own data."""
    values: Values = []
    wanted = source.columns.get("label")
    for key, value in task.items():
        if isinstance(value, str) and value.startswith(("[{", "{")):
            value = parse_json(value, f"{source}, under {key!r},")
        if isinstance(value, dict | list):
            items = value if isinstance(value, list) else [value]
            values += [item for item in items if isinstance(item, dict)]
        elif value and (key == wanted if wanted else re.fullmatch(CHOICE_KEY, plain(key))):
            values.append({"choices": [value]})
    return values


def _events(regions: Values) -> list[Event]:
    """A region's other values, such as a choice of quality, count only if it has no labels."""
    by_times: dict[tuple[float, float], Values] = {}
    for region in regions:
        times = checked_times(float(region["start"]), float(region["end"]))
        by_times.setdefault(times, []).append(region)
    events = []
    for times, values in by_times.items():
        named = [value for value in values if value.get("labels")] or values
        tags = [tag for value in named for tag in _classes(value)]
        events += [Event(*times, tag) for tag in tags or [BLANK]]
    return events


def _classes(value: dict[str, Any]) -> list[str]:
    leaves = [path[-1] for path in value.get("taxonomy") or []]
    names = value.get("labels") or value.get("choices") or leaves
    names = [names] if isinstance(names, str) else names
    return [str(name).strip() for name in names if str(name).strip()]
