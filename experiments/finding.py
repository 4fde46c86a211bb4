"""How well `find` does from one example: a box of each class, drawn at random from train.

SET has train/, and PART/ to search, with train_events.tsv and PART_events.tsv. A match is right
if it overlaps a true event of its class. A file is right if it holds the class at all.
"""

import time
from pathlib import Path

import pandas as pd

import milsed
from milsed.cli.parser import Parser
from milsed.studies import run_script

TOP_FILES, TOP_MATCHES = 5, 20


def precisions(matches: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """For one class. A list that is too short counts as wrong for what it lacks."""
    files = matches.filename.drop_duplicates().head(TOP_FILES)
    pairs = matches.head(TOP_MATCHES).merge(truth, on="filename", suffixes=("", "_true"))
    right = pairs[(pairs.onset < pairs.offset_true) & (pairs.offset > pairs.onset_true)]
    return {
        f"top {TOP_FILES} files": files.isin(truth.filename).sum() / TOP_FILES,
        "at best": min(1, truth.filename.nunique() / TOP_FILES),
        f"top {TOP_MATCHES} matches": right.match_rank.nunique() / TOP_MATCHES,
        "at most": min(1, len(truth) / TOP_MATCHES),
    }


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--part", default="test")
    parser.add_argument("--draws", type=int, default=3, help="of the examples")
    parser.add_argument("--model", metavar="MODEL_DIR")
    parser.add_argument("--backbone", metavar="FILE")
    args = parser.parse_args()
    boxes, truth = (
        milsed.read_labels(args.set / f"{part}_events.tsv").event_table()
        for part in ("train", args.part)
    )
    options = {"model": args.model, "backbone": args.backbone, "examples_audio": args.set / "train"}
    rows = []
    for draw in range(args.draws):
        examples = boxes.groupby("event_label").sample(1, random_state=draw)
        found = milsed.find(examples, args.set / args.part, **options).events
        for label in examples.event_label:
            its = found[found.event_label == label], truth[truth.event_label == label]
            rows.append({"draw": draw, **precisions(*its)})
    by_draw = pd.DataFrame(rows).groupby("draw").mean()
    by_draw.loc["mean"] = by_draw.mean()
    print(by_draw.round(3).to_string())
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    run_script(main)
