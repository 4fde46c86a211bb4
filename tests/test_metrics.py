import json
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psds_case import psds_case
from sklearn.metrics import f1_score

from milsed import MilsedError, evaluate
from milsed.core.scores import Scores
from milsed.labels import Event, Labels


def events(**files):
    return Labels.from_events(
        {f"{n}.wav": [Event(*e) for e in found] for n, found in files.items()}
    )


TRUTH = events(a=[(0, 2, "dog"), (4, 6, "None")], b=[(0, 4, "dog")], c=[])


@pytest.mark.parametrize(
    ("reference", "estimate", "published", "digits"),
    [
        ("strong", "events_1.csv", {"segment.f1": 0.316481, "segment.error_rate": 0.861468}, 6),
        ("strong", "events_2.csv", {"segment.f1": 0.293591, "segment.error_rate": 0.874083}, 6),
        ("weak", "tags_1.csv", {"tagging.f1": 0.4202}, 4),
        ("desed", "events.csv", {"segment.f1": 0.7703, "event.f1": 0.4235}, 4),
    ],
)
def test_published_scores(reference_data, reference, estimate, published, digits):
    dcase = f"dcase2017-snu/groundtruth_{reference}_label_testing_set.csv"
    truth = reference_data / "scores" / ("desed/validation.tsv" if reference == "desed" else dcase)
    scored = evaluate(truth, truth.with_name(estimate))
    assert {key: round(scored[key], digits) for key in published} == published


times = st.integers(0, 120).map(lambda n: n / 10)
event_lists = st.lists(
    st.builds(lambda t, d, c: Event(t, t + d / 4 + 0.1, c), times, times, st.sampled_from("xy")),
    max_size=8,
)


@given(event_lists.filter(len), event_lists.filter(len), st.floats(0, 0.3))
def test_scores_are_sed_evals(truth, others, shift):
    from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

    guess = others + [Event(e.onset + shift, e.offset + shift, e.label) for e in truth]
    sides = [Labels.from_events({"a.wav": side}) for side in (truth, guess)]
    rows = [side.event_table().to_dict("records") for side in sides]
    segment = SegmentBasedMetrics(["x", "y"], 1.0).evaluate(*rows).results_overall_metrics()
    event = EventBasedMetrics(["x", "y"], t_collar=0.2, percentage_of_length=0.2).evaluate(*rows)
    scored = evaluate(*sides)
    assert scored["segment.f1"] == pytest.approx(np.nan_to_num(segment["f_measure"]["f_measure"]))
    assert scored["segment.error_rate"] == pytest.approx(segment["error_rate"]["error_rate"])
    assert scored["event.f1"] == pytest.approx(event.overall_f_measure()["f_measure"])


@pytest.mark.parametrize("classes", [1, 2, 5])
def test_tag_scores_are_scikit_learns(classes):
    truth, guess = np.random.default_rng(0).random((2, 30, classes)) < 0.4
    sides = (
        Labels({f"{n}.wav": set(map(str, np.flatnonzero(row))) for n, row in enumerate(m)})
        for m in (truth, guess)
    )
    scored = evaluate(*sides)
    assert scored["tagging.f1"] == pytest.approx(f1_score(truth.ravel(), guess.ravel()))
    assert scored["tagging.macro.f1"] == pytest.approx(
        np.mean(list(map(f1_score, truth.T, guess.T, strict=True)))
    )


def test_a_class_never_predicted_counts_in_the_macro_mean():
    scored = evaluate(TRUTH, events(a=[(0, 2, "dog")], b=[(0, 4, "dog")]))
    for level in ("tagging", "segment", "event"):
        assert (scored[f"{level}.per_class.None.f1"], scored[f"{level}.macro.f1"]) == (0, 0.5)


@pytest.mark.parametrize("rows", ["", "a.wav\n"])
def test_no_predictions_at_all(text_file, rows):
    scored = evaluate(TRUTH, text_file("filename\tonset\toffset\tevent_label\n" + rows))
    assert (scored["segment.f1"], scored["segment.error_rate"], scored["event.f1"]) == (0, 1, 0)
    json.dumps(scored.to_dict(), allow_nan=False)


def test_a_file_that_the_estimate_lacks_is_missed():
    scored = evaluate(TRUTH, events(b=[(0, 4, "dog")]))
    assert (scored["tagging.recall"], scored["segment.recall"]) == (1 / 3, 0.5)


def test_predictions_on_a_file_without_events_are_false():
    assert evaluate(TRUTH, events(b=[(0, 4, "dog")], c=[(0, 4, "dog")]))["segment.precision"] == 0.5


def test_duplicates_count_once_and_overlaps_do_not_crash():
    scored = evaluate(TRUTH, events(b=[(0, 4, "dog"), (0, 4, "dog"), (1, 3, "dog")]))
    assert (scored["segment.precision"], scored["event.precision"]) == (1, 0.5)


