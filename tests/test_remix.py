"""Frame labels, and the bags that are composed from them."""

from itertools import islice, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milsed import load_recipe
from milsed.augment import remix
from milsed.features import make_extractor
from milsed.features.spectral import band_widths
from milsed.training.frame_labels import label_frames
from milsed.training.remixer import PASTE_DB, Remixer

PLAIN = {"band_shift": 0, "band_stretch": 0, "equaliser": 0, "low_pass": 0, "splice": 0}


class Clips(list):
    @property
    def lengths(self):
        return np.array([len(frames) for frames in self])


@pytest.fixture
def clips():
    """A steady background, and the same with a sound in band 40 from frame 100 to 200."""
    quiet, loud = np.full((2, 500, 64), -60, np.float16)
    loud[100:200, 40] = -20
    return Clips([quiet, loud])


TAGS = np.array([[False, False], [False, True]])


def labels_of(clips):
    scores = np.full((2, 125, 2), 0.01)
    scores[1, 25:50, 1] = scores[:, 70:90, 0] = 0.9
    return label_frames(clips, TAGS, scores, {}, 4, 0)


def test_frames_are_labelled_only_with_their_clips_tags(clips):
    labels = labels_of(clips)
    assert labels.spans.tolist() == [[1, 1, 100, 200]]
    assert labels.is_clear.all()


def spans_of(frames, scores, gap):
    return label_frames(Clips([frames]), TAGS[1:, 1:], [scores], {}, 4, gap).spans[:, 2:].tolist()


@given(
    onset=st.integers(30, 200),
    length=st.integers(50, 250),
    errors=st.tuples(st.integers(-2, 2), st.integers(-2, 2)),
)
def test_a_labels_edges_move_to_the_sounds_own(onset, length, errors):
    frames = np.random.default_rng(onset).normal(-60, 3, (500, 64)).astype(np.float16)
    frames[onset : onset + length, 10:30] += 20
    scores = np.zeros((125, 1))
    scores[onset // 4 + errors[0] : (onset + length) // 4 + errors[1]] = 0.9
    assert spans_of(frames, scores, 0) == [[onset, onset + length]]


@pytest.mark.parametrize(("gap", "spans"), [(9, [[100, 120], [160, 180]]), (10, [[100, 180]])])
def test_a_pause_within_the_gap_stays_in_its_event(gap, spans):
    frames = np.full((500, 64), -60, np.float16)
    frames[100:120] = frames[160:180] = -30
    assert spans_of(frames, 1.0 * (frames[::4, :1] > -40), gap) == spans


@given(length=st.integers(1, 90), gap=st.integers(0, 5), seed=st.integers(0, 999))
def test_every_tag_gets_a_span_within_its_clip(length, gap, seed):
    rng = np.random.default_rng(seed)
    frames = rng.normal(-60, 9, (length, 64)).astype(np.float16)
    spans = spans_of(frames, rng.random((-(-length // 4), 1)) ** 6, gap)
    assert spans
    assert all(0 <= start < stop <= length for start, stop in spans)


def test_a_colouring_keeps_the_order_of_bands_and_stays_within_its_settings(rng):
    settings = load_recipe("default", {"remix.band_stretch": 0}).remix
    matrices = np.array(list(islice(remix.colourings(settings, 64, rng), 500)))
    origins, decibels = matrices.argmax(axis=1), 10 * np.log10(matrices.sum(axis=1))
    shifts = origins[:, 32:33] - 32
    np.testing.assert_array_equal(origins, np.clip(np.arange(64) + shifts, 0, 63))
    assert (shifts.min(), shifts.max()) == (-settings.band_shift, settings.band_shift)
    assert np.mean(shifts == 0) > 0.35
    assert 0.95 < np.abs(decibels).max() / settings.equaliser <= 1


def test_cached_levels_become_their_powers():
    levels = np.linspace(-200, 60, 999).astype(np.float16)
    np.testing.assert_allclose(remix.to_power(levels), 10 ** (levels / np.float64(10)), rtol=1e-5)


def test_a_pasted_event_is_where_its_labels_say_and_has_no_background(clips, rng):
    recipe = load_recipe("default", {"remix": PLAIN | {"pastes": 1}})
    bags = list(
        islice(Remixer(clips, TAGS, recipe, 500, rng).bags(repeat(0), labels_of(clips)), 30)
    )
    assert 0 < sum(bag.tags[1] for bag in bags) < 30
    widths = band_widths(recipe.features)
    for bag in bags:
        power = remix.to_power(bag.frames)
        added = power @ widths - 1
        np.testing.assert_array_equal(added > 0.99 * 10 ** (PASTE_DB[0] / 10), bag.activity[:, 1])
        np.testing.assert_allclose(np.delete(power, 40, axis=1), 1 / widths.sum(), rtol=1e-3)


def test_a_frames_whole_power_is_the_same_for_a_low_tone_and_a_high_one():
    recipe, time = load_recipe("default"), np.arange(32000, dtype=np.float32) / 32000
    low, high = (
        remix.to_power(make_extractor(recipe)(np.sin(2 * np.pi * hertz * time), 32000))[25]
        @ band_widths(recipe.features)
        for hertz in (300, 9000)
    )
    assert low == pytest.approx(high, rel=0.02)


@given(pauses=st.integers(0, 500))
def test_pauses_do_not_lower_the_active_level(pauses):
    assert remix.active_level(np.array([2.0, 4.0, *[1e-3] * pauses])) == 3


def test_contrast_scales_the_ranges_of_spectrum_and_loudness_within_its_setting(rng):
    ranges = []
    for _ in range(400):
        power = np.outer([1, 0.5], [1, 0.1]).astype(np.float32)
        remix.change_contrast(power, np.ones(2, np.float32), 0.4, rng)
        ranges.append(np.log([power[1, 0], power[0, 1]] / power[0, 0]) / np.log([0.5, 0.1]))
    np.testing.assert_allclose(np.min(ranges, axis=0), [0.7, 0.6], atol=0.02)
    np.testing.assert_allclose(np.max(ranges, axis=0), [1.5, 1.4], atol=0.02)
    np.testing.assert_allclose(np.isclose(ranges, 1).mean(axis=0), 0.5, atol=0.1)
