"""One trained network."""

import html
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.audio import Waveform
from milsed.core.runtime import NETWORK_FILE, Runtime
from milsed.core.scores import Scores
from milsed.detection.windows import Windowing
from milsed.features import EMBEDDER_FOLDER, make_extractor
from milsed.features.framing import Framing
from milsed.features.spectral import varying
from milsed.models.detector import Audio, Detector, SharedFeatures
from milsed.models.folder import (
    HISTORY_FILE,
    VALIDATION_FILE,
    WEIGHTS_FILE,
    Manifest,
    intact,
    read_manifest,
)
from milsed.models.validation import Validation
from milsed.recipes import schema

if TYPE_CHECKING:
    import pandas as pd

    from milsed.drawing.plots import Picture

LOCAL_WINDOW = 4500  # feature frames; enough that the context costs little
FINE_WINDOW, FINE_SECONDS = 10_000, 90  # at a fine hop, more frames take little memory
CONTEXT_SHARE = 0.2  # of a fixed window, at each end

Inputs = dict[str, np.ndarray]
Outputs = tuple[np.ndarray, ...]


class Model(Detector):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        assert manifest.recipe is not None
        self.recipe = manifest.recipe
        for name in self.recipe.backbone.files:
            intact(folder, manifest, name)
        if isinstance(self.recipe.features, schema.TrainedEmbedding):
            intact(folder / EMBEDDER_FOLDER, read_manifest(folder / EMBEDDER_FOLDER), NETWORK_FILE)
        self.framing = Framing(self.recipe, make_extractor(self.recipe, folder))
        self.resolution, self.windowing = self.framing.resolution, _windowing(self.framing)
        self._features_name = f"{self.framing.extractor.identity} in {self.framing.window} s"
        self._runtime = Runtime(intact(folder, manifest, NETWORK_FILE))

    @property
    def history(self) -> pd.DataFrame:
        """One row per epoch."""
        import pandas as pd

        return pd.read_csv(intact(self.folder, self.manifest, HISTORY_FILE))

    @property
    def validation(self) -> Validation:
        return Validation.read(intact(self.folder, self.manifest, VALIDATION_FILE))

    def plot_history(self) -> Picture:
        from milsed.drawing.plots import plot_history

        return plot_history(self.history)

    def keras_network(self) -> Any:
        """The network with its trained weights, for research. This imports Keras."""
        from milsed.networks.build import build_network

        network = build_network(self.recipe, self.framing, len(self.classes))
        network.load_weights(intact(self.folder, self.manifest, WEIGHTS_FILE))
        return network

    def score_sharing(self, sounds: Sequence[Waveform], shared: SharedFeatures) -> list[Scores]:
        if self._features_name not in shared:
            shared[self._features_name] = [self.framing.extractor(*sound) for sound in sounds]
        inputs = [self.framing.network_input(frames) for frames in shared[self._features_name]]
        return list(map(self._scores, sounds, inputs, self._outputs(inputs), strict=True))

    def _outputs(self, inputs: list[Inputs]) -> list[Outputs]:
        """Only a local network takes several at once: a user's own may look across its batch."""
        alike, outputs = defaultdict(list), dict[int, Outputs]()
        for at, one in enumerate(inputs):
            alike[one["features"].shape if self.framing.is_local else at].append(at)
        for group in alike.values():
            batch = {name: np.concatenate([inputs[at][name] for at in group]) for name in inputs[0]}
            found = zip(*self._runtime.run(["scores", "tags"], batch), strict=True)
            outputs |= dict(zip(group, found, strict=True))
        return [outputs[at] for at in range(len(inputs))]

    def _scores(self, sound: Waveform, inputs: Inputs, outputs: Outputs) -> Scores:
        (waveform, rate), (values, pooled) = sound, outputs
        edges = self._edges(inputs, len(waveform) / rate)
        # A network knows only relative levels, so to it digital silence could be anything.
        sounding = varying(waveform, np.round(edges[:-1] * rate).astype(int))
        values = values[: len(sounding)] * sounding[:, None]
        return Scores(values, edges, np.minimum(pooled, values.max(axis=0)), self.classes)

    def embed(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> dict[str, Scores]:
        """Each recording's embeddings, as `values` (frames, size) with their `edges`.

        They are those that the model reads, if it reads any, or else its last hidden layer.
        """
        return self._joined(self.embed_batch, audio, rate, channel)

    def embed_batch(self, sounds: Sequence[Waveform]) -> list[Scores]:
        return [self.embed_waveform(*sound) for sound in sounds]

    def embed_waveform(self, waveform: np.ndarray, rate: int) -> Scores:
        inputs = self.framing.network_input(self.framing.extractor(waveform, rate))
        edges = self._edges(inputs, len(waveform) / rate)
        reads_embeddings = self.recipe.features.kind in ("embedding", "backbone")
        if reads_embeddings and self.framing.stride == 1:
            values = inputs["features"][0]
        else:
            values = self._runtime.run(["embedding"], inputs)[0][0]
        return Scores(values[: len(edges) - 1], edges, np.zeros(0), ())

    def _edges(self, inputs: Inputs, seconds: float) -> np.ndarray:
        steps = min(int(inputs["mask"].sum()), math.ceil(seconds / self.resolution - 0.01) or 1)
        return np.append(np.arange(steps) * self.resolution, seconds)

    def __repr__(self) -> str:
        return f"<Model {self.recipe.name}: {len(self.classes)} classes, in {self.folder}>"

    def _repr_html_(self) -> str:
        table = self.validation.table().to_html(float_format="%.2f", na_rep="")
        picture = f'<img src="{self.plot_history().data_url()}" alt="Training curves">'
        return f"<p>{html.escape(repr(self))}</p>{table}{picture}"


def _windowing(framing: Framing) -> Windowing:
    if (reaches := framing.encoder.reach) is not None:
        granule = framing.encoder.granule * framing.extractor.hop
        back, ahead = (math.ceil(reach / framing.encoder.granule) for reach in reaches)
        fine = min(FINE_WINDOW, FINE_SECONDS / framing.extractor.hop)
        granules = max(round(max(LOCAL_WINDOW, fine) / framing.encoder.granule), 6 * (back + ahead))
        return Windowing(granules * granule, back * granule, ahead * granule, granule, True)
    context = round(CONTEXT_SHARE * framing.steps) * framing.resolution
    return Windowing(framing.window, context, context, framing.resolution)
