"""What the papers claim, and whether a set of results bears it out.

A claim is about the difference between two systems. Both are scored on the same resampled
clips, so that the interval is that of the difference.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from milsed.metrics.counts import Counts
from milsed.studies import crnn_paper, embeddings_paper
from milsed.studies.study import Run, Scored, Study
from milsed.studies.tables import write_table

DRAWS = 1000
TAG_F1, PRECISION = "tagging.f1", "tagging.precision"
SEGMENT_F1, ERROR_RATE = "segment.f1", "segment.error_rate"
FIGURES = {
    TAG_F1: "tag F1",
    PRECISION: "tag precision",
    SEGMENT_F1: "segment F1",
    ERROR_RATE: "error rate",
}
Results = Mapping[str, Sequence[Mapping[str, Counts]]]  # by system, seed and level


class Claim(NamedTuple):
    """That `system` does better than `rival`, which is a system or a fixed figure.

    With a `margin`, only that it does no worse by that much.
    """

    text: str
    figure: str
    system: str
    rival: str | float
    margin: float = 0.0


def _on(figures: Sequence[str], text: str, system: str, rival: str) -> list[Claim]:
    return [Claim(text, figure, system, rival) for figure in figures]


MAIN = (TAG_F1, SEGMENT_F1, ERROR_RATE)
BASELINE, DNN = "Official baseline", "MIL-DNN, embeddings"
CLAIMS = {
    "CRNN": [
        Claim("Model B's error rate is under 0.9", ERROR_RATE, "System 1", 0.9),
        *_on(MAIN, "Soft-max pooling beats the mean", "System 1", "System 2"),
        *_on(MAIN, "Soft-max pooling beats the maximum", "System 1", "B, max pooling"),
        *_on([PRECISION, *MAIN[1:]], "The ensemble beats model B", "System 3", "System 1"),
        Claim("Tags from strong beat tags from the model", TAG_F1, "System 3", "System 4"),
        Claim("Tags from the model are more precise", PRECISION, "System 4", "System 3"),
        *(Claim("CBHG layers add under 0.02", f, "System 1", "B, CBHG", 0.02) for f in MAIN[:2]),
    ],
    "Embeddings": [
        Claim("MIL-CNN beats the baseline", TAG_F1, "MIL-CNN", BASELINE),
        Claim("MIL-DNN beats the baseline", TAG_F1, DNN, BASELINE),
        Claim("MIL-DNN beats MIL-CNN", TAG_F1, DNN, "MIL-CNN"),
        Claim("MIL-DNN beats the CNN that makes its embeddings", TAG_F1, DNN, "Embedding CNN"),
        Claim("Embeddings beat MFCCs in MIL-DNN", TAG_F1, DNN, "MIL-DNN, MFCCs"),
        Claim("Embeddings beat MFCCs in MIL-RNN", TAG_F1, "MIL-RNN, embeddings", "MIL-RNN, MFCCs"),
        Claim("Late fusion beats MIL-DNN", TAG_F1, "Ensemble", DNN),
        Claim("Class weights help with imbalance", TAG_F1, "Cure: weights", "Cure: none"),
        Claim("Resampling helps with imbalance", TAG_F1, "Cure: resample", "Cure: none"),
    ],
    "Neither": _on(MAIN, "milsed's default beats the CRNN ensemble", "Default", "System 3"),
}
PUBLISHED = {
    f"System {number}": dict(zip((crnn_paper.WEAK | crnn_paper.STRONG).values(), row, strict=True))
    for number, row in crnn_paper.PUBLISHED.items()
} | {
    name: dict(zip(embeddings_paper.COLUMNS.values(), row, strict=True))
    for name, row in embeddings_paper.PUBLISHED.items()
}


def judge(claim: Claim, results: Results) -> dict[str, str]:
    """A row of the table. It is undecided where the 95% interval lies on both sides."""
    ours = _resampled(results[claim.system], claim.figure)
    published = [PUBLISHED.get(claim.system, {}).get(claim.figure)]
    if isinstance(claim.rival, str):
        theirs = _resampled(results[claim.rival], claim.figure)
        published.append(PUBLISHED.get(claim.rival, {}).get(claim.figure))
    else:
        theirs = np.full(len(ours), claim.rival)
    difference = ours - theirs
    low, high = np.nanpercentile(difference[1:], [2.5, 97.5])
    least_gain, most_gain = (-high, -low) if claim.figure == ERROR_RATE else (low, high)
    verdict = "not held" if most_gain < -claim.margin else "undecided"
    return {
        "Claim": claim.text,
        "Figure": FIGURES[claim.figure],
        "Published": "" if None in published else " against ".join(f"{p:.3f}" for p in published),
        "Ours": f"{ours[0]:.3f} against {theirs[0]:.3f}",
        "Difference": f"{difference[0]:+.3f} [{low:+.3f}, {high:+.3f}]",
        "Verdict": "held" if least_gain > -claim.margin else verdict,
    }


def _resampled(seeds: Sequence[Mapping[str, Counts]], key: str) -> np.ndarray:
    """The seeds' mean figure on all clips, and then on each of the same samples of them."""
    level, figure = key.split(".")
    clips = len(seeds[0][level].by_file)
    samples = [np.arange(clips), *np.random.default_rng(0).integers(clips, size=(DRAWS, clips))]
    figures = [[counts[level].micro(sample)[figure] for sample in samples] for counts in seeds]
    return np.asarray(np.array(figures, float).mean(axis=0))


def write_claims(
    study: Study, name: str, scored: Mapping[str, Sequence[Scored]], runs: Sequence[Run]
) -> None:
    """Judge those claims of which both systems are among the `scored`."""
    results = {system: [each.counts for each in seeds] for system, seeds in scored.items()}
    rows = [
        {"Paper": paper} | judge(claim, results)
        for paper, claims in CLAIMS.items()
        for claim in claims
        if claim.system in results and (isinstance(claim.rival, float) or claim.rival in results)
    ]
    note = (
        "Published figures are on DCASE. Brackets hold 95% paired bootstrap intervals over clips. "
        "They leave out the spread between seeds, and are too narrow where clips share recordings."
    )
    if improving := sorted({run.result["recipe"]["name"] for run in runs if run.was_improving}):
        note += f" Validation had not levelled off for {', '.join(improving)}."
    write_table(study, name, rows, runs, note, budget="as in each system's own table")
