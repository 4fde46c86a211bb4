"""Train the seven candidate CRNNs, and choose among their 120 ensembles on validation clips."""

from milsed.studies import forecast, open_study, paper_parser, run_script
from milsed.studies.crnn_paper import candidates, write_search


def main() -> None:
    args = paper_parser(__doc__).parse_args()
    study = open_study(args)
    forecast(args, [(study, candidates())])
    write_search(study)


if __name__ == "__main__":
    run_script(main)
