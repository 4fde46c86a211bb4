"""What was searched: the sound that can be read, in the recordings that the events list."""

from collections.abc import Mapping
from contextlib import suppress

from milsed.audio import Source
from milsed.audio.coverage import Coverage, coverage_of
from milsed.audio.faults import note_faults
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar, say, some
from milsed.counting.inputs import Found


def searched(found: Found, audio: Mapping[str, Source], trust_headers: bool) -> dict[str, Coverage]:
    """Recordings that can't be read in full are named, and added to the failures."""

    def look(name: str) -> Coverage | AudioError:
        try:
            # One that was not searched is opened only to tell whether that is the reason.
            return coverage_of(
                audio[name], trust_headers=trust_headers or name not in found.sources
            )
        except AudioError as error:
            return error

    covered, unlisted = {}, []
    with progress_bar("Measuring", len(audio), "file") as bar:
        for name, outcome in zip(audio, parallel_map(look, audio), strict=True):
            if isinstance(outcome, AudioError):
                note_faults(found.failures, name, audio[name], outcome)
            elif name in found.sources:
                note_faults(found.failures, name, audio[name], outcome.faults)
                covered[name] = outcome
            else:
                unlisted.append(name)
            bar.update()
    if not covered:
        raise MilsedError("none of the events' recordings can be read")
    if unlisted:
        say(f"No effort, not being listed in the events ({len(unlisted):,}): {some(unlisted)}")
    return covered


def is_readable(source: Source) -> bool:
    with suppress(AudioError):
        return bool(coverage_of(source, trust_headers=True))
    return False
