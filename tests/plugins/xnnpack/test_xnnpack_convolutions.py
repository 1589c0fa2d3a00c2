"""The kernels for large, dilated, one-column and dynamic-range convolutions, and for operands with short rows."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin
from layers import ACTIVATION_QUANTIZATION, FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Model, Quantization

PLUGINS = [Plugin("xnnpack"), Plugin("xnnpack", {"kernels": "avx2"}, {"threads": 1})]
STORAGES = [FLOAT, Storage("int8", "int8", per_channel=True), Storage("uint8", "uint8")]
DYNAMIC_RANGE = [Storage(weights="int8", per_channel=True), Storage(weights="int8"), Storage(weights="int4")]
IMAGE_SIZES = [(1, 9, 45), (2, 5, 3), (1, 1, 1), (2, 70, 1), (1, 1, 150)]


def make_depthwise(channels, filter_size, stride=1, dilation=1, multiplier=1):
    options = window(
        "SAME", stride, stride, depth_multiplier=multiplier, dilation_h_factor=dilation, dilation_w_factor=dilation
    )
    shapes = [(*size, channels) for size in IMAGE_SIZES]
    filter_shape = (1, *filter_size, channels * multiplier)
    return Layer("DEPTHWISE_CONV_2D", shapes, filter_shape, options, channel_axis=3, fixes_channels=True)


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize(
    "layer",
    [
        *(make_depthwise(19, (2, width), stride) for width in (1, 2, 4, 7, 9, 38) for stride in (1, 2)),
        *(make_depthwise(16, (3, 3), stride, dilation) for dilation in (2, 12) for stride in (1, 2)),
        *(make_depthwise(12, (9, 1), stride, 2) for stride in (1, 2, 3)),
        make_depthwise(4, (5, 5), dilation=3),
        make_depthwise(8, (21, 21)),
        make_depthwise(1, (10, 8), 2, multiplier=8),
        make_depthwise(3, (3, 3), dilation=2, multiplier=5),
    ],
    ids=str,
)
def test_depthwise_convolution(layer, storage, plugin):
    plugin.assert_layer_matches(layer, storage)


@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("depth", [7, 8])
@pytest.mark.parametrize(("filter_height", "stride"), [(5, 1), (16, 8), (2, 3)])
def test_transposed_convolution_of_one_column(filter_height, stride, depth, storage):
    options, sizes = window("SAME", stride, 1), [2, 110 * stride, 1, 20]
    layer = Layer("TRANSPOSE_CONV", [(2, 110, 1, depth)], (20, filter_height, 1, depth), options, sizes=sizes)
    PLUGINS[0].assert_layer_matches(layer, storage)


def make_convolution(channels, side, depth, stride=1):
    shapes = [(*size, depth) for size in IMAGE_SIZES]
    return Layer("CONV_2D", shapes, (channels, side, side, depth), window("SAME", stride, stride), fixes_channels=True)


# In order: integer products without and with im2col, Winograd's method, and float32 GEMM.
DYNAMIC_RANGE_LAYERS = [
    make_convolution(40, 1, 70),
    make_convolution(33, 1, 64, stride=2),
    make_convolution(48, 3, 33, stride=2),
    make_convolution(32, 3, 16),
    make_convolution(40, 3, 3, stride=2),
    make_convolution(3, 5, 16),
]


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize("storage", DYNAMIC_RANGE, ids=str)
@pytest.mark.parametrize("layer", DYNAMIC_RANGE_LAYERS, ids=str)
def test_dynamic_range_convolution(layer, storage, plugin):
    plugin.assert_layer_matches(layer, storage)


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize("layer", DYNAMIC_RANGE_LAYERS[1:], ids=str)
def test_per_channel_convolution_rounds_each_image_like_reference(layer, plugin, rng):
    """In the first image, all values but one outlier round to zero. The second image has a range of its own."""
    x = rng.integers(0, 256, (2, 40, 45, layer.shapes[0][3])).astype(np.float32)
    x[0, 0, 0, 0] = 255 * 1024
    plugin.assert_matches(layer.build(rng, DYNAMIC_RANGE[0]), [[x]], 1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e38])
@pytest.mark.parametrize("layer", DYNAMIC_RANGE_LAYERS, ids=str)
def test_dynamic_range_convolution_of_extreme_value(layer, value, rng):
    x = random_array(rng, "float32", layer.shapes[0])
    x[0, 4, 20, 1] = value
    PLUGINS[0].assert_matches(layer.build(rng, DYNAMIC_RANGE[0]), [[x]], DYNAMIC_RANGE[0].tolerance)


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize(("op", "dtype"), [("SUB", "float32"), ("MAXIMUM", "int8"), ("BATCH_MATMUL", "float32")])
def test_operand_with_one_value_for_each_short_row(op, dtype, plugin, rng):
    model = Model()
    shapes = [[None, None, 1], [None, 1, None]] if op == "BATCH_MATMUL" else [[None] * 3] * 2
    inputs = [model.main.input(dtype, shape, ACTIVATION_QUANTIZATION.get(dtype)) for shape in shapes]
    model.main.output(model.main.op(op, inputs))
    pairs = [((3, 601, 1), (3, 1, columns)) for columns in (1, 2, 7, 15, 40)]
    if op != "BATCH_MATMUL":
        pairs += [((2, 601, 3), (2, 601, 1)), ((1, 1, 5), (1, 70, 1))]
    plugin.assert_matches(model.build(), [[random_array(rng, dtype, shape) for shape in pair] for pair in pairs])


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -3), ("uint8", 131)])
def test_quantize_rounds_and_saturates_in_every_lane(dtype, zero_point, plugin):
    model = Model()
    graph = model.main
    x = graph.input("float32", [None], name="x")
    graph.output(graph.op("QUANTIZE", [x], graph.tensor(dtype, [None], Quantization(0.5, zero_point))))
    values = np.tile(np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 2e4, -2e4, 0.3, -7.1, 61.9, -62.2]), 33)
    session = plugin.compile(tenon.Model.from_bytes(model.build())).create_session()
    limits = np.iinfo(dtype)
    expected = np.clip(np.round(np.where(np.isnan(values), 0, values) * 2) + zero_point, limits.min, limits.max)
    np.testing.assert_array_equal(*session.run({"x": values}).values(), expected)