def test_a_foreign_class_is_false_and_named(capsys):
    assert evaluate(TRUTH, events(b=[(0, 4, "dog"), (0, 4, "cat")]))["segment.precision"] == 0.5
    assert "cat" in capsys.readouterr().err


def test_no_name_in_common_shows_one_of_each():
    with pytest.raises(MilsedError, match=r"a\.wav.*z\.wav"):
        evaluate(TRUTH, events(z=[]))


def test_late_events_need_no_array_of_that_length():
    late = events(a=[(1, 2, "dog"), (9_999_990.5, 9_999_992.5, "dog")])
    assert evaluate(late, late)["segment.per_class.dog.support"] == 4


def test_confusions_share_a_missed_tag_among_the_false_ones():
    truth = Labels({"1": {"a", "b"}, "2": {"a"}, "3": set(), "4": {"c", "d"}})
    guess = Labels({"1": {"a", "c", "d"}, "2": set(), "3": {"b"}, "4": {"c", "d"}})
    expected = [
        [1, 0, 0, 0, 1],
        [0, 0, 0.5, 0.5, 0],
        [0, 0, 1, 0, 0],
        [0, 0, 0, 1, 0],
        [0, 1, 0, 0, 0],
    ]
    np.testing.assert_allclose(evaluate(truth, guess).confusions, expected)


def test_the_interval_is_that_of_a_binomial():
    truth = Labels({str(n): {"a"} for n in range(400)})
    guess = Labels({str(n): {"a"} if n % 2 else set() for n in range(400)})
    assert evaluate(truth, guess).interval("tagging.recall") == pytest.approx(
        (0.451, 0.549), abs=0.008
    )


def test_mean_average_precision():
    peaks = {"a.wav": [0.9, 0.2], "b.wav": [0.1, 0.1], "c.wav": [0.5, 0.3]}
    scores = {
        n: Scores(np.array([p]), np.array([0, 9]), np.array(p), ["dog", "None"])
        for n, p in peaks.items()
    }
    expected = ((1 + 2 / 3) / 2 + 1 / 2) / 2
    assert evaluate(TRUTH, TRUTH, scores=scores)["mean_average_precision"] == pytest.approx(
        expected
    )


# From `python tests/psds_case.py`, which needs sed_scores_eval and so pandas 2.
@pytest.mark.parametrize(
    ("seed", "expected"), enumerate([0.55967446, 0.61669922, 0.62338111, 0.38933988])
)
def test_psds_is_that_of_sed_scores_eval(seed, expected):
    truth, edges, values, classes = psds_case(seed)
    labels = Labels.from_events({name: [Event(*e) for e in found] for name, found in truth.items()})
    scores = {name: Scores(v, edges, v.max(0), classes) for name, v in values.items()}
    assert evaluate(labels, labels, scores=scores)["psds"] == pytest.approx(expected, abs=1e-6)


