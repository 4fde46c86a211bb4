"""A real Dask scheduler and two worker processes, all on loopback."""

import importlib.util
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import small_recipe, wait_until

from milsed import MilsedError, load_recipe
from milsed.augment.copies import Copy
from milsed.features import make_extractor
from milsed.features.cache import CachedFeatures, Entry
from milsed.features.framing import Framing
from milsed.parallel import parallel_map
from milsed.studies import Study, open_corpus


@pytest.fixture
def cluster(optional, tmp_path):
    if not importlib.util.find_spec("distributed"):
        optional("Dask distributed is not installed")
    from distributed import Client

    record, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", record]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        wait_until(
            lambda: record.exists() and record.read_text().strip().endswith("}"), processes[0]
        )
        start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        start(
            "worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--resources", "GPU=1"
        )
        address = json.loads(record.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        yield SimpleNamespace(address=address, workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_features_and_runs_equal_local_ones_and_a_failure_stops_no_other(cluster, tones, tmp_path):
    recipe = small_recipe("mil-dnn-mfcc", {"training.steps": 5})
    entries = [Entry(str(path), Copy("speed", 1.1)) for path in sorted(tones.glob("train/*"))]
    here, there = (
        CachedFeatures(
            entries,
            Framing(recipe, make_extractor(recipe)),
            longest=9,
            cache=tmp_path / name,
            scheduler=scheduler,
        )
        for name, scheduler in (("here", None), ("there", cluster.address))
    )
    assert all(np.array_equal(here[n], there[n]) for n in range(len(entries)))

    impossible = load_recipe(recipe, {"encoder.instance": 70})
    study = Study(open_corpus(tones), tmp_path / "far", scheduler=cluster.address)
    failed, far = study.try_runs([impossible, recipe])
    (near,) = Study(open_corpus(tones), tmp_path / "near").runs([recipe])
    assert failed is None
    assert "instances of 70" in study.failures[0]
    assert far.result["figures"] == near.result["figures"]
    assert (
        far.model.manifest.checksums["network.onnx"]
        == near.model.manifest.checksums["network.onnx"]
    )

    pids = parallel_map(lambda _: os.getpid(), range(6), scheduler=cluster.address, trains=True)
    assert set(pids) == {cluster.workers[1].pid}  # the one with a GPU


def test_a_killed_worker_loses_nothing(cluster, model, demo, tmp_path):
    (tmp_path / "audio").mkdir()
    for copy in range(6):
        (tmp_path / f"audio/{copy}").symlink_to(demo / "test")
    journal, unfinished_at_kill = tmp_path / "far.csv.partial", []

    def kill():
        wait_until(lambda: journal.exists() and journal.stat().st_size, cluster.workers[0])
        cluster.workers[0].kill()
        unfinished_at_kill.append(len(journal.read_bytes().splitlines()) < 240)

    killer = threading.Thread(target=kill)
    killer.start()
    model.detect_to(tmp_path / "audio", tmp_path / "far.csv", scheduler=cluster.address)
    killer.join()
    model.detect_to(tmp_path / "audio", tmp_path / "near.csv")
    assert unfinished_at_kill == [True]
    assert (tmp_path / "far.csv").read_bytes() == (tmp_path / "near.csv").read_bytes()


def test_a_bad_address_gets_a_clear_error():
    pytest.importorskip("distributed")
    with pytest.raises(MilsedError, match="no Dask scheduler answers"):
        list(parallel_map(abs, [1], scheduler="nonsense://127.0.0.1:1"))
