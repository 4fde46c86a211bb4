"""Frame labels, and the bags that are composed from them."""

from itertools import islice, pairwise, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from milsed import Dataset, load_recipe
from milsed.core.spans import Span, State
from milsed.data.augment import remix
from milsed.data.entries import Entries
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.features.rise import peaks
from milsed.features.spectral import band_widths
from milsed.recipes.schema import Labelling, Remix
from milsed.training.examples import Examples
from milsed.training.extents import calls, masked_calls, stretches
from milsed.training.frame_labels import FrameLabels, Kind
from milsed.training.remixer import Remixer
from milsed.training.self_labelling import label_events

PLAIN = dict.fromkeys(["band_shift", "band_stretch", "equaliser", "low_pass", "splice"], 0)
PLAIN |= dict.fromkeys(["overlay", "around_events", "filled", "silence"], 0)


class Clips(list):
    def __init__(self, frames):
        super().__init__(frames)
        self.lengths = np.array([len(each) for each in frames])
        self.entries = Entries.of(["quiet", "loud"])


def examples(settings=None):
    """A steady background, and the same with sound "b" in band 40 from frame 100 to 200."""
    quiet, loud = np.full((2, 512, 64), -60, np.float16)
    loud[100:200, 40] = -20
    names, recipe = ["quiet", "loud"], load_recipe("default", settings)
    dataset = Dataset(names, names, ["a", "b"], np.array([[0, 0], [0, 1]], bool), names)
    framing = Framing(recipe, make_extractor(recipe))
    return Examples(dataset, Clips([quiet, loud]), np.ones(2), recipe, framing)


def labels_of(examples, near=slice(25, 50)):
    """The scores with context spill far beyond the sound, and a class that is no tag scores too."""
    scores = np.full((2, 128, 2), 0.01)
    scores[0, 5:100, 1] = scores[1, near, 1] = scores[:, 70:90, 0] = 0.9
    return label_events(examples, lambda pieces: [scores] * len(pieces), None)


def test_labels_lie_on_the_sound_and_only_for_their_clips_tags():
    found = labels_of(examples())
    ((entry, state, column, start, stop),) = found.rows.tolist()
    assert (entry, state, column) == (1, State.THROUGHOUT, 1)
    np.testing.assert_allclose([start, stop], [100, 200], atol=3)


def test_a_class_that_also_scores_between_the_rises_is_steady():
    found = labels_of(examples(), near=slice(None))
    assert found.kinds.tolist() == [Kind.CALLS, Kind.STEADY]
    assert found.rows[0, -1] - found.rows[0, -2] > 350


def test_a_call_goes_to_the_tag_that_fits_it():
    rising, fit = np.zeros(100), np.full((100, 2), 0.4)
    rising[10:20] = rising[60:70] = 20
    fit[:40, 0] = fit[40:, 1] = 1
    assert [calls(fit, n, rising, Labelling()) for n in (0, 1)] == [[(10, 20)], [(60, 70)]]


def test_a_call_grows_to_its_whole_sound_and_not_into_the_next():
    rising, fit = np.zeros(100), np.zeros((100, 1))
    rising[10:30], rising[30], rising[31:50] = np.linspace(30, 12, 20), 10, 28
    fit[12:16] = 1
    assert calls(fit, 0, rising, Labelling()) == [(10, 31)]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9)), min_size=1, max_size=60))
def test_calls_stay_in_their_bag_and_apart(curves):
    rising, fit = np.transpose(curves) / [[1], [9]]
    frames = np.tile(rising[:, None], 4)
    found = calls(fit[:, None], 0, rising, Labelling())
    for spans in (found, masked_calls(fit[:, None], 0, rising, frames, Labelling())):
        assert all(0 <= start < stop <= len(rising) for start, stop in spans)
        assert all(a[1] <= b[0] for a, b in pairwise(spans))


def test_a_class_that_scores_beside_louder_sounds_leaves_those_out():
    beating = examples({"labelling.presumed_loud": 0, "labelling.steady": 1})
    beating.features[1][100:200, 40] = -45
    beating.features[1][90:104] = beating.features[1][196:210] = -25
    found = labels_of(beating)
    assert found.kinds[1] == Kind.MASKED
    np.testing.assert_allclose(found.rows[0, -2:], [104, 196], atol=2)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=60))
def test_peaks_are_apart_and_hold_the_highest_point(curve):
    found = peaks(np.array(curve, float), 3, 0.4)
    assert all(a.stop <= b.start for a, b in pairwise(found))
    assert all(min(curve[start:stop]) >= 0.4 * height > 1 for start, stop, height in found)
    assert max(curve) <= 3 or max(peak.height for peak in found) == max(curve)


