import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from milsed import evaluate
from milsed.labels import Event, Labels
from milsed.metrics.overlap import overlap_counts
from milsed.metrics.pairing import Sides


def hits(truth, guess):
    sides = tuple([Event(*times, "x") for times in side] for side in (truth, guess))
    return overlap_counts(Sides.of([sides], ["x"])).by_class[0, 0]


@pytest.mark.parametrize(
    ("truth", "guess", "expected"),
    [
        ([(0, 10)], [(7, 10)], 1),
        ([(7, 10)], [(0, 10)], 1),
        ([(0, 10)], [(7.1, 10)], 0),
        ([(1, 1.08)], [(1.1, 1.18)], 0),
        ([(0, 1), (1, 2)], [(0, 2)], 1),
        ([(0, 4), (0, 1)], [(0, 2), (2, 4)], 2),  # taking the first that fits would give 1
        ([(0, 0), (5, 5)], [(0, 0), (5.2, 9)], 2),
        ([(5, 5)], [(4, 6)], 0),
        ([], [(0, 1)], 0),
        ([(0, 1)], [], 0),
    ],
)
def test_what_pairs(truth, guess, expected):
    assert hits(truth, guess) == expected


box = st.tuples(st.integers(0, 60), st.integers(1, 40), st.sampled_from("xy"))
boxes = st.lists(box.map(lambda b: Event(b[0] / 10, (b[0] + b[1]) / 10, b[2])), max_size=8)


@given(st.lists(st.tuples(boxes, boxes), min_size=1, max_size=3))
def test_the_pairs_are_as_many_as_trying_all_gives(files):
    def agree(a, b):
        edges = sorted([*a[:2], *b[:2]])
        is_close = edges[2] - edges[1] >= 0.3 * (edges[3] - edges[0])
        return a.label == b.label and a.onset < b.offset and b.onset < a.offset and is_close

    expected = []
    for truth, guess in files:
        fits = np.reshape([agree(a, b) for a in truth for b in guess], (len(truth), len(guess)))
        most = fits[linear_sum_assignment(fits, maximize=True)].sum()
        expected.append([most, len(truth), len(guess)])
    assert overlap_counts(Sides.of(files, ["x", "y"])).by_file.tolist() == expected


def test_a_long_chain_of_events_needs_no_square_table():
    starts = np.arange(100_000.0)
    truth = np.column_stack([starts, starts + 1])
    assert hits(truth, truth + 0.5) == len(starts)


def test_evaluate_gives_overlap_and_counts(cli, text_file):
    truth = text_file("a.wav,0,1,owl\na.wav,2,3,owl\na.wav,4,5,frog\nb.wav,0,1,frog\n", "t.csv")
    guess = text_file("a.wav,0.4,1,owl\na.wav,4,5,frog\nb.wav,0,1,frog\nb.wav,3,4,frog\n", "g.csv")
    guess.write_text(guess.read_text() + "b.wav,3,4,cat\n")
    scored = json.loads(cli("evaluate", truth, guess, "--json")[1])
    assert (scored["overlap"]["f1"], scored["event"]["f1"]) == (6 / 9, 4 / 9)
    assert scored["count"] == {
        "reference": 4,
        "estimate": 5,
        "error": 0.25,
        "per_class": {
            "cat": {"reference": 0, "estimate": 1, "error": None},
            "frog": {"reference": 2, "estimate": 3, "error": 0.5},
            "owl": {"reference": 2, "estimate": 1, "error": -0.5},
        },
    }
    scored = evaluate(truth, guess)
    assert scored.table.loc["overlap", "count_error"] == 0.25
    assert scored.per_class.loc["owl", ["events", "found", "count_error"]].tolist() == [2, 1, -0.5]


def test_no_events_on_either_side():
    scored = evaluate(*[Labels.from_events({"a.wav": []})] * 2)
    assert (scored["overlap.f1"], scored["count.error"]) == (0, None)
    assert "overlap" in repr(scored)
