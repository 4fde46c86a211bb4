"""What class weights and resampling do for rare classes, with the default recipe.

Give it a large mix of scenes. It keeps few of the clips that hold a rare class.
"""

from dataclasses import replace

import numpy as np

import milsed
from milsed.studies import open_study, run_script, study_parser, write_table


def thinned(clips: milsed.Dataset, rare: list[int], kept: int) -> milsed.Dataset:
    """All clips without a rare class, and the first `kept` that have each one as their only."""
    rare_tags = clips.tags[:, rare]
    alone = [np.flatnonzero(column & (rare_tags.sum(axis=1) == 1))[:kept] for column in rare_tags.T]
    return clips.subset(np.concatenate([np.flatnonzero(~rare_tags.any(axis=1)), *alone]).tolist())


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument(
        "--rare", type=int, default=3, help="how many classes, evenly spaced by name"
    )
    parser.add_argument("--kept", type=int, default=25, help="clips of each rare class")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    whole = open_study(args)
    classes = whole.corpus.train.classes
    rare = [(2 * n + 1) * len(classes) // (2 * args.rare) for n in range(args.rare)]
    clips = thinned(whole.corpus.train, rare, args.kept)
    study = whole.on(replace(whole.corpus, train=clips))

    rows, runs = [], []
    for cure in ("none", "weights", "resample"):
        training = [{"training": {"balance": cure, "seed": seed}} for seed in args.seeds]
        finished = study.runs(milsed.load_recipe("default", settings) for settings in training)
        precisions = np.array(
            [[r.result["average_precision"][c] for c in classes] for r in finished]
        )
        by_seed = precisions[:, rare].mean(axis=1)
        rows.append(
            {
                "Cure": cure,
                "Rare AP": by_seed.mean(),
                "Lowest seed": by_seed.min(),
                "Highest seed": by_seed.max(),
            }
            | {classes[column]: precisions[:, column].mean() for column in rare}
            | {"Common AP": np.delete(precisions, rare, axis=1).mean()}
        )
        runs += finished
    counts = clips.tags.sum(axis=0)
    note = f"{len(clips):,} clips, {counts.min()} to {counts.max():,} a class; seeds {args.seeds}."
    write_table(study, "imbalance", rows, runs, note)


if __name__ == "__main__":
    run_script(main)