@given(
    onset=st.integers(30, 200),
    length=st.integers(50, 250),
    errors=st.tuples(st.integers(-8, 8), st.integers(-8, 8)),
)
def test_a_stretchs_edges_move_to_the_sounds_own(onset, length, errors):
    frames = np.random.default_rng(onset).normal(-60, 3, (500, 64)).astype(np.float16)
    frames[onset : onset + length, 10:30] += 20
    scores = np.zeros(500)
    scores[onset + errors[0] : onset + length + errors[1]] = 0.9
    np.testing.assert_array_equal(
        stretches(scores, frames, Labelling(), 0), [(onset, onset + length)]
    )


@pytest.mark.parametrize(("gap", "spans"), [(38, [(100, 120), (160, 180)]), (42, [(100, 180)])])
def test_a_pause_within_the_gap_stays_in_its_stretch(gap, spans):
    frames = np.full((500, 64), -60, np.float16)
    frames[100:120] = frames[160:180] = -30
    assert stretches(1.0 * (frames[:, 0] > -40), frames, Labelling(), gap) == spans


@given(length=st.integers(1, 90), gap=st.integers(0, 20), seed=st.integers(0, 999))
def test_every_tag_gets_a_stretch_within_its_clip(length, gap, seed):
    rng = np.random.default_rng(seed)
    frames = rng.normal(-60, 9, (length, 64)).astype(np.float16)
    spans = stretches(rng.random(length) ** 6, frames, Labelling(), gap)
    assert spans
    assert all(0 <= start < stop <= length for start, stop in spans)


def test_a_colouring_keeps_the_order_of_bands_and_stays_within_its_settings(rng):
    settings = load_recipe("default", {"remix": {"band_stretch": 0, "band_shift": 7}}).remix
    matrices = np.array(list(islice(remix.colourings(settings, 64, rng), 500)))
    origins, decibels = matrices.argmax(axis=1), 10 * np.log10(matrices.sum(axis=1))
    shifts = origins[:, 32:33] - 32
    np.testing.assert_array_equal(origins, np.clip(np.arange(64) + shifts, 0, 63))
    assert (shifts.min(), shifts.max()) == (-settings.band_shift, settings.band_shift)
    assert np.mean(shifts == 0) > 0.35
    assert 0.95 < np.abs(decibels).max() / settings.equaliser <= 1


def test_cached_levels_become_their_powers():
    levels = np.linspace(-180, 60, 999).astype(np.float16)
    np.testing.assert_allclose(remix.to_power(levels), 10 ** (levels / np.float64(10)), rtol=1e-5)


@pytest.mark.parametrize("levels", [(-6, 20), "own"])
def test_a_pasted_event_is_where_its_labels_say_and_has_no_background(rng, levels):
    clips = examples({"remix": PLAIN | {"pastes": 1, "paste_levels": levels}})
    bags = list(
        islice(Remixer(clips, FrameLabels(clips, labels_of(clips))).bags(repeat(0), rng), 30)
    )
    assert 0 < sum(bag.states[:, 1].any() for bag in bags) < 30
    floor = 1 / band_widths(clips.recipe.features).sum()
    for bag in bags:
        power = remix.to_power(bag.frames)
        sounding, labelled = power[:, 40] > 3 * floor, bag.states[:, 1] == State.THROUGHOUT
        assert not (sounding & ~labelled).any()
        assert not (labelled & ~ndimage.binary_dilation(sounding, iterations=4))[4:-4].any()
        np.testing.assert_allclose(np.delete(power, 40, axis=1), floor, rtol=1e-3)


def test_a_frames_whole_power_is_the_same_for_a_low_tone_and_a_high_one():
    recipe, time = load_recipe("default"), np.arange(32000, dtype=np.float32) / 32000
    low, high = (
        remix.to_power(make_extractor(recipe)(np.sin(2 * np.pi * hertz * time), 32000))[50]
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
        remix.change_contrast(power, np.ones(2, np.float32), Remix(contrast=0.4), rng)
        ranges.append(np.log([power[1, 0], power[0, 1]] / power[0, 0]) / np.log([0.5, 0.1]))
    np.testing.assert_allclose(np.min(ranges, axis=0), [0.7, 0.6], atol=0.02)
    np.testing.assert_allclose(np.max(ranges, axis=0), [1.5, 1.4], atol=0.02)
    np.testing.assert_allclose(np.isclose(ranges, 1).mean(axis=0), 0.5, atol=0.1)


def test_the_model_never_labels_a_sound_that_a_reviewer_rejected():
    reviewed = examples()
    reviewed.dataset.spans["loud"] = [Span(State.SOMEWHERE, "b"), Span(State.ABSENT, "b", 1.2, 1.8)]
    assert labels_of(reviewed).rows[:, 1].tolist() == [State.UNKNOWN]
