"""Table 2 of the paper on multiple instance learning with embeddings (DCASE 2017)."""

import milsed
from milsed.drawing.plots import save_figure
from milsed.studies import open_study, run_script, study_parser, write_table
from milsed.studies.tables import with_intervals, write_submission

SYSTEMS: dict[str, tuple[str, dict]] = {
    "Official baseline": ("dcase-baseline", {}),
    "MIL-CNN": ("mil-cnn", {}),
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


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--two-fold", action="store_true", help="also cross-validate the published single systems"
    )
    args = parser.parse_args()
    study = open_study(args)
    recipes = {
        name: milsed.load_recipe(preset, settings | {"training.seed": args.seed})
        for name, (preset, settings) in SYSTEMS.items()
    }
    runs = study.runs(recipes.values())
    systems: dict[str, milsed.Detector] = {n: r.model for n, r in zip(recipes, runs, strict=True)}
    voters = [systems[name] for name in VOTERS]
    systems["Ensemble"] = milsed.ensemble(
        voters, study.folder / "fusion", rule="vote", overwrite=True
    )

    rows: dict[str, dict] = {}
    for name, system in systems.items():
        scored = study.score(system)
        rows[name] = {"System": name, **with_intervals(scored.tags, COLUMNS)}
        rows[name]["Segment F1"] = scored.events["segment.f1"]
        rows[name] |= zip(
            (f"Published {c}" for c in COLUMNS), PUBLISHED.get(name, ()), strict=False
        )
        if args.two_fold and name in PUBLISHED and name in recipes:
            recipe, folder = study.budget.apply(recipes[name]), study.folder / "two-fold"
            folds = milsed.cross_validate(
                study.corpus.train, folder, recipe=recipe, cache=study.cache
            )
            rows[name]["Two-fold F1"] = folds["tagging.f1"]
    order = sorted(PUBLISHED, key=lambda name: rows[name]["F1"])
    verdict = "holds" if order == list(PUBLISHED) else f"does not hold: {' < '.join(order)}"
    note = f"Published figures are on DCASE's test set. The paper's order of systems {verdict}."
    write_table(study, "embeddings-table2", list(rows.values()), runs, note)
    save_figure(scored.tags.plot_confusions(), study.folder / "embeddings-confusions.png")
    write_submission(study.folder / "submission" / study.part / "fusion", scored.detections.results)


if __name__ == "__main__":
    run_script(main)
