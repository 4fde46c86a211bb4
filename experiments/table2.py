"""Table 2 of the paper on multiple instance learning with embeddings (DCASE 2017)."""

from milsed.studies import forecast, open_study, paper_parser, run_script
from milsed.studies.claims import write_claims
from milsed.studies.embeddings_paper import table2_recipes, write_table2


def main() -> None:
    parser = paper_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--two-fold",
        action="store_true",
        help="also cross-validate the published single systems, which the estimate leaves out",
    )
    args = parser.parse_args()
    study = open_study(args)
    recipes = table2_recipes(args.seed)
    forecast(args, [(study, recipes)])
    scored = write_table2(study, args.seed, two_fold=args.two_fold)
    write_claims(study, "embeddings-claims", scored, study.runs(recipes))


if __name__ == "__main__":
    run_script(main)
