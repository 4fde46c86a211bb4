import librosa
import numpy as np
import pytest
from helpers import SMALL

import milsed
from milsed import MilsedError
from milsed.data.augment.copies import Copy, make_copies, muda_copies_of
from milsed.training.preparation import prepare

RATE = 22050


@pytest.mark.parametrize(("semitones", "level"), [(-5, 1e-5), (3, 1.0)])
def test_pitch_shifts(muda, semitones, level):
    tone = level * librosa.tone(1000, sr=RATE, duration=1).astype(np.float32)
    ((_, shifted),) = make_copies(tone, RATE, [Copy("pitch", semitones)])
    assert len(shifted) == RATE
    assert np.abs(np.fft.rfft(shifted)).argmax() == pytest.approx(
        1000 * 2 ** (semitones / 12), abs=5
    )
    assert shifted.std() == pytest.approx(tone.std(), rel=0.3)


def test_each_drc_preset_narrows_the_range(muda):
    tone = librosa.tone(1000, sr=RATE, duration=4).astype(np.float32) * np.repeat(
        [0.02, 0.8], 2 * RATE
    )
    presets = [
        copy for copy in muda_copies_of(milsed.load_recipe("crnn-d").copies) if copy.kind == "drc"
    ]
    ratios = [
        out[-RATE:].std() / out[RATE:][:RATE].std() for _, out in make_copies(tone, RATE, presets)
    ]
    assert len(ratios) == 4
    assert max(ratios) < 0.8 * 40


def test_copies_are_cached_and_never_of_validation_clips(muda, tones, tmp_path, monkeypatch):
    clips = milsed.load_dataset(tones / "train", tones / "train_tags.csv").subset(range(4))
    recipe = milsed.load_recipe("crnn-d", SMALL | {"copies.clips": None})
    first = prepare(clips, recipe, cache=tmp_path)
    trained, held = first.training.features, first.validation.features
    assert (len(trained), len(held)) == (2 * 15, 2)
    assert not {e.path for e in held.entries} & {e.path for e in trained.entries}
    monkeypatch.setenv("PATH", "")  # now the programs could not run
    np.testing.assert_array_equal(
        prepare(clips, recipe, cache=tmp_path).training.features[7], trained[7]
    )


def test_without_the_programs_it_says_at_once_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MilsedError, match="apt-get install sox rubberband-cli"):
        milsed.train("no such folder", output=tmp_path / "model", recipe="crnn-d")


def test_a_shift_runs_none_of_the_code_that_numbas_cache_can_corrupt(muda, monkeypatch, rng):
    monkeypatch.setattr(librosa, "estimate_tuning", lambda **_: pytest.fail("it was called"))
    noise = rng.normal(0, 0.1, RATE).astype(np.float32)
    assert len(list(make_copies(noise, RATE, [Copy("pitch", 1), Copy("drc", "radio")]))) == 2
