"""Each tool's files, in the shapes that its format allows."""

import csv
import json

import openpyxl
import pandas as pd
import pytest

from milsed import MilsedError, read_labels
from milsed.core.spans import Span, State
from milsed.labels import Event, folder_labels, match_names
from milsed.labels.names import TableName

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)"


def raven(columns, *boxes):
    """Boxes are a start, an end and the cells of the further columns."""
    rows = [
        f"{n}|Spectrogram 1|1|{a}|{b}|80.0|900.0|{rest}" for n, (a, b, rest) in enumerate(boxes)
    ]
    return "\n".join([f"{RAVEN}|{columns}", *rows, ""]).replace("|", "\t")


def times(labels):
    return {name: [event[:3] for event in found] for name, found in labels.events.items()}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write


@pytest.mark.parametrize(
    "cell",
    [
        "['crow', \"Cetti's warbler\"]",
        "['crow' \"Cetti's warbler\"]",
        '["crow","Cetti\\u0027s warbler"]',
        "{'crow', 'Cetti\\'s warbler'}",
        "('crow', \"Cetti's warbler\",)",
        'c("crow", "Cetti\'s warbler")',
    ],
)
def test_printed_lists_are_tags(tmp_path, cell):
    table = pd.DataFrame({"file": ["a.wav", "b.wav", "c.wav"], "tags": [cell, "[]", "[cough]"]})
    table.to_csv(tmp_path / "tags.csv")
    expected = {"a.wav": {"crow", "Cetti's warbler"}, "b.wav": set(), "c.wav": {"[cough]"}}
    assert read_labels(tmp_path / "tags.csv").tags == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,yes,no\na.wav,1,0\nb.wav,0,1\n", [{"yes"}, {"no"}]),
        ("no,file,id,row\n0,a.wav,1,0\n1,b.wav,1,1\n", [{"id"}, {"id", "row"}]),
        ("no,file\n1,a.wav\n0,b.wav\n", [{"no"}, set()]),
        ("file,go,stop\na.wav,1,0\nb.wav,0,1\n", [{"go"}, {"stop"}]),
        ("file,1,2,id\na.wav,1,0,1\nb.wav,0,1,2\n", [{"1"}, {"2"}]),
        ("file,crow,notes\na.wav,1,far\nb.wav,0,rain\n", [{"crow"}, set()]),
        ("file,duration,label\na.wav,10,crow\nb.wav,4,\n", [{"crow"}, set()]),
        ("Recording,May\nfile,label\na.wav,clip\nb.wav,file\n", [{"clip"}, {"file"}]),
        ("a.wav,clip\nb.wav,file\n", [{"clip"}, {"file"}]),
    ],
)
def test_classes_named_like_other_things(text_file, text, expected):
    assert read_labels(text_file(text)).tags == dict(zip(["a.wav", "b.wav"], expected, strict=True))


def test_a_recording_may_be_called_total(text_file):
    assert read_labels(text_file("file,crow\npart,0\ntotal,1\n")).tags["total"] == {"crow"}


def test_a_question_mark_is_unknown_even_in_most_rows(text_file):
    labels = read_labels(text_file("file,crow,jay\na.wav,?,1\nb.wav,NA,0\nc.wav,1,0\nc.wav,?,0\n"))
    assert labels.tags == {"a.wav": {"jay"}, "b.wav": set(), "c.wav": {"crow"}}
    assert labels.spans == {name: [Span(State.UNKNOWN, "crow")] for name in ("a.wav", "b.wav")}


def test_spellings_join_under_the_commonest(text_file, capsys):
    spellings = ["car\u00a0horn", "car horn", "Car horn", "Car horn", "car  horn", "Kra\u0308he"]
    rows = [f"{n}.wav,{label}" for n, label in enumerate([*spellings, "Krähe", "Krähe"])]
    assert read_labels(text_file("\n".join(rows))).classes == ["Car horn", "Krähe"]
    assert "'car horn' as 'Car horn'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "file,start,duration,label\na.wav,0.1,0.2,crow;jay\nb.wav,,60,\n",
        "file,offset,duration,label\na.wav,0.1,0.2,\"['crow', 'jay']\"\nb.wav\n",
        "file,start_ms,End (ms),label\na.wav,100,300,crow;jay\nb.wav\n",
        "file;start_sec;stop_sec;length;label\na.wav;0,1;0,3;60;crow;jay\nb.wav\n",
        'file,start,end,label,notes\na.wav,.1,.3,crow;jay,"far, faint,\nor not, 2, 3"\nb.wav\n',
        'file,notes,start,end,label\na.wav,"far,.1,.3,crow\na.wav,5",.1,.3,jay\nb.wav\n',
    ],
)
def test_timed_tables(text_file, text):
    expected = {"a.wav": [(0.1, 0.3, "crow"), (0.1, 0.3, "jay")], "b.wav": []}
    assert times(read_labels(text_file(text))) == expected


