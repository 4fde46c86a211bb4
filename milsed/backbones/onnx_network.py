"""ONNX files, with their weights inside them or beside them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from milsed.backbones.network import CannotRun, Port, Run
from milsed.core.errors import MilsedError
from milsed.core.runtime import RUNTIME_ERRORS, session_of

DENSE_LAYERS = ("Gemm", "MatMul")
LARGEST_INLINED = 1 << 16  # bytes; the runtime can only infer shapes from tensors in the graph


def read_model(path: Path, name: str) -> onnx.ModelProto:
    """The graph alone. No other file is opened."""
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output):
        raise MilsedError(f"{name} is not a whole, valid ONNX or TFLite model")
    return model


def data_names(model: onnx.ModelProto, name: str) -> list[str]:
    """The files that a model keeps weights in, relative to its folder."""
    names = sorted({_place(tensor).get("location", "") for tensor in _external_tensors(model)})
    for location in names:
        route = PureWindowsPath(location)  # which knows both kinds of slash, and drives
        if route.anchor or ".." in route.parts or not route.parts or "\0" in location:
            raise MilsedError(f"{name} keeps weights in {location!r}, outside its own folder")
    return names


class OnnxNetwork:
    def __init__(self, path: Path, name: str) -> None:
        self._model, self._name = read_model(path, name), name
        graph = self._model.graph
        constants = {tensor.name for tensor in graph.initializer}
        self.data_files = {n: self._beside(path, n) for n in data_names(self._model, name)}
        self.inputs = [self._port(value) for value in graph.input if value.name not in constants]
        self.outputs = [self._port(value) for value in graph.output]
        self.tensors = {tensor for node in graph.node for tensor in node.output}
        dense = [node.input[0] for node in graph.node if node.op_type in DENSE_LAYERS]
        self.classified = dense[-1] if dense else None
        self.metadata = {entry.key: entry.value for entry in self._model.metadata_props}

    def runner(self, output: str, shape: tuple[int, ...]) -> Run:
        source, result = self.inputs[0], self._port(onnx.ValueInfoProto(name=output))
        _end_at(self._model.graph, output)
        try:
            weights = self._outside_weights()
            session = session_of(self._model.SerializeToString(), weights)
        except RUNTIME_ERRORS as error:
            raise CannotRun(error) from None

        def run(values: np.ndarray) -> np.ndarray:
            try:
                (stored,) = session.run(None, {source.name: source.encode(values)})
            except RUNTIME_ERRORS as error:
                raise CannotRun(error) from None
            return result.decode(np.asarray(stored))

        return run

    def _beside(self, model: Path, location: str) -> Path:
        file = model.parent / location
        # In Hugging Face's cache, a model and its weights are links into one other folder.
        is_downloaded = model.is_symlink() and _linked_folder(file) == _linked_folder(model)
        is_inside = Path(os.path.realpath(file)).is_relative_to(model.parent.resolve())
        if not (is_inside or is_downloaded):
            raise MilsedError(f"{self._name}: {location} is a link that leaves the model's folder")
        if not file.is_file() or not file.stat().st_size:
            raise MilsedError(f"{self._name} needs its weights, {location}, beside it")
        return file

    def _outside_weights(self) -> dict[str, np.ndarray]:
        """Move small weights into the graph, and map the files of those that stay outside.

        The runtime is given bytes and never a path, so it opens nothing itself.
        """
        files = {name: np.memmap(path, np.uint8, "r") for name, path in self.data_files.items()}
        may_stay = {id(tensor): tensor for tensor in self._model.graph.initializer}
        needed: dict[str, np.ndarray] = {}
        for tensor in _external_tensors(self._model):
            place = _place(tensor)
            location, file = place["location"], files[place["location"]]
            offset, length = place.get("offset", "0"), place.get("length", "0")
            is_counted = offset.isdecimal() and length.isdecimal()
            if not is_counted or int(offset) + int(length) > len(file):
                raise MilsedError(f"{self._name}: {location} is cut short, or is another model's")
            data = file[int(offset) :][: int(length) or None]
            if len(data) > LARGEST_INLINED and id(tensor) in may_stay:
                needed[location] = file
            else:
                tensor.raw_data, tensor.data_location = data.tobytes(), tensor.DEFAULT
                del tensor.external_data[:]
        return needed

    def _port(self, value: onnx.ValueInfoProto) -> Port:
        kind = value.type.tensor_type
        shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type or onnx.TensorProto.FLOAT)
        return Port(value.name, shape, np.dtype(dtype), self._quantisation(value.name))

    def _quantisation(self, name: str) -> tuple[float, int] | None:
        graph = self._model.graph
        for node in graph.node:
            integers = {"DequantizeLinear": node.input, "QuantizeLinear": node.output}
            if name in integers.get(node.op_type, [])[:1]:
                constants = {t.name: t for t in graph.initializer if not t.external_data}
                held = [constants.get(constant) for constant in node.input[1:]]
                values = [onnx.numpy_helper.to_array(t) for t in held if t is not None]
                if len(values) == len(held) and values[0].size == 1:
                    return float(values[0].item()), int(values[1].item()) if values[1:] else 0
        return None


def _linked_folder(path: Path) -> Path | None:
    """Only one link is followed, since that cache may link on to a store that models share."""
    return (path.parent / path.readlink()).parent.resolve() if path.is_symlink() else None


def _end_at(graph: onnx.GraphProto, output: str) -> None:
    """Drop all that `output` does not need. Most of Perch's weights are its classifier's."""
    makers = {name: node for node in graph.node for name in node.output}
    needed, waiting = set(), [output]
    while waiting:
        if (name := waiting.pop()) and name not in needed:
            needed.add(name)
            waiting.extend(_names_used(makers[name]) if name in makers else ())
    inputs = {value.name for value in graph.input}
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]
    for at in reversed(range(len(graph.initializer))):
        if (name := graph.initializer[at].name) not in needed and name not in inputs:
            del graph.initializer[at]
    del graph.output[:]
    graph.output.add(name=output)


def _names_used(node: onnx.NodeProto) -> Iterator[str]:
    """The bodies of loops and branches use names from outside without declaring them."""
    yield from node.input
    for attribute in node.attribute:
        for body in (attribute.g, *attribute.graphs):
            yield from (value.name for value in body.output)
            for inner in body.node:
                yield from _names_used(inner)


def _external_tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Wherever they are: in initialisers, attributes, inner graphs or functions."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == message.EXTERNAL:
            yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type is not None:
                parts: Iterable[Message] = [value] if isinstance(value, Message) else value
                for part in parts:
                    yield from _external_tensors(part)


def _place(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}
