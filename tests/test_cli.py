import json
import shutil
import sys

import pytest
from helpers import run

import milsed


def test_detect_then_evaluate(demo, tmp_path, cli):
    events, tags, scores = tmp_path / "events.tsv", tmp_path / "tags.csv", tmp_path / "scores"
    assert cli(
        "detect", demo / "model", demo / "test", "-o", events, "--tags", tags, "--scores", scores
    )[:2] == (0, "")
    assert events.read_text().startswith("filename\tonset\toffset\tevent_label\ntest_0000.wav\t")
    extras = "--scores", scores, "--confusions", tmp_path / "c.png"
    figures = json.loads(cli("evaluate", demo / "test_events.tsv", events, "--json", *extras)[1])
    assert (
        figures["segment"]["f1"]
        == milsed.evaluate(demo / "test_events.tsv", demo / "events.csv")["segment.f1"]
    )
    assert figures["mean_average_precision"] > 0.8
    assert 0 < figures["psds"] <= 1
    assert (tmp_path / "c.png").exists()
    from_tags = json.loads(cli("evaluate", demo / "test_tags.csv", tags, "--json")[1])
    assert from_tags == {"tagging": figures["tagging"], "files": 40}


def test_thresholds_for_all_classes_and_for_one(demo, tmp_path, cli):
    options = "--format", "raven", "--threshold", "siren=0.05", "--threshold", "0.95"
    cli("detect", demo / "model", demo / "test", "-o", tmp_path / "out", *options)
    lowest = (
        milsed.read_labels(tmp_path / "out")
        .event_table()
        .groupby("event_label")["confidence"]
        .min()
    )
    assert lowest["siren"] < 0.5
    assert lowest.drop("siren").min() >= 0.95


@pytest.mark.parametrize(
    ("command", "heavy"),
    [
        ("--help", "numpy"),
        ("evaluate test_events.tsv events.csv", "onnxruntime"),
        ("detect model test/test_0000.wav -o {}/e.tsv", "pandas"),
    ],
)
def test_only_training_loads_keras(demo, tmp_path, command, heavy):
    program = [sys.executable, "-X", "importtime", "-m", "milsed"]
    done = run(*command.format(tmp_path).split(), program=program, cwd=demo)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "milsed.cli" in imported) == (0, True)
    assert not imported & {"tensorflow", "keras", "jax", heavy}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere -o {}/m", "nowhere is not a folder"),
        ("train train -o {}/m", "needs a file of --labels"),
        ("train train --labels nothing.csv -o {}/m", "nothing.csv does not exist"),
        ("train train --labels test_tags.csv -o {}/m", "40 of 40 listed clips"),
        ("train train --recipe best -o {}/m", "best is neither"),
        ("train train --minutes 0 -o {}/m", "minutes must be above 0"),
        ("train train --labels train_tags.csv -o model", "--overwrite"),
        ("detect test test -o {}/e.tsv", "test is not a model folder"),
        ("detect model test", "-o events.tsv"),
        ("detect model -", "--rate"),
        ("detect model test -o {}/e.xlsx", "extension .tsv"),
        ("detect model test -o {0}/e.tsv --tags {0}/t.xlsx", ".csv or .tsv for tags"),
        ("detect model test -o {}/e.tsv --threshold owl=0.5", "no class 'owl'"),
        ("detect model test -o {}/e.tsv --tags test/test_0000.wav", "is an input"),
        ("detect model test -o model/history.csv", "is an input"),
        ("detect model test -o {0}/e.tsv --tags {0}/e.tsv", "the same path"),
        ("evaluate test_events.tsv train_events.tsv", "no file name is in common"),
        ("evaluate test_events.tsv test/test_0000.wav", "not UTF-8"),
        ("report events.csv test -o events.csv", "is an input"),
        ("export model -o model/network.onnx", "is an input"),
        ("demo -o test", "holds other files"),
    ],
)
def test_a_mistake_gets_one_line(demo, tmp_path, cli, monkeypatch, command, message):
    monkeypatch.chdir(demo)
    status, printed, said = cli(*command.format(tmp_path).split())
    assert (status, printed, said.count("\n")) == (1, "", 1)
    assert message in said
    assert not list(tmp_path.iterdir())


def test_names_survive_training_and_detection_under_an_ascii_locale(tones, tmp_path, cli):
    for number in range(32):
        folder = tmp_path / "clips" / ["None", "Krähe", "001", "=a b"][number % 4]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(tones / f"train/train{number:03d}.wav", folder / f"Bär {number}.wav")
    cuts = "--set", "window=2", "--set", "training.epochs=1", "--set", "training.steps=150"
    assert (
        cli("train", tmp_path / "clips", "--recipe", "mil-dnn-mfcc", *cuts, "-o", tmp_path / "m")[0]
        == 0
    )
    options = {
        "env": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        "cwd": tmp_path,
    }
    assert run("detect", "m", "clips", "-o", "e.csv", **options).returncode == 0
    assert "Krähe" in milsed.read_labels(tmp_path / "e.csv").tags["Krähe/Bär 1.wav"]
    figures = json.loads(run("evaluate", "e.csv", "e.csv", "--json", **options).stdout)
    assert list(figures["event"]["per_class"]) == ["001", "=a b", "Krähe", "None"]