@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_name_of_several_lines(tmp_path, delimiter):
    name = f'odd\n"name"{delimiter} 2.wav'
    with open(tmp_path / "a.csv", "w", newline="") as file:
        rows = [["filename", "onset", "offset", "event_label"], [name, 1, 2, "crow"]]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert times(read_labels(tmp_path / "a.csv")) == {name: [(1, 2, "crow")]}


@pytest.mark.parametrize(
    ("name", "text", "points"),
    [
        ("a.txt", "0.000000\t0.000000\tclick\n", [0]),
        ("a.txt", raven("Annotation", (0, 0, "click")), [0]),
        ("x.csv", "file,start,end,label\na,0,0,click\n", [0]),
        ("x.tsv", "a\t0.000\t0.000\tclick\na\t2\t2\tclick\n", [0, 2]),
        ("x.tsv", "a\t0.000\t0.000\tclick\n", []),
        ("x.csv", "filename,onset,offset,event_label\na,0.000,0.000,click\n", []),
    ],
)
def test_only_dcases_rows_at_0_are_not_points(text_file, name, text, points):
    assert times(read_labels(text_file(text, name))) == {"a": [(t, t, "click") for t in points]}


@pytest.mark.parametrize("header", ["", "filename\tonset\toffset\tevent_label\n"])
def test_places_in_a_video_are_never_events(text_file, header):
    names = "aaaaaaaaaaa_0.000_10.000.wav", "Ybbbbbbbbbbb_5.000_15.000.wav"
    labels = read_labels(text_file(f"{header}{names[0]}\t0\t10\tBus\n{names[1]}\t5\t15\tCar\n"))
    assert (labels.tags, labels.events) == ({names[0]: {"Bus"}, names[1]: {"Car"}}, None)


def test_an_event_that_fills_a_videos_first_clip_is_one(text_file):
    text = "filename,onset,offset,event_label\naaaaaaaaaaa_0.000_10.000.wav,0,10,Bus\n"
    assert list(times(read_labels(text_file(text))).values()) == [[(0, 10, "Bus")]]


@pytest.mark.parametrize("top", ["# Segments, made in March\n# num_ytids=2, num_segs=2\n# ", ""])
def test_googles_audioset_list(text_file, top):
    text = top + "YTID, start_seconds, end_seconds, positive_labels\n"
    text += '--aaaaaaaaa, 0.000, 10.000, "/m/0aa,/t/dd001"\nYbbbbbbbbbb, 30.000, 40.000, "/m/0aa"\n'
    labels = read_labels(text_file(text))
    assert labels.events is None
    assert labels.named_as(["--aaaaaaaaa.flac", "YYbbbbbbbbbb.wav"]).tags == {
        "--aaaaaaaaa.flac": {"/m/0aa", "/t/dd001"},
        "YYbbbbbbbbbb.wav": {"/m/0aa"},
    }


def test_labelled_windows(text_file):
    text = "file,start_time,end_time,crow,jay\na.wav,0,4,1,?\na.wav,2,6,0,0\n"
    frame = pd.read_csv(text_file(text), index_col=[0, 1, 2])
    for labels in map(read_labels, [text_file(text), frame]):
        assert times(labels) == {"a.wav": [(0, 4, "crow")]}
        assert labels.spans["a.wav"] == [
            Span(State.UNKNOWN),
            Span(State.ABSENT, None, 0, 4),
            Span(State.ABSENT, None, 2, 6),
            Span(State.UNKNOWN, "jay", 0, 4),
            Span(State.SOMEWHERE, "crow", 0, 4),
        ]


def test_windows_of_one_recording_under_two_names_keep_each_other(text_file):
    labels = read_labels(text_file("file,start,end,crow\na.wav,0,4,1\nA.WAV,4,8,0\n"))
    states = [span.state for span in labels.named_as(["a.wav"]).spans["a.wav"]]
    assert states == [State.UNKNOWN, State.ABSENT, State.ABSENT, State.SOMEWHERE]


