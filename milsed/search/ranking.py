"""From each class's examples to its best matches in an archive."""

import os
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import say, some
from milsed.search import by_embedding, by_spectrogram
from milsed.search.archive import Archive
from milsed.search.by_embedding import Heard
from milsed.search.by_spectrogram import Pictures
from milsed.search.examples import Example, Query
from milsed.search.listeners import Listener, Views
from milsed.search.scanning import Best, Match, is_same_sound
from milsed.search.sounds import in_background, read_sound, samples_of
from milsed.search.templates import Template, template_of

MOST_PICTURES = 12  # of a class's examples; each costs a pass over the index


class Studied(NamedTuple):
    """What is kept of an example. It has no template or views where it lies too high."""

    seconds: float
    templates: dict[int, Template]
    views: Views | None


def best_matches(
    queries: Sequence[Query],
    archive: Archive,
    listener: Listener | None,
    channel: int | None,
    top: int,
) -> list[list[Match]]:
    studied = _study(queries, archive, listener, channel)
    pictures = [
        {rate: _pictures(query, studied, rate) for rate in archive.by_rate} for query in queries
    ]
    for query, by_rate in zip(queries, pictures, strict=True):
        if listener is None and len(query.wanted) > MOST_PICTURES:
            say(f"Without a model, {MOST_PICTURES} of the examples of {query.label} are used")
        if deaf := [n for r, its in by_rate.items() if not its.wanted for n in archive.by_rate[r]]:
            say(f"Not searched, their sample rate being too low for {query.label}: {some(deaf, 3)}")
    # A counter-example in the archive may match itself, and is then taken out.
    bests = [Best(top + len(query.unwanted)) for query in queries]
    if listener is None:
        for rate, index in archive.by_rate.items():
            searches = [(its[rate], best) for its, best in zip(pictures, bests, strict=True)]
            by_spectrogram.scan(index, rate, searches)
    else:
        classes = [_heard(query, studied) for query in queries]
        heard = [each for each in zip(classes, pictures, bests, strict=True) if each[0].wanted]
        _search_by_embedding(archive, listener, heard, top)
    return [
        _without(query.unwanted, best.ranked(), archive)[:top]
        for query, best in zip(queries, bests, strict=True)
    ]


def _search_by_embedding(
    archive: Archive,
    listener: Listener,
    searches: list[tuple[Heard, dict[int, Pictures], Best]],
    top: int,
) -> None:
    index = archive.index(listener.describer, "Embedding")
    found = by_embedding.candidates(index, listener, [heard for heard, *_ in searches], top)
    for candidates, (heard, by_rate, best) in zip(found, searches, strict=True):
        for candidate in candidates:
            if (pictures := by_rate[archive.rises[candidate.name].rate]).wanted:
                timing = archive.rises, pictures, heard.seconds, listener.step
                best.add(by_embedding.calls_in(candidate, *timing))


def _study(
    queries: Sequence[Query], archive: Archive, listener: Listener | None, channel: int | None
) -> dict[Example, Studied]:
    context = listener.context if listener else 0
    backgrounds = cache(partial(samples_of, list(archive.paths.values()), channel))

    def study(example: Example) -> Studied:
        sound = read_sound(example, channel, context)
        if not sound.has_context:
            sound = in_background(sound, backgrounds(), context)
        lowest = template_of(sound, sound.rate).lowest
        templates = {
            rate: template_of(sound, rate) for rate in archive.by_rate if lowest < rate / 2
        }
        views = listener.views(sound) if listener and lowest < listener.highest else None
        return Studied(sound.seconds, templates, views)

    examples = dict.fromkeys(e for query in queries for e in [*query.wanted, *query.unwanted])
    studied = dict(zip(examples, parallel_map(study, examples), strict=True))
    if listener and (unheard := [str(e) for e, its in studied.items() if its.views is None]):
        reason = f"{listener.name} hears only up to {listener.highest / 1000:g} kHz"
        if not any(studied[example].views for query in queries for example in query.wanted):
            raise MilsedError(f"{reason}, below {some(unheard, 3)}; search without it")
        say(f"Left out, since {reason}: {some(unheard, 3)}")
    return studied


def _pictures(query: Query, studied: dict[Example, Studied], rate: int) -> Pictures:
    wanted, unwanted = (
        [studied[e].templates[rate] for e in examples if rate in studied[e].templates]
        for examples in (query.wanted, query.unwanted)
    )
    chosen = np.linspace(0, len(wanted), min(len(wanted), MOST_PICTURES), endpoint=False)
    return Pictures([wanted[int(number)] for number in chosen], unwanted)


def _heard(query: Query, studied: dict[Example, Studied]) -> Heard:
    wanted, unwanted = (
        [views for example in examples if (views := studied[example].views) is not None]
        for examples in (query.wanted, query.unwanted)
    )
    return Heard(wanted, unwanted, float(np.median([studied[e].seconds for e in query.wanted])))


def _without(unwanted: list[Example], matches: list[Match], archive: Archive) -> list[Match]:
    real_path = cache(os.path.realpath)
    spans: dict[str, list[tuple[float, float]]] = {}
    for path, start, end in unwanted:
        spans.setdefault(real_path(path), []).append((start, end or np.inf))
    return [
        match
        for match in matches
        for its in [spans.get(real_path(archive.paths[match.name]), [])]
        if not any(is_same_sound(*span, match) for span in its)
    ]
