"""NaN and infinities reach the same outputs as on `reference`, on each path through the plugin."""

import numpy as np
import pytest
from against_reference import Plugin
from layers import DYNAMIC_RANGE_TOLERANCE, FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Blockwise, Model, Quantization

SHAPE = (2, 9, 11, 32)
DYNAMIC_RANGE = [Storage(weights="int8", per_channel=True), Storage(weights="int4", per_channel=True)]


@pytest.fixture(params=["fastest", "library"])
def plugin(request):
    return Plugin("xnnpack", {"kernels": request.param})


def make_runs(rng, input_count=1):
    """Each kind of value alone, then all of them fused, then none."""
    runs = []
    for values in [np.nan], [np.inf], [-np.inf], [np.nan, np.inf, -np.inf] * 8, []:
        runs.append([random_array(rng, "float32", SHAPE) for _ in range(input_count)])
        for array in runs[-1]:
            array.flat[rng.integers(0, array.size, len(values))] = values
            array.flat[: len(values[:1])] = values[:1]
    return runs


def build_model(build_output, input_count=1):
    model = Model()
    model.main.output(build_output(model.main, *(model.main.input("float32", SHAPE) for _ in range(input_count))))
    return model.build()


def make_layers(activation):
    same = window("SAME", 1, 1, activation)
    return [
        Layer("CONV_2D", [SHAPE], (16, 3, 3, 32), same, fixes_channels=True),
        Layer("CONV_2D", [SHAPE], (2, 1, 1, 32), same),
        Layer("CONV_2D", [SHAPE], (6, 2, 3, 16), window("SAME", 2, 1, activation, dilation_w_factor=2)),
        Layer("DEPTHWISE_CONV_2D", [SHAPE], (1, 3, 3, 32), same, channel_axis=3, fixes_channels=True),
        Layer("DEPTHWISE_CONV_2D", [SHAPE], (1, 7, 4, 64), same, channel_axis=3),
        Layer("TRANSPOSE_CONV", [SHAPE], (8, 3, 3, 32), window("SAME", 2, 2, activation), sizes=[2, 18, 22, 8]),
        Layer("TRANSPOSE_CONV", [SHAPE], (8, 2, 2, 32), window("SAME", 3, 3, activation), sizes=[2, 27, 33, 8]),
        Layer("FULLY_CONNECTED", [SHAPE], (200, 32), {"fused_activation_function": activation}),
    ]


@pytest.mark.parametrize("storage", [FLOAT, *DYNAMIC_RANGE], ids=str)
@pytest.mark.parametrize("layer", make_layers("NONE") + make_layers("RELU6"), ids=str)
def test_weighted_layer(layer, storage, plugin, rng):
    plugin.assert_matches(layer.build(rng, storage), make_runs(rng), storage.tolerance)


@pytest.mark.parametrize("storage", DYNAMIC_RANGE, ids=str)
@pytest.mark.parametrize("layer", make_layers("NONE"), ids=str)
def test_dynamic_range_layer_does_not_overflow_on_huge_values(layer, storage, plugin, rng):
    x = random_array(rng, "float32", SHAPE)
    x[0, 4, 4, :2] = 1e38, -5e37
    plugin.assert_matches(layer.build(rng, storage), [[x]], storage.tolerance)


def test_blockwise_weights(plugin, rng):
    def build_output(graph, x):
        scales = graph.constant(rng.uniform(0.01, 0.1, (20, 1)), "float16")
        weights = graph.constant(rng.integers(-8, 8, (20, 32)), "int4", Blockwise(scales, 32))
        return graph.op("FULLY_CONNECTED", [x, weights, None])

    runs = [*make_runs(rng), [random_array(rng, "float32", SHAPE, -1e37, 1e37)]]
    plugin.assert_matches(build_model(build_output), runs, DYNAMIC_RANGE_TOLERANCE)


def test_dynamic_range_layer_with_residual_add(plugin, rng):
    def build_output(graph, x, addend):
        weights = DYNAMIC_RANGE[0].weights_tensor(graph, rng.uniform(-0.2, 0.2, (32, 32)))
        matmul = graph.op("FULLY_CONNECTED", [x, weights, None], keep_num_dims=True)
        return graph.op("ADD", [matmul, graph.op("NEG", [addend])], fused_activation_function="RELU")

    plugin.assert_matches(build_model(build_output, 2), make_runs(rng, 2), DYNAMIC_RANGE_TOLERANCE)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("side", [1, 3])
def test_non_finite_weight(side, value, plugin, rng):
    weights = random_array(rng, "float32", (16, side, side, 32))
    weights[3, 0, 0, 5] = value
    options = window("VALID", 1, 1, "RELU")
    content = build_model(lambda graph, x: graph.op("CONV_2D", [x, graph.constant(weights), None], **options))
    plugin.assert_matches(content, make_runs(rng)[-1:], may_decline=True)


UNARY_OPS = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1
    ROUND RSQRT SIN SQRT SQUARE TANH L2_NORMALIZATION"""
POOL = window("SAME", 2, 1, "RELU6", filter_height=3, filter_width=2)
UNWEIGHTED_LAYERS = [
    *(Layer(op, [SHAPE], fixes_channels=True) for op in UNARY_OPS.split()),
    Layer("GELU", [SHAPE], options={"approximate": True}),
    Layer("LEAKY_RELU", [SHAPE], options={"alpha": 0.2}),
    Layer("SOFTMAX", [SHAPE], options={"beta": 1.0}),
    *(Layer(op, [SHAPE], options=POOL) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D")),
    *(Layer(op, [SHAPE], sizes=axes) for op in ("MEAN", "SUM") for axes in ([1, 2], [3])),
    *(
        Layer("RESIZE_BILINEAR", [SHAPE], options=options, sizes=sizes)
        for options in ({}, {"half_pixel_centers": True}, {"align_corners": True})
        for sizes in ([18, 25], [4, 2])
    ),
]


@pytest.mark.parametrize("layer", UNWEIGHTED_LAYERS, ids=str)
def test_unweighted_layer(layer, plugin, rng):
    plugin.assert_matches(layer.build(rng), make_runs(rng))


BINARY_OPS = [
    *((op, {}) for op in ["ADD", "SUB", "MUL", "DIV", "POW", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"]),
    *((op, {"fused_activation_function": "RELU6"}) for op in ("ADD", "SUB", "MUL", "DIV")),
    ("BATCH_MATMUL", {"adj_x": True}),
    ("BATCH_MATMUL", {"adj_y": True}),
]


@pytest.mark.parametrize(("op", "options"), BINARY_OPS, ids=str)
def test_binary_operator(op, options, plugin, rng):
    plugin.assert_matches(build_model(lambda graph, a, b: graph.op(op, [a, b], **options), 2), make_runs(rng, 2))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_quantize(dtype, plugin, rng):
    content = build_model(lambda graph, x: graph.op("QUANTIZE", [x], graph.tensor(dtype, (), Quantization(0.01, 21))))
    plugin.assert_matches(content, make_runs(rng))