@pytest.mark.parametrize(
    "notes",
    [('"far', "", 'near"'), ('"far', "", ""), ('"far" off', '5"', '"'), ('"two\nlines"', "", "")],
)
def test_quotation_marks_in_ravens_notes_swallow_nothing(text_file, notes):
    boxes = [(n, n + 1, f"{note}|crow") for n, note in enumerate(notes)]
    labels = read_labels(text_file(raven("Notes|Species", *boxes), "a.Table.1.selections.txt"))
    assert times(labels) == {"a": [(n, n + 1, "crow") for n in range(3)]}


def test_ravens_running_times_are_refused_without_a_file_offset(text_file):
    path = text_file(raven("Begin File|Species", (1, 2, "a.wav|crow"), (61, 62, "b.wav|jay")))
    with pytest.raises(MilsedError, match="run on from one to the next; add File Offset"):
        read_labels(path)
    labels = read_labels(path, columns={"file_onset": "Begin Time (s)"})
    assert times(labels) == {"a.wav": [(1, 2, "crow")], "b.wav": [(61, 62, "jay")]}


def test_raven_times_that_start_again_are_each_recordings_own(text_file):
    boxes = (1, 2, "a.wav|crow"), (9, 10, "a.wav|crow"), (3, 4, "b.wav|jay")
    assert times(read_labels(text_file(raven("Begin File|Species", *boxes))))["b.wav"] == [
        (3, 4, "jay")
    ]


def test_a_raven_sequence_needs_its_names(text_file):
    with pytest.raises(MilsedError, match=r"line 2: .* add Begin File"):
        read_labels(text_file(raven("File Offset (s)|Species", (61, 62, "1|crow"))))


def test_raven_with_many_measurements(text_file):
    columns = "Delta Time (s)|Begin File|Begin Path|End File|File Offset (s)|Annotation|Species"
    text = raven(columns, (61, 62.5, "1.5|b.wav|E:\\x\\b.wav|b.wav|1||jay"))
    assert times(read_labels(text_file(text))) == {"E:\\x\\b.wav": [(1, 2.5, "jay")]}


@pytest.mark.parametrize(("column", "cell"), [("Notes", "far"), ("Annotation", ""), ("SNR", "3.5")])
def test_raven_without_annotations_has_one_class(text_file, column, cell):
    labels = read_labels(text_file(raven(column, (1, 2, cell)), "a.txt"))
    assert (times(labels), labels.spans) == ({"a": [(1, 2, "event")]}, {})


def test_ravens_unusual_annotation_is_not_taken_for_none(text_file):
    path = text_file(raven("Call type", (1, 2, "upcall")))
    with pytest.raises(MilsedError, match="--column 'label=Call type'"):
        read_labels(path)
    assert read_labels(path, columns={"label": "Call type"}).classes == ["upcall"]


def test_a_blank_box_is_unknown_and_named_and_hides_no_other(folder, capsys):
    tables = {
        "a.txt": raven("Species", (1, 3, "crow"), (2, 5, ""), (5, 6, "jay")),
        "b.txt": raven("Species", (7, 8, "")),
    }
    labels = read_labels(folder(tables))
    assert times(labels) == {"a": [(1, 3, "crow"), (5, 6, "jay")], "b": []}
    assert labels.spans == {
        "a": [Span(State.UNKNOWN, None, 2, 5), Span(State.THROUGHOUT, "crow", 1, 3)],
        "b": [Span(State.UNKNOWN, None, 7, 8)],
    }
    assert "a at 2 s, b at 7 s" in capsys.readouterr().err


BIRDNET = {
    "a.BirdNET.selection.table.txt": raven(
        "Common Name|Species Code|Confidence|Begin Path|File Offset (s)",
        (63, 66, "Eurasian Jay|eurjay1|0.75|/card/a.wav|3"),
    ),
    "a.BirdNET.results.csv": "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "3.0,6.0,Garrulus glandarius,Eurasian Jay,0.75,/card/a.wav\n",
    "a.BirdNET.results.r.csv": "filepath,start,end,scientific_name,common_name,confidence,lat\n"
    "a.wav,3.0,6.0,Garrulus glandarius,Eurasian Jay,0.75,-1\n",
    "all.csv": "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence\n"
    "/card,site,a.wav,3.0,3.0,Garrulus glandarius,Eurasian Jay,0.75\n",
    "a.BirdNET.results.txt": "3.0\t6.0\tGarrulus glandarius, Eurasian Jay\t0.75\n",
}


