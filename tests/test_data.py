import shutil
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import soundfile

import milsed
from milsed import Dataset, MilsedError, load_dataset, load_recipe
from milsed.data.augment.copies import ORIGINAL
from milsed.data.splits import folds, split
from milsed.training.sampling import class_weights, plan_draws, stream


def dataset_of(counts, group_size=1):
    tags = np.repeat(np.eye(len(counts), dtype=bool), counts, axis=0)
    names = [f"{number:04d}.wav" for number in range(len(tags))]
    groups = [str(number // group_size) for number in range(len(tags))]
    return Dataset(names, names, list("abcd")[: len(counts)], tags, groups, {})


@pytest.fixture
def by_class(tmp_path):
    for number, name in enumerate(["dog/1.wav", "dog/far/2.wav", "rain/1.wav", "Dogs/3.wav"]):
        (tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "clips" / name, np.full(8000 * (number + 1), 0.1), 8000)
    return tmp_path / "clips"


def test_each_folder_is_a_class(by_class):
    tags = load_dataset(by_class).labels.tags
    assert tags == {
        "Dogs/3.wav": {"Dogs"},
        "dog/1.wav": {"dog"},
        "dog/far/2.wav": {"dog"},
        "rain/1.wav": {"rain"},
    }


def test_missing_clips_are_named_and_the_rest_go_on(by_class, text_file, capsys):
    labels = text_file("filename,labels\n2.wav,dog\n3.WAV,rain\ngone.wav,dog\n")
    assert load_dataset(by_class, labels).names == ["Dogs/3.wav", "dog/far/2.wav"]
    assert f"1 of 3 listed clips are not in {by_class}: gone.wav" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2.wav,dog\n3.wav,dog\nx.wav,owl", "no clip is left of owl"),
        ("2.wav,a\nx.wav,a\ny.wav,a", "2 of 3"),
    ],
)
def test_too_much_missing_is_an_error(by_class, text_file, rows, message):
    with pytest.raises(MilsedError, match=message):
        load_dataset(by_class, text_file(f"filename,labels\n{rows}\n"))


def test_check_finds_each_kind_of_fault(by_class, text_file):
    shutil.copy(by_class / "dog/1.wav", by_class / "copy.wav")
    (by_class / "bad.wav").write_text("text")
    rows = (
        "dog/1.wav,siren\n2.wav,sirne\n3.wav,Siren\nrain/1.wav,call1;call2\nbad.wav,siren\nx.wav,\n"
    )
    found = milsed.check(by_class, text_file(f"filename,labels\n{rows}"))
    assert found.clips_per_class == {"call1": 1, "call2": 1, "siren": 2, "sirne": 1}
    assert (found.missing, found.unlabelled, list(found.unreadable)) == (
        ["x.wav"],
        ["copy.wav"],
        ["bad.wav"],
    )
    assert found.duplicates == [["copy.wav", "dog/1.wav"]]
    assert found.alike == [("siren", "sirne")]
    assert (found.rates, sum(found.seconds.values())) == ({8000: 5}, 11)


def test_the_split_is_seeded_and_nested():
    clips = dataset_of([200, 200])
    training, held = split(clips, 0.25, seed=1)
    assert (len(held), sorted(training.names + held.names)) == (100, clips.names)
    assert set(split(clips, 0.1, seed=1)[1].names) < set(held.names)
    assert split(clips, 0.25, seed=2)[1].names != held.names


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_together_and_every_class_trains(seed):
    training, held = split(dataset_of([80, 12, 4, 1], group_size=4), 0.25, seed)
    assert not set(training.groups) & set(held.groups)
    assert training.tags.any(axis=0).all()
    assert held.tags.any(axis=0).tolist() == [True, True, False, False]


def test_folds_share_out_each_class():
    (rest, fold), (second_rest, second) = folds(dataset_of([40, 10, 2]), 2, seed=0)
    assert (rest.names, fold.names) == (second.names, second_rest.names)
    assert fold.tags.sum(axis=0).tolist() == [20, 5, 1]


def test_resampling_gives_equal_counts_and_copies_only_rare_clips():
    clips = dataset_of([70, 16, 4])
    entries, weights = plan_draws(clips, load_recipe("default", {"training.balance": "resample"}))
    tags = clips.tags[entries.clips]
    assert (weights @ tags).tolist() == [30] * 3
    assert {e.copy.kind for e in entries.subset(tags[:, 2])} == {"original", "speed", "tempo"}
    assert {e.copy for e in entries.subset(tags[:, 0])} == {ORIGINAL}


def test_class_weights_are_inverse_counts_with_mean_one():
    settings = load_recipe("default", {"training.balance": "weights"}).training
    np.testing.assert_allclose(class_weights(dataset_of([30, 10]).tags, settings), [0.5, 1.5])


@pytest.mark.parametrize(("name", "versions"), [("crnn-b", 11), ("crnn-d", 15)])
def test_the_papers_number_of_copies(name, versions):
    clips = dataset_of([3, 2])
    entries, weights = plan_draws(clips, load_recipe(name))
    assert Counter(entry.path for entry in set(entries)) == dict.fromkeys(clips.paths, versions)
    np.testing.assert_allclose(np.bincount(entries.clips, weights), 1)


def test_the_stream_follows_its_weights():
    draws = stream(
        np.array([1.0, 0.0, 3.0]), load_recipe("crnn-b").training, np.random.default_rng(0)
    )
    np.testing.assert_allclose(
        np.bincount(list(islice(draws, 6000))) / 6000, [0.25, 0, 0.75], atol=0.04
    )
