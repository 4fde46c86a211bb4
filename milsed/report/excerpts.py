"""Making a page's excerpts, a few at a time, so that their number never decides the memory."""

from collections.abc import Mapping, Sequence
from typing import IO

from milsed.audio import open_audio
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar
from milsed.report.candidates import Candidate
from milsed.report.document import json_element
from milsed.report.media import Media
from milsed.report.stretches import Header, Scale

MOST_HOURS = 12


def write_excerpts(
    file: IO[str],
    picks: Sequence[Candidate],
    sources: Mapping[str, str],
    scale: Scale,
    media: Media,
) -> tuple[list[Candidate], dict[str, str]]:
    """Returns the picks that were written, and why any recordings could not be read."""
    headers, failures = {}, {}
    for name, path in sources.items():
        try:
            with open_audio(path) as recording:
                headers[name] = Header(recording.rate, recording.seconds)
        except AudioError as error:
            failures[name] = str(error)
    stretches = {p: scale.stretch(p, headers[p.name]) for p in picks if p.name in headers}
    hours = sum(stretch.heard_seconds for stretch in stretches.values()) / 3600
    if hours > MOST_HOURS:
        raise MilsedError(
            f"these {len(stretches):,} events would play for {hours:,.1f} hours, and a page "
            f"holds {MOST_HOURS}; ask for fewer with --excerpts"
        )

    def made(pick: Candidate) -> dict[str, object] | AudioError:
        try:
            return media.of(pick, stretches[pick])
        except AudioError as error:
            return error

    written: list[Candidate] = []
    with progress_bar("Drawing", len(stretches), "event") as bar:
        for pick, excerpt in zip(stretches, parallel_map(made, stretches), strict=True):
            if isinstance(excerpt, AudioError):
                failures[pick.name] = str(excerpt)
            else:
                file.write(json_element(f"excerpt-{len(written)}", excerpt))
                written.append(pick)
            bar.update()
    return written, failures
