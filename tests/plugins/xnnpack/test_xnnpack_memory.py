"""Layers take a bounded amount of memory, whatever the size of the image and the number of layers."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import ACTIVATION_QUANTIZATION, FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Blockwise, Model

DYNAMIC_RANGE, INT8 = Storage(weights="int8", per_channel=True), Storage("int8", "int8", per_channel=True)
LIBRARY = Plugin("xnnpack", {"kernels": "library"})
SAME = window("SAME", 1, 1)


def get_resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def build_layer_stack(op, filter_side, storage, shape, layer_count):
    rng = np.random.default_rng(0)
    model = Model()
    graph = model.main
    x = graph.input(storage.activations, shape, ACTIVATION_QUANTIZATION.get(storage.activations))
    is_depthwise = op == "DEPTHWISE_CONV_2D"
    values = rng.uniform(-0.1, 0.1, (1 if is_depthwise else shape[3], filter_side, filter_side, shape[3]))
    weights = storage.weights_tensor(graph, values, 3 if is_depthwise else 0)
    for _ in range(layer_count):
        output = graph.tensor(storage.activations, [None], ACTIVATION_QUANTIZATION.get(storage.activations))
        if op.endswith("POOL_2D"):
            x = graph.op(op, [x], output, filter_height=filter_side, filter_width=filter_side, **SAME)
        else:
            operands = [graph.constant(shape), weights, x] if op == "TRANSPOSE_CONV" else [x, weights, None]
            x = graph.op(op, operands, output, **SAME)
    graph.output(x)
    return model.build()


@pytest.mark.skipif(hasattr(ctypes.CDLL(None), "__asan_init"), reason="AddressSanitizer keeps freed memory resident")
@pytest.mark.parametrize("plugin", [Plugin("xnnpack"), LIBRARY], ids=str)
@pytest.mark.parametrize(("side", "layer_count"), [(150, 30), (700, 1)])
@pytest.mark.parametrize(
    ("op", "filter_side", "storage"),
    [
        ("DEPTHWISE_CONV_2D", 7, FLOAT),
        ("CONV_2D", 3, DYNAMIC_RANGE),
        ("CONV_2D", 3, INT8),
        ("TRANSPOSE_CONV", 3, FLOAT),
        ("MAX_POOL_2D", 5, INT8),
    ],
    ids=str,
)
def test_memory_beyond_the_tensors_is_bounded(op, filter_side, storage, side, layer_count, plugin):
    shape = (1, side, side, 2)
    model = tenon.Model.from_bytes(build_layer_stack(op, filter_side, storage, shape, layer_count))
    x = np.ones(shape, storage.activations)
    session = plugin.compile(model).create_session()
    before = get_resident_mib()
    run(session, [x])
    assert get_resident_mib() - before < 12 + (4 * x.nbytes >> 20)
    assert get_accelerators(session) == {"xnnpack"}


# No tiles, tiles of whole rows, tiles within one row, many small images, and no tiles again.
TILED_SHAPES = [(1, 9, 9, 2), (2, 71, 80, 2), (1, 3, 2501, 2), (5000, 1, 2, 2), (1, 9, 9, 2)]


@pytest.mark.parametrize("storage", [FLOAT, DYNAMIC_RANGE, INT8], ids=str)
@pytest.mark.parametrize(
    "layer",
    [
        Layer("CONV_2D", TILED_SHAPES, (3, 5, 7, 2), window("SAME", 1, 1, "RELU", dilation_h_factor=2)),
        Layer("DEPTHWISE_CONV_2D", TILED_SHAPES, (1, 9, 10, 2), window("SAME", 2, 2), channel_axis=3),
    ],
    ids=str,
)
def test_tiled_convolution(layer, storage):
    LIBRARY.assert_layer_matches(layer, storage)


def test_tiles_share_the_quantization_of_their_image(rng):
    """Beside one outlier the other values all round to zero, in every tile, which leaves only the bias."""
    shape = (1, 150, 150, 4)
    content = Layer("CONV_2D", [shape], (4, 3, 3, 4), SAME).build(rng, DYNAMIC_RANGE)
    x = random_array(rng, "float32", shape, -1, 1)
    x[0, 0, 0, :2] = 1000, np.nan
    (output,) = run(LIBRARY.compile(tenon.Model.from_bytes(content)).create_session(), [x])
    assert np.isnan(output[0, :2, :2]).all()
    np.testing.assert_array_equal(output[0, 2:], np.broadcast_to(output[0, 2, 2], output[0, 2:].shape))


def test_tiled_gemm(rng):
    model = Model()
    graph = model.main
    scales = graph.constant(rng.uniform(0.01, 0.1, (8, 2)), "float16")
    weights = graph.constant(rng.integers(-8, 8, (8, 64)), "int4", Blockwise(scales, 32))
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [None, 64]), weights, None]))
    runs = [[random_array(rng, "float32", (row_count, 64))] for row_count in (3, 50_001, 15)]
    LIBRARY.assert_matches(model.build(), runs, DYNAMIC_RANGE.tolerance)
