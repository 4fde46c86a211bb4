import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milsed import MilsedError, read_labels
from milsed.labels import Event, match_names
from milsed.labels.spelling import class_key
from milsed.labels.writing import EVENT_FORMATS, FileResult, write_events, write_tags

TAGS = {"a.wav": {"dog", "rain"}, "b.wav": {"dog"}, "c.wav": set()}
EVENTS = {"a.wav": [Event(0.5, 1.25, "dog"), Event(2, 3, "rain")], "c.wav": []}
ODD_NAMES = ["Krähe", "a_b_c", "NA", "None", "001", "two words", "=1+1", "-dash", "'=x", 'say "hi"']
ODD_NAMES += ["Air horn, truck horn", "a;b", "<b>", "$x$", "#1"]


@pytest.mark.parametrize(
    "text",
    [
        "filename,labels\na.wav,dog;rain\nb.wav,dog\nc.wav,\n",
        "filename,label\na.wav,dog\nb.wav,dog\na.wav,rain\nc.wav\n",
        "filename,dog,rain\na.wav,1,1\nb.wav,1,0\nc.wav,0,0\n",
        ",rain,dog,filename,notes\n0,TRUE,1.0,a.wav,windy\n1,,1,b.wav,\n2,FALSE,0,c.wav,\n",
        "\ufeffLabels,File Name\r\ndog; rain,a.wav\r\ndog,b.wav\r\n,c.wav\r\n",
        ",filename,labels\n0,a.wav,dog;rain\n1,b.wav,dog\n2,c.wav,\n",
        'filename;labels\na.wav;"dog;rain"\nb.wav;dog\nc.wav;\n',
        "filename;labels\na.wav;dog;rain\nb.wav;dog\nc.wav;\n",
        "My clips, 2024\n\nfilename , labels \n a.wav , dog ; rain\n,\n\nb.wav,dog\nc.wav,\n",
        "filename\tevent_labels\na.wav\tdog,rain\nb.wav\tdog\nc.wav\t\n",
        "filename,labels\na.wav,dog;rain\nfilename,labels\nb.wav,dog\nc.wav,\n",
        "a.wav,dog;rain\nb.wav,dog\nc.wav,\n",
        "My clips\na.wav,dog;rain\nb.wav,dog\nc.wav,\nExported on Monday\n",
        "filename,dog,rain\na.wav,1.00E+00,x\nb.wav,1.000,\nc.wav,0.00E+00,\n",
    ],
)
def test_tags_as_people_save_them(text_file, text):
    labels = read_labels(text_file(text))
    assert (labels.tags, labels.events) == (TAGS, None)


@pytest.mark.parametrize(
    "text",
    [
        "filename\tonset\toffset\tevent_label\na.wav\t0.5\t1.25\tdog\na.wav\t2\t3\train\nc.wav\n",
        "a.wav\t0.5\t1.25\tdog\r\na.wav\t2\t3\train\r\nc.wav\t0\t0\tdog\r\n",
        "c.wav\t\t\t\na.wav\t0.5\t1.25\tdog\na.wav\t2\t3\train\na.wav\t2\t3\train\n",
        ",event_label,onset,offset,filename\n0,dog,.5,1.25,a.wav\n1,rain,2,3e0,a.wav\n2,,,,c.wav\n",
        "Survey\nfile;start;end;class\na.wav;0,5;1,25;dog\n;;;\na.wav;2;3;rain\nc.wav;;;\n",
        "file,start,end,label\n,(s),s,-\na.wav,0.5 s,1.25s,dog\na.wav,\uff12,3,rain\nc.wav\n",
        "file,start,end,label\na.wav,0.5,1.25,dog\na.wav,2,3,rain\nc.wav\nTotal,2.5,4.25,\n",
    ],
)
def test_events_as_people_save_them(text_file, text):
    assert read_labels(text_file(text)).events == EVENTS


@pytest.mark.parametrize("time", ["1,234.5", "1.234,5", "1\u202f234,5", "1234,5", "1 234.5"])
def test_grouped_digits(text_file, time):
    assert read_labels(text_file(f"a.wav\t0\t{time}\tdog\n")).events == {
        "a.wav": [Event(0, 1234.5, "dog")]
    }


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Field season"],
        [],
        ["file", "start", "end", "class"],
        ["a.wav", 0.5, 1.25, "dog"],
        ["a.wav", 2, 3, "rain"],
        ["c.wav"],
    ]:
        book.active.append(row)
    book.create_sheet("Notes").append(["It rained"])
    book.save(tmp_path / "labels.xlsx")
    assert read_labels(tmp_path / "labels.xlsx").events == EVENTS


def test_frames_read_like_files():
    labels = read_labels(
        pd.DataFrame({"filename": list(TAGS), "labels": ["dog;rain", ["dog"], None]})
    )
    assert labels.tags == TAGS == read_labels(labels.tag_table()).tags


