"""Train the seven candidate CRNNs, and choose among their 120 ensembles on validation clips."""

import milsed
from milsed.studies import open_study, run_script, study_parser, write_table
from milsed.studies.subsets import search_subsets

CANDIDATES: dict[str, tuple[str, dict]] = {
    "A": ("crnn-a", {}),
    "B": ("crnn-b", {}),
    "C": ("crnn-c", {}),
    "D": ("crnn-d", {}),
    "E": ("crnn-b", {"name": "crnn-e", "encoder.gru_layers": 2}),
    "F": ("crnn-d", {"name": "crnn-f", "encoder.block_size": 2}),
    "G": ("crnn-d", {"name": "crnn-g", "encoder.block_size": 5}),
}


def main() -> None:
    study = open_study(study_parser(__doc__).parse_args())
    finished = study.runs(milsed.load_recipe(*candidate) for candidate in CANDIDATES.values())
    runs = dict(zip(CANDIDATES, finished, strict=True))
    subsets = search_subsets(study, runs)
    write_table(study, "ensemble-search", subsets, finished, "Ranked on validation clips alone.")

    best = subsets[0]
    members = [runs[name].model for name in best["members"].split("+")]
    chosen = milsed.ensemble(
        members, study.folder / "best-ensemble", tags=best["tags"], overwrite=True
    )
    scored = study.score(chosen)
    figures = {"tag_f1": scored.tags["tagging.f1"], "segment_f1": scored.events["segment.f1"]}
    figures["error_rate"] = scored.events["segment.error_rate"]
    write_table(study, "ensemble-chosen", [best | figures], finished)


if __name__ == "__main__":
    run_script(main)
