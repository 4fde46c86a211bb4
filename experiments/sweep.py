"""The CRNN paper's sweep over block size, GRU layers, pooling and augmentation, or part of it."""

from itertools import product

from milsed.studies import forecast, open_study, paper_parser, run_script
from milsed.studies.crnn_paper import AUGMENTATIONS, FACTORS, SEED, SweepPoint, write_sweep


def main() -> int:
    parser = paper_parser(__doc__)
    add = parser.add_argument
    add("--block-size", nargs="+", type=int, default=[2, 3, 5])
    add("--gru-layers", nargs="+", type=int, default=[1, 2, 3])
    add("--pooling", nargs="+", default=["max", "mean", "softmax"])
    add("--augmentation", nargs="+", choices=AUGMENTATIONS, default=list(AUGMENTATIONS))
    add("--seeds", nargs="+", type=int, default=[SEED])
    args = parser.parse_args()
    study = open_study(args)
    grid = product(*(getattr(args, factor) for factor in FACTORS), args.seeds)
    points = [SweepPoint(*values) for values in grid]
    forecast(args, [(study, [point.recipe for point in points])])
    write_sweep(study, points)
    return 1 if study.failures else 0


if __name__ == "__main__":
    run_script(main)
