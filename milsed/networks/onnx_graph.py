"""A terse way to write an ONNX graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

OPSET = 18
IR_VERSION = 8
Shapes = Mapping[str, Sequence[int | str | None]]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its output.

        An input is the name of a value, or a constant: a list or `np.int64` is of int64, as
        shapes and axes are, and anything else becomes float32.
        """
        output = f"node{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def name(self, value: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def include(self, model: onnx.ModelProto, inputs: Mapping[str, str], output: str) -> str:
        """Feed another model's inputs from this graph, and return one of its outputs."""
        prefix = f"part{len(self.nodes)}/"
        for name, value in inputs.items():
            self.name(value, prefix + name)
        part = compose.add_prefix(model, prefix).graph
        self.nodes += part.node
        self.constants += part.initializer
        return prefix + output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        array = np.asarray(value, np.int64 if isinstance(value, list | np.int64) else np.float32)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def model(self, inputs: Shapes, outputs: Shapes) -> onnx.ModelProto:
        def described(shapes: Shapes) -> list[onnx.ValueInfoProto]:
            kind = onnx.TensorProto.FLOAT
            return [helper.make_tensor_value_info(n, kind, shape) for n, shape in shapes.items()]

        ends = described(inputs), described(outputs)
        return helper.make_model(
            helper.make_graph(self.nodes, "milsed", *ends, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="milsed",
        )
