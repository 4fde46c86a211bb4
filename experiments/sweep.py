"""The CRNN paper's sweep over block size, GRU layers, pooling and augmentation, or part of it."""

from itertools import product

import pandas as pd

import milsed
from milsed.drawing.plots import plot_sweep, save_figure
from milsed.studies import open_study, run_script, study_parser, write_table

FACTORS = ["block_size", "gru_layers", "pooling", "augmentation"]
BOTH = milsed.load_recipe("crnn-d").copies
AUGMENTATIONS = {
    "none": {"pitch": (), "drc": ()},
    "pitch": {"pitch": BOTH.pitch, "drc": ()},
    "drc": {"pitch": (), "drc": BOTH.drc},
    "both": {"pitch": BOTH.pitch, "drc": BOTH.drc},
}


def recipe(
    block_size: int, gru_layers: int, pooling: str, augmentation: str, seed: int
) -> milsed.Recipe:
    settings = {
        "name": f"k{block_size}-gru{gru_layers}-{pooling}-{augmentation}",
        "encoder": {"block_size": block_size, "gru_layers": gru_layers},
        "pooling": pooling,
        "copies": AUGMENTATIONS[augmentation],
        "training.seed": seed,
    }
    return milsed.load_recipe("crnn-b", settings)


def main() -> int:
    parser = study_parser(__doc__)
    add = parser.add_argument
    add("--block-size", nargs="+", type=int, default=[2, 3, 5])
    add("--gru-layers", nargs="+", type=int, default=[1, 2, 3])
    add("--pooling", nargs="+", default=["max", "mean", "softmax"])
    add("--augmentation", nargs="+", choices=AUGMENTATIONS, default=list(AUGMENTATIONS))
    add("--seeds", nargs="+", type=int, default=[20170612])
    args = parser.parse_args()
    study = open_study(args)
    grid = list(product(*(getattr(args, factor) for factor in FACTORS), args.seeds))
    runs = study.try_runs(recipe(*point) for point in grid)
    rows = [
        dict(zip([*FACTORS, "seed"], point, strict=True)) | run.result["figures"]
        for point, run in zip(grid, runs, strict=True)
        if run
    ]
    if rows:
        write_table(study, "sweep", rows, [run for run in runs if run])
        save_figure(plot_sweep(pd.DataFrame(rows), FACTORS), study.folder / "sweep.png")
    return 1 if study.failures else 0


if __name__ == "__main__":
    run_script(main)
