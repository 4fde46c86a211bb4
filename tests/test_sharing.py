"""Searches that are spread over processes."""

import multiprocessing
import os
import signal
import sys

import numpy as np
import pytest
import soundfile
from helpers import run

from milsed import MilsedError
from milsed.audio import find_audio, read_audio
from milsed.core import parallel
from milsed.core.parallel import parallel_map
from milsed.core.processes import Processes
from milsed.detection import engine, sharing


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)


def test_processes_give_what_threads_give(model, demo, tmp_path, monkeypatch):
    (tmp_path / "broken.wav").write_text("not audio")
    audio = [*sorted((demo / "test").iterdir())[:12], tmp_path / "broken.wav"]

    def search(name):
        folder = tmp_path / name
        failures = model.detect_to(audio, folder / "events.csv", scores=folder / "scores")
        files = {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        return failures, files, model.detect(audio).events.to_csv()

    near = search("near")
    monkeypatch.setattr(sharing, "PER_FILE", 0.2)
    assert sharing.shares({str(path): str(path) for path in audio}).processes == 2
    assert search("far") == near
    assert (len(near[0]), len(near[1])) == (1, 13)


def test_short_files_in_batches_score_as_each_alone(model, demo, tmp_path, monkeypatch):
    rng, (sound, rate) = np.random.default_rng(0), read_audio(min((demo / "test").iterdir()))
    for number in range(80):
        size, start = rng.choice([1, 900, rate, rate + 7, 3 * rate]), rng.integers(rate)
        gain, stated = rng.choice([0, 0.01, 1, 1]), rng.choice([rate, 44100])
        soundfile.write(tmp_path / f"{number}.wav", gain * sound[start:][:size], stated)
    (tmp_path / "40.wav").write_text("not audio")
    alone = model.scores(tmp_path)
    monkeypatch.setattr(sharing, "WORTH_A_PROCESS", 0.01)
    assert len(next(sharing.shares(find_audio(tmp_path)).jobs)) > engine.BATCH_WINDOWS
    together = model.scores(tmp_path)
    assert list(together) == list(alone)
    assert len(alone) == 79
    for name, scores in alone.items():
        for part in ("values", "edges", "pooled"):
            assert getattr(together[name], part) == pytest.approx(getattr(scores, part), abs=1e-6)


def test_only_work_that_holds_the_gil_for_long_gets_processes(tmp_path, monkeypatch):
    def paths(count, suffix, size):
        with (tmp_path / f"a.{suffix}").open("wb") as file:
            file.truncate(size)
        return dict.fromkeys(map(str, range(count)), file.name)

    assert sharing.shares(paths(1000, "wav", 10**6)) is None
    assert sharing.shares(paths(100, "wav", 10**5)) is None
    assert sharing.shares(paths(1, "mp3", 10**9)) is None
    for many in (paths(5000, "wav", 10**5), paths(8, "mp3", 10**8)):
        assert [name for job in sharing.shares(many).jobs for name in job] == list(many)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert sharing.shares(many) is None


def test_a_process_that_dies_gives_a_clear_error():
    def die(_):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(MilsedError, match="worker process died"), Processes(2) as processes:
        list(parallel_map(die, range(3), processes=processes))


def test_no_process_imports_the_working_folders_files(tmp_path):
    for name in ("random.py", "signal.py"):
        (tmp_path / name).write_text("open('ran', 'w')")
    code = (
        "from milsed.core.parallel import parallel_map\n"
        "from milsed.core.processes import Processes\n"
        "with Processes(2) as two: print(*parallel_map(abs, [-1, -2], processes=two))"
    )
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/script.py").write_text(code)
    done = run("bin/script.py", program=[sys.executable], cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("1 2\n", "")
    assert not (tmp_path / "ran").exists()
