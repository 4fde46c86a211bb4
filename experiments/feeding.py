"""Whether the default recipe would keep a GPU busy, tried under JAX on whatever device it has.

It counts the shapes of a run's batches, times the sampler, and trains a short run twice, fed by
this process and by two others.
"""

import os
import tempfile
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import milsed
from milsed.cli.parser import Parser
from milsed.core.processes import Processes
from milsed.studies import run_script
from milsed.training.feeding import epoch_batches
from milsed.training.preparation import prepare

WARM_UP = 40  # batches
COMPILED = "/jax/core/compile/backend_compile_duration"
WHOLE_NETWORK_SECONDS = 0.2  # single operations compile in less


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("labels")
    parser.add_argument("--steps", type=int, default=8, help="per epoch of the short runs")
    args = parser.parse_args()
    os.environ["KERAS_BACKEND"] = "jax"
    import jax

    clips = milsed.load_dataset(args.audio, args.labels)
    examples = prepare(clips, milsed.load_recipe("default")).training
    settings = examples.recipe.training
    count = 3 * int(settings.steps)  # until the first labels, after which every bag is one window
    for feeders in (nullcontext(), Processes(2)):
        with feeders as processes:
            batches = epoch_batches(examples, 0, None, processes)
            list(islice(batches, WARM_UP))
            began = time.perf_counter()
            shapes = {tuple(v.shape for v in batch.values()) for batch in islice(batches, count)}
            rate = count * settings.batch / (time.perf_counter() - began)
        who = "two processes" if processes else "this process"
        print(f"{who}: {count:,} batches of {len(shapes)} shapes, {rate:,.0f} windows a second")

    took: list[float] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: took.append(seconds) if event == COMPILED else None
    )
    networks = set()
    for feeders in (nullcontext(), Processes(2)):
        took.clear()
        with (
            tempfile.TemporaryDirectory() as folder,
            patch("milsed.training.loop.feeders", return_value=feeders),
        ):
            short = {"training.steps": args.steps}
            model = milsed.train(clips, output=Path(folder) / "model", settings=short)
            networks.add(model.manifest.checksums["network.onnx"])
        long = [seconds for seconds in took if seconds > WHOLE_NETWORK_SECONDS]
        print(f"a short run: {len(long)} compilations, {sum(long):.0f} s")
    print("the two models are", "the same" if len(networks) == 1 else "different")


if __name__ == "__main__":
    run_script(main)
