"""`summarise`, held to a count that is made minute by minute."""

import os
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import soundfile
from audio_files import RATE, patch, write
from helpers import ROOT

import milsed
from milsed import MilsedError
from milsed.audio import read_audio
from milsed.counting import survey
from milsed.labels.formats import event_table, own_table
from milsed.labels.source import Source

HEADER = "filename,onset,offset,event_label"
MORNING, NIGHT = "20240501_053000.WAV", "20240501_235900.WAV"


@pytest.fixture
def season(tmp_path, monkeypatch):
    """Writes silent recordings of so many seconds into season/, and rows into events.csv."""
    monkeypatch.chdir(tmp_path)

    def make(lengths, *rows):
        for name, seconds in lengths.items():
            (tmp_path / "season" / name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(f"season/{name}", np.zeros(100 * seconds, np.int16), 100)
        (tmp_path / "events.csv").write_text("\n".join([HEADER, *rows, ""]), "utf-8")

    return make


def summary(**options):
    return milsed.summarise("events.csv", "season", **{"timezone": "UTC"} | options)


def rows(table, *columns):
    return list(table[list(columns)].itertuples(index=False, name=None))


def text(path):
    with open(path, encoding="utf-8") as file:
        return file.read().splitlines()


@pytest.mark.parametrize(
    ("zone", "around"),
    [
        ("Europe/Berlin", "2024-03-31T00:00"),
        ("Europe/Berlin", "2024-10-27T00:00"),
        ("Australia/Lord_Howe", "2024-04-06T15:00"),  # by half an hour
        ("America/Havana", "2024-03-10T05:00"),  # midnight is skipped
        ("America/Havana", "2024-11-03T05:00"),  # and comes twice
        ("Asia/Kathmandu", "2024-05-01T18:00"),
    ],
)
def test_against_a_count_minute_by_minute(season, zone, around):
    rng, tz = np.random.default_rng(list(around.encode())), ZoneInfo(zone)
    origin = datetime.fromisoformat(around).replace(tzinfo=UTC) - timedelta(hours=4)

    def wall(minute):
        return (origin + timedelta(minutes=int(minute))).astimezone(tz)

    lengths, lines, heard, sounding, onsets = {}, [], set(), set(), []
    for site in "pond", "wood":
        at = 0
        for _ in range(6):
            at, length = at + int(rng.choice([0, 7, 70])), int(rng.integers(1, 130))
            name = f"{site}/{wall(at).astimezone(UTC):%Y%m%d_%H%M%S}.wav"
            lengths[name] = 60 * length
            lines.append(f"{name},,,")
            heard |= {(site, minute) for minute in range(at, at + length)}
            times = np.sort(rng.integers(length, size=(rng.integers(6), 2))) + np.arange(2)
            for onset, offset, label in {(a, b, "ab"[rng.integers(2)]) for a, b in times}:
                lines.append(f"{name},{60 * onset},{60 * offset},{label}")
                onsets.append((site, at + onset, label))
                sounding |= {(site, at + minute, label) for minute in range(onset, offset)}
            at += length
    season(lengths, *lines)

    for by, form in ("day", "%F"), ("hour", "%F %H %z"):

        def period(minute, form=form):
            return wall(minute).strftime(form)

        effort = Counter((site, period(minute)) for site, minute in heard)
        events, minutes = (Counter((s, period(m), c) for s, m, c in t) for t in (onsets, sounding))
        table = summary(by=by, timezone=zone, recorder_timezone="UTC").table
        table["period"] = table["start"].dt.strftime(form)
        columns = "site", "period", "event_label", "events", "seconds", "recorded_seconds"
        assert sorted(rows(table, *columns)) == sorted(
            (*cell, c, events[*cell, c], 60 * minutes[*cell, c], 60 * recorded)
            for cell, recorded in effort.items()
            for c in "ab"
        )
        before = (table["start"] - pd.Timedelta(seconds=1)).dt.strftime(form)
        assert (before != table["period"]).all()


def test_days_of_23_and_25_hours(season):
    names = ["a/20240330_220000.wav", "a/20241026_210000.wav"]
    season(dict.fromkeys(names, 27 * 3600), *names)
    table = summary(timezone="Europe/Berlin", recorder_timezone="UTC", classes="owl").table
    assert list(table["recorded_seconds"] / 3600) == [1, 23, 3, 1, 25, 1]


def test_the_command(season, cli):
    lengths = {f"=pond/{NIGHT}": 120, "001/20240504_120000.WAV": 60}
    season(lengths, f"'=pond/{NIGHT},50,70.5,NA", "001/20240504_120000.WAV,,,")
    command = "summarise", "events.csv", "season", "--timezone", "UTC+2", "-o", "table.csv"
    assert cli(*command, "--presence", "days.tsv", "--plot", "a.png")[0] == 0
    assert text("table.csv") == [
        "site,start,event_label,events,seconds,recorded_seconds",
        "001,2024-05-04T00:00:00+02:00,NA,0,0.0,60.0",
        "'=pond,2024-05-01T00:00:00+02:00,NA,1,10.0,60.0",
        "'=pond,2024-05-02T00:00:00+02:00,NA,0,10.5,60.0",
    ]
    assert text("days.tsv") == [
        "site\tevent_label\t2024-05-01\t2024-05-02\t2024-05-03\t2024-05-04",
        "001\tNA\t\t\t\t0",
        "=pond\tNA\t1\t1\t\t",
    ]
    assert os.path.getsize("a.png")
    for output, reason in [
        ("table.csv", "already exists"),
        ("events.csv", "is an input"),
        ("new.xlsx", "extension"),
    ]:
        status, _, said = cli(*command[:-1], output)
        assert (status, reason in said) == (1, True)


def test_only_what_was_searched_is_effort(season, cli):
    names = [f"a/2024050{day}_120000.wav" for day in range(1, 7)]
    good, _, empty, cut, missing, skipped = names
    season(dict.fromkeys(names, 100), f"{good},1,2,owl", empty, f"{cut},90,91,owl", missing)
    for name, size in (empty, 0), (skipped, 0), (cut, 44 + 200 * 30):
        os.truncate(f"season/{name}", size)
    os.remove(f"season/{missing}")
    result = summary()
    assert rows(result.table, "events", "recorded_seconds") == [(1, 100), (0, 30)]
    assert sorted(result.failures) == names[2:]
    status, _, said = cli("summarise", "events.csv", "season", "--by", "recording", "-o", "t.csv")
    assert status == 3 and all(name in said for name in names[1:])
    assert text("t.csv")[1] == f"a,,owl,1,1.0,100.0,{good}"


@pytest.mark.parametrize("kind", ["flac", "mp3", "ogg"])
def test_damage_is_no_effort(season, tmp_path, kind):
    season({"a.wav": 1}, f"b.{kind}")
    path = write(tmp_path / "season" / f"b.{kind}")
    size = path.stat().st_size
    patch(path, size // 2, bytes(size // 10))
    heard = np.count_nonzero(read_audio(path)[0]) / RATE
    result = summary(by="recording", classes="owl")
    assert heard < 5.8 and list(result.failures) == [f"b.{kind}"]
    assert result.table["recorded_seconds"].item() == pytest.approx(heard, abs=0.1)
    trusting = summary(by="recording", classes="owl", trust_headers=True)
    assert trusting.table["recorded_seconds"].item() == pytest.approx(6, abs=0.1)


def test_overlapping_recordings_count_once(season, capsys):
    first, copy, later = f"a/{MORNING}", f"a/copy/{MORNING}", "a/20240501_053100.WAV"
    same = [f"{name},{times},owl" for name in (first, copy) for times in ("1,2", "5,5", "70,72")]
    season({first: 100, copy: 100, later: 100}, *same, f"{later},11,14,owl", f"{later},20,21,owl")
    assert rows(summary().table, "events", "seconds", "recorded_seconds") == [(4, 6, 160)]
    assert "140.0 s of effort and 4 events" in capsys.readouterr().err
    apart = summary(sites={"a/copy": "b", later: "c"}).table
    assert rows(apart, "site", "events") == [("a", 3), ("b", 3), ("c", 2)]
    assert "overlap" not in capsys.readouterr().err


def test_events_at_the_very_end_stay_in_the_last_period(season):
    season({NIGHT: 60}, f"{NIGHT},60,60,owl", f"{NIGHT},59,60.02,owl")
    assert rows(summary().table, "site", "events", "seconds") == [("season", 2, 1)]


def test_classes_that_were_never_detected(season):
    season({MORNING: 10}, f"{MORNING},1,2,Siren", f"{MORNING},1,2,owl")
    table = summary(model=ROOT / "tests/stored/format-1-default").table
    assert list(table["events"]) == [0, 1, 0, 0, 1]
    assert rows(summary(classes=["owl", "bat"]).table, "event_label", "events") == [
        ("bat", 0),
        ("owl", 1),
    ]


def test_one_site_of_a_search_takes_no_events_from_another(season):
    names = [f"a/{MORNING}", f"b/{MORNING}", f"a/{NIGHT}", f"b/{NIGHT}"]
    season(dict.fromkeys(names, 10), f"{names[0]},1,2,owl", names[1], f"{names[3]},1,2,owl")
    table = milsed.summarise("events.csv", "season/a", by="recording").table
    assert rows(table, "site", "filename", "events") == [("a", MORNING, 1)]


def test_a_table_gives_sites_and_starts(season, text_file):
    season({"card1/x.wav": 10, f"card2/{MORNING}": 10}, "card1/x.wav,1,2,owl", f"card2/{MORNING}")
    with pytest.raises(MilsedError, match=r"no time such as .* card1/x\.wav"):
        summary()
    sites = text_file("Filename;Site;Start\ncard2/;007;\nx;Krähe;2024-06-01 01:00+02:00\n")
    table = summary(sites=sites).table
    assert rows(table.assign(day=table["start"].dt.day), "site", "day") == [
        ("007", 1),
        ("Krähe", 31),
    ]
    frame = pd.DataFrame({"folder": ["card1"], "site": ["pond"]})
    assert list(summary(by="recording", sites=frame).table["site"]) == ["pond", "card2"]
    for content, reason in [
        ("filename,place\nx.wav,pond\n", "needs the columns"),
        ("site,start\npond,\n", "needs the columns"),
        ("filename,site\ny.wav,pond\n", "name no recording"),
        ("filename,site\nx.wav,pond\nx.wav,wood\n", "line 3: .* already at"),
        ("filename,start\nx.wav,1/6/2024\n", "line 2: write the start"),
    ]:
        with pytest.raises(MilsedError, match=reason):
            summary(sites=text_file(content))


def test_refusals(season, monkeypatch):
    season({NIGHT: 120}, f"{NIGHT},1,2,owl")
    for options, reason in [
        ({"by": "week"}, "not by 'week'"),
        ({"timezone": None}, "no time zone"),
    ]:
        with pytest.raises(MilsedError, match=reason):
            summary(**options)
    with pytest.raises(MilsedError, match="needs clock times"):
        summary(by="recording", timezone=None).presence()
    monkeypatch.setattr(survey, "MAX_ROWS", 1)
    with pytest.raises(MilsedError, match="beyond the limit"):
        summary()
    shutil.move(f"season/{NIGHT}", "season/other.wav")
    with pytest.raises(MilsedError, match="no recording is in both"):
        summary()


def test_the_picture_tells_silence_from_no_effort(season):
    later = "<b>/20240503_053000.WAV"
    season({f"<b>/{MORNING}": 900, later: 60}, f"<b>/{MORNING},1,2,$\\owl$", later)
    result = summary()
    image = result.plot(site="<b>").axes[0].images[0]
    assert image.get_array()[5, 0] == 4 and image.get_array().count() == 2
    assert len({tuple(colour) for colour in image.to_rgba(image.get_array())[5]}) == 3
    page = result._repr_html_()
    assert "<img" in page and "<b>" not in page


def test_the_quick_reader_agrees_with_the_careful_one(tmp_path, text_file, rng):
    def outcome(format, path):
        try:
            return format.read(Source(path, {}))
        except MilsedError as error:
            return str(error)

    odd = ["", " ", "0", "-1", "1e2", "1_0", "nan", "inf", "1,5", "2 s", "a;b", "a\\;b", "[1]"]
    odd += ['"', '"a,b"', '"a\nb"', "'=a", " a", "Total", "# x", "Yabcdefghijk_1.0_2.0.wav", "\0"]
    for _ in range(200):
        table = [[f"{rng.integers(2)}.wav", "1.0", "2.000", "ab"[n % 2], "0.5"] for n in range(3)]
        table[rng.integers(3)][rng.integers(5)] = rng.choice(odd).item()
        table.append(["c.wav", "", "", "", ""][: rng.integers(1, 6)])
        suffix, mark = [("csv", ","), ("tsv", "\t")][rng.integers(2)]
        lines = map(mark.join, [[*HEADER.split(","), "confidence"], *table])
        (path := tmp_path / f"a.{suffix}").write_text("\n".join(lines))
        assert outcome(own_table, path) == outcome(event_table, path), path.read_text()
    assert not own_table.recognises(Source(text_file(f"{HEADER},correct\n"), {}))
