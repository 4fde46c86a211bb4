"""The built-in networks as ONNX, node for node.

tf2onnx, which converts users' own, needs TensorFlow, takes seconds, and writes a GRU as a loop
that is slower than all of the CRNN's convolutions. This works from any back end and uses the
native operator. A layer with no rule here is converted by tracing its `call`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from milsed.core.errors import MilsedError
from milsed.networks.backend import keras, layers, ops
from milsed.networks.gru import GATE_OFFSET, GATE_SLOPE, BidirectionalGru
from milsed.networks.onnx_graph import Graph

PLAIN_OPERATIONS = {
    "Add": "Add",
    "Divide": "Div",
    "Exp": "Exp",
    "Log": "Log",
    "Matmul": "MatMul",
    "Maximum": "Max",
    "Minimum": "Min",
    "Multiply": "Mul",
    "Negative": "Neg",
    "Power": "Pow",
    "Sigmoid": "Sigmoid",
    "Sqrt": "Sqrt",
    "Subtract": "Sub",
    "Tanh": "Tanh",
    "TrueDivide": "Div",
}
REDUCTIONS = {"Max": "ReduceMax", "Mean": "ReduceMean", "Min": "ReduceMin", "Sum": "ReduceSum"}
ACTIVATIONS = {
    "linear": "Identity",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "unsaturated_sigmoid": "Sigmoid",
    "tanh": "Tanh",
}


def to_onnx(network: keras.Model) -> onnx.ModelProto:
    """Convert a functional model whose inputs and outputs are dictionaries. It runs in float32."""
    converter = _Converter({id(tensor): name for name, tensor in network.input.items()})
    for name, tensor in network.output.items():
        converter.graph.name(converter.value(tensor), name)
    inputs, outputs = ({n: t.shape for n, t in e.items()} for e in (network.input, network.output))
    return converter.graph.model(inputs, outputs)


class _Converter:
    def __init__(self, inputs: dict[int, str]) -> None:
        self.graph, self._names = Graph(), inputs
        self._traced: list[Any] = []  # kept alive, so that no id is used twice

    def value(self, tensor: Any) -> Any:
        """The ONNX name of a Keras tensor, converting what leads to it; or a constant."""
        if isinstance(tensor, keras.Variable):
            return _array(tensor)
        if not isinstance(tensor, keras.KerasTensor):
            return tensor
        if id(tensor) not in self._names:
            operation, node, _ = tensor._keras_history
            call = operation._inbound_nodes[node].arguments
            convert = self._layer if isinstance(operation, layers.Layer) else self._operation
            self._names[id(tensor)] = convert(operation, *call.args, **call.kwargs)
        return self._names[id(tensor)]

    def _operation(self, op: Any, x: Any, *rest: Any, **named: Any) -> str:
        add, kind = self.graph.add, type(op).__name__
        if kind == "Concatenate":
            return add("Concat", *map(self.value, x), axis=op.axis)
        value, others = self.value(x), [self.value(other) for other in (*rest, *named.values())]
        if kind in PLAIN_OPERATIONS:
            return add(PLAIN_OPERATIONS[kind], value, *others)
        if kind in REDUCTIONS:
            return add(REDUCTIONS[kind], value, np.ravel(op.axis).tolist(), keepdims=op.keepdims)
        match kind:
            case "Cast":
                return str(value)
            case "Square":
                return add("Mul", value, value)
            case "Softmax":
                return add("Softmax", value, axis=op.axis)
            case "ExpandDims":
                return add("Unsqueeze", value, [op.axis])
            case "Reshape":
                return add("Reshape", value, list(op.newshape))
            case "Transpose":
                return add("Transpose", value, perm=op.axes)
            case "Pad":
                return add("Pad", value, np.transpose(op.pad_width).ravel().tolist(), *others)
            case "Repeat":
                axis, times = op.axis % x.ndim, [1] * (x.ndim + 1)
                times[axis + 1] = op.repeats
                tiled = add("Tile", add("Unsqueeze", value, [axis + 1]), times)
                return add("Reshape", tiled, [0] * axis + [-1, *x.shape[axis + 1 :]])
            case "MaxPool" | "AveragePool":
                return self._pool(kind, op, x)
        raise MilsedError(f"{kind} has no ONNX form yet; add it to {__name__}")

    def _layer(self, layer: Any, x: Any, *rest: Any, **named: Any) -> str:
        add = self.graph.add
        match layer:
            case layers.Dropout():
                return str(self.value(x))
            case layers.ReLU(max_value=None, negative_slope=0, threshold=0):
                return add("Relu", self.value(x))
            case layers.Reshape():
                return add("Reshape", self.value(x), [0, *layer.target_shape])
            case layers.Dense():
                y = add("MatMul", self.value(x), _array(layer.kernel))
                y = add("Add", y, _array(layer.bias)) if layer.use_bias else y
                return add(ACTIVATIONS[layer.activation.__name__], y)
            case layers.Conv1D() | layers.Conv2D():
                return self._convolution(layer, x)
            case layers.MaxPooling1D() | layers.MaxPooling2D():
                return self._pool("MaxPool", layer, x)
            case layers.BatchNormalization():
                return self._batch_norm(layer, x)
            case BidirectionalGru():
                return self._gru(layer, x)
        self._traced.append(layer.call(x, *rest, **named))
        return str(self.value(self._traced[-1]))

    def _channels_first(self, x: Any, apply: Callable[[str], str]) -> str:
        """ONNX Runtime cancels these transposes between neighbouring layers."""
        first = self.graph.add(
            "Transpose", self.value(x), perm=[0, x.ndim - 1, *range(1, x.ndim - 1)]
        )
        return self.graph.add("Transpose", apply(first), perm=[0, *range(2, x.ndim), 1])

    def _convolution(self, layer: Any, x: Any) -> str:
        kernel = np.moveaxis(_array(layer.kernel), (-1, -2), (0, 1))
        weights = [kernel, _array(layer.bias)] if layer.use_bias else [kernel]
        dilations = layer.dilation_rate
        spans = [(k - 1) * d + 1 for k, d in zip(layer.kernel_size, dilations, strict=True)]
        pads = _pads(layer.padding, x.shape[1:-1], spans, layer.strides)
        shape = {"pads": pads, "strides": layer.strides, "dilations": dilations}
        y = self._channels_first(
            x, lambda x: self.graph.add("Conv", x, *weights, group=layer.groups, **shape)
        )
        return self.graph.add(ACTIVATIONS[layer.activation.__name__], y)

    def _pool(self, operator: str, pool: Any, x: Any) -> str:
        size = np.broadcast_to(pool.pool_size, x.ndim - 2).tolist()
        strides = np.broadcast_to(pool.strides, x.ndim - 2).tolist()
        pads = _pads(pool.padding, x.shape[1:-1], size, strides)
        shape = {"kernel_shape": size, "strides": strides, "pads": pads}
        return self._channels_first(x, lambda x: self.graph.add(operator, x, **shape))

    def _batch_norm(self, layer: Any, x: Any) -> str:
        gain, shift, mean, variance = weights = [_array(weight) for weight in layer.weights]
        add = self.graph.add
        if x.ndim == 4:  # the operator keeps the runtime's fast layout for images
            return self._channels_first(
                x, lambda x: add("BatchNormalization", x, *weights, epsilon=layer.epsilon)
            )
        scale = gain / np.sqrt(variance + layer.epsilon)
        return add("Add", add("Mul", self.value(x), scale), shift - mean * scale)

    def _gru(self, gru: BidirectionalGru, x: Any) -> str:
        add = self.graph.add
        both = [[weight.T for weight in direction] for direction in gru.direction_weights()]
        kernel, recurrent, bias = (np.stack(pair) for pair in zip(*both, strict=True))
        y = add(
            "GRU",
            add("Transpose", self.value(x), perm=[1, 0, 2]),
            kernel,
            recurrent,
            np.hstack([bias, np.zeros_like(bias)]),
            direction="bidirectional",
            hidden_size=gru.units,
            activations=["HardSigmoid", "Tanh"] * 2,
            activation_alpha=[GATE_SLOPE] * 2,
            activation_beta=[GATE_OFFSET] * 2,
        )
        return add("Reshape", add("Transpose", y, perm=[2, 0, 1, 3]), [0, 0, 2 * gru.units])


def _array(variable: Any) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(variable))


def _pads(
    padding: str, lengths: Sequence[int | None], spans: Sequence[int], strides: Sequence[int]
) -> list[int]:
    """Keras's padding, spelled out. A length that varies is a multiple of its stride."""
    totals = [
        max(0, span - ((length or 0) % stride or stride)) if padding == "same" else 0
        for length, span, stride in zip(lengths, spans, strides, strict=True)
    ]
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]
