"""Tables 1 to 3 of the CRNN paper (Salamon, McFee, Li and Bello, DCASE 2017)."""

from milsed.studies import forecast, open_study, paper_parser, run_script
from milsed.studies.claims import write_claims
from milsed.studies.crnn_paper import SEED, table3_recipes, write_table3


def main() -> None:
    parser = paper_parser(__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    args = parser.parse_args()
    study = open_study(args)
    recipes = table3_recipes(args.seed)
    forecast(args, [(study, recipes)])
    write_claims(study, "crnn-claims", write_table3(study, args.seed), study.runs(recipes))


if __name__ == "__main__":
    run_script(main)
