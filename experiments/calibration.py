"""Calibrate on dev and score on test, from all the boxes or from simulated verdicts.

FIELD is as for field.py, and MODELS is the folder that it wrote. A simulated reviewer calls a
detection right if it pairs with a true event, and reviews evenly across the range of scores.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss

import milsed
from milsed.cli.parser import Parser
from milsed.labels import Labels
from milsed.metrics.overlap import overlap_pairs
from milsed.studies import run_script

BINS = 10


def judged(found: milsed.Detections, truth: Labels) -> pd.DataFrame:
    """The events, with whether each pairs with a true one."""
    correct = []
    for result in found.results:
        paired = overlap_pairs((truth.events or {})[result.name], result.events)
        correct += [event in paired for event in result.events]
    return found.events.assign(correct=correct)


def reviewed(events: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    crowd = events.groupby(pd.cut(events["confidence"], BINS))["confidence"].transform("size")
    odds = (1 / crowd) / (1 / crowd).sum()
    rng = np.random.default_rng(seed)
    return events.iloc[rng.choice(len(events), min(count, len(events)), replace=False, p=odds)]


def calibration_error(events: pd.DataFrame) -> float:
    """The mean gap between confidence and the share that is right, in bins of equal width."""
    gaps = (events["confidence"] - events["correct"]).groupby(events["confidence"] * BINS // 1)
    return float(gaps.sum().abs().sum() / len(events))


def trial(
    model: milsed.Detector, labels: object, data: Path, part: str, precision: float
) -> dict[str, Any]:
    truth = milsed.read_labels(data / f"{part}_events.tsv")
    with tempfile.TemporaryDirectory() as folder:
        result = milsed.calibrate(model, labels, data / "dev", folder, precision=precision)
        found = result.model.detect(data / part)
    scored, events = milsed.evaluate(truth, found), judged(found, truth)
    counts = scored.counts["overlap"].by_class[np.isin(scored.classes, result.vouched)]
    right, true, made = counts.sum(axis=0)
    figures = {"vouched": len(result.vouched), "right": right, "true": true, "made": made}
    return figures | honesty(events)


def honesty(events: pd.DataFrame) -> dict[str, float]:
    brier = brier_score_loss(events["correct"], events["confidence"])
    return {"brier": brier, "calibration_error": calibration_error(events)}


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("cases", nargs="+", metavar="SET-CASE")
    parser.add_argument("--precision", type=float, default=0.9)
    parser.add_argument("--verdicts", nargs="*", type=int, default=[100, 200])
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    args = parser.parse_args()
    for case in args.cases:
        data, rows = args.field / case.split("-")[0], []
        dev, held = (milsed.read_labels(data / f"{part}_events.tsv") for part in ("dev", args.part))
        for seed, folder in enumerate(sorted(args.models.glob(f"{case}-*[0-9]"))):
            model = milsed.load(folder)
            before = judged(model.detect(data / args.part), held)
            made = {"right": before["correct"].sum(), "made": len(before)}
            true = len(held.event_table())
            rows.append({"labels": "none", "true": true} | made | honesty(before))
            events = judged(model.detect(data / "dev"), dev)
            given = {f"{n} verdicts": reviewed(events, n, seed) for n in args.verdicts}
            for name, labels in ({"boxes": dev} | given).items():
                rows.append(
                    {"labels": name} | trial(model, labels, data, args.part, args.precision)
                )
        table = pd.DataFrame(rows).eval("precision = right / made")
        each = table.groupby("labels", sort=False)
        means = each[["vouched", "brier", "calibration_error"]].mean()
        sums = each[["right", "made", "true"]].sum()
        shares = {"precision": sums["right"] / sums["made"], "recall": sums["right"] / sums["true"]}
        table = means.assign(made=sums["made"], **shares, worst=each["precision"].min())
        print(f"{case}\n{table.to_string(float_format='%.3f', na_rep='')}", flush=True)


if __name__ == "__main__":
    run_script(main)
