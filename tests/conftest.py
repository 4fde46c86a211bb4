import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import run, small_recipe, write_tones
from hypothesis import settings

import milsed
from milsed import MilsedError
from milsed.cli import main
from milsed.data.augment import muda_copies

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def rng():
    """Each test draws the same numbers whichever tests ran before it, through Keras too."""
    random.seed(0)
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a named folder once, for all of pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, fill):
        folder, done = base / name, base / f"{name}.done"
        with FileLock(base / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return made


@pytest.fixture(scope="session", autouse=True)
def private_cache(once):
    os.environ["MILSED_CACHE"] = str(once("cache", lambda folder: None))


@pytest.fixture(scope="session")
def tones(once):
    def fill(folder):
        write_tones(folder, "train", 48, seed=0)
        write_tones(folder, "test", 16, seed=1)

    return once("tones", fill)


@pytest.fixture(scope="session")
def tone_model(once, tones):
    """A small model of any preset, trained on the tones."""

    def trained(name):
        def fill(folder):
            stage = "embedding-cnn" if name == "mil-rnn" else None
            embedder = stage and trained("mil-dnn").folder / "embedder"
            recipe = small_recipe(name)
            milsed.train(
                tones / "train", tones / "train_tags.csv", folder, recipe=recipe, embedder=embedder
            )

        return milsed.load(once(f"model-{name}", fill))

    return trained


@pytest.fixture(scope="session")
def demo(once):
    """The folder of a shortened `milsed demo`."""

    def fill(folder):
        cuts = "--set", "training.steps=36", "--set", "encoder.width=0.5"
        done = run("demo", "-o", folder / "demo", "--clips", 120, *cuts)
        assert done.returncode == 0, done.stderr
        (folder / "stdout.txt").write_text(done.stdout)

    return once("street", fill) / "demo"


@pytest.fixture(scope="session")
def model(demo):
    return milsed.load(demo / "model")


@pytest.fixture(scope="session")
def reference_data():
    if "MILSED_REFERENCE_DATA" not in os.environ:
        pytest.skip("MILSED_REFERENCE_DATA is not set; see docs/architecture.md")
    return Path(os.environ["MILSED_REFERENCE_DATA"]).absolute()


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns its status, stdout and stderr."""

    def call(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def optional():
    """Skips a test for want of something optional, except in CI, which installs everything."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture
def muda(optional):
    try:
        muda_copies.require(["pitch", "drc"])
    except MilsedError as error:
        optional(str(error))