def test_weak_dcase_rows_are_tags(text_file):
    name = "-5QrBL6MzLg_30.000_40.000.wav"
    labels = read_labels(text_file(f"{name}\t30.000\t40.000\tAir horn, truck horn\r\n"))
    assert (labels.tags, labels.events) == ({name: {"Air horn, truck horn"}}, None)


def test_audioset_list(text_file):
    row = '-Gbohom8C4Q,30.000,40.000,"Air horn, truck horn,Train","/m/05x_td,/m/07jdr"\n'
    expected = {"-Gbohom8C4Q_30.000_40.000.wav": {"Air horn, truck horn", "Train"}}
    assert read_labels(text_file(row)).tags == expected


@pytest.mark.parametrize(("part", "clips"), [("training", 51172), ("testing", 488)])
def test_real_audioset_lists_match_the_weak_truth(reference_data, part, clips):
    weak = read_labels(reference_data / f"dcase2017/groundtruth_weak_label_{part}_set.csv")
    assert (len(weak.tags), len(weak.classes), weak.events) == (clips, 17, None)
    assert read_labels(reference_data / f"dcase2017/{part}_set.csv").tags == weak.tags


def test_real_strong_truth_keeps_files_without_events(reference_data):
    labels = read_labels(reference_data / "dcase2017/groundtruth_strong_label_evaluation_set.csv")
    assert len(labels.events) == 1103
    assert sum(map(len, labels.events.values())) in (1706 - 150, 1706 - 150 - 1)  # one is twice


def test_tables_from_raven_and_audacity(text_file):
    raven = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
    raven += "1\tWaveform 1\t0.5\t1.25\tdog\n1\tSpectrogram 1\t0.5\t1.25\tdog\n"
    expected = {"a": [Event(0.5, 1.25, "dog")]}
    assert read_labels(text_file(raven, "a.Table.1.selections.txt")).events == expected
    assert read_labels(text_file("0.5\t1.25\tdog\n\\\t100\t900\n", "a.txt")).events == expected


def test_a_raven_table_of_several_recordings(text_file):
    text = "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tSpecies\n"
    text += "60.5\t61.25\tb.wav\t0.5\tdog\n"
    assert read_labels(text_file(text, "all.txt")).events == {"b.wav": [Event(0.5, 1.25, "dog")]}


def test_unusual_headers_can_be_named(text_file):
    path = text_file("Datei,Art,Ort,label\na.wav,dog,north,checked\n")
    labels = read_labels(path, columns={"filename": "Datei", "label": "Art", "group": "Ort"})
    assert (labels.tags, labels.groups) == ({"a.wav": {"dog"}}, {"a.wav": "north"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename,onset,offset,label\na.wav,2,1,dog\n", "labels.csv, line 2: the offset"),
        ("filename,onset,offset,label\n\na.wav,-1,1,dog\n", "line 3: a time is negative"),
        ("filename,onset,offset,label\na.wav,soon,1,dog\n", "line 2: the onset is 'soon'"),
        ("filename,onset,offset,label\na.wav,nan,1,dog\n", "line 2: the onset is 'nan'"),
        ("filename,onset,offset,label\na.wav,1,1e9,dog\n", "line 2: a time is beyond"),
        ("filename,onset,offset,label\na.wav,1,2,\n", "line 2: the event has no label"),
        ("filename,onset,offset,label\na.wav,1,5,2,5,dog\n", "line 2: it has 6 cells"),
        ("a.wav\tx\t1\tdog\nb.wav\t1\t2\tdog\n", "line 1: the onset is 'x'"),
        ("filename,labels\na.wav,dog,rain\n", "line 2: it has 3 cells"),
        ('filename,labels\na.wav,"dog,rain"\nb.wav,dog\nc.wav,rain\n', "one class or several"),
        ('filename,labels\na.wav,"dog\nb.wav,rain\n', "line 2: a quotation mark is left open"),
        ("file\tstart\tend\tlabel\na.wav\t0.5\t1,234\tdog\n", "line 2: 1,234 could be a fraction"),
        ("file;start;end;label\na.wav;0,5;1.234;dog\n", "line 2: 1.234 could be a fraction"),
        ("soon\t2.5\tdog\n3.5\t4\tdog\n", "line 1: the onset is 'soon'"),
        ("filename,labels\n,dog\n", "line 2: the file name is missing"),
        ("filename,dog,rain\na.wav,1,0\nb.wav,0,2\nc.wav,0,1\n", "line 3: '2' under 'rain'"),
        ("filename,species,class\na.wav,crow,bird\n", "both 'species' and 'class'"),
        ("filename,onset,label\na.wav,1,dog\n", "both an onset and an offset"),
        ("filename,Art,checked\na.wav,dog,1\nb.wav,rain,0\n", "--column label="),
        ("filename,onset,offset,what\na.wav,0,1,dog\n", "--column label="),
        ("filename,what\na.wav,dog\n", "--column label="),
        ("Datei,Art\na.wav,dog\n", "--column filename="),
        ("Datei,start,end,label\na.wav,1,2,dog\n", "--column filename=Datei"),
        ("filename,label,group\na.wav,dog,x\na.wav,rain,y\n", "line 3: a.wav is already in"),
        ("", "is empty"),
    ],
)
def test_a_bad_table_says_why(text_file, text, message):
    with pytest.raises(MilsedError, match=message):
        read_labels(text_file(text))


