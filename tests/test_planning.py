import numpy as np
import pytest
import soundfile
from calls import CALL, write_calls

import milsed
from milsed.features.spectral import analysis
from milsed.planning import make_plan


def plan_for(folder, rate, labels="train_tags.csv", settings=None):
    write_calls(folder / str(rate), "train", 12, rate)
    dataset = milsed.load_dataset(folder / f"{rate}/train", folder / str(rate) / labels)
    return make_plan(dataset, milsed.load_recipe("default", settings)).recipe


@pytest.mark.parametrize("labels", ["train_tags.csv", "train_events.tsv"])
@pytest.mark.parametrize("rate", [4000, 44100, 500_000])
def test_the_frames_and_bands_suit_the_calls_at_any_rate(tmp_path, rate, labels):
    recipe = plan_for(tmp_path, rate, labels)
    mel, encoder = recipe.features, recipe.encoder
    hop = mel.hop / mel.rate
    assert 10 <= CALL / rate / hop <= 60
    assert mel.lowest < 0.05 * rate < 0.26 * rate < mel.highest
    assert (analysis(mel, mel.rate).filters.max(axis=0) > 0).all()
    assert encoder.floor_block * (encoder.floor_ahead + 1) * hop <= 1
    assert (recipe.decision.runs, recipe.decision.gap) == ("many", 0)


def test_what_is_set_stands_and_the_rest_fits_around_it(tmp_path):
    given = {"features.highest": 90_000, "features.n_fft": 96, "remix": {"pastes": 3}, "window": 2}
    recipe = plan_for(tmp_path, 400_000, settings=given | {"decision.threshold": 0.4})
    mel = recipe.features
    assert (mel.highest, mel.n_fft, recipe.remix.pastes, recipe.window) == (90_000, 96, 3, 2)
    assert mel.rate >= 180_000
    assert "decision.threshold" not in recipe.planned  # so it is not fitted either
    assert "decision.edge_threshold" in recipe.planned


def test_one_event_for_a_run_spans_its_pauses(tmp_path):
    gap = plan_for(tmp_path, 16000, settings={"decision.runs": "one"}).decision.gap
    assert 0.9 * CALL < gap * 16000 < 6 * CALL


def test_long_sounds_that_come_once_are_stretches(demo):
    dataset = milsed.load_dataset(demo / "train", demo / "train_tags.csv")
    assert make_plan(dataset, milsed.load_recipe("default")).recipe.decision.runs == "one"


def test_the_papers_recipes_are_left_as_they_are(tones):
    dataset, recipe = milsed.load_dataset(tones / "train", tones / "train_tags.csv"), "crnn-b"
    assert make_plan(dataset, milsed.load_recipe(recipe)).recipe == milsed.load_recipe(recipe)


def test_check_shows_the_plan_and_foresees_a_refusal(tmp_path, cli):
    write_calls(tmp_path, "train", 6, 16000, every=1)
    command = "check", tmp_path / "train", "--events", tmp_path / "train_events.tsv"
    status, printed, _ = cli(*command)
    assert (status, "going by the boxes" in printed) == (0, True)
    options = "--labels", tmp_path / "train_events.tsv", "--recipe", "mil-cnn"
    status, _, said = cli("check", tmp_path / "train", *options)
    assert (status, "train would refuse this: every clip is tagged call" in said) == (1, True)
    found = milsed.check(tmp_path / "train", options[1], settings={"training.times": False})
    assert np.any(["going by what rises" in line for line in found.plan])


@pytest.mark.parametrize(("with_two_tags", "runs"), [(0, "one"), (2, "one"), (8, "many")])
def test_clips_sorted_by_kind_are_stretches_though_a_few_have_two_tags(
    tmp_path, rng, with_two_tags, runs
):
    rate, rows = 32000, ["file,labels"]
    for number in range(20):
        audio = rng.normal(0, 0.003, 6 * rate)
        # Only three in ten hold a long sound that can be told from the background.
        for onset, length in [(2, 1.5)] if number % 10 < 3 else [(1, 0.1), (3, 0.1), (5, 0.1)]:
            tone = np.sin(2 * np.pi * 2000 * np.arange(round(length * rate)) / rate)
            audio[onset * rate :][: len(tone)] += 0.3 * tone
        soundfile.write(tmp_path / f"{number}.wav", audio, rate)
        rows.append(f"{number}.wav,{'abc'[number % 3]}" + ";d" * (number >= 20 - with_two_tags))
    (tmp_path / "tags.csv").write_text("\n".join(rows))
    dataset = milsed.load_dataset(tmp_path, tmp_path / "tags.csv")
    assert make_plan(dataset, milsed.load_recipe("default")).recipe.decision.runs == runs
