"""Every table of both papers, and a verdict on each of their claims.

The budgets are meant for the DCASE-like scenes. An option replaces its part of them.
"""

from milsed.recipes import load_recipe
from milsed.studies import Budget, forecast, open_study, paper_parser, run_script
from milsed.studies import crnn_paper as crnn
from milsed.studies import embeddings_paper as embeddings
from milsed.studies.claims import write_claims
from milsed.studies.tables import write_curves

# For the CRNN paper and for the embeddings paper.
NARROW = (
    Budget(epochs=20, steps=100, width=0.125, copied_clips=100),
    Budget(epochs=20, steps=100, width=0.125),
)
# Each passes over the clips more often than the CRNN paper's 150 epochs pass over DCASE's.
FULL_WIDTH = Budget(epochs=60, steps=128, copied_clips=600), Budget(epochs=30, steps=256)
# One factor at a time. All but the first are candidates for the ensemble, and so cost nothing more.
SWEEP = [
    *(crnn.SweepPoint(pooling=pooling) for pooling in ("max", "mean", "softmax")),
    *(crnn.SweepPoint(gru_layers=layers) for layers in (1, 2)),
    *(crnn.SweepPoint(block_size=size, augmentation="both") for size in (2, 3, 5)),
]
# On embeddings, each seed would need a CNN of its own.
IMBALANCE_RECIPE, IMBALANCE_SEEDS, RARE_CLASSES = "mil-dnn-mfcc", (0, 1, 2), 3


def main() -> None:
    parser = paper_parser(__doc__)
    parser.add_argument(
        "--full-width", action="store_true", help="for a GPU; otherwise the networks are narrow"
    )
    args = parser.parse_args()
    whole = open_study(args)
    crnns, mils = map(whole.within, FULL_WIDTH if args.full_width else NARROW)
    variants, default = crnn.variants(), load_recipe("default")
    cures = embeddings.imbalance_recipes(IMBALANCE_RECIPE, IMBALANCE_SEEDS)
    clips = whole.corpus.train
    rare = embeddings.rarest(clips, min(RARE_CLASSES, len(clips.classes) // 2))
    claimed = [
        (crnns, [*crnn.table3_recipes(), *variants.values()]),
        (mils, [*embeddings.table2_recipes(), *cures]),
        (whole, [default]),
    ]
    forecast(args, [(crnns, [*crnn.candidates(), *variants.values()]), *claimed[1:]])

    scored = crnn.write_table3(crnns) | embeddings.write_table2(mils)
    by_cure = embeddings.write_imbalance(mils, IMBALANCE_RECIPE, IMBALANCE_SEEDS, rare)
    others = {f"Cure: {cure}": runs for cure, runs in by_cure.items()}
    others |= {name: crnns.runs([recipe]) for name, recipe in variants.items()}
    others["Default"] = whole.runs([default])
    scored |= {name: [whole.score(run.model) for run in runs] for name, runs in others.items()}
    runs = [run for study, recipes in claimed for run in study.runs(recipes)]
    write_curves(whole, "default-curves", {"Default": others["Default"][0]})
    write_claims(whole, "claims", scored, runs)
    crnn.write_search(crnns)
    crnn.write_sweep(crnns, SWEEP)


if __name__ == "__main__":
    run_script(main)
