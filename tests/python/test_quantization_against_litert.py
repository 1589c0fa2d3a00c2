"""Layers whose activations and weights are stored in each of the ways that LiteRT runs."""

import numpy as np
import pytest
import tenon
from ai_edge_litert import schema_py_generated as schema
from layers import ACTIVATION_QUANTIZATION, DYNAMIC_RANGE_TOLERANCE, Layer, Storage, window
from litert_comparison import (
    OpCase,
    Operand,
    assert_close,
    assert_matches_litert,
    create_litert_interpreter,
    random_array,
    run_all,
)
from models.builder import Blockwise, Model, Quantization

IMAGES = [(1, 7, 6, 4), (2, 5, 9, 4)]

UINT8 = Storage("uint8", "uint8")
INT8 = Storage("int8", "int8")
INT8_CHANNELS = Storage("int8", "int8", per_channel=True)
INT8_BY_INT4 = Storage("int8", "int4", per_channel=True)
INT16 = Storage("int16", "int8")
INT16_CHANNELS = Storage("int16", "int8", per_channel=True)
DYNAMIC = Storage(weights="int8")
DYNAMIC_CHANNELS = Storage(weights="int8", per_channel=True)
DYNAMIC_INT4 = Storage(weights="int4", per_channel=True)
DYNAMIC_UINT8 = Storage(weights="uint8")
COMMON = [UINT8, INT8, INT8_CHANNELS, INT16_CHANNELS, DYNAMIC_CHANNELS]

WEIGHTED = [
    (
        Layer("CONV_2D", IMAGES, (6, 3, 3, 4), window("SAME", 2, 1, "RELU")),
        [*COMMON, INT8_BY_INT4, Storage("int16", "int4", per_channel=True), DYNAMIC, DYNAMIC_INT4, DYNAMIC_UINT8],
    ),
    (Layer("DEPTHWISE_CONV_2D", IMAGES, (1, 3, 3, 8), window("SAME", 1, 2), channel_axis=3), [*COMMON, INT8_BY_INT4]),
    (Layer("TRANSPOSE_CONV", IMAGES[:1], (5, 3, 3, 4), window("SAME", 2, 2), sizes=[1, 14, 12, 5]), COMMON),
    (
        Layer("FULLY_CONNECTED", [(1, 64), (7, 64)], (12, 64)),
        [
            *COMMON,
            *[INT8_BY_INT4, INT16, DYNAMIC, DYNAMIC_INT4, DYNAMIC_UINT8, Storage(weights="int4")],
            Storage("int8", "int2", per_channel=True),
            Storage("uint8", "uint8", output="int16"),
        ],
    ),
    (Layer("BATCH_MATMUL", [(2, 3, 16)], (16, 5), channel_axis=1, has_bias=False), [INT8, DYNAMIC]),
]


@pytest.mark.parametrize(("layer", "storage"), [(layer, each) for layer, all in WEIGHTED for each in all], ids=str)
def test_weighted_layer(layer, storage, rng):
    layer.assert_matches_litert(rng, storage)


@pytest.mark.parametrize(
    "layer",
    [
        Layer("CONV_2D", IMAGES, (6, 3, 3, 4), window("SAME", 1, 1)),
        Layer("FULLY_CONNECTED", [(3, 64)], (12, 64), {"asymmetric_quantize_inputs": True}),
    ],
    ids=str,
)
def test_reference_rounds_activations_as_litert_does(layer, rng):
    content, runs = layer.build(rng, DYNAMIC_CHANNELS), [[random_array(rng, "float32", layer.shapes[-1], -1, 3)]]
    [[expected]] = run_all(create_litert_interpreter(content), runs)
    [[actual]] = run_all(tenon.Interpreter(model_content=content, accelerators=["reference"]), runs)
    assert_close(actual, expected, 1e-5, 0, layer.op)


POOL = window("SAME", 2, 2, filter_height=3, filter_width=3)
SOFTMAX = Layer("SOFTMAX", [(3, 10)], None, {"beta": 1.0})
UNWEIGHTED = [
    *(
        (layer, Storage(dtype), None)
        for dtype in ["uint8", "int8", "int16"]
        for layer in [
            Layer("AVERAGE_POOL_2D", IMAGES, None, POOL),
            Layer("MAX_POOL_2D", IMAGES, None, POOL),
            Layer("RESIZE_NEAREST_NEIGHBOR", IMAGES, sizes=[9, 4]),
            Layer("RESIZE_BILINEAR", IMAGES[:1], None, {"half_pixel_centers": True}, sizes=[14, 24]),
        ]
    ),
    (SOFTMAX, Storage("uint8"), Quantization(1 / 256)),
    (SOFTMAX, Storage("int8"), Quantization(1 / 256, -128)),
    (SOFTMAX, Storage("int8", output="int16"), Quantization(1 / 65536, -32768)),
    (Layer("LOG_SOFTMAX", [(3, 10)]), Storage("uint8"), Quantization(16 / 256, 255)),
    (Layer("L2_NORMALIZATION", IMAGES), Storage("uint8"), Quantization(1 / 128, 128)),
]


