"""Model folders of every released format must keep giving the scores that they gave.

Each folder in ``stored/`` was trained briefly on synthetic sounds. Never remake
one: a change that breaks this test needs a migration.
"""

from pathlib import Path

import numpy as np
import pytest

import milsed

STORED = Path(__file__).with_name("stored")


def sweep_in_noise():
    time = np.arange(3 * 44100) / 44100
    noise = np.arange(len(time)) ** 2 * 7919 % 104729 / 52364 - 1  # the same on every NumPy
    return 0.02 * noise + 0.3 * np.sin(2 * np.pi * 400 * time**2) * (time > 1)


@pytest.mark.parametrize("name", ["format-1-default", "format-1-onnx"])
def test_it_opens_whole_and_scores_as_it_did(name):
    model = milsed.load(STORED / name)
    scores = model.scores(sweep_in_noise(), rate=44100)["audio"]
    np.testing.assert_allclose(scores.values, np.loadtxt(STORED / f"{name}.txt"), atol=1e-3)
    frames = model.framing.extractor(sweep_in_noise().astype(np.float32), 44100)
    inputs = model.framing.network_input(frames)
    in_keras = model.keras_network()(inputs)["scores"][0][: len(scores.values)]
    np.testing.assert_allclose(in_keras, scores.values[: len(in_keras)], atol=1e-4)
    assert len(model.history) == model.recipe.training.epochs
    assert list(model.validation.table().index) == model.classes
