"""Tables 1 to 3 of the CRNN paper (Salamon, McFee, Li and Bello, DCASE 2017)."""

import milsed
from milsed.recipes.schema import TagRule
from milsed.studies import open_study, run_script, study_parser, write_table
from milsed.studies.tables import with_intervals, write_submission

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


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--seed", type=int, default=20170612)
    args = parser.parse_args()
    study = open_study(args)
    recipes = [milsed.load_recipe(f"crnn-{name}", {"training.seed": args.seed}) for name in "abcd"]
    runs = study.runs(recipes)
    models = {name: run.model for name, run in zip("ABCD", runs, strict=True)}

    table1 = [
        {
            "Model": name,
            "Block size": run.result["recipe"]["encoder"]["block_size"],
            "GRU layers": run.result["recipe"]["encoder"]["gru_layers"],
            "Parameters": run.result["parameters"],
            "Published": PUBLISHED_PARAMETERS[name],
            "Pooling": run.result["recipe"]["pooling"],
            "Augmentation": " + ".join(
                k for k in ("drc", "pitch") if run.result["recipe"]["copies"][k]
            ),
        }
        for name, run in zip("ABCD", runs, strict=True)
    ]
    write_table(study, "crnn-table1", table1, runs)
    table2 = [
        {"System": n, "Models": ", ".join(m), "Tags from": r} for n, (m, r) in SYSTEMS.items()
    ]
    write_table(study, "crnn-table2", table2, runs)

    table3: list[dict] = []
    for number, (names, rule) in SYSTEMS.items():
        members, folder = [models[name] for name in names], study.folder / f"system{number}"
        system = (
            milsed.ensemble(members, folder, tags=rule, overwrite=True) if names[1:] else members[0]
        )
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
    write_table(study, "crnn-table3", table3, runs)


if __name__ == "__main__":
    run_script(main)
