"""Each batching rule gives each sample its own result, without a loop."""

from dataclasses import dataclass

import numpy as np
import pytest
from models.builder import Model, Quantization
from per_sample import assert_matches_each_sample, flatten_sample, list_looped_operators


@dataclass
class PerSample:
    """An operand that differs between samples. Integers are from 0 to 2."""

    shape: tuple[int, ...]
    dtype: str = "float32"


def floats(*shape):
    return PerSample(shape)


def indices(*shape):
    return PerSample(shape, "int32")


def make_weights(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


STRIDES = {"stride_h": 1, "stride_w": 1}
WINDOW = STRIDES | {"filter_height": 2, "filter_width": 2}

# The operator, its operands, its options, and the types of its outputs if they are not one float32.
CASES = [
    ("TANH", [floats()], {}),
    ("ZEROS_LIKE", [floats(2, 3)], {}),
    ("ADD", [floats(1, 2, 3), floats(2, 3)], {}),
    ("ADD", [floats(1, 2, 3), floats(3)], {}),
    ("MUL", [floats(2, 3), make_weights(3)], {}),
    ("MUL", [floats(1, 3), make_weights(2, 3)], {}),
    ("SUB", [make_weights(2, 3), floats(2, 3)], {}),
    ("SUB", [floats(2, 1), floats(1, 3)], {}),
    ("MAXIMUM", [floats(), make_weights(3)], {}),
    ("PRELU", [floats(1, 2, 3), make_weights(3)], {}),
    ("LESS", [floats(3), floats()], {}, ["bool"]),
    ("SELECT", [PerSample((2, 3), "bool"), make_weights(2, 3), floats(2, 3)], {}),
    ("SELECT_V2", [PerSample((3,), "bool"), floats(2, 3), 0.5], {}),
    ("ADD_N", [floats(2, 3), make_weights(2, 3), floats(2, 3)], {}),
    ("CONV_2D", [floats(2, 4, 4, 3), make_weights(5, 3, 3, 3), make_weights(5)], STRIDES),
    ("DEPTHWISE_CONV_2D", [floats(1, 4, 4, 3), make_weights(1, 3, 3, 3), make_weights(3)], STRIDES),
    ("TRANSPOSE_CONV", [[1, 4, 4, 2], make_weights(2, 3, 3, 3), floats(1, 4, 4, 3)], STRIDES),
    ("MAX_POOL_2D", [floats(1, 4, 4, 3)], WINDOW),
    ("RESIZE_BILINEAR", [floats(1, 2, 2, 3), [3, 5]], {}),
    ("DEPTH_TO_SPACE", [floats(1, 2, 2, 4)], {"block_size": 2}),
    ("EMBEDDING_LOOKUP", [indices(4), make_weights(3, 2)], {}),
    ("FULLY_CONNECTED", [floats(1, 2, 6), make_weights(5, 4), None], {}),
    ("FULLY_CONNECTED", [floats(2, 4), make_weights(5, 4), None], {"keep_num_dims": True}),
    ("FULLY_CONNECTED", [floats(4), make_weights(5, 4), None], {"keep_num_dims": True}),
    ("BATCH_MATMUL", [floats(6, 2, 3), floats(6, 3, 4)], {}),
    ("BATCH_MATMUL", [floats(2, 3), floats(4, 3)], {"adj_y": True}),
    ("BATCH_MATMUL", [make_weights(6, 2, 3), floats(3, 4)], {}),
    ("BATCH_MATMUL", [floats(1, 2, 3), make_weights(3, 4)], {}),
    ("SOFTMAX", [floats(4)], {"beta": 1.0}),
    ("SOFTMAX", [floats(2, 4)], {"beta": 1.0}),
    ("TOPK_V2", [floats(5), 2], {}, ["float32", "int32"]),
    ("RFFT2D", [floats(2, 4), [2, 4]], {}, ["complex64"]),
    ("MEAN", [floats(1, 3, 4), [0, 2]], {}),
    ("MEAN", [floats(1, 3, 4), [2, 0]], {"keep_dims": True}),
    ("SUM", [floats(2, 3, 4), [0, -1]], {}),
    ("SUM", [floats(1, 3), [0]], {}),
    ("SUM", [floats(), [0]], {}),
    ("REDUCE_MAX", [floats(2, 3), [1]], {}),
    ("ARG_MAX", [floats(4, 3), 0], {"output_type": "INT32"}, ["int32"]),
    ("CUMSUM", [floats(4, 3), -2], {}),
    ("REVERSE_V2", [floats(4, 3), [0, 1]], {}),
    ("SPLIT", [0, floats(4, 3)], {"num_splits": 2}, ["float32"] * 2),
    ("SPLIT_V", [floats(4, 3), [1, -1], 0], {"num_splits": 2}, ["float32"] * 2),
    ("CONCATENATION", [make_weights(1, 1, 3), floats(1, 4, 3)], {"axis": 1}),
    ("CONCATENATION", [floats(2, 3), make_weights(2, 2)], {"axis": -1}),
    ("CONCATENATION", [floats(2, 3), make_weights(1, 3)], {"axis": 0}),
    ("PACK", [floats(), 2.0], {"axis": 0, "values_count": 2}),
    ("PACK", [floats(2, 3), floats(2, 3)], {"axis": -1, "values_count": 2}),
    ("UNPACK", [floats(2, 3)], {"axis": 0, "num": 2}, ["float32"] * 2),
    ("UNPACK", [floats(3, 2)], {"axis": 1, "num": 2}, ["float32"] * 2),
    ("ONE_HOT", [indices(4), 3, 1.0, 0.0], {"axis": 0}),
    ("SHAPE", [floats(1, 2, 3)], {"out_type": "INT64"}, ["int64"]),
    ("RESHAPE", [floats(1, 6, 2), [3, -1]], {}),
    ("RESHAPE", [floats(1, 6, 2)], {"new_shape": [1, -1, 3]}),
    ("RESHAPE", [floats(1, 6, 2), np.int64([-1, 4])], {}),
    ("SQUEEZE", [floats(1, 2, 1)], {"squeeze_dims": [0]}),
    ("SQUEEZE", [floats(2, 1, 3)], {"squeeze_dims": [-2]}),
    ("EXPAND_DIMS", [floats(2, 3), -3], {}),
    ("EXPAND_DIMS", [floats(2, 3), 1], {}),
    ("TRANSPOSE", [floats(2, 3, 4), [0, 2, 1]], {}),
    ("TRANSPOSE", [floats(2, 3, 4), [2, 0, 1]], {}),
    ("TRANSPOSE", [floats(1, 3, 4), [2, 0, 1]], {}),
    ("SLICE", [floats(2, 4), [0, 1], [2, 2]], {}),
    ("SLICE", [floats(3, 4), [1, 1], [1, -1]], {}),
    ("STRIDED_SLICE", [floats(1, 4), [0, 3], [1, 0], [1, -2]], {}),
    ("STRIDED_SLICE", [floats(3, 4), [0, 1], [0, 3], [-1, 1]], {"begin_mask": 1, "end_mask": 1}),
    ("STRIDED_SLICE", [floats(1, 1, 4), [0], [1], [1]], {"shrink_axis_mask": 1}),
    ("STRIDED_SLICE", [floats(2, 4), [0, 0, 1], [0, 0, 3], [1, 1, 1]], {"new_axis_mask": 1, "ellipsis_mask": 2}),
    ("PAD", [floats(2, 3), [[0, 0], [1, 2]]], {}),
    ("PADV2", [floats(1, 3), [[1, 0], [0, 2]], 7.0], {}),
    ("MIRROR_PAD", [floats(3, 3), [[2, 1], [0, 1]]], {}),
    ("TILE", [floats(2, 3), [2, 2]], {}),
    ("BROADCAST_TO", [floats(3, 1), [2, 3, 4]], {}),
    ("SPACE_TO_BATCH_ND", [floats(2, 4, 4, 1), [2, 2], [[0, 0], [1, 1]]], {}),
    ("BATCH_TO_SPACE_ND", [floats(8, 2, 2, 1), [2, 2], [[0, 0], [1, 0]]], {}),
    ("GATHER", [make_weights(3, 2), indices(1, 4)], {}),
    ("GATHER", [make_weights(3, 2), indices()], {}),
    ("GATHER", [floats(3, 4), [2, 0]], {"axis": 0}),
    ("GATHER", [floats(3, 4), [[2, 0]]], {"axis": 1}),
    ("GATHER", [floats(3, 4), indices(2)], {"axis": 1}),
    ("GATHER", [floats(2, 3), indices(2, 4)], {"axis": 1, "batch_dims": 1}),
    ("GATHER_ND", [make_weights(3, 3, 2), indices(4, 2)], {}),
    ("GATHER_ND", [floats(3, 3, 2), indices(4, 2)], {}),
    ("GATHER_ND", [floats(3, 3, 2), [2, 1]], {}),
    ("DYNAMIC_UPDATE_SLICE", [make_weights(3, 4), floats(2, 2), [2, 1]], {}),
]


def generate_values(rng, operand, batch_size):
    shape = (batch_size, *operand.shape)
    values = rng.normal(size=shape) if operand.dtype == "float32" else rng.integers(0, 3, shape)
    return values.astype(operand.dtype)


def add_operand(graph, operand, is_dynamic):
    """A per-sample operand is an input with its first axis dropped. If `is_dynamic`, extents over 1 are symbols."""
    if not isinstance(operand, PerSample):
        return None if operand is None else graph.constant(operand)
    is_dynamic &= operand.dtype != "int32"  # The last extent of GATHER_ND's indices decides the output's rank.
    shape = [None if is_dynamic and extent > 1 else extent for extent in operand.shape]
    return graph.op("SQUEEZE", [graph.input(operand.dtype, [1, *shape])], squeeze_dims=[0])


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_rule_matches_each_sample(rng, case, is_dynamic):
    op, operands, options, *output_types = case
    model = Model()
    graph = model.main
    outputs = [graph.tensor(dtype) for dtype in (output_types[0] if output_types else ["float32"])]
    graph.node(op, [add_operand(graph, operand, is_dynamic) for operand in operands], outputs, **options)
    graph.output(*(flatten_sample(graph, output) for output in outputs))
    per_sample = [operand for operand in operands if isinstance(operand, PerSample)]
    session = assert_matches_each_sample(
        model.build(), lambda batch_size: [generate_values(rng, operand, batch_size) for operand in per_sample]
    )
    # Symbolic extents do not prove that a sample is whole rows.
    may_loop = is_dynamic and op == "FULLY_CONNECTED" and not options
    assert list_looped_operators(session) == ([[op]] if may_loop else [])


@pytest.mark.parametrize("mask", [None, make_weights(1, 1, 3, 5), floats(1, 1, 3, 5)], ids=["none", "shared", "own"])
def test_attention_matches_each_sample(rng, mask):
    operands = [floats(1, 3, 2, 4), make_weights(1, 5, 2, 4), floats(1, 5, 2, 4)] + ([] if mask is None else [mask])
    model = Model()
    graph = model.main
    output = graph.tensor("float32")
    graph.custom("odml.scaled_dot_product_attention", [add_operand(graph, each, False) for each in operands], [output])
    graph.output(output)
    per_sample = [operand for operand in operands if isinstance(operand, PerSample)]
    session = assert_matches_each_sample(
        model.build(), lambda batch_size: [generate_values(rng, operand, batch_size) for operand in per_sample]
    )
    assert list_looped_operators(session) == []


def test_space_to_batch_convolution_becomes_dilated(rng):
    model = Model()
    graph = model.main
    block, margins = graph.constant([2, 2]), graph.constant([[0, 0], [0, 0]])
    blocks = graph.op("SPACE_TO_BATCH_ND", [graph.input("float32", [1, 8, 8, 3]), block, margins])
    filtered = graph.op("CONV_2D", [blocks, graph.constant(make_weights(4, 3, 3, 3)), None], padding="VALID", **STRIDES)
    graph.output(graph.op("BATCH_TO_SPACE_ND", [filtered, block, margins]))
    session = assert_matches_each_sample(model.build(), lambda size: [generate_values(rng, floats(8, 8, 3), size)])
    assert [node["op"] for partition in session.plan()["partitions"] for node in partition["nodes"]] == ["CONV_2D"]


@pytest.mark.parametrize("accelerator", ["xnnpack", "reference"])
@pytest.mark.parametrize(
    ("op", "filter_shape", "channel_axis", "options"),
    [
        ("FULLY_CONNECTED", (16, 32), 0, {"asymmetric_quantize_inputs": True, "keep_num_dims": True}),
        ("CONV_2D", (16, 3, 3, 32), 0, STRIDES),
        ("CONV_2D", (16, 1, 1, 32), 0, STRIDES),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 32), 3, STRIDES),
        ("TRANSPOSE_CONV", (16, 3, 3, 32), 0, STRIDES),
        ("BATCH_MATMUL", (32, 16), 1, {"asymmetric_quantize_inputs": True}),
    ],
)
def test_dynamic_range_layer_quantizes_each_sample_by_its_own_range(
    rng, accelerator, op, filter_shape, channel_axis, options
):
    model = Model()
    graph = model.main
    scales = Quantization(np.full(filter_shape[channel_axis], 1e-4), axis=channel_axis)
    weights = graph.constant(rng.integers(-127, 128, filter_shape), "int8", scales)
    x = graph.input("float32", [1, 5, 5, 32])
    special_operands = {"TRANSPOSE_CONV": [graph.constant([1, 5, 5, 16]), weights, x], "BATCH_MATMUL": [x, weights]}
    graph.output(graph.op(op, special_operands.get(op, [x, weights, None]), graph.tensor("float32"), **options))
    magnitudes = np.float32([1, 30, 0.1]).reshape(3, 1, 1, 1)
    assert_matches_each_sample(
        model.build(),
        lambda size: [generate_values(rng, floats(5, 5, 32), size) * magnitudes[:size]],
        accelerators=[accelerator],
    )
