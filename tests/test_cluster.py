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

from milsed import MilsedError, load_dataset, load_recipe
from milsed.core.parallel import parallel_map
from milsed.data.augment.copies import Copy
from milsed.data.cache import FeatureCache
from milsed.data.entries import Entries
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.studies import Study, open_corpus
from milsed.training.preparation import prepare


@pytest.fixture
def cluster(optional, tmp_path):
    if not importlib.util.find_spec("distributed"):
        optional("Dask distributed is not installed")
    from distributed import Client

    record, processes, by_address = tmp_path / "scheduler.json", [], {}

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", record]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    def add_worker(*options):
        worker = start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0", *options)
        client.wait_for_workers(len(processes) - 1, timeout=120)
        by_address.update(
            {a: worker for a, pid in client.run(os.getpid).items() if pid == worker.pid}
        )
        return worker

    def busy_worker():
        (busy,) = [address for address, tasks in client.processing().items() if tasks]
        return by_address[busy]

    try:
        scheduler = start("scheduler", "--port", "0")
        wait_until(lambda: record.exists() and record.read_text().strip().endswith("}"), scheduler)
        address = json.loads(record.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            workers = [add_worker(), add_worker("--resources", "GPU=1")]
            yield SimpleNamespace(
                address=address, workers=workers, add_worker=add_worker, busy_worker=busy_worker
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def network_of(run):
    return run.model.manifest.checksums["network.onnx"]


def test_features_and_runs_equal_local_ones_and_a_failure_stops_no_other(cluster, tones, tmp_path):
    recipe = small_recipe("mil-dnn-mfcc", {"training.steps": 5})
    entries = Entries.of([str(path) for path in sorted(tones.glob("train/*"))], Copy("speed", 1.1))
    framing = Framing(recipe, make_extractor(recipe))
    here, there = (
        FeatureCache(framing, longest=9, cache=tmp_path / name, scheduler=scheduler).features(
            entries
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
    assert network_of(far) == network_of(near)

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


def test_mudas_copies_equal_local_ones(muda, cluster, tones, tmp_path):
    clips = load_dataset(tones / "train", tones / "train_tags.csv").subset(range(4))
    recipe = small_recipe("default", {"copies": {"clips": None, "pitch": [2], "drc": ["radio"]}})
    here, there = (
        prepare(clips, recipe, cache=tmp_path / name, scheduler=scheduler).training.features
        for name, scheduler in (("here", None), ("there", cluster.address))
    )
    assert {entry.copy.kind for entry in there.entries} == {"original", "pitch", "drc"}
    assert list(here.entries) == list(there.entries)
    assert all(np.array_equal(here[n], there[n]) for n in range(len(here)))


def test_a_run_whose_worker_is_killed_goes_on_elsewhere(cluster, tones, tmp_path):
    recipe = small_recipe("mil-dnn-mfcc", {"training.epochs": 10, "training.steps": 60})
    spare = cluster.add_worker("--resources", "GPU=1")
    unfinished_at_kill = []

    def kill():
        wait_until(lambda: any(tmp_path.glob("far/runs/*/*/*/checkpoint.npz")), spare)
        cluster.busy_worker().kill()
        unfinished_at_kill.append(not any(tmp_path.rglob("model.json")))

    killer = threading.Thread(target=kill)
    killer.start()
    (far,) = Study(open_corpus(tones), tmp_path / "far", scheduler=cluster.address).runs([recipe])
    killer.join()
    (near,) = Study(open_corpus(tones), tmp_path / "near").runs([recipe])
    assert unfinished_at_kill == [True]
    assert network_of(far) == network_of(near)


def test_a_bad_address_gets_a_clear_error():
    with pytest.raises(MilsedError, match="no Dask scheduler answers"):
        list(parallel_map(abs, [1], scheduler="nonsense://127.0.0.1:1"))
