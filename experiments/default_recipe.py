"""The default recipe over several seeds, whole or with one ingredient taken out at a time."""

from dataclasses import replace

import pandas as pd

import milsed
from milsed.studies import open_study, run_script, study_parser, write_table

VARIANTS: dict[str, dict] = {
    "whole": {},
    "no-frame-labels": {"remix.label_epochs": []},
    "no-pasting": {"remix.pastes": 0},
    "no-recolouring": {"remix": {"band_shift": 0, "band_stretch": 0, "equaliser": 0}},
    "no-contrast": {"remix.contrast": 0},
    "no-muon": {"training": {"optimizer": "adam", "learning_rate": 4e-3, "weight_decay": 0.2}},
}
SHOWN = ["tag_f1", "segment_f1", "error_rate", "event_f1"]


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["whole"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--clips", type=int, help="train on only the first few")
    parser.add_argument("--timed", type=int, help="add this many dev clips, with their event times")
    args = parser.parse_args()
    study = open_study(args)
    clips = study.corpus.train.subset(range(len(study.corpus.train))[: args.clips])
    if args.timed:
        dev = study.corpus.parts["dev"].events
        clips = clips.with_events(f"{args.data}/dev", dev.named_as(list(dev.tags)[: args.timed]))
    study = study.on(replace(study.corpus, train=clips))

    rows, runs = [], []
    for variant in args.variants:
        settings = [VARIANTS[variant] | {"training.seed": seed} for seed in args.seeds]
        finished = study.runs(milsed.load_recipe("default", each) for each in settings)
        results = [run.result for run in finished]
        means = pd.DataFrame([result["figures"] for result in results])[SHOWN].mean()
        rows.append(
            {"variant": variant, **means}
            | {"segment_f1 by seed": " ".join(f"{r['figures']['segment_f1']:.3f}" for r in results)}
            | {
                "empty clips with events": ", ".join(
                    "{} of {}".format(*r["false_on_empty"]) for r in results
                )
            }
            | {"steps": results[0]["steps"], "seconds": round(max(r["seconds"] for r in results))}
        )
        runs += finished
    name = f"default-{study.part}-{len(clips)}-clips-{len(args.variants)}-variants"
    write_table(study, name, rows, runs, f"Seeds {args.seeds}.")


if __name__ == "__main__":
    run_script(main)
