"""What class weights and resampling do for the rarest classes."""

from dataclasses import replace

from milsed.studies import forecast, open_study, paper_parser, run_script
from milsed.studies.embeddings_paper import imbalance_recipes, rarest, thinned, write_imbalance


def main() -> None:
    parser = paper_parser(__doc__)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--rare", type=int, default=3, help="how many classes")
    parser.add_argument("--kept", type=int, help="thin each rare class to this many clips")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    study = open_study(args)
    rare = rarest(study.corpus.train, args.rare)
    if args.kept:
        study = study.on(replace(study.corpus, train=thinned(study.corpus.train, rare, args.kept)))
    forecast(args, [(study, imbalance_recipes(args.recipe, args.seeds))])
    write_imbalance(study, args.recipe, args.seeds, rare)


if __name__ == "__main__":
    run_script(main)
