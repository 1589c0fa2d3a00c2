"""Runs sweep_shapes.py's boundary and invalid shapes on the repository's small models."""

import numpy as np
import pytest
import small_models
from models.builder import Model
from sweep_shapes import sweep


def build_convolution():
    """Becomes a grouped convolution when the input has more channels than the filter."""
    model = Model()
    graph = model.main
    rng = np.random.default_rng(0)
    operands = [graph.input("float32", [1, 5, 5, 2]), graph.constant(rng.random((12, 3, 3, 2)), "float32"), None]
    graph.output(graph.op("CONV_2D", operands, stride_h=1, stride_w=1))
    return model.build()


MODELS = {
    "convolution": build_convolution,
    "detector": small_models.DETECTOR.read_bytes,
    "two inputs": small_models.affine,
    "quantized": small_models.quantized,
    "window": small_models.windowed,
    "data-dependent": small_models.nonzero,
}


@pytest.mark.parametrize("name", MODELS)
def test_matches_reference_or_names_error_cause(name, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(MODELS[name]())
    counts, failures = sweep(path, ["xnnpack", "example_npu"], max_elements=10_000)
    assert failures == []
    assert counts["ran"] > 0 < counts["refused"]
