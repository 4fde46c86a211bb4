"""Event lengths, events per clip and class imbalance of several data sets, side by side."""

from pathlib import Path

from milsed.cli.parser import Parser
from milsed.drawing.plots import save_figure
from milsed.studies import run_script
from milsed.studies.label_profiles import Profile, plot_profiles
from milsed.studies.tables import markdown_table


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="scenes, or DCASE's label files")
    parser.add_argument("-o", "--output", default="labels.png", help="the picture (labels.png)")
    args = parser.parse_args()
    profiles = {folder.absolute().name: Profile.of(folder) for folder in args.folders}
    columns = [profile.summary() for profile in profiles.values()]
    rows = [[figure, *(column[figure] for column in columns)] for figure in columns[0]]
    print(markdown_table([["", *profiles], *rows]))
    save_figure(plot_profiles(profiles), args.output)


if __name__ == "__main__":
    run_script(main)
