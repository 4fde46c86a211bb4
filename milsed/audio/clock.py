"""When recordings start. Every time zone is one that the user or a file has stated."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import combinations
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from milsed.audio.reading import Source
from milsed.audio.stamps import time_in_name, times_in_metadata
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some

Zone = str | tzinfo
ClockSource = Literal["name", "metadata"]

FIXED_ZONE = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)
AGREEMENT = timedelta(seconds=5)  # a recorder may name a file a moment before it starts


def parse_zone(zone: Zone) -> tzinfo:
    if isinstance(zone, tzinfo):
        return zone
    if zone.upper() in ("UTC", "Z"):
        return UTC
    if match := FIXED_ZONE.fullmatch(zone):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(zone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise MilsedError(
            f"{zone!r} is not a time zone; write it like UTC, UTC+2, UTC-3:30 or Europe/Berlin"
        ) from None


class Starts(NamedTuple):
    """When each recording that has a time starts, and the zone in which to show times."""

    times: dict[str, datetime]  # in UTC, where sums are safe from daylight saving
    zone: tzinfo

    def text(self, name: str, seconds: float) -> str:
        """The clock time so far into a recording, or nothing if it has none."""
        if name not in self.times:
            return ""
        time = self.times[name] + timedelta(seconds=round(seconds, 3))
        return time.astimezone(self.zone).isoformat(timespec="milliseconds")


class Clock:
    """How times are read and shown.

    Parameters
    ----------
    timezone
        The zone in which times are shown, and days and hours are counted.
    recorder_timezone
        The zone of the times that state none, such as those in names. Each of the two zones
        stands in for the other where only one is given.
    clock_from
        The only source to believe. By default, name and metadata must agree.
    """

    def __init__(
        self,
        timezone: Zone | None = None,
        recorder_timezone: Zone | None = None,
        clock_from: ClockSource | None = None,
    ) -> None:
        if clock_from not in (None, "name", "metadata"):
            raise MilsedError(f"clock times come from 'name' or 'metadata', not {clock_from!r}")
        shown, recorders = (
            z if z is None else parse_zone(z) for z in (timezone, recorder_timezone)
        )
        self._shown, self._recorders = shown or recorders, recorders or shown
        self._knows_recorders, self._source = recorders is not None, clock_from
        self.is_asked_for = bool(self._shown or clock_from)

    def starts(
        self, sources: Mapping[str, Source], given: Mapping[str, datetime] | None = None
    ) -> Starts:
        """`given` overrides what the recordings say. Those without any time are left out."""
        given = given or {}
        stamps = {
            name: stamp
            for name, source in sources.items()
            if (stamp := given.get(name) or self._stamp(name, source))
        }
        stated = {name: time for name, time in stamps.items() if time.tzinfo}
        if unstated := [name for name in stamps if name not in stated]:
            self._check_recorders(unstated, {n: t for n, t in stated.items() if n not in given})
        times = {name: self._placed(name, time).astimezone(UTC) for name, time in stamps.items()}
        return Starts(times, self._shown or _only_zone(stated))

    def writer(self, sources: Mapping[str, Source]) -> Callable[[str, float], str] | None:
        """What a table of events needs for a column of clock times, if one is asked for."""
        if not self.is_asked_for:
            return None
        # A recorder whose battery fails leaves empty files, which have no metadata to agree with.
        sources = {name: source for name, source in sources.items() if not _is_empty(source)}
        starts = self.starts(sources)
        if untimed := [name for name in sources if name not in starts.times]:
            if not starts.times:
                raise MilsedError(no_time(untimed))
            say(f"Clock times stay empty, since {no_time(untimed)}")
        return starts.text

    def _stamp(self, name: str, source: Source) -> datetime | None:
        is_file = isinstance(source, str)
        found = times_in_metadata(str(source)) if is_file and self._source != "name" else {}
        if self._source != "metadata" and (named := time_in_name(str(source) if is_file else name)):
            found["name"] = named
        for (one, time), (other, rival) in combinations(found.items(), 2):
            if not self._agree(time, rival):
                choice = "--clock-from name" + " or --clock-from metadata" * (other == "name")
                raise MilsedError(
                    f"{name} starts at {time} by its {one}, but at {rival} by its {other}; "
                    f"choose with {choice}"
                )
        return max(found.values(), key=lambda time: bool(time.tzinfo), default=None)

    def _agree(self, time: datetime, other: datetime) -> bool:
        if bool(time.tzinfo) == bool(other.tzinfo):
            return abs(time - other) <= AGREEMENT
        stated, plain = (time, other) if time.tzinfo else (other, time)
        # GUANO may hold UTC beside a name in local time.
        readings = [stated, stated.astimezone(self._recorders or stated.tzinfo)]
        return any(abs(each.replace(tzinfo=None) - plain) <= AGREEMENT for each in readings)

    def _check_recorders(self, unstated: list[str], stated: Mapping[str, datetime]) -> None:
        if self._recorders is None:
            raise MilsedError(
                f"no time zone is stated for {some(unstated, 3)}; give that of the recorders' "
                "clocks, as in --timezone UTC, UTC+2 or Europe/Berlin"
            )
        if self._knows_recorders:
            return
        for name, time in stated.items():
            if time.utcoffset() != time.astimezone(self._recorders).utcoffset():
                raise MilsedError(
                    f"{name} was recorded in {time.tzname()}, not in {self._recorders}, and "
                    f"{unstated[0]} states no zone; give its zone with --recorder-timezone"
                )
        say(f"Times without a zone are read as {self._recorders}; --recorder-timezone changes that")

    def _placed(self, name: str, time: datetime) -> datetime:
        if time.tzinfo:
            return time
        early, late = (time.replace(tzinfo=self._recorders, fold=fold) for fold in (0, 1))
        if shift := late.astimezone(UTC) - early.astimezone(UTC):
            how = "comes twice" if shift > timedelta(0) else "does not exist"
            raise MilsedError(
                f"{name} starts at {time}, which {how} in {self._recorders}; most recorders keep "
                f"one offset all season, as in --recorder-timezone {_fixed(early)}"
            )
        return early


def no_time(names: list[str]) -> str:
    return f"no time such as 20240501_053000 is in the name or the metadata of {some(names, 3)}"


def _is_empty(source: Source) -> bool:
    return isinstance(source, str) and not (os.path.isfile(source) and os.path.getsize(source))


def _fixed(time: datetime) -> timezone:
    return timezone(time.utcoffset() or timedelta(0))


def _only_zone(stated: Mapping[str, datetime]) -> tzinfo:
    zones = {_fixed(time): name for name, time in stated.items()}
    if len(zones) > 1:
        examples = " and ".join(f"{name} is in {zone}" for zone, name in list(zones.items())[:2])
        raise MilsedError(f"{examples}; choose the zone of the results with --timezone")
    for zone in zones:
        say(f"Times are in {zone}, as the recordings state; --timezone changes that")
    return next(iter(zones), UTC)
