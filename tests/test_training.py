import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from helpers import MILSED, run, small_recipe, wait_until, write_tones

import milsed
from milsed import MilsedError, load_recipe
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.training.assembly import assemble
from milsed.training.bags import Bag
from milsed.training.batching import batches
from milsed.training.feeding import epoch_batches
from milsed.training.preparation import prepare
from milsed.training.schedule import Progress, Schedule

TINY = """
base = "default"
window = 6
encoder = { width = 0.25 }
remix = { label_epochs = [1] }
training = { epochs = 4, steps = 10, batch = 4 }
"""
LIGHT = small_recipe("mil-dnn-mfcc", {"encoder.dense": [16], "training.steps": 5})


def train(tones, output, recipe=LIGHT, **options):
    return milsed.train(tones / "train", tones / "train_tags.csv", output, recipe=recipe, **options)


def weights(model):
    return (model.folder / "network.onnx").read_bytes()


def test_the_papers_schedule():
    schedule, rates = Schedule(load_recipe("crnn-b").training, Progress(), None), []
    while not schedule.is_finished:
        rates.append(schedule.learning_rate(0))
        schedule.end_epoch({"validation_loss": abs(len(rates) - 5), "validation_f1": 0})
    assert schedule.progress.kept_epoch == 5
    assert rates == pytest.approx([1e-3] * 15 + [1e-4] * 10 + [1e-5] * 10)


def test_the_embedding_cnn_is_chosen_by_f1():
    schedule = Schedule(load_recipe("embedding-cnn").training, Progress(), None)
    for loss, f1 in [(0.9, 0), (0.8, 0.6), (0.1, 0.5)]:
        schedule.end_epoch({"validation_loss": loss, "validation_f1": f1})
    assert schedule.progress.kept_epoch == 2


def test_an_epoch_that_was_not_validated_does_not_replace_the_best():
    schedule = Schedule(load_recipe("crnn-b").training, Progress(), None)
    for loss in (0.9, 0.5, np.nan):
        schedule.end_epoch({"validation_loss": loss, "validation_f1": np.nan})
    assert schedule.progress.kept_epoch == 2


def test_muon_steps_along_the_gradients_singular_vectors_about_equally(rng):
    from milsed.networks.backend import keras
    from milsed.training.muon import Muon

    gradient = rng.standard_normal((3, 3, 8, 16), np.float32) * np.linspace(1, 9, 16, dtype="f4")
    kernel = keras.Variable(np.zeros_like(gradient))
    Muon(learning_rate=1.0, head=[]).apply([gradient], [kernel])
    left, _, right = np.linalg.svd(gradient.reshape(72, 16), full_matrices=False)
    moved = -left.T @ np.reshape(kernel.numpy(), (72, 16)) @ right.T / (0.2 * np.sqrt(72))
    np.testing.assert_allclose(moved, np.diag(moved.diagonal()), atol=1e-3)
    np.testing.assert_allclose(moved.diagonal(), 1, atol=0.35)


def test_muon_leaves_the_output_layer_to_adam(rng):
    from milsed.networks.backend import keras
    from milsed.training.muon import Muon

    gradient = rng.standard_normal((8, 4), np.float32)
    head, reference = (keras.Variable(np.zeros_like(gradient)) for _ in range(2))
    muon, adam = Muon(0.1, head=[head]), keras.optimizers.Adam(0.1)
    muon.apply([gradient], [head])
    adam.apply([gradient], [reference])
    np.testing.assert_array_equal(head.numpy(), reference.numpy())
    assert len(muon.variables) == len(adam.variables)


def test_a_bag_is_the_whole_recording_and_padding_is_not_pooled():
    from milsed.networks.build import build_network
    from milsed.training.learner import Learner

    recipe = load_recipe(LIGHT, {"pooling": "mean"})
    framing, rng = Framing(recipe, make_extractor(recipe)), np.random.default_rng(0)
    learner = Learner(build_network(recipe, framing, 2), np.ones(2, np.float32))
    bags = [Bag(rng.standard_normal((n, 69), np.float32), np.array([[2, 0]])) for n in (60, 700)]
    together = list(learner.predictions(batches(bags, framing, 32)))
    alone = list(learner.predictions(batches(bags, framing, 1)))
    for steps, first, second in zip((1, 7), together, alone, strict=True):
        assert first.scores.shape == (steps, 2)
        np.testing.assert_allclose(first.scores, second.scores, atol=1e-6)
        np.testing.assert_allclose(first.pooled, first.scores.mean(axis=0), atol=1e-6)
        assert first.loss == pytest.approx(
            -np.log([first.pooled[0], 1 - first.pooled[1]]).mean(), 1e-4
        )


def test_long_recordings_teach_short_events(tones, tmp_path):
    write_tones(tmp_path, "train", 48, seed=2, seconds=15)
    settings = {"training": {"steps": 100, "batch": 64}, "pooling": "linear-softmax"}
    found = train(tmp_path, tmp_path / "model", settings=settings).detect(tones / "test")
    assert milsed.evaluate(tones / "test_tags.csv", found)["tagging.per_class.whistle.f1"] > 0.8


