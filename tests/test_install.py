"""The small install, as if its missing packages were gone. `.ci/small-install` builds it."""

import json
import re
import sys
import tomllib

import numpy as np
import onnxruntime
import pytest
from audio_files import RATE, tones, write
from helpers import ROOT, run

import milsed
from milsed.cli import NOT_IN_SMALL_INSTALL, guarded
from milsed.core.runtime import CPU, GPU

MODEL, ON_A_BACKBONE = (ROOT / "tests/stored" / f"format-1-{name}" for name in ("default", "onnx"))
WITHOUT_THE_REST = """
import contextlib, io, json, sys
from milsed.cli import NOT_IN_SMALL_INSTALL, main

sys.modules.update(dict.fromkeys(NOT_IN_SMALL_INSTALL))
outcomes = []
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        outcomes.append((main(command.split()), said.getvalue()))
print(json.dumps(outcomes))
"""


def test_every_dependency_is_in_the_small_install_or_is_named_when_missing():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    left_out = set(project["project"]["dependencies"]) - set(project["dependency-groups"]["detect"])
    names = {re.split("[<>=;]", line)[0].replace("scikit-learn", "sklearn") for line in left_out}
    assert names == NOT_IN_SMALL_INSTALL


def test_each_command_works_or_says_what_to_install(tmp_path):
    (tmp_path / "audio").mkdir()
    write(tmp_path / "audio/20240501_060000.wav")
    (tmp_path / "model").symlink_to(MODEL)
    (tmp_path / "other").symlink_to(ON_A_BACKBONE)
    working = [
        "detect model audio -o e.csv --tags tags.csv --scores scores --timezone Europe/Berlin",
        "detect model audio -o raven --format raven",
        "detect other audio -o other.tsv",
        "embed model audio -o embeddings",
        "ensemble model model -o pair",
        "export model -o model.onnx",
    ]
    lacking = [
        "calibrate model e.csv audio --precision 0.9 -o calibrated",
        "check audio",
        "clips e.csv audio -o clips",
        "demo -o demo",
        "detect model audio -o jams --format jams",
        "evaluate e.csv e.csv",
        "find audio/20240501_060000.wav@1-2 audio -o matches.csv",
        "report e.csv audio -o report.html",
        "summarise e.csv audio --by day -o days.csv",
        "train audio -o trained",
    ]
    program = [sys.executable, "-c", WITHOUT_THE_REST]
    done = run(json.dumps(working + lacking), program=program, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for command, (status, said) in zip(working + lacking, json.loads(done.stdout), strict=True):
        if command in working:
            assert status == 0, (command, said)
        else:
            assert status == 1
            assert re.fullmatch(r"milsed: this needs \w+.*pip install \.\n", said), (command, said)


def test_a_missing_module_that_is_no_dependency_keeps_its_traceback():
    with pytest.raises(ModuleNotFoundError):
        guarded(lambda: __import__("a_users_own_module"))


def test_a_gpu_provider_that_cannot_start_gives_way_to_the_cpu_in_silence(monkeypatch, capfd):
    expected = milsed.load(MODEL).scores(tones(), rate=RATE)["audio"].values
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [GPU, CPU])
    with pytest.warns(UserWarning, match=GPU):  # since this build only claims to have it
        found = milsed.load(MODEL).scores(tones(), rate=RATE)["audio"].values
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert capfd.readouterr() == ("", "")
