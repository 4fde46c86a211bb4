"""The default recipe's accuracy on ESC-10 as it is, over its official folds."""

from pathlib import Path

import numpy as np

import milsed
from milsed.cli.parser import Parser
from milsed.studies import run_script


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("esc10", help="one folder per class; a file's name starts with its fold")
    parser.add_argument("-o", "--output", type=Path, default="runs", metavar="DIR")
    parser.add_argument("--folds", default="12345", help="use 1234 while developing")
    args = parser.parse_args()
    clips = milsed.load_dataset(args.esc10)
    fold_of = np.array([Path(name).name[0] for name in clips.names])
    right = []
    for fold in args.folds:
        rest = clips.subset(np.flatnonzero(np.isin(fold_of, list(args.folds)) & (fold_of != fold)))
        held, folder = (
            clips.subset(np.flatnonzero(fold_of == fold)),
            args.output / f"esc10-{args.folds}-{fold}",
        )
        model = milsed.load(folder) if folder.exists() else milsed.train(rest, output=folder)
        chosen = [scores.pooled.argmax() for scores in model.scores(held.sources).values()]
        right.append(held.tags[np.arange(len(held)), chosen].mean())
        print(f"fold {fold}: {right[-1]:.1%}", flush=True)
    print(f"accuracy: {np.mean(right):.1%}")


if __name__ == "__main__":
    run_script(main)
