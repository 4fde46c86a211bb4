"""JSON objects with the keys of milsed's own tables: one on each line, or all in a list."""

from collections.abc import Iterator
from typing import Any

from milsed.core.errors import MilsedError
from milsed.labels.cells import NotLabels
from milsed.labels.labels import Event, Labels
from milsed.labels.rows import checked_event, checked_verdict
from milsed.labels.source import Source, parse_json
from milsed.labels.values import number
from milsed.labels.verdicts import Verdict

KEYS = {role: role for role in ("filename", "onset", "offset", "confidence")}
KEYS |= {role: role for role in ("correct", "corrected_label")}
KEYS["label"] = "event_label"


def recognises(source: Source) -> bool:
    return source.suffix in (".jsonl", ".ndjson", ".json")


def read(source: Source) -> Labels:
    events: dict[str, list[Event]] = {}
    verdicts: dict[str, list[Verdict]] = {}
    seen: dict[str, None] = {}
    for place, record in _records(source):
        record = record if isinstance(record, dict) else {}
        seen |= dict.fromkeys(record)
        keys = KEYS | {role: key for role, key in source.columns.items() if key in record}
        name, onset, offset, label = (
            _text(record.get(keys[role])) for role in ("filename", "onset", "offset", "label")
        )
        if not name:
            error = MilsedError if events else NotLabels
            raise error(f"{place}: {keys['filename']!r} is missing")
        found = events.setdefault(name, [])
        if onset or offset or label:
            try:
                times = _seconds(onset, keys["onset"]), _seconds(offset, keys["offset"])
                found.append(checked_event(*times, label, record.get(keys["confidence"])))
                said = [_text(record.get(keys[role])) for role in ("correct", "corrected_label")]
                if any(said):
                    verdicts.setdefault(name, []).append(checked_verdict(found[-1], *said))
            except (ValueError, OverflowError) as reason:
                raise MilsedError(f"{place}: {reason}") from None
    if not events:
        raise NotLabels(f"{source} is empty")
    source.headers = list(seen)
    if not any(events.values()) and seen.keys() - {*KEYS.values(), *source.columns.values()}:
        raise NotLabels(f"{source} has no events; they need onset, offset and event_label")
    if source.columns.get("correct") in seen or "correct" in seen:
        return Labels.from_verdicts({name: verdicts.get(name, []) for name in events})
    return Labels.from_events(events)


def _records(source: Source) -> Iterator[tuple[str, Any]]:
    if source.suffix == ".json":
        records = source.json if isinstance(source.json, list) else [source.json]
        yield from ((f"{source}, item {at}", record) for at, record in enumerate(records, 1))
        return
    for line, text in enumerate(source.text.split("\n"), 1):
        if text.strip():
            place = f"{source}, line {line}"
            yield place, parse_json(text, place)


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _seconds(text: str, key: str) -> float:
    if (value := number(text)) is None:
        raise ValueError(
            f"the {key} is {text!r}, which is not a number" if text else f"{key!r} is missing"
        )
    return value
