"""When recordings start, by their names and metadata."""

import json
import struct
from datetime import UTC, datetime

import pandas as pd
import pytest
import soundfile
from audio_files import patch
from helpers import ROOT
from test_stored_models import sweep_in_noise

import milsed
from milsed import MilsedError
from milsed.audio.clock import Clock, parse_zone
from milsed.audio.stamps import time_in_name, times_in_metadata

MODEL = ROOT / "tests/stored/format-1-default"
NAME = "20240501_053000.WAV"


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def recorded(path, comment=None, guano=None, guano_first=False):
    """Laid out as an AudioMoth does it: the comment before the sound, and GUANO after it."""
    parts = [chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16))]
    if comment:
        text = f"Recorded at {comment} by AudioMoth 24E144085F256D2A at medium gain."
        parts.append(chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode().ljust(384, b"\0"))))
    parts.append(chunk(b"data", b"\1\2" * 8000))
    if guano:
        text = f"GUANO|Version: 1.0\nWA|Timestamp: 1999-01-01T00:00:00\nTimestamp:  {guano} \n"
        parts.insert(1 if guano_first else len(parts), chunk(b"guan", text.encode()))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(chunk(b"RIFF", b"WAVE" + b"".join(parts)))
    return str(path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pond/20240501_053000.WAV", "2024-05-01T05:30:00"),
        ("20240501_053000T.WAV", "2024-05-01T05:30:00"),
        ("24E144085F256D2A_20240501_053000_123.WAV", "2024-05-01T05:30:00"),
        ("S4A01234_0+1_20240501$053000.wav", "2024-05-01T05:30:00"),
        ("12345678_20240501_053000.wav", "2024-05-01T05:30:00"),
        ("wood 2024-05-01 05.30.00.flac", "2024-05-01T05:30:00"),
        ("20240501053000.mp3", "2024-05-01T05:30:00"),
        ("20240501/053000.WAV", "2024-05-01T05:30:00"),
        ("20240501_053000-0100.wav", "2024-05-01T05:30:00"),
        ("20240501_053000Zoo.wav", "2024-05-01T05:30:00"),
        ("20240501_053000Z.wav", "2024-05-01T05:30:00+00:00"),
        ("20240501T053000+1000_REC.flac", "2024-05-01T05:30:00+10:00"),
        ("20240501_053000/1.wav", None),
        ("20241301_053000.wav", None),
        ("00000001_053000.wav", None),
        ("20240501.wav", None),
    ],
)
def test_times_in_names(name, expected):
    time = time_in_name(name)
    assert (time and time.isoformat()) == expected


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ({"comment": "05:30:00 01/05/2024 (UTC)"}, "2024-05-01T05:30:00+00:00"),
        ({"comment": "05:30:00 01/05/2024 (UTC+10)"}, "2024-05-01T05:30:00+10:00"),
        ({"comment": "05:30:00 01/05/2024 (UTC-3:30)"}, "2024-05-01T05:30:00-03:30"),
        ({"comment": "05:30:00 01/05/2024 (UTC-0:30)"}, "2024-05-01T05:30:00-00:30"),
        ({"guano": "2024-05-01T05:30:00.123+04:00"}, "2024-05-01T05:30:00.123000+04:00"),
        ({"guano": "2024-05-01T05:30:00Z", "guano_first": True}, "2024-05-01T05:30:00+00:00"),
        ({"guano": "2024-05-01 05:30:00"}, "2024-05-01T05:30:00"),
        ({"guano": "0001-01-01T00:00:00+04:00"}, None),
        ({"comment": "05:30:00 31/02/2024 (UTC)"}, None),
    ],
)
def test_times_in_metadata(tmp_path, notes, expected):
    path = tmp_path / "a.wav"
    for _ in range(2):
        times = times_in_metadata(str(path) if path.exists() else recorded(path, **notes))
        assert [time.isoformat() for time in times.values()] == [expected] * bool(expected)
        patch(path, path.read_bytes().index(b"data") + 4, bytes(4))  # as when the power fails


def test_damaged_metadata_is_no_error(tmp_path, rng):
    path = tmp_path / "a.wav"
    recorded(path, "05:30:00 01/05/2024 (UTC)", "2024-05-01T05:30:00Z", guano_first=True)
    whole = path.read_bytes()[:600]
    for _ in range(100):
        data = bytearray(whole)
        for at in rng.integers(200, size=3):
            data[at] = rng.choice([0, 255, rng.integers(256)])
        path.write_bytes(data[: rng.integers(1200)])
        assert all(isinstance(time, datetime) for time in times_in_metadata(str(path)).values())