def test_a_run_that_is_stopped_in_every_way_ends_as_one_that_was_not(tones, tmp_path, text_file):
    recipe, output = text_file(TINY, "tiny.toml"), tmp_path / "model"
    command = [
        "train",
        tones / "train",
        "--labels",
        tones / "train_tags.csv",
        "--recipe",
        recipe,
        "-o",
        output,
    ]
    straight = train(tones, tmp_path / "straight", recipe)

    def checkpoint():
        return [path.stat().st_ino for path in tmp_path.glob("model.partial/*/checkpoint.npz")]

    def heed_ctrl_c():  # the children of a shell's background job ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for stop, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        before = checkpoint()
        with subprocess.Popen(
            [*MILSED, *command], stderr=subprocess.DEVNULL, preexec_fn=heed_ctrl_c
        ) as process:
            wait_until(lambda before=before: checkpoint() != before, process)
            process.send_signal(stop)
        assert process.returncode == status
    with pytest.raises(MilsedError, match="run the same training command again"):
        milsed.load(output)

    full = run(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "Continuing after epoch 2" in full.stderr
    assert weights(train(tones, output, recipe)) == weights(straight)
    assert not (tmp_path / "model.partial").exists()


def test_another_seed_gives_another_model_on_the_same_split(tones, tmp_path):
    first, second = (train(tones, tmp_path / str(seed), seed=seed) for seed in (1, 2))
    assert weights(first) != weights(second)
    assert first.validation.names.tolist() == second.validation.names.tolist()


def test_minutes_end_a_long_run_with_a_usable_model(tones, tmp_path):
    model = train(tones, tmp_path / "model", settings={"training.steps": 10**7}, minutes=0.15)
    assert (
        milsed.evaluate(tones / "test_tags.csv", model.detect(tones / "test"))["tagging.f1"] > 0.8
    )


def test_a_nan_loss_keeps_the_last_good_model(tones, tmp_path):
    # Each step multiplies the weights by -999, so they overflow after a few epochs.
    diverging = {"learning_rate": 1e-3, "weight_decay": 1e6, "steps": 1, "epochs": 30}
    with pytest.raises(MilsedError, match=r"NaN in epoch \d+.* holds the model of epoch"):
        train(tones, tmp_path / "model", settings={"training": diverging})
    scores = milsed.load(tmp_path / "model").scores(tones / "test")
    assert all(np.isfinite(each.values).all() for each in scores.values())


def test_bad_and_silent_clips_do_not_stop_training(tones, tmp_path, cli, text_file):
    clips = shutil.copytree(tones / "train", tmp_path / "clips")
    (clips / "train001.wav").write_bytes(b"")
    soundfile.write(clips / "train002.wav", [0, np.nan], 16000, "FLOAT")
    for name in ("train000.wav", "train003.wav", "train004.wav"):
        soundfile.write(clips / name, np.zeros(1600), 16000)
    options = "--labels", tones / "train_tags.csv", "--recipe", text_file(TINY, "tiny.toml")
    status, _, said = cli("train", clips, *options, "-o", tmp_path / "model")
    assert status == 3
    assert "train001.wav: the file is empty" in said
    assert "train002.wav: it holds samples that are NaN" in said
    assert np.isfinite(milsed.load(tmp_path / "model").history["loss"]).all()


def test_added_times_fit_the_edges_of_a_papers_recipe(tones, tmp_path):
    options = {"events": tones / "test_events.tsv", "events_audio": tones / "test"}
    recipe = small_recipe("dcase-baseline", {"decision": {"median": 0, "edge_threshold": 1e-6}})
    model = train(tones, tmp_path / "model", recipe, **options)
    assert not any(name.startswith("test") for name in model.validation.names)
    assert model.manifest.provenance["training_clips"] == 48
    assert model.decision.edge_threshold > 0.1


def test_nothing_of_the_users_is_overwritten(tones, tone_model, tmp_path):
    folder = shutil.copytree(tone_model("dcase-baseline").folder, tmp_path / "model")
    with pytest.raises(MilsedError, match="--overwrite"):
        train(tones, folder)
    with pytest.raises(MilsedError, match="is not a model"):
        train(tones, tones / "test", overwrite=True)
    (folder / "notes.txt").touch()
    assert train(tones, folder, overwrite=True).recipe.name == LIGHT.name
    assert (folder / "notes.txt").exists()


def test_a_class_in_every_clip_is_refused_by_the_papers_recipes(tones, tmp_path):
    shutil.copytree(tones / "test", tmp_path / "clips/owl")
    with pytest.raises(MilsedError, match="every clip is tagged owl"):
        milsed.train(tmp_path / "clips", output=tmp_path / "model", recipe=LIGHT)
    assert [path.name for path in tmp_path.iterdir()] == ["clips"]


def test_two_fold_cross_validation_scores_every_clip(tones, tmp_path):
    clips = milsed.load_dataset(tones / "train", tones / "train_tags.csv")
    scored = milsed.cross_validate(clips, tmp_path, recipe=LIGHT, settings={"training.steps": 40})
    assert (scored["files"], len(list(tmp_path.iterdir()))) == (48, 2)
    assert scored["tagging.f1"] > 0.8


@pytest.mark.parametrize("targets", ["clip", "frames"])
@pytest.mark.parametrize("logit", [-200.0, 200.0])
def test_a_saturated_network_still_learns(tones, targets, logit):
    import tensorflow as tf

    recipe = load_recipe(LIGHT, {"training.targets": targets})
    dataset = milsed.load_dataset(tones / "train", tones / "train_tags.csv")
    examples = prepare(dataset, recipe).training
    network, learner = assemble(examples)
    bias = network.get_layer("scores").bias
    bias.assign(np.full(bias.shape, logit))
    batch = next(epoch_batches(examples, 0, None))
    with tf.GradientTape() as tape:
        loss = learner.compute_loss(batch, None, learner(batch))
    # A loss on logits has the gradient score minus tag.
    errors = (logit > 0) - batch["tags"]
    expected = batch["share"] @ errors / len(dataset.classes)
    assert np.abs(expected).max() > 0.05
    np.testing.assert_allclose(tape.gradient(loss, bias), expected, atol=1e-4)
