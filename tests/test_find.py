import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from backbone_files import onnx_backbone
from helpers import ROOT
from scipy.signal import chirp

import milsed
from milsed.audio import read_audio, resample
from milsed.backbones.store import Store, Stored
from milsed.core.spans import Span, State
from milsed.search import by_embedding, by_spectrogram, spectrograms
from milsed.search.listeners import ModelListener
from milsed.search.templates import Template
from milsed.search.whitening import Whitening

STORED_MODEL = ROOT / "tests/stored/format-1-default"
CALL = 2400  # samples
PITCHES = {"up": (0.1, 0.2), "down": (0.2, 0.1), "high": (0.33, 0.36)}  # as shares of the rate
# Each recording's calls and their first samples. One lies across two pieces of the index.
PLAN = {
    "a.wav": [("up", 9000), ("down", 30000), ("high", 50000)],
    "site/b.wav": [("up", 0), ("high", 40000), ("down", 90000), ("up", 135000), ("up", 197600)],
    "site/quiet.wav": [],
}


def call(kind):
    sweep = chirp(np.arange(CALL), PITCHES[kind][0], CALL, PITCHES[kind][1])
    return 0.2 * sweep * np.hanning(CALL) ** 0.25


def write_archive(folder, rate):
    """Returns each kind's recordings and onsets."""
    rng, truth = np.random.default_rng(0), {kind: [] for kind in PITCHES}
    (folder / "site").mkdir(parents=True)
    for name, calls in PLAN.items():
        audio = 0.01 * rng.standard_normal(200_000 if "b." in name else 64_000)
        for kind, at in calls:
            audio[at : at + CALL] += call(kind) * rng.uniform(0.5, 1)
            truth[kind].append((name, at / rate))
        soundfile.write(folder / name, audio, rate)
    return truth


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_archive(tmp_path / "audio", 8000)


def assert_leads(events, places, rate=8000, within=240):
    """`within` is in samples. A whole file is trimmed only to a frame or two."""
    best = events.head(len(places)).sort_values(["filename", "onset"])
    assert best.filename.tolist() == [name for name, _ in places]
    np.testing.assert_allclose(best.onset, [at for _, at in places], atol=within / rate)
    np.testing.assert_allclose(best.offset - best.onset, CALL / rate, atol=2 * within / rate)
    assert events.confidence.between(0, 1).all()
    assert events.confidence.is_monotonic_decreasing


UP, DOWN, HIGH = "audio/a.wav@1.125-1.425", "audio/a.wav@3.75-4.05", "audio/a.wav@6.25-6.55"


@pytest.mark.parametrize("rate", [4000, 44100, 500_000])
def test_calls_are_found_and_timed_at_any_rate_from_a_span_or_a_file(tmp_path, rng, rate):
    truth = write_archive(tmp_path / "audio", rate)
    soundfile.write(tmp_path / "cut.wav", call("up"), rate)
    padded = np.pad(call("up"), 20000) + 0.003 * rng.standard_normal(CALL + 40000)
    soundfile.write(tmp_path / "padded.wav", padded, rate)
    span = tmp_path / "audio/a.wav", 9000 / rate, (9000 + CALL) / rate
    for example in (span, tmp_path / "cut.wav", tmp_path / "padded.wav"):
        events = milsed.find(example, tmp_path / "audio").events
        assert_leads(events, truth["up"], rate, 1536 if example == tmp_path / "padded.wav" else 240)


def test_rates_may_differ_and_those_too_low_are_named(truth, cli):
    audio = read_audio("audio/a.wav")[0]
    soundfile.write("audio/z.flac", resample(audio, 8000, 22050), 22050)
    soundfile.write("audio/low.wav", resample(audio, 8000, 4000), 4000)
    status, _, said = cli("find", HIGH, "audio", "-o", "m.csv")
    assert (status, "too low for match: low.wav" in said) == (0, True)
    assert_leads(pd.read_csv("m.csv"), [*truth["high"], ("z.flac", 6.25)])


