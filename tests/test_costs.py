import shutil
from argparse import Namespace

import pytest
from helpers import small_recipe

from milsed import MilsedError
from milsed.studies import Study, forecast, open_corpus
from milsed.studies.costs import Cost, check_disk, describe, estimate
from milsed.training.preparation import prepare

RECIPE = small_recipe("mil-dnn-mfcc", {"encoder.dense": [16]})


def test_the_estimate_counts_what_is_missing_once(tones, tmp_path):
    study = Study(open_corpus(tones), tmp_path / "runs", cache=tmp_path / "cache")

    def stored():
        return sum(path.stat().st_size for path in study.cache.rglob("*.f16"))

    prepare(study.corpus.train.subset(range(12)), RECIPE, cache=study.cache)
    before, other_seed = stored(), small_recipe(RECIPE, {"training.seed": 1})
    features, *runs = estimate([(study, [RECIPE, other_seed, RECIPE])])
    assert (stored(), study.folder.exists()) == (before, False)
    assert [cost.what for cost in runs] == ["mil-dnn-mfcc: 80 steps"] * 2
    assert all(cost.seconds > 0 and cost.bytes > 0 for cost in runs)
    prepare(study.corpus.train, RECIPE, cache=study.cache)
    assert features.what == "mil-dnn-mfcc: features of 36 clips"
    assert features.bytes == pytest.approx(stored() - before)


def test_asking_for_the_estimate_stops_there(capsys):
    with pytest.raises(SystemExit) as ended:
        forecast(Namespace(estimate=True), [])
    assert not ended.value.code
    assert capsys.readouterr().out.split()[:6] == ["In", "all", "0.0", "min", "0.00", "GB"]


def test_costs_add_up_and_must_fit_the_disk_together(tmp_path, monkeypatch):
    costs = [Cost("a", 7200, 6e9, tmp_path / "cache"), Cost("b", 3 * 86400, 5e9, tmp_path / "x/y")]
    assert describe(costs).splitlines()[2].split() == ["In", "all", "3.1", "days", "11.00", "GB"]
    usage = shutil.disk_usage(tmp_path)._replace(free=10e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    check_disk(costs[:1])
    with pytest.raises(MilsedError, match=r"11\.0 GB .* 10\.0 GB are free"):
        check_disk(costs)