@pytest.mark.parametrize("name", BIRDNET)
def test_birdnets_results_are_windows(text_file, name):
    labels = read_labels(text_file(BIRDNET[name], name)).named_as(["a.wav"])
    assert labels.events == {"a.wav": [Event(3, 6, "Eurasian Jay", 0.75)]}
    assert labels.spans == {"a.wav": [Span(State.SOMEWHERE, "Eurasian Jay", 3, 6)]}


def test_birdnets_nocall_lists_a_recording_without_events(text_file):
    columns = "Common Name|Species Code|Confidence|Begin Path|File Offset (s)"
    labels = read_labels(text_file(raven(columns, (0, 3, "nocall|nocall|1.0|b.wav|0"))))
    assert (labels.events, labels.spans) == ({"b.wav": []}, {})


@pytest.mark.parametrize("label", ["clip", "file", "start", "7", '"far', "a, b"])
def test_audacitys_first_label_is_no_header(text_file, label):
    path = text_file(f'1.5\t2.5\t{label}\n\\\t-1.0\t900.0\n3\t4\tnear"\n', "a.txt")
    assert times(read_labels(path)) == {"a": [(1.5, 2.5, label), (3, 4, 'near"')]}


def test_a_folder_of_tables_among_other_files(folder, capsys):
    files = {
        "north/dawn.Table.1.selections.txt": raven("Begin File|Species", (1, 2, "dawn.wav|crow")),
        "north/dawn.labels.txt": "3\t4\tjay\n",
        "south/dawn.Table.1.selections.txt": raven("Begin File|Species", (5, 6, "dawn.wav|crow")),
        "noon.Table.1.selections.txt": raven("Begin File|Species"),
        "dusk_checked.csv": "start,end,label\n7,8,jay\n",
        "night.wav.Band.Detector.selections.txt": raven("Species", (1, 2, "owl")),
        "rain.BirdNET.results.csv": "Start (s),End (s),Scientific name,Common name,Confidence,File",
        "README.txt": "Made in May.\n",
        "sites.csv": "file,start,end,site\ndusk.wav,2024-05-01,2024-05-02,north\n",
        "tags.csv": "file,label\ndusk.wav,owl\n",
        "settings.json": '{"gain": 2}',
        "dusk.wav": b"RIFF\xff",
        "._dusk_checked.csv": b"\xff",
        ".backup/dusk.txt": "1\t2\told\n",
    }
    recordings = ["north/dawn", "south/dawn", "noon", "dusk", "night", "rain"]
    labels = read_labels(folder(files))
    assert len(labels.tags) == len(recordings)
    assert list(times(labels.named_as([f"{name}.wav" for name in recordings])).items()) == [
        ("dusk.wav", [(7, 8, "jay")]),
        ("night.wav", [(1, 2, "owl")]),
        ("noon.wav", []),
        ("north/dawn.wav", [(1, 2, "crow"), (3, 4, "jay")]),
        ("rain.wav", []),
        ("south/dawn.wav", [(5, 6, "crow")]),
    ]
    assert "README.txt, settings.json, sites.csv, tags.csv" in capsys.readouterr().err


def test_a_faulty_table_in_a_folder_is_not_passed_over(folder):
    with pytest.raises(MilsedError, match=r"b\.txt, line 2: the offset"):
        read_labels(folder({"a.txt": "1\t2\tcrow\n", "b.txt": "1\t2\tcrow\n4\t3\tcrow\n"}))


def test_only_a_tables_name_may_add_words():
    files = ["pond.wav", "pond_east.wav"]
    assert match_names([TableName("pond_east-v2")], files) == {"pond_east-v2": "pond_east.wav"}
    assert match_names(files, [TableName("pond (final)")]) == {"pond.wav": "pond (final)"}
    assert match_names(["pond_west", TableName("pond_2")], files) == {}
    assert match_names([TableName("pond"), TableName("pond_west")], files) == {"pond": "pond.wav"}


def test_names_repeated_in_many_folders_match_at_once():
    files = [f"site{n}/dawn.wav" for n in range(10_000)]
    assert list(match_names([f"D:/card/{name}" for name in files], files).values()) == files


TEXTGRID = '''File type = "ooTextFile"
Object class = "TextGrid"

xmin = -0
xmax = 9
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "calls"
        xmin = 0
        xmax = 9
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 5e-01 ! and 1 comment
            text = ""
        intervals [2]:
            xmin = 5e-01
            xmax = 9
            text = "Krähe ""item [3]"" !"
    item [2]:
        class = "TextTier"
        name = "clicks"
        xmin = 0
        xmax = 9
        points: size = 1
        points [1]:
            number = 0
            mark = "click"'''
