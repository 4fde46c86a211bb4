"""A network's ONNX form, which is trusted only once it has run and agreed with Keras."""

import logging
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import numpy as np
import onnx

from milsed.core.errors import MilsedError
from milsed.core.runtime import session_of
from milsed.features.framing import Framing
from milsed.networks.backend import has_gpu, keras, layers, ops, precision
from milsed.networks.build import build_network
from milsed.networks.onnx_graph import OPSET
from milsed.networks.to_onnx import to_onnx
from milsed.recipes import Recipe
from milsed.recipes.registry import BUILT_IN_ENCODERS, BUILT_IN_POOLINGS

TOLERANCE = 5e-3  # of an output's largest value
Converter = Callable[[keras.Model], onnx.ModelProto]


def converted(network: keras.Model, recipe: Recipe, framing: Framing, frames: np.ndarray) -> bytes:
    """`frames` are real features to compare on. If the two differ, the error names the layer."""
    # A GPU rounds even float32 more coarsely, and would compile each operation to run it once.
    with keras.device("cpu:0"):
        if has_gpu() or network.dtype_policy.name != "float32":
            weights = network.get_weights()
            with precision("float32"):
                network = build_network(recipe, framing, network.output["scores"].shape[-1])
            network.set_weights(weights)
        return _checked(network, recipe, framing, frames)


def _checked(network: keras.Model, recipe: Recipe, framing: Framing, frames: np.ndarray) -> bytes:
    is_built_in = recipe.encoder.kind in BUILT_IN_ENCODERS and recipe.pooling in BUILT_IN_POOLINGS
    if not is_built_in and keras.backend.backend() != "tensorflow":
        raise MilsedError("an encoder or a pooling of your own needs the TensorFlow back end")
    convert = to_onnx if is_built_in else _through_tensorflow
    inputs = framing.network_input(frames[: framing.frames].astype(np.float32))
    outcome = _tried(convert, network, inputs)
    if isinstance(outcome, bytes):
        return outcome
    for layer in (each for each in network.layers if not isinstance(each, layers.InputLayer)):
        part = keras.Model(network.input, {"output": keras.tree.flatten(layer.output)[0]})
        if isinstance(fault := _tried(convert, part, inputs), str):
            kind = type(layer).__name__
            raise MilsedError(f"the layer {layer.name} ({kind}) has no ONNX form: {fault}")
    raise MilsedError(f"the network has no ONNX form: {outcome}")


def _tried(convert: Converter, network: keras.Model, inputs: dict[str, np.ndarray]) -> bytes | str:
    """The ONNX form, or what is wrong with it."""
    expected = network(inputs)
    try:
        stored = convert(network).SerializeToString()
        found = session_of(stored).run(list(expected), inputs)
    except Exception as error:  # a converter may raise anything
        return str(error).strip().split("\n")[0][:200] or type(error).__name__
    for ours, theirs in zip(found, map(ops.convert_to_numpy, expected.values()), strict=True):
        if ours.shape != theirs.shape:
            return f"it gives the shape {ours.shape}, where Keras gives {theirs.shape}"
        if not np.abs(ours - theirs).max() <= TOLERANCE * max(np.abs(theirs).max(), 1e-3):
            return "its values differ from Keras's"
    return bytes(stored)


def _through_tensorflow(network: keras.Model) -> onnx.ModelProto:
    import tensorflow
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    names = list(network.input)
    signature = [tensorflow.TensorSpec(network.input[name].shape, name=name) for name in names]
    traced = tensorflow.function(
        lambda *inputs: network(dict(zip(names, inputs, strict=True)), training=False),
        autograph=False,
    )
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        model: onnx.ModelProto = tf2onnx.convert.from_function(traced, signature, opset=OPSET)[0]
    return _without_erfc(model)


def _without_erfc(model: onnx.ModelProto) -> onnx.ModelProto:
    """TensorFlow writes gelu with erfc, which ONNX lacks. It is 1 - erf."""
    nodes, make = [], onnx.helper.make_node
    for node in model.graph.node:
        if node.op_type != "Erfc":
            nodes.append(node)
            continue
        one, erf = f"{node.name}/one", f"{node.name}/erf"
        nodes += [make("Constant", [], [one], value_float=1.0), make("Erf", node.input, [erf])]
        nodes.append(make("Sub", [one, erf], node.output))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model