@pytest.mark.parametrize(("layer", "storage", "output"), UNWEIGHTED, ids=str)
def test_unweighted_layer(layer, storage, output, rng):
    layer.assert_matches_litert(rng, storage, output)


@pytest.mark.parametrize("quantization", [None, Quantization(0.3)])
def test_products_of_stored_integers_are_exact(quantization, rng):
    factor = Operand("int8", quantization, low=100)  # The sums pass what float32 holds exactly.
    case = OpCase("BATCH_MATMUL", [factor, factor], Operand("int32"), [[(2, 3, 2500), (2500, 4)]])
    case.assert_matches_litert(rng)


def test_products_of_stored_integers_refuse_a_zero_point():
    factor = Operand("int8", Quantization(0.3, 5))
    case = OpCase("BATCH_MATMUL", [factor, factor], Operand("int32"), [[(3, 5), (5, 4)]])
    with pytest.raises(tenon.Error, match="has zero point 5"):
        tenon.Model.from_bytes(case.build()).compile()


def fully_connected(make_weights, inputs):
    model = Model()
    graph = model.main
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [None, inputs]), *make_weights(graph)]))
    return model.build()


@pytest.mark.parametrize("block_size", [32, 64])
def test_blockwise_weights(block_size, rng):
    def weights(graph):
        scales = graph.constant(rng.uniform(0.01, 0.1, (6, 128 // block_size)), "float16")
        stored = graph.constant(rng.integers(-8, 8, (6, 128)), "int4", Blockwise(scales, block_size))
        return stored, graph.constant(rng.random(6), "float32")

    runs = [[random_array(rng, "float32", (rows, 128))] for rows in [1, 3]]
    assert_matches_litert(fully_connected(weights, 128), runs, tolerance=DYNAMIC_RANGE_TOLERANCE)


def sparse_weights(graph, dense, block, quantization):
    """Stores the blocks of 1 by `block` that are not all zeros."""
    blocks = dense.reshape(len(dense), -1, block)
    kept = blocks.any(axis=2)
    tensor = graph.constant(blocks[kept].ravel(), None, quantization)
    compressed = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType = compressed.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    compressed.arraySegments = schema.Int32VectorT([0, *np.cumsum(kept.sum(axis=1))])
    compressed.arrayIndices = schema.Int32VectorT(list(np.nonzero(kept)[1]))
    levels = [schema.DimensionMetadataT(denseSize=len(dense)), compressed]
    if block > 1:
        levels.append(schema.DimensionMetadataT(denseSize=block))
    table = graph.table.tensors[tensor.index]
    table.shape = dense.shape
    table.sparsity = schema.SparsityParametersT(list(range(len(levels))), [1] if block > 1 else None, levels)
    return tensor


@pytest.mark.parametrize(("dtype", "block"), [("float32", 1), ("float32", 4), ("int8", 16)])
def test_sparse_weights(dtype, block, rng):
    kept = np.repeat(rng.random((6, 64 // block)) < 0.5, block, axis=1)
    dense = random_array(rng, dtype, kept.shape, -127, 127) * kept
    quantization = Quantization(0.01) if dtype == "int8" else None
    content = fully_connected(lambda graph: [sparse_weights(graph, dense, block, quantization)], 64)
    assert_matches_litert(
        content, [[random_array(rng, "float32", (3, 64))]], tolerance=Storage(weights=dtype).tolerance
    )


def test_shuffled_weights(rng):
    model = Model()
    graph = model.main
    activations = Quantization(1 / 128, 128)
    inputs = [
        graph.input("uint8", [None, 32], activations),
        graph.constant(random_array(rng, "uint8", (8, 32), high=127) * 2 + 1, None, Quantization(1 / 512, 128)),
        graph.constant(rng.integers(-9000, 9000, 8), "int32", Quantization(1 / 65536)),
    ]
    output = graph.tensor("int16", [None, 8], ACTIVATION_QUANTIZATION["int16"])
    workspace = graph.tensor("uint8", [4, 32], activations)
    graph.node("FULLY_CONNECTED", inputs, [output, workspace], weights_format="SHUFFLED4x16INT8")
    graph.output(output)
    assert_matches_litert(model.build(), [[random_array(rng, "uint8", (rows, 32))] for rows in [1, 4]])


def test_circles_shuffled_float_weights(rng):
    weights, rows = random_array(rng, "float32", (32, 3)), random_array(rng, "float32", (2, 3))
    model = Model()
    graph = model.main
    shuffled = graph.constant(weights.reshape(2, 16, 3).transpose(0, 2, 1).reshape(32, 3))
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", rows.shape), shuffled], weights_format=127))
    [[actual]] = run_all(tenon.Interpreter(model_content=model.build().replace(b"TFL3", b"CIR0", 1)), [[rows]])
    assert_close(actual, rows @ weights.T, 1e-5, 0, "shuffled")