def start(path, *zones, **options):
    return Clock(*zones, **options).starts({"a": path}).text("a", 0)


def test_the_recorders_zone_and_the_results(tmp_path):
    plain = recorded(tmp_path / NAME)
    assert start(plain, "UTC+2") == "2024-05-01T05:30:00.000+02:00"
    assert start(plain, "Europe/Berlin", "UTC") == "2024-05-01T07:30:00.000+02:00"
    with pytest.raises(MilsedError, match="no time zone is stated for a"):
        start(plain)
    stated = recorded(tmp_path / NAME, "05:30:00 01/05/2024 (UTC-4)")
    assert start(stated) == "2024-05-01T05:30:00.000-04:00"
    assert start(stated, "Europe/Berlin") == "2024-05-01T11:30:00.000+02:00"
    in_utc = recorded(tmp_path / NAME, guano="2024-05-01T03:30:00Z")
    assert start(in_utc, "Europe/Berlin") == "2024-05-01T05:30:00.000+02:00"


def test_a_contradiction_is_the_users_to_settle(tmp_path):
    path = recorded(tmp_path / NAME, "05:30:00 02/05/2024 (UTC)")
    with pytest.raises(MilsedError, match=r"05-02 .* AudioMoth comment, .*05-01 .* its name"):
        start(path, "UTC")
    assert start(path, "UTC", clock_from="name").startswith("2024-05-01")
    assert start(path, clock_from="metadata").startswith("2024-05-02")


def test_zones_are_not_guessed_for_a_mixed_fleet(tmp_path):
    fleet = {
        "utc": recorded(tmp_path / "a.wav", "05:30:00 01/05/2024 (UTC)"),
        "east": recorded(tmp_path / "b.wav", "05:30:00 01/05/2024 (UTC+2)"),
    }
    with pytest.raises(MilsedError, match=r"utc is in UTC and east is in UTC\+02:00"):
        Clock().starts(fleet)
    fleet["plain"] = recorded(tmp_path / NAME)
    with pytest.raises(MilsedError, match="--recorder-timezone"):
        Clock("Europe/Berlin").starts(fleet)
    times = Clock("Europe/Berlin", "UTC+1").starts(fleet).times
    assert [time.astimezone(UTC).hour for time in times.values()] == [5, 3, 4]


@pytest.mark.parametrize(("day", "how"), [("0331", "does not exist"), ("1027", "comes twice")])
def test_a_local_time_that_is_not_one_instant(day, how):
    with pytest.raises(MilsedError, match=rf"{how} in Europe/Berlin.*UTC\+0[12]:00"):
        start(f"2024{day}_023000.wav", "Europe/Berlin")


@pytest.mark.parametrize("zone", ["", "Berlin", "UTC+25", "../etc", "Europe", "a\0"])
def test_what_is_no_zone(zone):
    with pytest.raises(MilsedError, match="not a time zone"):
        parse_zone(zone)


def test_detect_writes_clock_times(tmp_path, cli):
    (audio := tmp_path / "pond").mkdir()
    for name in "20240331_005959.wav", "untimed.wav":
        soundfile.write(audio / name, sweep_in_noise(), 44100)
    zones = "--recorder-timezone", "UTC", "--timezone", "Europe/Berlin", "--threshold", "0.01"
    status, _, said = cli("detect", MODEL, audio, "-o", tmp_path / "a.csv", *zones)
    assert (status, "untimed.wav" in said) == (0, True)
    table = pd.read_csv(tmp_path / "a.csv")
    timed = table[table["filename"] != "untimed.wav"]
    seconds = pd.to_datetime(timed["clock_time"], utc=True) - pd.Timestamp("2024-03-31T00:59:59Z")
    assert len(timed) and list(seconds.dt.total_seconds()) == pytest.approx(list(timed["onset"]))
    assert table["clock_time"].count() == len(timed) < len(table)

    found = milsed.load(MODEL).deciding(thresholds=0.01).detect(audio)
    for name in "b.csv", "b.tsv", "b.jsonl":
        found.save(tmp_path / name, timezone="Europe/Berlin", recorder_timezone="UTC")
        assert len(milsed.read_labels(tmp_path / name).event_table()) == len(table)
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()
    first = json.loads((tmp_path / "b.jsonl").read_text().splitlines()[0])
    assert first["clock_time"] == timed["clock_time"][0]
    with pytest.raises(MilsedError, match="no place for clock times"):
        found.save(tmp_path / "raven", format="raven", timezone="UTC")
    summary = milsed.summarise(found, by="recording")
    assert len(summary.table) == 2 * len(found.detector.classes)
    assert summary.table["events"].sum() == len(table)
