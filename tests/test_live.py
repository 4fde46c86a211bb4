"""Live audio: a file's events, on time, and announced while they go on."""

import io
import json
import sys
import tracemalloc
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, assert_same_events
from hypothesis import given, settings
from hypothesis import strategies as st

import milsed
from milsed.core.scores import Scores
from milsed.demo.scenes import RATE, horn, siren, street_noise
from milsed.detection.events import EventDecoder
from milsed.labels import Event
from milsed.recipes.schema import Decision

LOCAL, FIXED = (ROOT / "tests/stored" / name for name in ("format-1-default", "format-1-onnx"))
ONSETS = {1: siren, 8: horn, 17: siren}


def street():
    rng = np.random.default_rng(0)
    audio = street_noise(rng, 18.97)
    for onset, make in ONSETS.items():
        sound = make(rng)[: len(audio) - onset * RATE]
        audio[onset * RATE :][: len(sound)] += 3 * sound / sound.std()
    return (0.02 * audio).astype(np.float32)


AUDIO = street()


@pytest.fixture(scope="module")
def local():
    return milsed.load(LOCAL)


@pytest.fixture(scope="module", params=["local", "fixed windows", "ensemble"])
def detector(request, local, tmp_path_factory):
    if request.param == "ensemble":
        return milsed.ensemble([local, local], tmp_path_factory.mktemp("pair") / "model")
    if request.param == "local":
        return local
    fixed = milsed.load(FIXED)  # it knows nothing of streets, so its scores are cut in the middle
    middles = np.median(fixed.scores(AUDIO, rate=RATE)["audio"].values, axis=0)
    return fixed.deciding(thresholds=dict(zip(fixed.classes, middles + 1e-4, strict=True)))


def file_events(detector, audio=AUDIO):
    return detector.detect(audio, rate=RATE).results[0].events


def streamed(listener, audio=AUDIO, size=RATE // 20):
    """Each report, after the seconds that had been heard before its block."""
    starts = range(0, len(audio), size)
    told = [(at / RATE, each) for at in starts for each in listener.push(audio[at : at + size])]
    return told + [(len(audio) / RATE, each) for each in listener.finish()]


def stories(told):
    by_id = defaultdict(dict)
    for now, (status, number, event) in told:
        assert status not in by_id[number]
        by_id[number][status] = now, event
    assert {tuple(story) for story in by_id.values()} <= {
        ("started", "ended"),
        ("started", "withdrawn"),
    }
    return list(by_id.values())


def test_a_files_events_come_once_each_within_the_delay(detector):
    live = detector.live(RATE)
    told = streamed(live)
    assert len(told) > 2
    assert_same_events([event for _, event in told], file_events(detector))
    assert all(now <= event.offset + live.delay for now, event in told)


def test_a_files_events_are_started_and_then_ended_within_the_delay(detector):
    announcer = detector.announcer(RATE, hop=0.5)
    ended = [story["ended"] for story in stories(streamed(announcer)) if "ended" in story]
    assert_same_events([event for _, event in ended], file_events(detector))
    assert all(now <= event.offset + announcer.delay for now, event in ended)


def test_onsets_are_announced_within_two_seconds_from_the_start_of_the_stream(local):
    found = [story for story in stories(streamed(local.announcer(RATE))) if "ended" in story]
    assert all(any(0 < s["started"][0] - onset < 1.95 for s in found) for onset in ONSETS)
    assert all(story["started"][0] < story["ended"][1].onset + 1.95 for story in found)


def test_a_sound_that_never_reaches_its_threshold_is_withdrawn(local):
    announcer = local.deciding(thresholds=1.0).announcer(RATE, hop=0.8)
    found = stories(streamed(announcer))
    assert all("withdrawn" in story for story in found)
    now, first = found[0]["withdrawn"]
    assert now <= first.offset + announcer.delay < len(AUDIO) / RATE


@pytest.fixture(scope="module")
def in_one_block(local):
    stereo = np.column_stack([AUDIO, -0.5 * AUDIO])[: 10 * RATE]
    return stereo, list(local.announcer(RATE, hop=1).events([stereo]))


@settings(max_examples=12)
@given(cuts=st.lists(st.integers(0, 10 * RATE) | st.integers(0, 25).map(lambda n: n * 12800)))
def test_block_sizes_make_no_difference(local, in_one_block, cuts):
    stereo, expected = in_one_block
    assert expected
    assert list(local.announcer(RATE, hop=1).events(np.split(stereo, sorted(cuts)))) == expected


def test_a_long_dip_does_not_outlast_the_delay():
    values = np.array([0.9, 0.55, *[0.6] * 100, 0.9, 0, 0, 0])[:, None]
    decision = Decision(threshold=0.8, edge_threshold=0.5, dip=0.2)
    decoder, lateness = EventDecoder(decision, np.array([0.8]), 1), []
    for at, value in enumerate(values):
        scores = Scores(value[None], np.array([at, at + 1]), value, ["call"])
        lateness += [at + 1 - event.offset for event in decoder.push(scores, is_last=False)]
    assert len(lateness) == 2
    assert max(lateness) <= decoder.delay


def test_memory_does_not_grow_with_the_stream(local):
    announcer, held = local.announcer(RATE, hop=6), []
    tracemalloc.start()
    for _ in range(12):
        announcer.push(AUDIO)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[6:]) < max(held[:6]) + AUDIO.nbytes / 2


@pytest.fixture
def piped(cli, monkeypatch):
    def detect(*options):
        pcm = io.BytesIO(AUDIO[: 6 * RATE].repeat(2).astype("<f4").tobytes())
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pcm))
        layout = "--rate", RATE, "--channels", 2, "--pcm", "f32"
        status, printed, said = cli("detect", LOCAL, "-", *layout, *options)
        return status, [json.loads(line) for line in printed.splitlines()], said

    return detect


def test_the_command_prints_one_line_for_each_event_unless_asked_to_announce(local, piped):
    status, plain, said = piped()
    assert (status, "at most 10.1 s after it ends" in said) == (0, True), said
    assert plain
    events = [Event(*line.values()) for line in plain]
    assert_same_events(events, file_events(local, AUDIO[: 6 * RATE]))
    _, lines, _ = piped("--announce")
    assert (lines[0]["status"], lines[0]["id"], lines[0]["offset"]) == ("started", 1, None)
    ended = [Event(*list(line.values())[2:]) for line in lines if line["status"] == "ended"]
    assert_same_events(ended, events)


@pytest.mark.parametrize("hop", [0, -1, "nan", "inf"])
def test_a_hop_must_be_a_time(piped, hop):
    status, _, said = piped(f"--hop={hop}")
    assert (status, said.count("\n"), "seconds above 0" in said) == (1, 1, True)


def test_files_are_not_announced(cli, tmp_path):
    status, _, said = cli("detect", LOCAL, tmp_path, "-o", tmp_path / "e.csv", "--announce")
    assert (status, "for live audio" in said) == (1, True)
