"""The experiments of the CRNN paper (Salamon, McFee, Li and Bello, DCASE 2017)."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from milsed.drawing.plots import plot_sweep, save_figure
from milsed.models.combining import ensemble
from milsed.recipes import Recipe, load_recipe
from milsed.recipes.schema import TagRule
from milsed.studies.study import Scored, Study
from milsed.studies.subsets import search_subsets
from milsed.studies.tables import with_intervals, write_curves, write_submission, write_table

SEED = load_recipe("crnn-b").training.seed
CANDIDATES: dict[str, tuple[str, dict]] = {
    "A": ("crnn-a", {}),
    "B": ("crnn-b", {}),
    "C": ("crnn-c", {}),
    "D": ("crnn-d", {}),
    "E": ("crnn-b", {"name": "crnn-e", "encoder.gru_layers": 2}),
    "F": ("crnn-d", {"name": "crnn-f", "encoder.block_size": 2}),
    "G": ("crnn-d", {"name": "crnn-g", "encoder.block_size": 5}),
}
VARIANTS: dict[str, dict] = {  # of model B; the paper speaks of them, but gives no figures
    "B, max pooling": {"name": "crnn-b-max", "pooling": "max"},
    "B, CBHG": {"name": "crnn-b-cbhg", "encoder.cbhg": True},
}
PUBLISHED_PARAMETERS = {"A": "858K", "B": "1.45M", "C": "1.45M", "D": "1.65M"}
SYSTEMS: dict[int, tuple[str, TagRule]] = {
    1: ("B", "strong"),
    2: ("C", "strong"),
    3: ("ABD", "strong"),
    4: ("ABD", "model"),
}
WEAK = {"(W) F1": "tagging.f1", "(W) P": "tagging.precision", "(W) R": "tagging.recall"}
STRONG = {"(S) F1": "segment.f1", "(S) P": "segment.precision", "(S) R": "segment.recall"}
STRONG |= {"ER": "segment.error_rate"}
PUBLISHED = {
    1: (0.459, 0.447, 0.470, 0.404, 0.423, 0.387, 0.843),
    2: (0.440, 0.399, 0.490, 0.393, 0.405, 0.383, 0.861),
    3: (0.455, 0.537, 0.394, 0.410, 0.533, 0.334, 0.761),
    4: (0.380, 0.630, 0.272, 0.410, 0.533, 0.334, 0.761),
}
BOTH = load_recipe("crnn-d").copies
AUGMENTATIONS = {
    "none": {"pitch": (), "drc": ()},
    "pitch": {"pitch": BOTH.pitch, "drc": ()},
    "drc": {"pitch": (), "drc": BOTH.drc},
    "both": {"pitch": BOTH.pitch, "drc": BOTH.drc},
}


class SweepPoint(NamedTuple):
    """By default, model B."""

    block_size: int = 2
    gru_layers: int = 3
    pooling: str = "softmax"
    augmentation: str = "pitch"
    seed: int = SEED

    @property
    def recipe(self) -> Recipe:
        settings = {
            "name": "k{}-gru{}-{}-{}".format(*self),
            "encoder": {"block_size": self.block_size, "gru_layers": self.gru_layers},
            "pooling": self.pooling,
            "copies": AUGMENTATIONS[self.augmentation],
            "training.seed": self.seed,
        }
        return load_recipe("crnn-b", settings)


FACTORS = SweepPoint._fields[:-1]


def candidates(names: str = "".join(CANDIDATES), seed: int = SEED) -> list[Recipe]:
    chosen = (CANDIDATES[name] for name in names)
    return [load_recipe(preset, changes | {"training.seed": seed}) for preset, changes in chosen]


def table3_recipes(seed: int = SEED) -> list[Recipe]:
    return candidates("".join(PUBLISHED_PARAMETERS), seed)


def variants() -> dict[str, Recipe]:
    return {name: load_recipe("crnn-b", changes) for name, changes in VARIANTS.items()}


def write_table3(study: Study, seed: int = SEED) -> dict[str, list[Scored]]:
    """Tables 1 to 3, and the submission files. Returns how each system did."""
    runs = study.runs(table3_recipes(seed))
    models = {name: run.model for name, run in zip(PUBLISHED_PARAMETERS, runs, strict=True)}
    table1 = [
        {
            "Model": name,
            "Block size": run.result["recipe"]["encoder"]["block_size"],
            "GRU layers": run.result["recipe"]["encoder"]["gru_layers"],
            "Parameters": run.result["parameters"],
            "Published": published,
            "Pooling": run.result["recipe"]["pooling"],
            "Augmentation": " + ".join(
                k for k in ("drc", "pitch") if run.result["recipe"]["copies"][k]
            ),
        }
        for (name, published), run in zip(PUBLISHED_PARAMETERS.items(), runs, strict=True)
    ]
    write_table(study, "crnn-table1", table1, runs)
    write_curves(study, "crnn-curves", dict(zip(PUBLISHED_PARAMETERS, runs, strict=True)))
    table2 = [
        {"System": n, "Models": ", ".join(m), "Tags from": r} for n, (m, r) in SYSTEMS.items()
    ]
    write_table(study, "crnn-table2", table2, runs)

    table3: list[dict] = []
    results = {}
    for number, (names, rule) in SYSTEMS.items():
        members, folder = [models[name] for name in names], study.folder / f"system{number}"
        system = ensemble(members, folder, tags=rule, overwrite=True) if names[1:] else members[0]
        scored = {
            part: study.score(system, part)
            for part in {study.part, "evaluation"} & {*study.corpus.parts}
        }
        for part, result in scored.items():
            write_submission(
                study.folder / "submission" / part / f"system{number}", result.detections.results
            )
        here = scored[study.part]
        figures = with_intervals(here.tags, WEAK) | with_intervals(here.events, STRONG)
        published = dict(zip(WEAK | STRONG, PUBLISHED[number], strict=True))
        table3 += [
            {"System": number, "Source": f"this run, on {study.corpus.name}"} | figures,
            {"System": number, "Source": "published, on DCASE"} | published,
        ]
        results[f"System {number}"] = [here]
    write_table(study, "crnn-table3", table3, runs)
    return results


def write_search(study: Study) -> None:
    """Rank the candidates' 120 ensembles on validation clips, and score the best."""
    finished = study.runs(candidates())
    runs = dict(zip(CANDIDATES, finished, strict=True))
    subsets = search_subsets(study, runs)
    write_table(study, "ensemble-search", subsets, finished, "Ranked on validation clips alone.")

    best = subsets[0]
    members = [runs[name].model for name in best["members"].split("+")]
    chosen = ensemble(members, study.folder / "best-ensemble", tags=best["tags"], overwrite=True)
    scored = study.score(chosen)
    figures = {"tag_f1": scored.tags["tagging.f1"], "segment_f1": scored.events["segment.f1"]}
    figures["error_rate"] = scored.events["segment.error_rate"]
    write_table(study, "ensemble-chosen", [best | figures], finished)


def write_sweep(study: Study, points: Sequence[SweepPoint]) -> None:
    """A run that fails is left out."""
    runs = study.try_runs(point.recipe for point in points)
    rows = [
        point._asdict() | run.result["figures"]
        for point, run in zip(points, runs, strict=True)
        if run
    ]
    if rows:
        write_table(study, "sweep", rows, [run for run in runs if run])
        save_figure(plot_sweep(pd.DataFrame(rows), FACTORS), study.folder / "sweep.png")