SHORT_TEXTGRID = '''"ooTextFile" "TextGrid" 0 9 <exists> 2 "IntervalTier" "calls" 0 9 2
0 0.5 "" 0.5 9 "Krähe ""item [3]"" !" "TextTier" "clicks" 0 9 1 0 "click"'''


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [TEXTGRID, SHORT_TEXTGRID], ids=["long", "short"])
def test_praat(folder, text, encoding):
    path = folder({"a.TextGrid": text.replace("\n", "\r\n").encode(encoding)}) / "a.TextGrid"
    assert times(read_labels(path)) == {"a": [(0, 0, "click"), (0.5, 9, 'Krähe "item [3]" !')]}
    assert read_labels(path, columns={"label": "clicks"}).classes == ["click"]


@pytest.mark.parametrize("text", [TEXTGRID, "SPEAKER a 1 0 0 <NA> <NA> click <NA> <NA>"])
def test_praat_and_rttm_under_another_extension(text_file, text):
    assert times(read_labels(text_file(text, "a.txt")))["a"][0] == (0, 0, "click")


def test_rttm(text_file):
    text = ";; two files\nSPKR-INFO b 1 <NA> <NA> <NA> unknown crow <NA> <NA>\n"
    text += "SPEAKER a.1 1  0.1 0.2 <NA> <NA> crow 0.5 <NA>\nSPEAKER\ta.1 1 4 1 <NA> <NA> NA <NA>\n"
    expected = {"a.1": [Event(0.1, 0.3, "crow", 0.5), Event(4, 5, "NA")], "b": []}
    assert read_labels(text_file(text, "all.rttm")).events == expected


def jams_text(**values):
    def data(value):
        return [{"time": 1, "duration": 2, "value": value, "confidence": None}]

    return json.dumps(
        {"annotations": [{"namespace": n, "data": data(v)} for n, v in values.items()]}
    )


def test_jams_gives_only_its_events(text_file):
    text = jams_text(beat=1, tag_gtzan="rock", segment_open="verse", tag_open="crow", mine=[1])
    assert times(read_labels(text_file(text, "a.jams"))) == {"a": [(1, 3, "crow")]}
    assert read_labels(text_file(jams_text(beat=1, segment_open="jay"), "a.jams")).classes == [
        "jay"
    ]


def task(address, *annotations, **more):
    results = [{"result": [{"value": v} for v in each]} | more for each in annotations]
    return {"data": {"site": "north", "sound": address}, "annotations": results}


CROW = {"start": 1, "end": 2.5, "labels": ["crow", "jay"]}


def test_label_studio(text_file, capsys):
    tasks = [
        task("/data/upload/3/0a1b2c3d-a.wav", [CROW, {"start": 1, "end": 2.5, "choices": ["far"]}]),
        task("/data/local-files/?d=north/b%20c.wav", [CROW], [{"start": 4, "end": 5}]),
        task("s3://sounds/d%20e.wav?signature=1", []),
        task("skipped.wav", [], was_cancelled=True),
        task("undone.wav") | {"predictions": [{"result": [{"value": CROW}]}]},
    ]
    tasks[0]["annotations"][0]["result"].append({"type": "relation"})
    tasks[0]["annotations"][0]["ground_truth"] = True
    tasks[0]["annotations"].append({"result": []})
    labels = read_labels(text_file(json.dumps(tasks), "export.json"))
    both = [(1, 2.5, "crow"), (1, 2.5, "jay")]
    assert times(labels) == {"a.wav": both, "north/b c.wav": [], "d e.wav": []}
    assert labels.spans == {"north/b c.wav": [Span(State.UNKNOWN, None, 4, 5)]}
    assert "skipped.wav, undone.wav" in capsys.readouterr().err


def test_label_studios_choices_are_tags(text_file):
    tasks = [task("a.wav", [{"choices": ["crow"]}, {"taxonomy": [["bird", "jay"]]}])]
    labels = read_labels(text_file(json.dumps(tasks), "export.json"))
    assert (labels.tags, labels.events) == ({"a.wav": {"crow", "jay"}}, None)


