"""Reviewers' verdicts: reading them, joining them, and what they become in training."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from test_knowledge import boxes, seconds_of

import milsed
from milsed import MilsedError
from milsed.cli import main
from milsed.core.spans import Span, State
from milsed.labels import Event, Labels, Verdict
from milsed.metrics.shares import LEVEL, share_interval

HEADER = "filename,onset,offset,event_label,confidence,correct,corrected_label"
REVIEW = f"""{HEADER}
a.wav,1,2,owl,0.9,yes,
a.wav,3,4,owl,0.6,no,
a.wav,5,6,owl,0.7,no,frog
a.wav,7,8,frog,0.8,unsure,
a.wav,8,9,frog,0.8,,
b.wav,2,4,bat,0.5,no,
"""


def verdicts(*rows):
    columns = ["filename", "onset", "offset", "event_label", "correct", "corrected_label"]
    return pd.DataFrame([(*row, "")[:6] for row in rows], columns=columns)


def saved(folder, text, name="review.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def joined(*sources):
    parts = [milsed.read_labels(source) for source in sources]
    return Labels.joined([(part, {name: name for name in part.tags}) for part in parts])


@pytest.fixture
def audio(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in "ab":
        soundfile.write(tmp_path / f"audio/{name}.wav", np.zeros(10_000), 1000)
    return tmp_path / "audio"


def test_only_what_was_said_is_known(audio, tmp_path):
    review = saved(tmp_path, REVIEW)
    for dataset in (
        milsed.load_dataset(audio, review),
        milsed.load_dataset(audio, events=review),
        milsed.load_dataset(audio, review).listened("boxes"),
    ):
        assert seconds_of(dataset) == {"frog": "?????T????", "owl": "?T?-?-????"}
        assert seconds_of(dataset, 1) == {"frog": "?" * 10, "owl": "?" * 10}
    labels = milsed.read_labels(review)
    assert labels.events == {"a.wav": [Event(1, 2, "owl", 0.9), Event(5, 6, "frog")], "b.wav": []}
    assert labels.verdicts["b.wav"] == [Verdict(2, 4, "bat", 0.5, False)]
    assert labels.spans_of("b.wav") == [Span(State.UNKNOWN), Span(State.ABSENT, "bat", 2, 4)]
    assert milsed.read_labels(labels.verdict_table()) == labels


def test_without_times_no_tag_claims_a_wrong_detection(audio, tmp_path):
    dataset = milsed.load_dataset(audio, saved(tmp_path, REVIEW)).tags_only()
    assert seconds_of(dataset) == {"frog": "s" * 10, "owl": "sss-s-ssss"}
    assert seconds_of(dataset, 1) == {"frog": "?" * 10, "owl": "?" * 10}


WORDS = {
    True: ["yes", "Y", "TRUE", "1", "1.0", "Right", " correct ", "WAHR", "✓"],
    False: ["no", "N", "FALSE", "0", "wrong", "No.", "incorrect"],
    None: ["unsure", "?", "Not  sure", "NA"],
    "blank": ["", " "],
}
typed = st.sampled_from([(meaning, word) for meaning, words in WORDS.items() for word in words])
classes = st.sampled_from(["owl", "Krähe", "NA", "001", "no", "Air horn, truck horn"])


@given(
    st.lists(st.tuples(st.sampled_from(["a.wav", "b c.wav"]), classes, typed), min_size=1),
    st.sampled_from([",", ";", "\t", "jsonl", "frame"]),
    st.permutations(["filename", "onset", "offset", "event_label", "correct"]),
)
def test_any_typed_table_gives_its_verdicts(tmp_path_factory, rows, form, order):
    table = verdicts(*((name, n, n + 0.5, c, word) for n, (name, c, (_, word)) in enumerate(rows)))
    source = table = table[order]
    if form == "jsonl":
        source = tmp_path_factory.getbasetemp() / "typed.jsonl"
        table.to_json(source, orient="records", lines=True)
    elif form != "frame":
        source = tmp_path_factory.getbasetemp() / "typed.csv"
        table.to_csv(source, sep=form, index=False, decimal="," if form == ";" else ".")
    labels = milsed.read_labels(source)
    meant = {(name, n, c, meaning) for n, (name, c, (meaning, _)) in enumerate(rows)}
    read = {(n, v.onset, v.label, v.correct) for n, its in labels.verdicts.items() for v in its}
    assert read == {row for row in meant if row[3] != "blank"}
    events = {(name, e.onset, e.label, True) for name, its in labels.events.items() for e in its}
    assert events == {row for row in meant if row[3] is True}


def test_workbooks_and_other_tools_tables(tmp_path):
    verdicts(("a.wav", 1, 2, "owl", True), ("a.wav", 3, 4, "owl", False)).to_excel(
        tmp_path / "a.xlsx"
    )
    raven = "Selection\tBegin Time (s)\tEnd Time (s)\t{}\n1\t1\t2\t{}1\n2\t3\t4\t{}0\n"
    named = raven.format("Annotation\tChecked", "owl\t", "owl\t")
    birdnet = "Start (s),End (s),Scientific name,Common name,Confidence,Correct?\n"
    birdnet += "1,2,Strix,owl,0.9,y\n3,4,Strix,owl,0.8,n\n"
    for source, columns, label, state in [
        (tmp_path / "a.xlsx", {}, "owl", State.THROUGHOUT),
        (saved(tmp_path, named, "a.txt"), {"correct": "Checked"}, "owl", State.THROUGHOUT),
        (saved(tmp_path, raven.format("correct", "", ""), "b.txt"), {}, "event", State.THROUGHOUT),
        (saved(tmp_path, birdnet, "a.BirdNET.results.csv"), {}, "owl", State.SOMEWHERE),
    ]:
        labels = milsed.read_labels(source, columns=columns)
        known = {Span(State.UNKNOWN), Span(state, label, 1, 2), Span(State.ABSENT, label, 3, 4)}
        assert set(labels.spans_of(*labels.tags)) == known


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\na.wav,1,2,owl,0.9,x,", "line 2: the verdict 'x' is unclear"),
        (f"{HEADER}\na.wav,1,2,owl,0.9,0.5,", "line 2: the verdict '0.5' is unclear"),
        (f"{HEADER}\na.wav,1,2,owl,0.9,yes,bat", "line 2: 'owl' is marked 'yes', but"),
        (f"{HEADER}\na.wav,1,2,owl,0.9,no,Owl", "line 2: 'owl' is marked 'no', but"),
        (f"{HEADER}\na.wav,1,2,owl,0.9,no,bat;frog", "line 2: .* should be one class"),
        (f"{HEADER}\na.wav,1,2,owl;bat,0.9,no,", "line 2: which of"),
        (f"{HEADER}\na.wav,1,2,,0.9,no,", "line 2: the detection has no label"),
        (f"{HEADER}\na.wav,,,,,no,", "line 2: .* no detection"),
        ("filename,labels,correct\na.wav,owl,no", "need the onset and the offset"),
        ("1.0\t2.0\towl\t0\n", "if its fourth column holds verdicts"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(MilsedError, match=message):
        milsed.read_labels(saved(tmp_path, text))


def test_a_class_may_be_called_correct():
    ticks = pd.DataFrame({"filename": ["a.wav"], "correct": [1], "mispronounced": [0]})
    assert milsed.read_labels(ticks).tags == {"a.wav": {"correct"}}


def test_reviewers_who_disagree_cancel_out(audio, tmp_path, capsys):
    (folder := tmp_path / "reviews").mkdir()
    saved(folder, REVIEW)
    saved(folder, HEADER, "empty.csv")
    second = [(1, 2, "Owl", "no"), (3, 4, "owl", "?"), (5, 6, "owl", "no", "bat")]
    second += [(7, 8, "frog", "yes"), (9, 10, "owl", "yes")]
    verdicts(*(("a.wav", *row) for row in second)).to_csv(folder / "second.csv")
    dataset = milsed.load_dataset(audio, folder)
    assert seconds_of(dataset) == {"frog": "???????T??", "owl": "???-?-???T"}
    assert "both right and wrong (1): owl in a.wav at 1 s" in capsys.readouterr().err


def test_verdicts_correct_boxes_and_tags_and_take_nothing_else_from_them(audio):
    review = verdicts(
        ("a.wav", 1, 2, "owl", "yes"),
        ("a.wav", 3, 4, "owl", "no"),
        ("a.wav", 5, 8, "owl", "no"),
        ("b.wav", 1, 2, "frog", "yes"),
    )
    drawn = boxes(("a.wav", 3, 4, "owl"), ("a.wav", 7, 9, "owl"))
    tags = pd.DataFrame({"filename": ["a.wav"], "labels": ["owl"]})
    for other, owl in [(drawn, "-T-----TT-"), (tags, "sTs-s---ss")]:
        for labels in (joined(review, other), joined(other, review)):
            dataset = milsed.load_dataset(audio, labels)
            assert seconds_of(dataset) == {"frog": "-" * 10, "owl": owl}
            assert seconds_of(dataset, 1) == {"frog": "?T????????", "owl": "?" * 10}


said = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["owl", "bat"]),
    st.sampled_from([("yes", ""), ("no", ""), ("no", "other"), ("?", "")]),
)


@given(st.lists(st.lists(said, min_size=1, max_size=4), min_size=3, max_size=3))
def test_however_tables_are_joined_what_was_called_wrong_is_no_event(tables):
    other = {"owl": "bat", "bat": "owl"}
    frames = [
        verdicts(*(("a.wav", t, t + 1, c, word, to and other[c]) for t, c, (word, to) in rows))
        for rows in tables
    ]
    wrong = {(t, c) for rows in tables for t, c, (word, _) in rows if word == "no"}
    whole = milsed.read_labels(pd.concat(frames))
    for labels in (joined(*frames), joined(frames[2], joined(frames[1], frames[0]))):
        assert (labels.tags, labels.events) == (whole.tags, whole.events)
        assert set(labels.spans_of("a.wav")) == set(whole.spans_of("a.wav"))
    assert not wrong & {(s.start, s.label) for s in whole.spans_of("a.wav") if s.is_present}


def test_an_estimate_is_scored_by_what_it_keeps_and_given_no_recall(tmp_path, capsys):
    review = saved(tmp_path, REVIEW + "b.wav,6,7,owl,0.9,yes,\n")
    better = [(1.1, 2, "owl"), (3, 4.2, "owl"), (5, 6, "frog"), (9, 10, "owl"), (0, 1, "wren")]
    rows = [("site/a.wav", *row) for row in better] + [("site/b.wav", 6.9, 8, "owl")]
    boxes(*rows).to_csv(tmp_path / "better.csv")
    assert main(["evaluate", str(review), str(tmp_path / "better.csv"), "--json"]) == 0
    printed = capsys.readouterr().out
    figures = json.loads(printed)["verdicts"]
    counts = ["right", "wrong", "kept_right", "kept_wrong", "corrected", "corrected_found"]
    assert [figures[key] for key in counts] == [2, 3, 1, 1, 1, 1]
    assert [figures["per_class"]["owl"][key] for key in counts] == [2, 2, 1, 1, 0, 0]
    assert figures["low"] < figures["precision"] == 0.4 < figures["high"]
    assert figures["per_class"]["bat"]["kept_precision"] is None
    assert "recall" not in printed
    assert "can't tell what was missed" in repr(milsed.evaluate(review, boxes()))


def test_beside_boxes_files_with_only_verdicts_give_no_recall():
    drawn = boxes(("a.wav", 1, 2, "owl"), ("a.wav", 3, 4, "owl"))
    truth = joined(drawn, verdicts(("b.wav", 1, 2, "owl", "yes")))
    found = boxes(("a.wav", 1, 2, "owl"), ("b.wav", 1, 2, "owl"))
    assert milsed.evaluate(truth, found)["overlap.recall"] == 0.5


def test_one_verdict_a_recording_gives_the_exact_binomial_interval():
    exact = binomtest(17, 20).proportion_ci(LEVEL)
    assert share_interval(np.arange(20) < 17, np.arange(20)) == pytest.approx(exact)


@pytest.mark.parametrize("alike", [0.05, 0.3, 0.7])
def test_intervals_cover_although_recordings_differ(rng, alike):
    covered, total = [], 1 / alike - 1
    for _ in range(400):
        recordings = np.repeat(np.arange(20), rng.geometric(1 / 8, 20))
        chances = rng.beta(0.8 * total, 0.2 * total, 20)[recordings]
        low, high = share_interval(rng.random(len(chances)) < chances, recordings)
        covered.append(low <= 0.8 <= high)
    assert np.mean(covered) >= LEVEL - 0.02