@pytest.mark.parametrize("network", ["window", "frames", "model"])
def test_a_network_says_what_and_the_picture_says_when(truth, tmp_path, cli, network):
    options = {
        "window": ["--backbone", onnx_backbone(tmp_path / "w.onnx")],
        "frames": [
            *("--backbone", onnx_backbone(tmp_path / "f.onnx", rate=None, shape=("n",), frames=10)),
            *("--set", "backbone.rate=8000", "--set", "backbone.window=0.8"),
        ],
        "model": ["--model", STORED_MODEL],
    }[network]
    soundfile.write("cut.wav", call("high"), 8000)
    for example in [HIGH] if network == "model" else [HIGH, "cut.wav"]:  # it knows no such calls
        status, _, said = cli("find", example, "audio", "-o", "m.tsv", "--overwrite", *options)
        assert status == 0, said
        assert_leads(pd.read_csv("m.tsv", sep="\t"), truth["high"])


def test_a_models_index_holds_its_embeddings_across_windows(tmp_path, rng):
    model, path = milsed.load(STORED_MODEL), str(tmp_path / "long.wav")
    soundfile.write(path, rng.standard_normal(800_000) * np.repeat(rng.random(200) / 5, 4000), 8000)
    cells = Store(ModelListener(model), tmp_path).fill([path], "")[0][path].read()[:-1, 0]
    frames = model.embed(path)["long.wav"].values
    pooled = frames[: len(frames) // 4 * 4].reshape(-1, 4, frames.shape[1]).mean(axis=1)
    np.testing.assert_allclose(cells, pooled, atol=0.02 * pooled.max())


def test_a_reviewed_round_feeds_the_next(truth, tmp_path):
    def confidence_at(events, name, onset):
        near = events[(events.filename == name) & ((events.onset - onset).abs() < 0.2)]
        return near.confidence.max() if len(near) else 0

    first = milsed.find([UP, DOWN], "audio", top=6, label="x").events
    assert_leads(first, sorted(truth["up"] + truth["down"]))
    is_up = [any(abs(onset - at) < 0.1 for _, at in truth["up"]) for onset in first.onset]
    first["correct"] = np.where(first.filename == "a.wav", np.where(is_up, "yes", "no"), "")
    first.to_csv("verdicts.csv", index=False)
    for backbone in (None, onnx_backbone(tmp_path / "m.onnx")):
        alone = milsed.find(UP, "audio", backbone=backbone).events
        second = milsed.find("verdicts.csv", "audio", backbone=backbone).events
        assert_leads(second, truth["up"])
        assert set(second.event_label) == {"x"}
        assert confidence_at(second, *truth["down"][0]) == 0
        assert confidence_at(second, *truth["down"][1]) < confidence_at(alone, *truth["down"][1])


def test_each_class_of_a_table_is_searched_for_and_the_file_reads_back(truth, cli, text_file):
    rows = ["filename,onset,offset,event_label", "a.wav,1.125,1.425,=üp", "a.wav,6.25,6.55,007"]
    table = text_file("\n".join(rows))
    for name in ("m.tsv", "m.csv", "m.jsonl"):
        assert cli("find", table, "audio", "-o", name, "--top", 2, "--not", DOWN)[0] == 0
        events = milsed.read_labels(name).event_table()
        assert events.event_label.value_counts().to_dict() == {"=üp": 2, "007": 2}
        assert events.confidence.between(0.5, 1).all()
    only = milsed.find(table, "audio", label="007", top=2)
    assert_leads(only.events, truth["high"])
    labels = milsed.read_labels(only)
    assert sorted(labels.tags) == ["a.wav", "site/b.wav"]
    assert all(labels.spans_of(name)[0] == Span(State.UNKNOWN) for name in labels.tags)


def test_the_index_serves_any_example_and_follows_the_files(truth, monkeypatch):
    pieces, describe = [], spectrograms.Rises.describe
    monkeypatch.setattr(spectrograms.Rises, "describe", lambda *a: pieces.append(1) or describe(*a))
    milsed.find(UP, "audio")
    assert len(pieces) == 4
    assert_leads(milsed.find(HIGH, "audio").events, truth["high"])
    assert len(pieces) == 4
    shutil.copy("audio/a.wav", "audio/site/quiet.wav")
    assert_leads(milsed.find(HIGH, "audio").events, [*truth["high"], ("site/quiet.wav", 6.25)])
    assert len(pieces) == 5


@pytest.mark.parametrize("has_backbone", [False, True])
def test_the_size_of_blocks_changes_nothing(truth, tmp_path, monkeypatch, has_backbone):
    options = {"top": 8, "backbone": onnx_backbone(tmp_path / "m.onnx") if has_backbone else None}
    whole = milsed.find(UP, "audio", counter_examples=DOWN, **options).events
    monkeypatch.setattr(by_spectrogram, "FRAMES_PER_BLOCK", 1)
    monkeypatch.setattr(by_embedding, "VALUES_PER_BLOCK", 100)
    in_parts = milsed.find(UP, "audio", counter_examples=DOWN, **options).events
    assert_leads(in_parts, truth["up"])
    np.testing.assert_allclose(in_parts.confidence[:4], whole.confidence[:4], atol=0.03)


def test_likeness_is_pearsons_correlation_and_a_cosine(rng, tmp_path):
    rises, picture = rng.integers(0, 255, (50, 48), np.uint8), rng.standard_normal((5, 20), "f4")
    picture = (picture - picture.mean()) / picture.std() / 10
    found = Template(picture, slice(3, 23), 1, 0, 5, 0).correlate(rises)
    pearson = [
        np.corrcoef(rises[at : at + 5, 3:23].ravel(), picture.ravel())[0, 1] for at in range(46)
    ]
    np.testing.assert_allclose(found, pearson, atol=1e-3)
    rows = (rng.standard_normal((200, 1, 16)) * np.arange(16) + 3).astype("<f2")
    rows.tofile(tmp_path / "rows")
    whitening = Whitening([Stored(str(tmp_path / "rows"), rows.shape, "<f2", 0, 1, 1, ())])
    unit = whitening(rows[:, 0])
    np.testing.assert_allclose(
        whitening.likeness(rows[:, 0], unit[:3]), unit[:3] @ unit.T, atol=1e-4
    )


def test_unreadable_recordings_are_named_and_the_rest_searched(truth, tmp_path, cli):
    (tmp_path / "audio/broken.wav").write_bytes(b"not audio")
    soundfile.write("audio/silent.wav", np.zeros(8000), 8000)
    soundfile.write("audio/tiny.wav", np.ones(1) / 2, 8000)
    for options in ([], ["--backbone", onnx_backbone(tmp_path / "m.onnx")]):
        status, _, said = cli("find", HIGH, "audio", "-o", "m.tsv", "--overwrite", *options)
        assert (status, said.count("broken.wav")) == (3, 1)
        assert_leads(pd.read_csv("m.tsv", sep="\t"), truth["high"])


def test_mistakes_get_one_line_and_nothing_is_lost(truth, tmp_path, cli, text_file):
    header = "filename,onset,offset,event_label"
    text_file(f"{header}\na.wav,1,2,up", "boxes.csv")
    text_file(f"{header}\nother.wav,1,2,up", "elsewhere.csv")
    text_file(f"{header},correct\na.wav,1,2,up,no", "noes.csv")
    text_file("filename,labels\na.wav,up", "tags.csv")
    soundfile.write("silent.wav", np.zeros(800), 8000)
    soundfile.write("long.wav", np.ones(61_000) / 2, 1000)
    low = onnx_backbone(tmp_path / "low.onnx", rate=2000)
    for example, options, message in [
        ("nothing.wav", [], "nothing.wav does not exist"),
        ("audio/a.wav@2-1", [], "must end after it starts"),
        ("audio/a.wav@9-10", [], "the recording ends at 8.000 s"),
        ("audio/a.wav@90-91", [], "the recording ends at 8.000 s"),
        ("silent.wav", [], "is silent"),
        ("long.wav", [], "give the sound's span"),
        ("tags.csv", [], "holds tags only"),
        ("noes.csv", [], "no example to search for"),
        ("elsewhere.csv", [], "--examples-audio"),
        ("boxes.csv", ["--label", "down"], "the table has up"),
        ("boxes.csv", ["-o", "boxes.csv", "--overwrite"], "is an input"),
        (UP, ["-o", "tags.csv"], "already exists"),
        (UP, ["-o", "m.xyz"], "use the extension"),
        (UP, ["--top", 0], "at least 1"),
        (UP, ["--model", STORED_MODEL, "--backbone", low], "not both"),
        (UP, ["--set", "backbone.rate=8000"], "needs a backbone"),
        (UP, ["--backbone", low, "--set", "backbone.rate=fast"], "cannot be 'fast'"),
        (HIGH, ["--backbone", low], "hears only up to 1 kHz"),
    ]:
        status, _, said = cli("find", example, "audio", "-o", "m.tsv", *options)
        assert (status, said.count("\n"), message in said) == (1, 1, True), said
    assert not (tmp_path / "m.tsv").exists()
    assert (tmp_path / "boxes.csv").read_text() == f"{header}\na.wav,1,2,up"