def test_other_encodings_are_named_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_bytes("filename,labels\na.wav,Krähe\n".encode("cp1252"))
    with pytest.raises(MilsedError, match="not UTF-8"):
        read_labels(tmp_path / "a.csv")


def test_too_many_classes(text_file):
    with pytest.raises(MilsedError, match="10,001 classes"):
        read_labels(text_file("file,label\n" + "".join(f"a.wav,c{n}\n" for n in range(10_001))))


@pytest.mark.parametrize("format", EVENT_FORMATS)
def test_round_trip_keeps_every_name_and_event(tmp_path, format):
    results = [
        FileResult(f"site/{n}.wav", 9, [Event(1, 2.5, n, 0.75), Event(2, 3, "x", 0.5)], [])
        for n in ODD_NAMES
    ]
    results += [FileResult("quiet.wav", 9, [], []), FileResult("-a.wav", 9, [], [])]
    write_events(tmp_path / f"out.{format}", results, format)
    kept = 3 if format in ("tsv", "audacity") else 4
    read = read_labels(tmp_path / f"out.{format}").events
    assert {name: [e[:kept] for e in events] for name, events in read.items()} == {
        result.name: [e[:kept] for e in result.events] for result in results
    }


def test_csv_holds_no_formula_and_tsv_is_exact(tmp_path):
    results = [FileResult("-a.wav", 9, [Event(1, 2, "=x")], ["=x"])]
    write_events(tmp_path / "a.csv", results)
    write_events(tmp_path / "a.tsv", results)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'-a.wav,1.000,2.000,'=x,"
    expected = b"filename\tonset\toffset\tevent_label\n-a.wav\t1.000\t2.000\t=x\n"
    assert (tmp_path / "a.tsv").read_bytes() == expected


printable = st.text(
    st.characters(categories=["L", "N", "P", "S", "Zs"], exclude_characters="\\,"), min_size=1
)
words = (printable | st.sampled_from(ODD_NAMES)).filter(lambda text: text == text.strip())


def has_one_spelling(tags):
    classes = set().union(*tags.values())
    return len(set(map(class_key, classes))) == len(classes)


@given(
    st.dictionaries(words.map("{}.wav".format), st.sets(words, max_size=3), min_size=1).filter(
        has_one_spelling
    ),
    st.sampled_from(["csv", "tsv"]),
)
def test_any_tags_survive_a_round_trip(tmp_path_factory, tags, suffix):
    path = tmp_path_factory.getbasetemp() / f"tags.{suffix}"
    write_tags(path, [FileResult(name, 1, [], sorted(its)) for name, its in tags.items()])
    assert read_labels(path).tags == tags


@given(
    st.lists(
        st.sampled_from(
            [*',;\t\n"', "filename", "onset", "offset", "labels", "a.wav", "1", "-2", "x"]
        )
    )
)
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        assert all(read_labels(path).tags)
    except MilsedError as error:
        assert "any.csv" in str(error)
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("name", "match"),
    [
        ("dog\\1.wav", "dog/1.wav"),
        ("C:\\data\\CAT\\1.WAV", "cat/1.wav"),
        ("take", "misc/Take.flac"),
        ("other/take.wav", "misc/Take.flac"),
        ("Kra\u0308he.wav", "Krähe.wav"),
        ("abcdefghijk_30.000_40.000.wav", "Yabcdefghijk_30.000_40.000.wav"),
        ("Ybcdefghijk_0.000_10.000.wav", "YYbcdefghijk_0.000_10.000.wav"),
        ("Y-bcdefghijk_0.000_10.000.wav", "-bcdefghijk_0.000_10.000.wav"),
        ("ellow.wav", None),
        ("two\u00a0words.wav", "two words.wav"),
    ],
)
def test_names_match_where_one_file_fits(name, match):
    files = ["dog/1.wav", "cat/1.wav", "misc/Take.flac", "Krähe.wav", "Yellow.wav", "two words.wav"]
    files += ["Yabcdefghijk_30.000_40.000.wav", "YYbcdefghijk_0.000_10.000.wav"]
    assert match_names([name], [*files, "-bcdefghijk_0.000_10.000.wav"]).get(name) == match


def test_a_name_that_fits_two_files_names_both():
    with pytest.raises(MilsedError, match=r"dog/1\.wav or cat/1\.wav"):
        match_names(["1.wav"], ["dog/1.wav", "cat/1.wav"])


def test_a_missing_clip_lends_its_tags_to_no_other():
    assert match_names(["cat/1.wav", "dog/1.wav"], ["dog/1.wav"]) == {"dog/1.wav": "dog/1.wav"}
    with pytest.raises(MilsedError, match="both fit"):
        match_names(["cat/1.wav", "dog/1.wav"], ["1.wav"])
