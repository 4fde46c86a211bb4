from itertools import pairwise

import numpy as np
import pytest
from helpers import assert_same_events
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

from milsed.core.scores import Scores
from milsed.detection.events import EventDecoder
from milsed.detection.windows import Cutter, Windowing
from milsed.labels import Event
from milsed.recipes.schema import Decision

STEP = 0.25
curves = st.lists(st.sampled_from([0, 0.1, 0.3, 0.5, 0.9]), min_size=1, max_size=40)
decisions = st.builds(
    Decision,
    edge_threshold=st.sampled_from([None, 0.2]),
    median=st.sampled_from([0, 0.75, 1.75]),
    gap=st.sampled_from([0, 0.25, 0.6]),
    interpolate=st.booleans(),
    dip=st.sampled_from([0, 0.3]),
    follow=st.sampled_from([0, 1.1]),
)


def decoded(curve, decision, cuts=()):
    decoder = EventDecoder(decision, np.array([decision.threshold]), STEP)
    bounds, events = sorted({0, *(cut for cut in cuts if cut < len(curve)), len(curve)}), []
    for first, stop in pairwise(bounds):
        scores = Scores(
            np.array(curve[first:stop])[:, None],
            np.arange(first, stop + 1) * STEP,
            np.zeros(1),
            ["x"],
        )
        events += decoder.push(scores, is_last=stop == len(curve))
    assert decoder.tags[0] == bool(events)
    return events


@settings(max_examples=200)
@given(curves, decisions)
def test_it_agrees_with_morphology(curve, decision):
    smooth = ndimage.median_filter(
        np.array(curve, float), max(1, round(decision.median / STEP)), mode="nearest"
    )
    active = np.pad(smooth >= (decision.edge_threshold or 0.5), 5)
    closed = ndimage.binary_closing(active, np.ones(int(decision.gap / STEP) + 1))[5:-5]
    runs = [run for (run,) in ndimage.find_objects(ndimage.label(closed)[0])]
    expected = [
        Event(r.start * STEP, r.stop * STEP, "x", smooth[r].max())
        for r in runs
        if smooth[r].max() >= 0.5
    ]
    plain = decision.model_copy(update={"interpolate": False, "follow": 0, "dip": 0})
    assert decoded(curve, plain) == expected


@settings(max_examples=200)
@given(curves, decisions, st.sets(st.integers(1, 40)))
def test_how_scores_arrive_makes_no_difference(curve, decision, cuts):
    assert_same_events(decoded(curve, decision, cuts), decoded(curve, decision))


def test_interpolated_edges_lie_where_the_line_crosses():
    assert decoded([0.0, 1.0, 0.75, 0.0], Decision(interpolate=True)) == [
        Event(0.25, 0.708, "x", 1)
    ]


def test_a_weak_call_counts_only_soon_after_a_sure_one():
    curve = [0.3, 0, 0.9, 0, 0.3, 0, 0.3, 0, 0.3]
    events = decoded(curve, Decision(edge_threshold=0.2, follow=1))
    assert [event.onset / STEP for event in events] == [2, 4, 6]


@given(st.permutations(range(21, 100, 3)), st.sampled_from([0.2, 0.5]))
def test_dips_leave_one_event_for_each_prominent_peak(order, dip):
    curve = np.array(order) / 100
    tops, found = signal.find_peaks(np.pad(curve, 1), height=0.5, prominence=0)
    heights = found["peak_heights"]
    prominent = heights - found["prominences"] <= (1 - dip + 1e-9) * heights
    events = decoded(curve, Decision(edge_threshold=0.2, dip=dip - 1e-9))
    assert [event.confidence for event in events] == curve[tops - 1][prominent].tolist()


def test_touching_calls_part_at_the_dip_unless_a_gap_joins_them():
    curve, decision = [0, 0.9, 0.9, 0.6, 0.8, 0], Decision(dip=0.2)
    assert [event[:2] for event in decoded(curve, decision)] == [(0.25, 0.875), (0.875, 1.25)]
    assert len(decoded(curve, decision.model_copy(update={"gap": 0.01}))) == 1


@pytest.mark.parametrize(
    ("score", "frames", "is_shown"),
    [(0.9, 1, True), (0.55, 6, True), (0.55, 5, False), (0.45, 40, False)],
)
def test_a_preview_shows_a_weak_sound_only_if_it_is_long_and_promising(score, frames, is_shown):
    values = np.full((frames, 1), score)
    scores = Scores(values, STEP * np.arange(frames + 1), values[0], ["siren"])
    decoder = EventDecoder(Decision(edge_threshold=0.2), np.array([0.8]), STEP)
    assert len(decoder.preview(scores, long_enough=1.5)) == is_shown


def test_the_two_tag_rules():
    scores = Scores(np.array([[0.9, 0.4]]), np.array([0, 1]), np.array([0.2, 0.6]), ["a", "b"])
    for rule, expected in {"strong": [True, False], "model": [False, True]}.items():
        decoder = EventDecoder(Decision(tags=rule), np.full(2, 0.5), 1)
        decoder.push(scores, is_last=True)
        assert decoder.tags.tolist() == expected


@given(st.integers(1, 900), st.integers(1, 400))
def test_windows_cover_the_audio_once_whatever_the_blocks(samples, block):
    audio = np.arange(samples)
    cutter = Cutter(Windowing(window=10, context=1.86, ahead=0.744, granule=0.372), rate=11)
    windows = list(cutter.cut(audio[at : at + block] for at in range(0, samples, block)))
    assert [w.is_last for w in windows] == [False] * (len(windows) - 1) + [True]
    assert (windows[0].keep[0], windows[-1].waveform[-1]) == (0, samples - 1)
    for before, after in pairwise(windows):
        assert before.keep[1] == pytest.approx(after.keep[0])
        assert after.keep[0] - after.start == pytest.approx(1.86, abs=1 / 11)
    for window in windows:
        np.testing.assert_array_equal(window.waveform, audio[round(window.start * 11) :][:110])
