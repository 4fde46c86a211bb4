"""One ONNX file from waveform to frame scores, for programs that do without milsed.

The features are written again here as ONNX operators, from the same filters and windows.
The tests hold the two forms together for every preset.
"""

import json
from pathlib import Path

import numpy as np
import onnx

from milsed.core.errors import MilsedError
from milsed.core.outputs import claimed
from milsed.core.runtime import NETWORK_FILE
from milsed.core.storage import PathLike, atomic_file
from milsed.features import EMBEDDER_FOLDER
from milsed.features.crnn_mel import CrnnMel
from milsed.features.extractor import FLOOR_DB
from milsed.features.framing import Framing
from milsed.features.spectral import DELTA_FRAMES, LEAST_POWER, Analysis, Spectral, analysis
from milsed.models import Detector, Model, load, load_model
from milsed.models.ensemble import LEAST_SCORE, Ensemble
from milsed.models.folder import SMALL_FOLDER
from milsed.models.two_stage import TwoStage
from milsed.networks.onnx_graph import Graph
from milsed.recipes import schema

NO_BACKBONES = "a model that runs a backbone can't be exported as one file"
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def export(model: Detector | PathLike, output: PathLike, *, overwrite: bool = False) -> None:
    """Write a model or an ensemble from ``waveform`` (samples) to ``scores`` (frames, classes).

    Its metadata holds, as JSON: ``classes``, ``sample_rate``, ``frame_seconds``,
    ``thresholds``, ``decision``, a calibrated model's ``probabilities``, and ``max_seconds``,
    which is null if any length will do.
    """
    model = model if isinstance(model, Detector) else load(model)
    with claimed(output, model.files(), overwrite=overwrite), atomic_file(output, "wb") as file:
        file.write(_exported(model).SerializeToString())


def _exported(model: Detector) -> onnx.ModelProto:
    framings = _framings(model)
    rate, *others = sorted({framing.extractor.rate for framing in framings})
    if others:
        raise MilsedError(
            f"one file takes one sample rate, but the members work at {rate} and {others[0]} Hz; "
            "export each of them"
        )
    graph = Graph()
    graph.name(_scores(graph, model), "scores")
    exported = graph.model({"waveform": ["samples"]}, {"scores": ["frames", len(model.classes)]})
    metadata = {
        "classes": model.classes,
        "sample_rate": rate,
        "frame_seconds": model.resolution,
        "max_seconds": min((f.window for f in framings if not f.is_local), default=None),
        "thresholds": model.thresholds.tolist(),
        "decision": model.decision.model_dump(),
        "probabilities": model.manifest.probabilities,
    }
    onnx.helper.set_model_props(exported, {key: json.dumps(v) for key, v in metadata.items()})
    return exported


def _framings(model: Detector) -> list[Framing]:
    if isinstance(model, Ensemble):
        return [framing for member in model.members for framing in _framings(member)]
    assert isinstance(model, Model)
    if isinstance(model, TwoStage):
        raise MilsedError(f"{NO_BACKBONES}; {model.folder / SMALL_FOLDER} can")
    return [model.framing]


def _scores(graph: Graph, model: Detector) -> str:
    if isinstance(model, Ensemble):
        return _combined(graph, model)
    assert isinstance(model, Model)
    centred = graph.add("Sub", "waveform", graph.add("ReduceMean", "waveform"))
    scores = _through_network(graph, model, centred, "scores")
    samples = round(model.resolution * model.framing.extractor.rate)
    return graph.add("Mul", scores, _sounding(graph, _length(graph, scores), samples))


def _combined(graph: Graph, model: Ensemble) -> str:
    """The members' scores at the centres of the finest one's frames, in their weighted mean."""
    add, each = graph.add, [_scores(graph, member) for member in model.members]
    finest = each[np.argmin([member.resolution for member in model.members])]
    steps = add("Cast", add("Squeeze", _length(graph, finest)), to=FLOAT)
    centres, terms = add("Mul", add("Range", 0.5, steps, 1.0), model.resolution), []
    for member, scores, weights in zip(model.members, each, model.weights, strict=True):
        frames = add("Cast", add("Div", centres, member.resolution), to=INT64)
        values = add("Gather", scores, add("Min", frames, add("Sub", _length(graph, scores), [1])))
        if model.rule == "vote":
            values = add("Cast", add("GreaterOrEqual", values, member.thresholds), to=FLOAT)
        else:
            values = add("Log", add("Max", values, LEAST_SCORE))
        terms.append(add("Mul", values, weights))
    return add("Identity" if model.rule == "vote" else "Exp", add("Sum", *terms))


def _through_network(graph: Graph, model: Model, waveform: str, output: str) -> str:
    """The network's `output` at the frames that hold audio."""
    add, framing = graph.add, model.framing
    frames = _features(graph, model, waveform)
    count = _length(graph, frames)
    if (fill := framing.encoder.fill) is not None:
        shortest = add("Max", count, [framing.encoder.shortest])
        filled = add("Min", shortest, add("Add", count, [fill]))
        length = add(
            "Mul", _ceil_divide(graph, filled, framing.encoder.granule), [framing.encoder.granule]
        )
        twice = add("Mul", count, [2])
        place = add("Mod", add("Range", np.int64(0), add("Squeeze", length), np.int64(1)), twice)
        frames = add("Gather", frames, add("Min", place, add("Sub", add("Sub", twice, [1]), place)))
    else:
        # Audio beyond the window makes this shape negative, and the run fail rather than drop it.
        length = add("Identity", [framing.frames])
        shape = add("Concat", add("Sub", length, count), [framing.extractor.width], axis=0)
        padding = add("Add", add("ConstantOfShape", shape), framing.extractor.silence)
        frames = add("Concat", frames, padding, axis=0)
    mask = add("ConstantOfShape", add("Concat", [1], add("Div", length, [framing.stride]), axis=0))
    network = onnx.load_from_string(Path(model.folder, NETWORK_FILE).read_bytes())
    values = graph.include(
        network, {"features": add("Unsqueeze", frames, [0]), "mask": mask}, output
    )
    return add(
        "Slice", add("Squeeze", values, [0]), [0], _ceil_divide(graph, count, framing.stride)
    )


