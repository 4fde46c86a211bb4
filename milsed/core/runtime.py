"""Running a stored network on ONNX Runtime."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _state

from milsed.core.errors import MilsedError
from milsed.core.storage import digest

NETWORK_FILE = "network.onnx"
GPU, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# Windows vary in length, so a search for kernels would not pay; TF32 would change the scores.
GPU_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
FATAL_ONLY = 4
RUNTIME_ERRORS = (
    _state.Fail,
    _state.InvalidArgument,
    _state.InvalidGraph,
    _state.InvalidProtobuf,
    _state.NotImplemented,
    _state.RuntimeException,
)


def has_gpu_provider() -> bool:
    return GPU in onnxruntime.get_available_providers()


def session_of(
    model: bytes, weights: dict[str, np.ndarray] | None = None
) -> onnxruntime.InferenceSession:
    """`weights` holds the bytes of each file of external data, by the model's name for it."""
    options = onnxruntime.SessionOptions()
    if weights:
        files = list(weights.values())
        sizes = [len(file) for file in files]
        options.add_external_initializers_from_files_in_memory(list(weights), files, sizes)
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL_ONLY
    if has_gpu_provider():
        onnxruntime.set_default_logger_severity(FATAL_ONLY)
        # The provider is listed even without a GPU or its libraries, and then fails in many ways.
        # ONNX Runtime's own fallback would print to standard output, among live events.
        with suppress(Exception):
            providers = [(GPU, GPU_OPTIONS), CPU]
            return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    return onnxruntime.InferenceSession(model, options, [CPU])


class Runtime:
    """One network. Each call uses one core; threads that share it use the others."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        try:
            self._session = session_of(path.read_bytes())
        except RUNTIME_ERRORS:
            raise MilsedError(f"{path} is not a whole, valid ONNX model") from None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Runtime, (self._path,)  # a cluster's workers open the file themselves

    @cached_property
    def digest(self) -> str:
        return digest(self._path.read_bytes())

    def run(self, outputs: list[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        return list(self._session.run(outputs, inputs))
