import json
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import ROOT

import milsed
from milsed.studies import open_corpus
from milsed.studies.dcase_scenes import like_dcase

BUDGET = ["--epochs", 1, "--steps", 2, "--width", 0.0625, "--copied-clips", 0]
AUDIO_FOLDERS = {
    "training": "unbalanced_train_segments_training_set_audio_formatted_and_segmented_downloads",
    "testing": "unbalanced_train_segments_testing_set_audio_formatted_and_segmented_downloads",
    "evaluation": "evaluation_set_formatted_audio_segments",
}


@pytest.fixture
def script(monkeypatch):
    def call(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        try:
            runpy.run_path(str(ROOT / "experiments" / name), run_name="__main__")
        except SystemExit as ended:
            assert not ended.code

    return call


def lay_out_dcase(folder, labels, tones):
    """The download as it unpacks: the label files, and tones under their names."""
    clips = sorted(tones.glob("train/*"))
    (folder / "groundtruth_release").mkdir(parents=True)
    for part, audio in AUDIO_FOLDERS.items():
        rows = (labels / f"groundtruth_weak_label_{part}_set.csv").read_text().splitlines()
        names = {row.split("\t")[0] for row in rows}
        for path in labels.glob(f"groundtruth_*_{part}_set.csv"):
            (folder / "groundtruth_release" / path.name).write_bytes(path.read_bytes())
        (folder / audio).mkdir()
        for number, name in enumerate(sorted(names)):
            (folder / audio / f"Y{name}").symlink_to(clips[number % len(clips)])
    return folder


def test_the_whole_dcase_download_opens(reference_data, tones, tmp_path):
    corpus = open_corpus(lay_out_dcase(tmp_path, reference_data / "dcase2017", tones))
    assert (corpus.train.tags.shape, corpus.train.tags.sum()) == ((51172, 17), 56131)
    assert {name: len(part.sources) for name, part in corpus.parts.items()} == {
        "test": 488,
        "evaluation": 1103,
    }
    assert all(path.endswith(f"/Y{name}") for name, path in corpus.parts["test"].sources.items())


def write_dcase_labels(folder):
    """Rows in the challenge's form, under names that start as awkwardly as its own."""
    folder.mkdir()
    for part in AUDIO_FOLDERS:
        weak, strong = [], []
        for number in range(12):
            name = f"{'-YY_'[number % 4]}{part[:2]}{number:08d}_30.000_40.000.wav"
            label = ["Air horn, truck horn", "Car", "Police car (siren)"][number % 3]
            weak.append(f"{name}\t30.000\t40.000\t{label}\r\n")
            strong.append(f"{name}\t0.{number:03d}\t1.500\t{label}\n")
        (folder / f"groundtruth_weak_label_{part}_set.csv").write_bytes("".join(weak).encode())
        if part != "training":
            (folder / f"groundtruth_strong_label_{part}_set.csv").write_text("".join(strong))
    return folder


def test_table_3_the_search_and_the_sweep_on_dcase(script, tones, tmp_path):
    labels, out = write_dcase_labels(tmp_path / "labels"), tmp_path
    data = lay_out_dcase(tmp_path / "dcase", labels, tones)
    script("table3.py", data, "-o", out, *BUDGET)
    table = pd.read_csv(out / "crnn-table3.csv")
    assert table["(W) F1"][1::2].tolist() == [0.459, 0.440, 0.455, 0.380]
    assert table["(S) F1"][4] == table["(S) F1"][6]  # Systems 3 and 4 differ only in their tags
    assert (table["(W) F1 low"] <= table["(W) F1"])[::2].all()
    assert r"95\%" in (out / "crnn-table3.tex").read_text()
    for subtask, strength, key, column in (
        ("A", "weak", "tagging.f1", "(W) F1"),
        ("B", "strong", "segment.f1", "(S) F1"),
    ):
        truth = data / f"groundtruth_release/groundtruth_{strength}_label_testing_set.csv"
        submitted = milsed.evaluate(truth, out / f"submission/test/system1_{subtask}.txt")
        assert submitted[key] == pytest.approx(table[column][0], abs=1e-4)
    assert (out / "submission/evaluation/system4_B.txt").exists()
    record = json.loads((out / "crnn-table3.json").read_text())["runs"][0]
    assert (record["seed"], record["budget"]["steps"]) == (20170612, 2)
    assert (record["recipe"]["name"], "keras" in record["versions"]) == ("crnn-a", True)

    finished = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*.json")}
    script(
        "sweep.py",
        data,
        "-o",
        out,
        *BUDGET,
        "--block-size",
        2,
        "--gru-layers",
        3,
        "--pooling",
        "mean",
        "softmax",
        "--augmentation",
        "pitch",
    )
    assert {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*.json")} == finished
    assert pd.read_csv(out / "sweep.csv")["tag_f1"].tolist() == table["(W) F1"][[2, 0]].tolist()

    script("ensemble_search.py", data, "-o", out, *BUDGET)
    subsets = pd.read_csv(out / "ensemble-search.csv")
    assert subsets.groupby("tags")["members"].nunique().tolist() == [120, 120]
    best, clips = milsed.load(out / "best-ensemble"), open_corpus(data).train
    held = best.members[0].validation.names.tolist()
    found = best.detect({name: clips.sources[name] for name in held})
    really = milsed.evaluate(clips.labels.named_as(held), found)["tagging.f1"]
    assert (
        subsets["validation_f1"][0]
        == subsets["validation_f1"].max()
        == pytest.approx(really, abs=1e-4)
    )


def test_table_2_on_the_scenes_layout(script, tones, tmp_path):
    script("table2.py", tones, "-o", tmp_path, *BUDGET, "--light-steps", 3)
    table = pd.read_csv(tmp_path / "embeddings-table2.csv", index_col="System")
    assert table["Published F1"].dropna().tolist() == [0.131, 0.224, 0.287, 0.353]
    fused = milsed.load(tmp_path / "fusion").detect(tones / "test")
    assert table["F1"]["Ensemble"] == pytest.approx(
        milsed.evaluate(tones / "test_tags.csv", fused)["tagging.f1"], abs=1e-4
    )
    assert table["F1"]["Ensemble"] > 0
    assert len(list(tmp_path.glob("runs/embedding-cnn-*"))) == 1
    assert (tmp_path / "embeddings-confusions.png").exists()


PITCHES = {"train": 1.0, "dev": 1.3, "test": 1.6}  # radians a sample; a bark's are half


@pytest.fixture
def make_scenes(script, tmp_path, rng):
    """From a lasting and a brief tone, whose pitches tell which split's folds they are from."""
    for folder, samples, factor in (("001 - Sea waves", 50_000, 1), ("002 - Dog bark", 9000, 0.5)):
        (tmp_path / "esc" / folder).mkdir(parents=True)
        for fold, split in zip("12345", ["train"] * 3 + ["dev", "test"], strict=True):
            tone = 0.5 * np.sin(factor * PITCHES[split] * np.arange(samples))
            path = tmp_path / "esc" / folder / f"{fold}-1-A.wav"
            soundfile.write(path, np.pad(tone, (0, 50_000 - samples)), 44100)
    for name in ["birds", "boat", "city", "coffee-shop", "summer-night", "wind"]:
        noise = rng.uniform(-0.1, 0.1, 50_000)
        soundfile.write(tmp_path / f"{name}.ogg", noise, 44100, format="WAV")

    def make(*options):
        script("make_scenes.py", tmp_path / "esc", tmp_path, tmp_path / "scenes", *options)
        return open_corpus(tmp_path / "scenes")

    return make


def heard(path, pitch):
    """For each tenth of a second, whether it holds that tone."""
    audio = soundfile.read(path)[0]
    others = pitch + np.array([0, 0.02, 0.04, 0.06])[:, None]
    turned = audio.reshape(100, -1) @ np.exp(1j * others * np.arange(4410)).T
    return np.abs(turned[:, 0]) > 8 * np.median(np.abs(turned[:, 1:]))


def test_scenes_have_sound_where_their_events_say(make_scenes):
    test = make_scenes("--train", 3, "--test", 6).parts["test"]
    for name, events in test.events.events.items():
        for onset, offset, label, _ in events:
            pitch = PITCHES["test"] / (2 if label == "dog_bark" else 1)
            assert heard(test.sources[name], pitch)[int(5 * (onset + offset))]
    # Published figures rest on the draws staying as they are.
    assert [event.onset for event in test.events.events["test_00005.wav"]] == [2.311, 9.431]


def test_scenes_like_dcase_take_its_times_and_imbalance(make_scenes, script, tmp_path, capsys):
    real = tmp_path / "real"
    real.mkdir()
    tags = [f"{n}.wav\t0.000\t10.000\t{'Car' if n % 5 else 'Horn'}\n" for n in range(20)]
    (real / "groundtruth_weak_label_training_set.csv").write_text("".join(tags))
    for part, end in (("evaluation", 8), ("testing", 10)):
        rows = f"a.wav\t0\t{end}\tCar\nb.wav\t1\t2\tHorn\nb.wav\t5\t5.5\tHorn\n"
        (real / f"groundtruth_strong_label_{part}_set.csv").write_text(rows)
    corpus = make_scenes("--train", 40, "--test", 6, "--like-dcase", real)
    assert corpus.train.tags.sum(axis=1).tolist() == [1] * 40
    assert corpus.train.tags[:, corpus.train.classes.index("sea_waves")].mean() > 0.65

    for split, end in (("dev", 8), ("test", 10)):
        part = corpus.parts[split]
        layouts = {tuple(e[:3] for e in events) for events in part.events.events.values()}
        assert layouts == {((0, end, "sea_waves"),), ((1, 2, "dog_bark"), (5, 5.5, "dog_bark"))}
        for name, events in part.events.events.items():
            factor, tenths = 0.5 if events[0].label == "dog_bark" else 1, np.arange(100) / 10
            active = np.any([(e.onset <= tenths) & (tenths < e.offset) for e in events], axis=0)
            for other, pitch in PITCHES.items():  # and no other split's recording is in it
                found = heard(part.sources[name], factor * pitch)
                assert not (found & ~(active & (other == split))).any()
                assert other != split or found[active].mean() > 0.8

    script("compare_labels.py", real, tmp_path / "scenes", "-o", tmp_path / "labels.png")
    assert "| Commonest class to rarest | 4 to 1 |" in capsys.readouterr().out
    with pytest.raises(milsed.MilsedError, match="does not hold groundtruth_weak_label_training"):
        like_dcase(tmp_path / "esc", {})