def _features(graph: Graph, model: Model, waveform: str) -> str:
    settings, extractor = model.recipe.features, model.framing.extractor
    if isinstance(extractor, Spectral):
        return _spectral(graph, extractor, waveform)
    if isinstance(extractor, CrnnMel):
        return _crnn_mel(graph, extractor, waveform)
    if isinstance(settings, schema.TrainedEmbedding):
        return _through_network(
            graph, load_model(model.folder / EMBEDDER_FOLDER), waveform, "embedding"
        )
    raise MilsedError(NO_BACKBONES)


def _spectral(graph: Graph, extractor: Spectral, waveform: str) -> str:
    add, settings = graph.add, extractor.settings
    before = (settings.n_fft - settings.hop) // 2
    spare = add("Mod", add("Neg", _length(graph, waveform)), [settings.hop])
    after = add("Add", spare, [settings.n_fft - settings.hop - before])
    padded = add("Pad", waveform, add("Concat", [before], after, axis=0), mode="reflect")
    frames = _mel_levels(graph, padded, analysis(settings, settings.rate))
    if settings.mutes:
        varies = add("Reshape", _sounding(graph, _length(graph, frames), settings.hop), [1, 1, -1])
        heard = add("Reshape", add("MaxPool", varies, kernel_shape=[3], pads=[1, 1]), [-1, 1])
        frames = add("Where", add("Greater", heard, 0.0), frames, extractor.silence)
    if settings.relative:
        frames = _below_maximum(graph, frames)
    if extractor.cosines is not None:
        frames = add("MatMul", frames, extractor.cosines)
    if not extractor.delta_kernels:
        return frames
    edged = add("Pad", frames, [DELTA_FRAMES // 2, 0] * 2, mode="edge")
    image = add("Unsqueeze", edged, [0, 1])
    deltas = [add("Conv", image, k.reshape(1, 1, -1, 1)) for k in extractor.delta_kernels]
    return add("Concat", frames, *(add("Squeeze", delta, [0, 1]) for delta in deltas), axis=1)


def _crnn_mel(graph: Graph, extractor: CrnnMel, waveform: str) -> str:
    padded = graph.add("Pad", waveform, [extractor.settings.n_fft // 2] * 2)
    levels = _mel_levels(graph, padded, extractor.analysis)
    count = graph.add("Div", _length(graph, waveform), [extractor.settings.hop])
    return _below_maximum(graph, graph.add("Slice", levels, [0], count))


def _mel_levels(graph: Graph, padded: str, how: Analysis) -> str:
    add = graph.add
    spectrum = add("STFT", add("Reshape", padded, [1, -1, 1]), np.int64(how.hop), how.taper)
    if how.leak is not None:
        leak = np.pad(how.leak, (0, len(how.taper) // 2 + 1 - len(how.leak)))
        constants = add("Slice", spectrum, [0, 0], [1, 1], [2, 3])
        spectrum = add("Sub", spectrum, add("Mul", constants, leak.view("f4").reshape(-1, 2)))
    filters = np.pad(how.filters, ((0, len(how.taper) // 2 + 1 - len(how.filters)), (0, 0)))
    by_bin = add("ReduceSumSquare", spectrum, [0, 3], keepdims=0)
    summed = add("MatMul", add("Sqrt", by_bin) if how.sums_magnitudes else by_bin, filters)
    power = add("Mul", summed, summed) if how.sums_magnitudes else summed
    return add("Mul", add("Log", add("Max", power, LEAST_POWER)), 10 / np.log(10))


def _below_maximum(graph: Graph, levels: str) -> str:
    top = graph.add("Max", graph.add("ReduceMax", levels), 10 * np.log10(LEAST_POWER) - FLOOR_DB)
    return graph.add("Max", graph.add("Sub", levels, top), FLOOR_DB)


def _sounding(graph: Graph, steps: str, samples: int) -> str:
    """(steps, 1): 0 for a frame of digital silence, and else 1."""
    add = graph.add
    spare = add("Sub", add("Mul", steps, [samples]), _length(graph, "waveform"))
    whole = add("Pad", "waveform", add("Concat", [0], spare, axis=0), mode="edge")
    frames = add("Reshape", whole, [-1, samples])
    varies = add("Greater", add("ReduceMax", frames, [1]), add("ReduceMin", frames, [1]))
    return add("Cast", varies, to=FLOAT)


def _length(graph: Graph, value: str) -> str:
    return graph.add("Shape", value, end=1)


def _ceil_divide(graph: Graph, value: str, divisor: int) -> str:
    return graph.add("Div", graph.add("Add", value, [divisor - 1]), [divisor])
