"""TFLite files, run on LiteRT."""

import struct
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from milsed.backbones.network import CannotRun, Port, Run
from milsed.core.errors import MilsedError
from milsed.core.progress import stderr_discarded

OPERATORS_FIELD, OUTPUTS_FIELD = 10, 8  # where a subgraph's table points to these lists
FULLY_CONNECTED = 9
DTYPES = {0: "float32", 1: "float16", 2: "int32", 3: "uint8", 4: "int64", 7: "int16", 9: "int8"}
DAMAGE = (struct.error, IndexError, TypeError, ValueError, AttributeError)


def is_tflite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8)[4:] == b"TFL3"


class TfliteNetwork:
    def __init__(self, path: Path, name: str) -> None:
        try:
            from ai_edge_litert import schema_py_generated as schema
        except ImportError:
            raise MilsedError(f'{name} needs the tflite extra: pip install ".[tflite]"') from None
        self.metadata: dict[str, str] = {}
        self.data_files: dict[str, Path] = {}
        self._content = bytearray(path.read_bytes())
        try:
            self._read(schema.Model.GetRootAs(self._content))
        except DAMAGE:
            raise MilsedError(f"{name} is not a whole, valid TFLite model") from None

    def _read(self, model: Any) -> None:
        self._graph = graph = model.Subgraphs(0)
        self.inputs = [self._port(n) for n in graph.InputsAsNumpy().tolist()]
        self.outputs = [self._port(n) for n in graph.OutputsAsNumpy().tolist()]
        self.classified: str | None = None
        self._made: dict[str, tuple[int, int]] = {}  # each tensor's number, and its operator's
        for step in range(graph.OperatorsLength()):
            operator = graph.Operators(step)
            for number in map(operator.Outputs, range(operator.OutputsLength())):
                self._made[self._port(number).name] = number, step
            if model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() == FULLY_CONNECTED:
                self.classified = self._port(operator.Inputs(0)).name
        self.tensors = set(self._made)

    def _port(self, number: int) -> Port:
        tensor = self._graph.Tensors(number)
        axes = [*map(tensor.ShapeSignature, range(tensor.ShapeSignatureLength()))]
        axes = axes or [*map(tensor.Shape, range(tensor.ShapeLength()))]
        dtype, scaling = np.dtype(DTYPES.get(tensor.Type(), "object")), tensor.Quantization()
        is_scaled = dtype.kind in "iu" and scaling is not None and scaling.ScaleLength() == 1
        return Port(
            (tensor.Name() or b"").decode(errors="replace"),
            tuple(axis if axis > 0 else None for axis in axes),
            dtype,
            (scaling.Scale(0), scaling.ZeroPoint(0)) if is_scaled else None,
        )

    def runner(self, output: str, shape: tuple[int, ...]) -> Run:
        from ai_edge_litert.interpreter import Interpreter

        number, step = self._made[output]
        source, result, entry = self.inputs[0], self._port(number), self._graph.Inputs(0)
        content = self._ending_at(number, step)
        idle: SimpleQueue[Any] = SimpleQueue()  # an interpreter serves one thread at a time

        def new_interpreter() -> Any:
            interpreter = Interpreter(model_content=content, num_threads=1)
            interpreter.resize_tensor_input(entry, shape)
            interpreter.allocate_tensors()
            return interpreter

        def run(values: np.ndarray) -> np.ndarray:
            try:
                try:
                    interpreter = idle.get_nowait()
                except Empty:
                    interpreter = new_interpreter()
                interpreter.set_tensor(entry, source.encode(values))
                interpreter.invoke()
            except (RuntimeError, ValueError) as error:
                raise CannotRun(error) from None
            embedding = result.decode(interpreter.get_tensor(number))
            idle.put(interpreter)
            return embedding

        try:
            with stderr_discarded():  # LiteRT announces itself, and has no switch for it
                idle.put(new_interpreter())
        except (RuntimeError, ValueError) as error:
            raise CannotRun(error) from None
        return run

    def _ending_at(self, tensor: int, step: int) -> bytes:
        """The model with this as its one output. Keeping all tensors instead is slower."""
        table = self._graph._tab
        outputs, operators = (
            table.Vector(table.Offset(field)) - 4 for field in (OUTPUTS_FIELD, OPERATORS_FIELD)
        )
        struct.pack_into("<Ii", self._content, outputs, 1, tensor)  # a list starts with its length
        struct.pack_into("<I", self._content, operators, step + 1)
        return bytes(self._content)
