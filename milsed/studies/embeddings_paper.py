"""The experiments of the paper on multiple instance learning with embeddings (DCASE 2017)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from milsed.core.errors import MilsedError
from milsed.data import Dataset
from milsed.drawing.plots import save_figure
from milsed.models import Detector
from milsed.models.combining import ensemble
from milsed.recipes import Recipe, load_recipe
from milsed.studies.cross_validation import cross_validate
from milsed.studies.study import Run, Scored, Study
from milsed.studies.tables import with_intervals, write_curves, write_submission, write_table

SYSTEMS: dict[str, tuple[str, dict]] = {
    "Official baseline": ("dcase-baseline", {}),
    "MIL-CNN": ("mil-cnn", {}),
    "Embedding CNN": ("embedding-cnn", {}),
    "MIL-DNN, embeddings": ("mil-dnn", {}),
    "MIL-RNN, embeddings": ("mil-rnn", {}),
    "MIL-DNN, MFCCs": ("mil-dnn-mfcc", {}),
    "MIL-RNN, MFCCs": ("mil-rnn-mfcc", {}),
    "Small MIL-DNN, weights": (
        "mil-dnn",
        {"encoder.dense": [256, 128], "training.balance": "weights"},
    ),
    "MIL-DNN, resampled": ("mil-dnn", {"training.balance": "resample"}),
}
VOTERS = [name for name in SYSTEMS if name.startswith(("MIL", "Small")) and "MFCC" not in name]
COLUMNS = {"Precision": "tagging.precision", "Recall": "tagging.recall", "F1": "tagging.f1"}
PUBLISHED = {
    "Official baseline": (0.122, 0.141, 0.131),
    "MIL-CNN": (0.196, 0.261, 0.224),
    "MIL-DNN, embeddings": (0.220, 0.413, 0.287),
    "Ensemble": (0.286, 0.460, 0.353),
}
CURES = ("none", "weights", "resample")


def table2_recipes(seed: int = 0) -> list[Recipe]:
    return [load_recipe(name, more | {"training.seed": seed}) for name, more in SYSTEMS.values()]


def write_table2(study: Study, seed: int = 0, *, two_fold: bool = False) -> dict[str, list[Scored]]:
    """Table 2, and the fusion's confusions and submission. Returns how each system did."""
    recipes = dict(zip(SYSTEMS, table2_recipes(seed), strict=True))
    runs = study.runs(recipes.values())
    systems: dict[str, Detector] = {n: r.model for n, r in zip(recipes, runs, strict=True)}
    voters = [systems[name] for name in VOTERS]
    systems["Ensemble"] = ensemble(voters, study.folder / "fusion", rule="vote", overwrite=True)
    results = {name: study.score(system) for name, system in systems.items()}

    rows: dict[str, dict] = {}
    for name, scored in results.items():
        rows[name] = {"System": name, **with_intervals(scored.tags, COLUMNS)}
        rows[name]["Segment F1"] = scored.events["segment.f1"]
        rows[name] |= zip(
            (f"Published {c}" for c in COLUMNS), PUBLISHED.get(name, ()), strict=False
        )
        if two_fold and name in PUBLISHED and name in recipes:
            recipe, folder = study.budget.apply(recipes[name]), study.folder / "two-fold"
            folds = cross_validate(study.corpus.train, folder, recipe=recipe, cache=study.cache)
            rows[name]["Two-fold F1"] = folds["tagging.f1"]
    order = sorted(PUBLISHED, key=lambda name: rows[name]["F1"])
    verdict = "holds" if order == list(PUBLISHED) else f"does not hold: {' < '.join(order)}"
    note = f"Published figures are on DCASE's test set. The paper's order of systems {verdict}."
    write_table(study, "embeddings-table2", list(rows.values()), runs, note)
    write_curves(study, "embeddings-curves", dict(zip(recipes, runs, strict=True)))
    fused = results["Ensemble"]
    save_figure(fused.tags.plot_confusions(), study.folder / "embeddings-confusions.png")
    write_submission(study.folder / "submission" / study.part / "fusion", fused.detections.results)
    return {name: [scored] for name, scored in results.items()}


def imbalance_recipes(
    base: str, seeds: Sequence[int], cures: Sequence[str] = CURES
) -> list[Recipe]:
    training = [{"balance": cure, "seed": seed} for cure in cures for seed in seeds]
    return [load_recipe(base, {"training": each}) for each in training]


def rarest(clips: Dataset, count: int) -> list[int]:
    if not 0 < count < len(clips.classes):
        raise MilsedError(f"{count} of {len(clips.classes)} classes can't be the rare ones")
    return sorted(np.argsort(clips.tags.sum(axis=0), kind="stable")[:count].tolist())


def thinned(clips: Dataset, rare: list[int], kept: int) -> Dataset:
    """All clips without a rare class, and the first `kept` that have each one as their only."""
    rare_tags = clips.tags[:, rare]
    alone = [np.flatnonzero(column & (rare_tags.sum(axis=1) == 1))[:kept] for column in rare_tags.T]
    return clips.subset(np.concatenate([np.flatnonzero(~rare_tags.any(axis=1)), *alone]).tolist())


def write_imbalance(
    study: Study, base: str, seeds: Sequence[int], rare: list[int]
) -> dict[str, list[Run]]:
    """What each cure does for the `rare` classes, and for the rest. Returns each cure's runs."""
    clips, rows = study.corpus.train, []
    runs = {cure: study.runs(imbalance_recipes(base, seeds, [cure])) for cure in CURES}
    for cure, finished in runs.items():
        by_class = [run.result["average_precision"] for run in finished]
        # A class that no test clip holds has none, and is left out of the means.
        precisions = pd.DataFrame(by_class, columns=clips.classes, dtype=float)
        of_rare = precisions.iloc[:, rare]
        by_seed = of_rare.mean(axis=1)
        rows.append(
            {
                "Cure": cure,
                "Rare AP": by_seed.mean(),
                "Lowest seed": by_seed.min(),
                "Highest seed": by_seed.max(),
            }
            | of_rare.mean().to_dict()
            | {"Common AP": precisions.drop(columns=of_rare.columns).mean(axis=None)}
        )
    counts = clips.tags.sum(axis=0)
    note = f"Recipe {base}, seeds {list(seeds)}. "
    note += f"{len(clips):,} clips, {counts.min()} to {counts.max():,} a class."
    write_table(study, "imbalance", rows, [run for each in runs.values() for run in each], note)
    return runs
