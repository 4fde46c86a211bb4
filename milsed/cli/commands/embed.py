"""Write each recording's embeddings as NAME.npz."""

from argparse import Namespace

from milsed.cli.options import Add, status

SHARED = ["model", "--channel", "--overwrite"]


def arguments(add: Add) -> None:
    add("audio", nargs="+", metavar="AUDIO")
    add("-o", "--output", required=True, metavar="DIR")


def run(args: Namespace) -> int:
    from milsed.audio import name_audio
    from milsed.models import load_model
    from milsed.models.embedding_files import embed_to_files

    model, paths = load_model(args.model), name_audio(args.audio)
    options = {"channel": model.channel(args.channel), "overwrite": args.overwrite}
    return status(len(embed_to_files(model, paths, args.output, **options)))
