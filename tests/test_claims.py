import numpy as np
import pytest
from scipy.stats import bootstrap

from milsed import load_recipe
from milsed.metrics.counts import Counts
from milsed.studies import crnn_paper, embeddings_paper
from milsed.studies.claims import CLAIMS, Claim, judge
from milsed.studies.study import Run
from milsed.training.schedule import Progress, Schedule

CLIPS = 200


def system(is_right):
    """One true and one estimated item a clip, so F1 is the share right, and the error the rest."""
    hits = np.asarray(is_right, int)
    by_file = np.column_stack([hits, np.ones((CLIPS, 2), int)])
    counts = Counts(by_file.sum(axis=0)[None], by_file, 1 - hits)
    return {"tagging": counts, "segment": counts}


def first(count):
    return system(np.arange(CLIPS) < count)


@pytest.mark.parametrize("figure", ["tagging.f1", "segment.error_rate"])
@pytest.mark.parametrize(
    ("right", "margin", "verdict"),
    [
        (110, 0, "held"),  # though the two systems' own intervals overlap
        (90, 0, "not held"),
        (101, 0, "undecided"),
        (100, 0, "undecided"),
        (100, 0.02, "held"),
        (96, 0.02, "undecided"),
        (80, 0.02, "not held"),
    ],
)
def test_verdicts(figure, right, margin, verdict):
    results = {"new": [first(right)], "old": [first(100)]}
    assert judge(Claim("", figure, "new", "old", margin), results)["Verdict"] == verdict


def test_the_interval_is_scipys(rng):
    new, old = rng.random((2, CLIPS)) < [[0.7], [0.5]]
    row = judge(Claim("", "tagging.f1", "new", "old"), {"new": [system(new)], "old": [system(old)]})
    ours = [float(number.strip("[,]")) for number in row["Difference"].split()]
    theirs = bootstrap([new * 1.0 - old], np.mean, n_resamples=2000, method="percentile", rng=rng)
    assert ours == pytest.approx([new.mean() - old.mean(), *theirs.confidence_interval], abs=0.012)


def test_a_row_has_the_papers_figures_and_the_mean_of_our_seeds():
    results = {"System 1": [first(40), first(80)], "System 2": [first(10)]}
    fixed, against_the_mean = (judge(claim, results) for claim in CLAIMS["CRNN"][:2])
    shown = ["Published", "Ours", "Verdict"]
    assert [fixed[key] for key in shown] == ["0.843", "0.700 against 0.900", "held"]
    assert [against_the_mean[key] for key in shown[:2]] == [
        "0.459 against 0.440",
        "0.300 against 0.050",
    ]


def test_every_claim_is_of_systems_that_are_run():
    named = {side for claims in CLAIMS.values() for c in claims for side in (c.system, c.rival)}
    known = {*embeddings_paper.SYSTEMS, *crnn_paper.VARIANTS, "Ensemble", "Default", 0.9}
    known |= {f"System {number}" for number in crnn_paper.SYSTEMS}
    assert named - known == {f"Cure: {cure}" for cure in embeddings_paper.CURES}


@pytest.mark.parametrize(
    ("keep", "kept", "expected"), [("loss", 19, True), ("loss", 12, False), ("last", 20, False)]
)
def test_a_run_whose_best_epoch_came_late_was_still_improving(tmp_path, keep, kept, expected):
    result = {"kept_epoch": kept, "recipe": {"training": {"epochs": 20, "keep": keep}}}
    assert Run(tmp_path, result).was_improving == expected


def rates_of(name, figures):
    schedule, rates = Schedule(load_recipe(name).training, Progress(), None), []
    while not schedule.is_finished:
        rates.append(schedule.learning_rate(0))
        schedule.end_epoch(figures(len(rates)))
    return rates, schedule.progress.kept_epoch


def test_the_embedding_cnns_schedule_follows_the_loss_while_f1_picks_the_epoch():
    def figures(epoch):
        return {"validation_loss": abs(epoch - 5), "validation_f1": 0.9 - abs(epoch - 12) / 200}

    assert rates_of("embedding-cnn", figures) == (rates_of("crnn-b", figures)[0], 12)


def test_the_baseline_keeps_its_rate_to_the_end():
    level = {"validation_loss": 1, "validation_f1": 0}
    assert rates_of("dcase-baseline", lambda epoch: level) == ([1e-3] * 200, 200)
