"""Whatever is done to a file, it is read into sound labels or refused in one line."""

import contextlib
import csv
import io
import json
import random
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_label_formats import BIRDNET, CROW, SHORT_TEXTGRID, TEXTGRID, jams_text, raven, task

from milsed import MilsedError, read_labels
from milsed.labels.cells import text_rows
from milsed.labels.labels import MAX_SECONDS
from milsed.labels.values import split_tags

SAMPLES = BIRDNET | {
    "raven.txt": raven("Begin File|Species", (1, 2, "a.wav|crow"), (3, 4, "a.wav|")),
    "audacity.txt": "1.0\t2.0\tcrow\n\\\t80\t900\n3\t3\tjay\n",
    "dcase.csv": "a_5.000_15.000.wav\t5.000\t15.000\tcrow\nb.wav\t0\t0\tjay\n",
    "audioset.csv": '# YTID, start, end, ids\nabcdefghijk, 0.000, 10.000, "/m/0a,/m/0b"\n',
    "tags.csv": "file,label,group\na.wav,\"['crow', 'jay']\",north\nb.wav,crow;owl,south\n",
    "columns.csv": "id,file,crow,jay\n1,a.wav,1,?\n2,b.wav,0,1\n",
    "windows.csv": "file,start,end,crow,jay\na.wav,0,3,1,?\na.wav,3,6,0,0\n",
    "events.csv": "file;start;duration;label\na.wav;1,5;2;crow\nb.wav;;;\n",
    "long.TextGrid": TEXTGRID,
    "short.TextGrid": SHORT_TEXTGRID,
    "a.rttm": "SPEAKER a 1 0.1 0.2 <NA> <NA> crow <NA> <NA>\n",
    "a.jams": jams_text(tag_open="crow", scaper={"label": "jay"}),
    "a.jsonl": '{"filename": "a.wav", "onset": 1, "offset": 2, "event_label": "crow"}\n',
    "full.json": json.dumps([task("/data/upload/1/a.wav", [CROW, {"taxonomy": [["a"]]}])]),
    "flat.json": json.dumps([{"annotation_id": 1, "audio": "a.wav", "label": [CROW]}]),
    "flat.csv": 'annotation_id,annotator,lead_time,audio,label\n1,1,1,a.wav,"[{""start"": 1}]"\n',
}
PIECES = [*"\t,;|\n\"'\\?# ", "", "-1", "0", "1e999", "NaN", "null", "[]", "{}", "[[]]", '""']
PIECES += ["9" * 400, "true", "a.wav", "start", "label", "\0", '"a\nb"', '"\\ud800"']
MUTANTS = 80
TOKEN = re.compile(r'"[\w./]*"|[\w.]+|.', re.DOTALL)


def json_mutant(value, rng):
    """Stays valid JSON, so that it reaches the reader."""
    if value and isinstance(value, dict | list) and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = json_mutant(value[key], rng)
        return value
    return rng.choice([None, -1, 10**400, float("nan"), "", "a\nb", "http://[", [], {}, [[]], [{}]])


def mutant(name, rng):
    if ".j" in name and rng.random() < 0.7:
        return json.dumps(json_mutant(json.loads(SAMPLES[name]), rng))
    tokens = TOKEN.findall(SAMPLES[name])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.choice([0, 1, 1, 2, 8, 999])] = [rng.choice(PIECES + tokens[:9])]
    return "".join(tokens)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_in_one_line(text_file, name):
    rng = random.Random(name)
    for _ in range(MUTANTS):
        text = mutant(name, rng)
        try:
            labels = read_labels(text_file(text, name))
        except MilsedError as error:
            assert name in str(error) and "\n" not in str(error), text
            continue
        assert all(labels.tags) and all(labels.classes), text
        assert labels.spans.keys() <= labels.tags.keys(), text
        for recording, events in (labels.events or {}).items():
            assert {event.label for event in events} == labels.tags[recording], text
            assert all(0 <= event.onset <= event.offset <= MAX_SECONDS for event in events), text


cell = st.text("ab\n\"',; ").map("x{}x".format)


@given(
    st.lists(st.lists(cell, min_size=1, max_size=4), max_size=4),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_are_those_that_the_csv_module_wrote(rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    assert [row.cells for row in text_rows(text.getvalue(), delimiter)] == rows


@given(st.lists(st.text(min_size=1).filter(lambda tag: tag == tag.strip())))
def test_any_printed_list_gives_its_tags(tags):
    assert split_tags(repr(tags)) == split_tags(json.dumps(tags)) == tags


@pytest.mark.parametrize("piece", ['"', '"a,', '""",\n', "['", "['a',", "1", "1,000", " "])
def test_a_long_run_of_anything_takes_no_square_of_time(text_file, piece):
    with contextlib.suppress(MilsedError):
        started = time.process_time()
        read_labels(text_file("file,label\na.wav," + piece * 40_000 + "x\n"))
    assert time.process_time() - started < 5
