"""OpenVINO behind the subset of the Interpreter API that compare_runtimes.py uses."""

import sys
from collections.abc import Sequence
from typing import Any

from model_inputs import Array

# Without this package, importing OpenVINO skips its model converter, which would send usage statistics.
sys.modules["openvino.tools"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


class Interpreter:
    def __init__(self, model_path: str, num_threads: int, precision: str = "default") -> None:
        config = {
            "INFERENCE_NUM_THREADS": num_threads,
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "reduced" else "f32",
            "PERFORMANCE_HINT": "LATENCY",
        }
        self._model = openvino.Core().compile_model(model_path, "CPU", config)
        self._request = self._model.create_infer_request()
        self._inputs: dict[int, Array] = {}

    def get_input_details(self) -> list[dict[str, Any]]:
        return [{"name": port.any_name, "index": index} for index, port in enumerate(self._model.inputs)]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [{"index": index} for index in range(len(self._model.outputs))]

    def resize_tensor_input(self, index: int, shape: Sequence[int]) -> None:
        """OpenVINO takes shapes from the arrays."""

    def allocate_tensors(self) -> None:
        """OpenVINO allocates as it runs."""

    def set_tensor(self, index: int, array: Array) -> None:
        self._inputs[index] = array

    def invoke(self) -> None:
        self._request.infer(self._inputs, share_inputs=True, share_outputs=True)

    def get_tensor(self, index: int) -> Any:
        return self._request.get_output_tensor(index).data.copy()
