"""Tiny real backbones: ONNX and TFLite files that their runtimes run.

Each cuts a window into short frames, takes the log of their power at `SIZE` frequencies, and
averages that over time. So tones of different pitch get different embeddings.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

FRAME, SIZE = 64, 31
FLOOR = np.float32(1e-2)


def waves():
    """(FRAME, 2 * SIZE): the cosines, then the sines."""
    angles = 2 * np.pi * np.outer(np.arange(FRAME), np.arange(1, SIZE + 1)) / FRAME
    return (np.hanning(FRAME)[:, None] * np.hstack([np.cos(angles), np.sin(angles)])).astype("f4")


PAIRS = np.vstack([np.eye(SIZE, dtype="f4")] * 2)


def expected(windows, frames=1):
    """What these models give for (n, samples), by NumPy's own transform."""
    pieces = np.reshape(windows, (len(windows), frames, -1, FRAME))
    power = np.abs(np.fft.rfft(pieces * np.hanning(FRAME))[..., 1 : SIZE + 1]) ** 2
    return np.log(power + FLOOR).mean(axis=2)


def classifier(classes):
    return np.random.default_rng(0).standard_normal((SIZE, classes)).astype("f4")


def save_onnx(path, nodes, inputs, outputs, constants, *, metadata=None, external=False):
    """`inputs` and `outputs` map names to shapes, or are ONNX's own descriptions."""

    def described(ports):
        if not isinstance(ports, dict):
            return ports
        return [helper.make_tensor_value_info(name, 1, shape) for name, shape in ports.items()]

    tensors = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "tiny", described(inputs), described(outputs), tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights.data")
    return path


def onnx_backbone(
    path, *, rate=8000, shape=(1, 8000), frames=1, classes=0, outputs=None, external=False
):
    """A model that states `rate`, unless that is None. A window is a multiple of 64 * `frames`.

    It computes `embedding` and, with `classes`, `scores`. `outputs` says which it declares.
    """
    node = helper.make_node
    nodes = [
        node("Reshape", ["audio", "framing"], ["pieces"]),
        node("MatMul", ["pieces", "waves"], ["parts"]),
        node("Mul", ["parts", "parts"], ["squares"]),
        node("MatMul", ["squares", "pairs"], ["power"]),
        node("Add", ["power", "floor"], ["lifted"]),
        node("Log", ["lifted"], ["levels"]),
        node("ReduceMean", ["levels"], ["embedding"], axes=[1], keepdims=0),
    ]
    constants = {"framing": [frames, -1, FRAME], "waves": waves(), "pairs": PAIRS, "floor": FLOOR}
    if classes:
        nodes.append(node("MatMul", ["embedding", "classifier"], ["scores"]))
        constants["classifier"] = classifier(classes)
    shapes = {"embedding": (frames, SIZE), "scores": (frames, classes), "levels": None}
    declared = {name: shapes[name] for name in outputs or ["scores" if classes else "embedding"]}
    metadata = {"sample_rate": str(rate)} if rate else None
    options = {"metadata": metadata, "external": external}
    return save_onnx(path, nodes, {"audio": shape}, declared, constants, **options)


def tflite_backbone(path, *, samples=144000, classes=6522):
    """By default it has BirdNET's signature: 3 s at 48 kHz in, and only class scores out."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    model, graph, codes = schema.ModelT(), schema.SubGraphT(), schema.BuiltinOperator
    model.version, model.subgraphs, model.operatorCodes = 3, [graph], []
    model.buffers, graph.tensors, graph.operators = [schema.BufferT()], [], []

    def tensor(name, shape, values=None):
        made = schema.TensorT()
        made.name, made.shape = name, list(shape)
        if values is not None:
            made.type = schema.TensorType.INT32 if values.dtype == np.int32 else 0
            made.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    def step(code, name, shape, *inputs):
        kind, operator = schema.OperatorCodeT(), schema.OperatorT()
        kind.builtinCode = kind.deprecatedBuiltinCode = code
        operator.opcodeIndex = len(model.operatorCodes)
        operator.inputs = [
            n if isinstance(n, int) else tensor(f"{name} constant", n.shape, n) for n in inputs
        ]
        operator.outputs = [tensor(name, shape)]
        model.operatorCodes.append(kind)
        graph.operators.append(operator)
        return operator.outputs[0]

    count, dense = samples // FRAME, codes.FULLY_CONNECTED
    graph.inputs = [tensor("INPUT", (1, samples))]
    parts = step(dense, "parts", (count, 2 * SIZE), graph.inputs[0], waves().T, -1)
    squares = step(codes.SQUARE, "squares", (count, 2 * SIZE), parts)
    power = step(dense, "power", (count, SIZE), squares, PAIRS.T, np.full(SIZE, FLOOR))
    levels = step(codes.LOG, "levels", (count, SIZE), power)
    stacked = step(codes.RESHAPE, "stacked", (1, count, SIZE), levels, np.int32([1, count, SIZE]))
    last = step(codes.MEAN, "embedding", (1, SIZE), stacked, np.int32([1]))
    if classes:
        last = step(dense, "scores", (1, classes), last, classifier(classes).T, -1)
    graph.outputs = [last]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(builder.Output())
    return path
