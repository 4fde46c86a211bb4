"""From labels of each kind to what is known at each frame, and to the targets."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import milsed
from milsed.core.spans import Span, State
from milsed.data.splits import split
from milsed.data.timeline import Timeline
from milsed.training.bags import Bag, Weights, targets_of

LETTERS = "-?sT"  # absent, unknown, somewhere, throughout


@pytest.fixture
def audio(tmp_path):
    (tmp_path / "site").mkdir()
    for name in "ab":
        soundfile.write(tmp_path / f"site/{name}.wav", np.zeros(10_000), 1000)
    return tmp_path


def seconds_of(dataset, clip=0):
    """For each class, a letter for each of ten seconds."""
    columns = {label: n for n, label in enumerate(dataset.classes)}
    states = Timeline.of(dataset.known(clip), columns, 10, 1.0).states(0, 10)
    return {label: "".join(LETTERS[s] for s in states[:, n]) for label, n in columns.items()}


def boxes(*rows):
    return pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])


BOXES = boxes(("a.wav", 2, 4, "owl"), ("b.wav", 1, 2, "frog"))


def test_between_boxes_is_background_unless_only_they_were_heard(audio):
    dataset = milsed.load_dataset(audio, events=BOXES)
    assert seconds_of(dataset) == {"frog": "----------", "owl": "--TT------"}
    assert seconds_of(dataset.listened("boxes")) == {"frog": "?----?????", "owl": "?-TT-?????"}


def test_times_among_the_labels_can_be_left_out_but_added_ones_stay(audio):
    assert seconds_of(milsed.load_dataset(audio, BOXES).tags_only())["owl"] == "s" * 10
    assert seconds_of(milsed.load_dataset(audio, events=BOXES).tags_only())["owl"] == "--TT------"


def test_windows_and_question_marks(audio):
    rows = {"filename": ["a.wav"] * 2, "start": [0, 3], "end": [3, 6], "owl": [0, 1], "bat": [1, 0]}
    windows = milsed.load_dataset(audio, pd.DataFrame(rows))
    assert seconds_of(windows) == {"bat": "sss---????", "owl": "---sss????"}
    ticks = pd.DataFrame({"filename": ["a.wav", "b.wav"], "owl": ["?", "1"], "bat": ["1", "0"]})
    for dataset in (
        milsed.load_dataset(audio, ticks),
        milsed.load_dataset(audio, ticks).tags_only(),
    ):
        assert seconds_of(dataset) == {"bat": "s" * 10, "owl": "?" * 10}


def test_adding_times_keeps_tags_and_groups(audio):
    tags = pd.DataFrame({"filename": ["a.wav", "b.wav"], "labels": ["Owl;rain", ""], "group": "x"})
    dataset = milsed.load_dataset(audio, tags).with_events(audio, BOXES[:1])
    assert seconds_of(dataset) == {"Owl": "--TT------", "rain": "s" * 10}
    assert dataset.groups == ["x", "x"]


spans = st.builds(
    lambda state, label, ends: Span(state, label, min(ends), max(ends) + 1),
    st.sampled_from(list(State)),
    st.sampled_from([None, "a", "b"]),
    st.tuples(st.integers(0, 19), st.integers(0, 19)),
)


@given(st.lists(spans, max_size=6), st.integers(0, 9), st.integers(10, 20))
def test_the_last_span_over_a_frame_decides_and_a_part_inherits_no_tag(spans, start, stop):
    states = Timeline.of(spans, {"a": 0, "b": 1}, 20, 1.0).states(start, stop)
    for (frame, column), state in np.ndenumerate(states):
        over = [
            s for s in spans if s.start <= start + frame < s.end and s.label in (None, "ab"[column])
        ]
        last = over[-1] if over else Span(State.ABSENT)
        is_cut = last.state == State.SOMEWHERE and not start <= last.start < last.end <= stop
        assert state == (State.UNKNOWN if is_cut else last.state)


def test_events_that_touch_are_parted():
    touching = [Span(State.THROUGHOUT, "a", *ends) for ends in [(0, 9), (9, 15), (19, 22)]]
    states = Timeline.of(touching, {"a": 0}, 22, 1.0).states(0, 22, apart=2)
    assert "".join(LETTERS[s] for s in states[:, 0]) == "TTTTTTT--TTTTTT----TTT"


def test_only_what_is_known_has_weight():
    states = np.array(
        [[LETTERS.index(c) for c in row] for row in ("TTT-????", "----??--", "ssss----")]
    )
    targets = targets_of(Bag(np.zeros((8, 1)), states.T, Weights(1, 1)), stride=2)
    assert (targets.tags.tolist(), targets.tags_known.tolist()) == ([1, 0, 1], [1, 0, 1])
    assert targets.frames_known.T.tolist() == [[1, 1, 0, 0], [1, 1, 0, 1], [0, 0, 1, 1]]
    assert targets.frames.T.tolist() == [[1, 0.5, 0, 0], [0] * 4, [0] * 4]


def test_one_recording_is_split_in_time_with_nothing_known_to_both_sides(audio):
    rows = [("a.wav", n, n + 0.4, "owl") for n in range(10)]
    sides = split(milsed.load_dataset(audio, events=boxes(*rows)), 0.2, seed=0)
    states = [Timeline.of(s.known(0), {"owl": 0}, 100, 0.1).states(0, 100) for s in sides]
    assert [int((side == State.THROUGHOUT).sum()) for side in states] == [32, 8]
    assert ((states[0] == State.UNKNOWN) != (states[1] == State.UNKNOWN)).all()


def test_a_large_group_is_not_held_out_for_a_small_share():
    names = [str(n) for n in range(40)]
    tags, groups = np.arange(40)[:, None] % 2 == 0, [str(n // 20) for n in range(40)]
    assert len(split(milsed.Dataset(names, names, ["a"], tags, groups), 0.15, 0)[1]) == 0


def test_verdicts_add_to_a_recordings_boxes_and_overrule_the_one_that_they_name(tones):
    boxes = pd.read_table(tones / "train_events.tsv")
    both = boxes[boxes["filename"] == "train003.wav"]
    verdicts = both[both["event_label"] == "hum"].assign(correct="no")
    dataset = milsed.load_dataset(tones / "train", boxes, events=verdicts)
    assert {span[:2] for span in dataset.known(3)} == {
        (State.THROUGHOUT, "whistle"),
        (State.ABSENT, "hum"),
    }
