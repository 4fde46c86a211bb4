"""Tables of results, and the challenge's submission files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from milsed.core.storage import atomic_file, write_json
from milsed.drawing.plots import plot_curves, save_figure
from milsed.labels.names import AUDIOSET_STEM, split_name
from milsed.labels.writing import FileResult
from milsed.metrics.evaluation import Evaluation
from milsed.studies.study import Run, Study

BOUNDS = (" low", " high")
CURVE_COLUMNS = ["system", "step", "loss", "validation_loss", "validation_f1"]
LATEX_SPECIAL = re.compile(r"[&%$#_{}]")


def with_intervals(scored: Evaluation, keys: Mapping[str, str]) -> dict[str, float]:
    """For each heading in `keys`, its figure and the two bounds of its bootstrap interval."""
    row: dict[str, float] = {}
    for heading, key in keys.items():
        low, high = scored.interval(key)
        row |= {heading: scored[key], heading + BOUNDS[0]: low, heading + BOUNDS[1]: high}
    return row


def write_table(
    study: Study,
    name: str,
    rows: Sequence[Mapping[str, Any]],
    runs: Sequence[Run],
    note: str = "",
    budget: str = "",
) -> None:
    """Print a table. Write it as ``NAME.md``, ``.csv`` and ``.tex``, and its runs as ``.json``."""
    table, path = pd.DataFrame(rows), study.folder / name
    caption = f"{name}: {study.corpus.name}, {study.part} set. Budget: {budget or study.budget}."
    caption = f"{caption} {note}".strip()
    if any(column.endswith(BOUNDS) for column in table):
        caption += (
            " Brackets hold 95% bootstrap intervals over clips, which are too narrow where "
            "clips share source recordings."
        )
    headings = [column for column in table if not column.endswith(BOUNDS)]
    cells = [headings, *([_cell(row, heading) for heading in headings] for row in rows)]
    markdown = f"{caption}\n\n{markdown_table(cells)}\n"
    texts = {
        ".md": markdown,
        ".csv": table.to_csv(index=False, float_format="%.4f"),
        ".tex": _latex(cells, caption),
    }
    for suffix, text in texts.items():
        with atomic_file(path.with_suffix(suffix)) as file:
            file.write(text)
    write_json(
        path.with_suffix(".json"), {"caption": caption, "runs": [run.result for run in runs]}
    )
    print(markdown)


def write_curves(study: Study, name: str, runs: Mapping[str, Run]) -> None:
    """Write ``NAME.csv``, with a row for each run and epoch, and ``NAME.png``."""
    histories = {system: run.model.history for system, run in runs.items()}
    curves = pd.concat(
        history.assign(system=system, step=history["steps"].cumsum())[CURVE_COLUMNS]
        for system, history in histories.items()
    )
    with atomic_file(study.folder / f"{name}.csv") as file:
        curves.to_csv(file, index=False, float_format="%.4f", lineterminator="\n")
    save_figure(plot_curves(curves), study.folder / f"{name}.png")


def markdown_table(cells: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings."""
    head, *body = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([head, "|" + "---|" * len(cells[0]), *body])


def _cell(row: Mapping[str, Any], heading: str) -> str:
    value = row.get(heading)
    if not isinstance(value, float):
        return "" if value is None else str(value)
    bounds = [f"{row[heading + bound]:.2f}" for bound in BOUNDS if heading + bound in row]
    return f"{value:.3f}" + (f" [{', '.join(bounds)}]" if bounds else "")


def _latex(cells: list[list[str]], caption: str) -> str:
    def escaped(text: str) -> str:
        return LATEX_SPECIAL.sub(r"\\\g<0>", text)

    head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in cells)
    tabular = [rf"\begin{{tabular}}{{{'l' * len(cells[0])}}}", r"\hline", head, r"\hline", *body]
    closing = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([r"\begin{table}", rf"\caption{{{escaped(caption)}}}", *tabular, *closing])


def write_submission(stem: Path, results: Sequence[FileResult]) -> None:
    """``STEM_A.txt`` holds tags, and ``STEM_B.txt`` events: four tab-separated cells, no header.

    As in the weak ground truth, a tag's times are the clip's place in its video.
    """
    with atomic_file(f"{stem}_A.txt") as tags, atomic_file(f"{stem}_B.txt") as events:
        for result in results:
            place = AUDIOSET_STEM.fullmatch(split_name(result.name).stem)
            start, end = place.groups() if place else ("0.000", f"{result.seconds:.3f}")
            for cells in [[tag] for tag in result.tags] or [[]]:
                print(result.name, start, end, *cells, sep="\t", file=tags)
            for onset, offset, label, _ in result.events:
                print(result.name, f"{onset:.3f}", f"{offset:.3f}", label, sep="\t", file=events)