long_events = st.lists(
    st.builds(
        lambda start, length, c: Event(start / 2, (start + length) / 2, c),
        st.integers(0, 600),
        st.sampled_from([1, 127, 128, 129, 256, 700, 8192]),
        st.sampled_from("xy"),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=15)
@given(long_events, long_events)
def test_the_segments_of_long_events_are_sed_evals(truth, guess):
    from sed_eval.sound_event import SegmentBasedMetrics

    sides = [Labels.from_events({"a.wav": side}) for side in (truth, guess)]
    rows = [side.event_table().to_dict("records") for side in sides]
    full = SegmentBasedMetrics(["x", "y"], 1.0).evaluate(*rows).overall
    counts = evaluate(*sides).counts["segment"]
    assert counts.by_file.tolist() == [[full["Ntp"], full["Nref"], full["Nsys"]]]
    assert counts.errors.tolist() == [full["S"] + full["D"] + full["I"]]


def test_an_event_of_months_is_scored_at_once():
    started = time.process_time()
    scored = evaluate(events(a=[(0, 9e6, "hum")]), events(a=[(0.5, 3e6, "hum"), (7, 8, "dog")]))
    assert scored.counts["segment"].by_file.tolist() == [[3_000_000, 9_000_000, 3_000_001]]
    assert time.process_time() - started < 5


def test_dense_events_and_many_classes_are_scored_at_once():
    pulses = events(a=[(n / 10, n / 10 + 0.05, "bat") for n in range(20_000)])
    tags = Labels({f"{n}.wav": {f"c{n % 10_000}"} for n in range(50_000)})
    started = time.process_time()
    assert evaluate(pulses, pulses)["event.f1"] == evaluate(tags, tags)["tagging.macro.f1"] == 1
    assert time.process_time() - started < 20


def test_points_score_1_against_themselves(capsys):
    points = events(a=[(0, 0, "click"), (2, 2, "click"), (3.5, 3.5, "pop")])
    scores = {"a.wav": Scores(np.ones((1, 2)), np.array([0, 9]), np.ones(2), ["click", "Pop"])}
    scored = evaluate(points, points, scores=scores)
    assert scored.table["f1"].tolist() == [1, 1, 1, 1]
    assert (scored["segment.per_class.click.support"], scored["mean_average_precision"]) == (2, 1)
    json.dumps(scored.to_dict(), allow_nan=False)
    assert "PSDS is left out" in capsys.readouterr().err
    mixed = events(a=[(0, 9, "click"), (3.5, 3.5, "pop")])
    assert evaluate(mixed, mixed, scores=scores)["psds"] == 1


def test_a_point_matches_a_box_by_its_onset():
    found = events(a=[(2.1, 4, "click"), (5.5, 6.1, "click")])
    scored = evaluate(events(a=[(2, 2, "click"), (6, 6, "click")]), found)
    assert scored["event.f1"] == scored["overlap.f1"] == 0.5


def test_the_estimate_takes_the_references_spelling():
    assert evaluate(TRUTH, events(b=[(0, 4, "Dog")]))["event.precision"] == 1


@pytest.mark.parametrize("guess", ["dog", "dog;rain"])
def test_an_unknown_tag_counts_neither_way(text_file, guess):
    truth = text_file("filename,dog,rain\na.wav,1,?\nb.wav,0,1\nc.wav,0,0\n")
    found = text_file(f"filename,labels\na.wav,{guess}\nb.wav,rain\nc.wav,rain\n", "found.csv")
    peaks = {"a.wav": [0.9, 0.9], "b.wav": [0.1, 0.8], "c.wav": [0.1, 0.3]}
    scores = {
        name: Scores(np.array([peak]), np.array([0, 9]), np.array(peak), ["dog", "rain"])
        for name, peak in peaks.items()
    }
    scored = evaluate(truth, found, scores=scores)
    assert (scored["tagging.precision"], scored["tagging.recall"]) == (2 / 3, 1)
    assert scored["average_precision.rain"] == 1


def test_what_is_found_in_a_blank_box_is_not_counted(text_file):
    truth = text_file("1\t2\tfrog\n1.5\t6\t\n", "a.txt")
    scored = evaluate(truth, events(a=[(1, 2, "frog"), (3, 6.1, "owl"), (8, 9, "frog")]))
    assert scored.table["precision"].tolist() == [1, 0.5, 0.5, 0.5]
    assert scored.classes == ["frog"]
    assert evaluate(truth, Labels({"a.wav": {"frog", "owl"}}))["tagging.f1"] == 1


def test_only_labelled_windows_are_scored(text_file):
    truth = text_file("file,start,end,frog,owl\na.wav,0,3,1,?\na.wav,3,6,0,0\nb.wav,0,3,0,1\n")
    found = events(a=[(0, 60, "frog"), (0, 3, "owl"), (70, 80, "owl")], b=[(1, 2, "frog")])
    scored = evaluate(truth, found)
    assert scored.counts["segment"].by_class.tolist() == [[3, 3, 7], [0, 3, 0]]
    assert (scored["count.estimate"], scored["tagging.precision"]) == (2, 0.5)
    assert evaluate(truth, Labels({"b.wav": {"frog", "owl"}}))["tagging.precision"] == 0.5


ODD = "Datei,von,bis,Art\na.wav,1,2,dog\n"
OWN = "filename,onset,offset,event_label\na.wav,1,2,dog\n"
ROLES = ["filename=Datei", "onset=von", "offset=bis", "label=Art"]


@pytest.mark.parametrize(
    ("reference", "estimate", "columns"),
    [
        (ODD, OWN, ROLES),
        (OWN, ODD, ROLES),
        (ODD, ODD, ROLES),
        (ODD, "a.wav\t1\t2\tdog\n", ROLES),
        (ODD, "file,start,end,Art,label\na.wav,1,2,dog,checked\n", ROLES),
        ("file,offset,bis,label\na.wav,1,2,dog\n", OWN, ["onset=offset", "offset=bis"]),
    ],
)
def test_columns_reach_whichever_side_has_them(text_file, cli, reference, estimate, columns):
    sides = text_file(reference, "a.csv"), text_file(estimate, "b.csv")
    status, out, _ = cli("evaluate", *sides, "--json", *(f"--column={c}" for c in columns))
    assert (status, json.loads(out)["event"]["per_class"]["dog"]["f1"]) == (0, 1)


def test_a_column_that_neither_side_has_is_named(text_file):
    with pytest.raises(MilsedError, match="has no column 'Ort'"):
        evaluate(text_file(OWN), text_file(OWN), columns={"group": "Ort"})


def test_without_any_class_only_the_levels_are_shown():
    shown = repr(evaluate(events(a=[]), events(a=[])))
    assert [line.split()[0] for line in shown.splitlines()[1:]] == [
        "tagging",
        "segment",
        "event",
        "overlap",
    ]
