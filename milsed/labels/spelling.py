"""One class under several spellings, which differ only in letter case or unseen characters."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from milsed.core.progress import say, some
from milsed.labels.labels import Labels


def class_key(label: str) -> str:
    """What all spellings of a class have in common."""
    seen = re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", label)
    return " ".join(unicodedata.normalize("NFC", seen).lower().split())


def with_one_spelling(labels: Labels) -> Labels:
    """Join the spellings of each class under the commonest, and say so."""
    if labels.events is None:
        uses = Counter(tag for tags in labels.tags.values() for tag in sorted(tags))
    else:
        uses = Counter(event.label for events in labels.events.values() for event in events)
    uses.update(_in_verdicts(labels))
    spellings = defaultdict(list)
    for label in uses:
        spellings[class_key(label)].append(label)
    commonest = (
        max(alike, key=lambda label: (uses[label], label.isprintable()))
        for alike in spellings.values()
    )
    return spelled_as(labels, commonest)


def spelled_as(labels: Labels, classes: Iterable[str]) -> Labels:
    """Give each class the spelling that it has among `classes`, and say which changed."""
    in_spans = {span.label for spans in labels.spans.values() for span in spans if span.label}
    new = respellings({*labels.classes, *in_spans, *_in_verdicts(labels)}, classes)
    if not new:
        return labels
    changes = [f"{old!r} as {spelling!r}" for old, spelling in new.items()]
    say(f"One class has several spellings; reading {some(changes, 20)}")
    return _respelled(labels, new)


def respellings(labels: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """Map those `labels` that `classes` spell otherwise to that spelling."""
    known = set(classes)
    spelling = {class_key(label): label for label in sorted(known)}
    others = sorted(set(labels) - known)
    return {old: spelling[class_key(old)] for old in others if class_key(old) in spelling}


def _in_verdicts(labels: Labels) -> list[str]:
    return [label for said in labels.verdicts.values() for each in said for label in each.classes]


def _respelled(labels: Labels, new: Mapping[str, str]) -> Labels:
    tags = {name: {new.get(tag, tag) for tag in its} for name, its in labels.tags.items()}
    spans = {
        name: [s._replace(label=s.label and new.get(s.label, s.label)) for s in its]
        for name, its in labels.spans.items()
    }
    verdicts = {
        name: [
            v._replace(
                label=new.get(v.label, v.label),
                corrected_label=new.get(v.corrected_label or "", v.corrected_label),
            )
            for v in its
        ]
        for name, its in labels.verdicts.items()
    }
    respelled = Labels(tags, None, labels.groups, spans, verdicts)
    if labels.events is not None:
        events = {
            name: [event._replace(label=new.get(event.label, event.label)) for event in its]
            for name, its in labels.events.items()
        }
        respelled.events = Labels.from_events(events).events
    respelled.apply_verdicts()
    return respelled