@pytest.mark.parametrize(
    "values", [([CROW], None), ({"choices": ["crow", "jay"]}, "owl")], ids=["regions", "choices"]
)
def test_label_studios_flat_exports(text_file, values):
    def tasks(written):
        kept = {"annotation_id": 1, "annotator": 1, "lead_time": 2.5}
        return [
            kept | {"audio": f"/data/upload/1/0a1b2c3d-{name}", "label": written(value)}
            for name, value in zip(["a.wav", "b.wav"], values, strict=True)
        ]

    table = pd.DataFrame(tasks(lambda v: json.dumps(v) if isinstance(v, list | dict) else v))
    for path in text_file(json.dumps(tasks(lambda v: v)), "min.json"), text_file(table.to_csv()):
        labels = read_labels(path)
        assert labels.tags == {"a.wav": {"crow", "jay"}, "b.wav": {values[1]} - {None}}
        assert (labels.events is None) == bool(values[1])


def test_label_studios_regions_without_its_bookkeeping(text_file):
    tasks = [{"audio": "b.wav"}, {"audio": "a.wav", "label": [CROW]}]
    labels = read_labels(text_file(json.dumps(tasks), "min.json"))
    assert times(labels) == {"b.wav": [], "a.wav": [(1, 2.5, "crow"), (1, 2.5, "jay")]}


def test_a_json_list_of_events(text_file):
    text = '[{"file": "a.wav", "onset": 1, "offset": "2", "event_label": "a;b"}, {"file": "b.wav"}]'
    labels = read_labels(text_file(text, "a.json"), columns={"filename": "file"})
    assert times(labels) == {"a.wav": [(1, 2, "a;b")], "b.wav": []}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        *[(f"a.{kind}", "[" * 10**5, "nested too deeply") for kind in ("json", "jsonl", "jams")],
        ("a.jams", jams_text(beat=1), "no annotation of events, only 'beat'"),
        ("a.jams", jams_text(tag_open="x").replace("2", "1e8"), "a time is beyond"),
        ("a.json", json.dumps([task("a.wav", [CROW | {"end": 0}])]), "'a.wav': the offset"),
        ("a.json", json.dumps([task("a.png", [])]), "names no audio file"),
        ("a.jsonl", '{"filename": "a.wav", "labels": "crow"}', "has no events"),
        ("a.jsonl", '\n{"filename": "a.wav", "onset": 1}', "line 2: 'offset' is missing"),
        ("a.TextGrid", TEXTGRID[:-60], "cut short"),
        (
            "a.TextGrid",
            TEXTGRID.replace("number = 0", "number = -1"),
            "line 31: a time is negative",
        ),
        ("a.TextGrid", TEXTGRID.replace("points: size = 1", "points: size = 0"), "goes on beyond"),
        ("a.TextGrid", "ooBinaryFile\bTextGrid", "Save as text file"),
        ("a.rttm", "SPEAKER a 1 2 -1 <NA> <NA> crow <NA> <NA>", "line 1: the offset"),
        ("a.rttm", "SPEAKER my file 1 2 1 <NA> <NA> crow <NA> <NA>", "line 1: it has 11 fields"),
        ("a.csv", "abcdefghijk,0,10,/m/0a\n#NAME?,0,10,/m/0a\n", "line 2: a spreadsheet"),
        ("a.csv", 'file,label\na.wav,"crow\njay"\n', "line 2: a label runs over several lines"),
        ("a.csv", "file,start,end,crow\na.wav,0,3,1\na.wav,3,6,0\na.wav,6,9,2\n", "line 4: '2'"),
        ("a.csv", "file,start,end,label\n,ms,ms,\na.wav,100,200,crow\n", "line 2"),
        ("a.xlsx", "file,label", "not an .xlsx workbook"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_says_why(text_file, name, text, message):
    with pytest.raises(MilsedError, match=message) as caught:
        read_labels(text_file(text, name))
    assert name in str(caught.value)


def test_too_many_class_columns(text_file):
    text = "file" + "".join(f",c{n}" for n in range(10_001)) + "\na.wav" + ",0" * 10_001
    with pytest.raises(MilsedError, match="more than 10,000 classes"):
        read_labels(text_file(text))


def test_a_far_cell_of_a_workbook_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "label"])
    book.active.append(["a.wav", "crow"])
    book.active["XFD100000"].number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    assert read_labels(tmp_path / "a.xlsx").tags == {"a.wav": {"crow"}}


def test_class_folders(capsys):
    names = ["crow; jay/a.wav", "['x']/deep/b.wav", "Noise/c.wav", "_none/d.wav", "loose.wav"]
    expected = [{"crow; jay"}, {"['x']"}, {"Noise"}, set()]
    assert folder_labels("clips", names).tags == dict(zip(names, expected, strict=False))
    said = capsys.readouterr().err
    assert said.count("rename it _none") == said.count("'Noise'") == 1
