"""The Highway kernels, at sizes on either side of their tiles, vectors and blocks."""

from dataclasses import replace

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import ACTIVATION_QUANTIZATION, FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Model

PLUGINS = [Plugin("xnnpack"), Plugin("xnnpack", {"kernels": "avx2"}, {"threads": 1})]
STORAGES = [FLOAT, Storage("int8", "int8", per_channel=True), Storage("uint8", "uint8"), Storage(weights="int8")]


def make_image_shapes(channels):
    return [(*size, channels) for size in [(1, 19, 37), (2, 1, 1), (3, 6, 2), (1, 3, 210)]]


def make_convolution(channels, side, depth, stride=1, **options):
    options = window("SAME", stride, stride, **options)
    return Layer("CONV_2D", make_image_shapes(depth), (channels, side, side, depth), options, fixes_channels=True)


def make_grouped_convolution(channels, side, depth, groups):
    return replace(make_convolution(channels, side, depth // groups), shapes=make_image_shapes(depth))


def make_depthwise(channels, height, width, stride, multiplier=1, **options):
    options = window("SAME", stride, stride, "RELU6", depth_multiplier=multiplier, **options)
    return Layer(
        "DEPTHWISE_CONV_2D",
        make_image_shapes(channels),
        (1, height, width, channels * multiplier),
        options,
        channel_axis=3,
        fixes_channels=True,
    )


GEMM_LAYERS = [
    *(
        Layer("FULLY_CONNECTED", [(n, depth) for n in (1, 5, 13, 300)], (columns, depth))
        for columns, depth in [(1, 1), (18, 7), (40, 66), (130, 500)]
    ),
    make_convolution(8, 3, 3, stride=2),
    make_convolution(20, 3, 12),
    make_convolution(70, 3, 32, activation="RELU"),
    make_convolution(136, 3, 130),
    make_convolution(24, 5, 6, stride=3),
    make_convolution(5, 3, 4, dilation_h_factor=2, dilation_w_factor=3),
    make_convolution(12, 3, 4, stride=2, dilation_h_factor=30),
    make_convolution(2, 1, 70),
    make_grouped_convolution(6, 3, 8, groups=2),
    make_grouped_convolution(210, 1, 48, groups=3),
    make_grouped_convolution(8, 2, 12, groups=4),
]
DEPTHWISE = [
    *(make_depthwise(channels, 3, 3, stride) for channels in (1, 4, 8, 12, 72, 600) for stride in (1, 2)),
    make_depthwise(20, 5, 5, 2),
    make_depthwise(8, 2, 3, 1),
    make_depthwise(7, 3, 3, 1, multiplier=3),
    make_depthwise(2, 2, 5, 2, multiplier=19),
    make_depthwise(20, 7, 7, 1),
    make_depthwise(9, 3, 3, 3),
    make_depthwise(12, 3, 3, 1, dilation_h_factor=2, dilation_w_factor=5),
    make_depthwise(5, 1, 4, 2, multiplier=3),
]
UNWEIGHTED = [
    Layer(op, make_image_shapes(channels), **keywords)
    for channels in (3, 36)
    for op, keywords in [
        ("MAX_POOL_2D", {"options": window("SAME", 2, 3, filter_height=3, filter_width=4)}),
        ("AVERAGE_POOL_2D", {"options": window("SAME", 2, 1, filter_height=2, filter_width=4)}),
        ("AVERAGE_POOL_2D", {"options": window("SAME", 1, 2, "RELU", filter_height=3, filter_width=2)}),
        ("RESIZE_BILINEAR", {"sizes": [7, 50], "options": {"half_pixel_centers": True}}),
        ("RESIZE_BILINEAR", {"sizes": [7, 50], "options": {"align_corners": True}}),
        ("PAD", {"sizes": [[0, 1], [2, 0], [1, 90], [0, 0]]}),
        ("PAD", {"sizes": [[0, 0], [0, 0], [0, 0], [1, 2]]}),
    ]
]


SOFTMAXES = [Layer("SOFTMAX", [(37, n), (1, n)], options={"beta": 0.7}, fixes_channels=True) for n in (2, 16, 17, 300)]


@pytest.mark.parametrize("plugin", PLUGINS, ids=str)
@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("layer", GEMM_LAYERS + DEPTHWISE + UNWEIGHTED + SOFTMAXES, ids=str)
def test_layer(layer, storage, plugin):
    plugin.assert_layer_matches(layer, storage)


@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("filter_shape", "strides"),
    [
        ((20, 3, 3, 5), (2, 2)),
        ((1, 2, 2, 16), (2, 2)),
        ((9, 5, 4, 3), (1, 3)),
        ((8, 1, 2, 7), (3, 4)),
        ((8, 4, 4, 130), (2, 1)),
    ],
    ids=str,
)
def test_transposed_convolution(filter_shape, strides, padding, storage):
    input_size = np.array([3, 203])
    size = input_size * strides if padding == "SAME" else (input_size - 1) * strides + filter_shape[1:3]
    shapes, sizes = [(2, *input_size, filter_shape[3])], [2, *size.tolist(), filter_shape[0]]
    layer = Layer("TRANSPOSE_CONV", shapes, filter_shape, window(padding, *strides, "RELU"), sizes=sizes)
    PLUGINS[0].assert_layer_matches(layer, storage, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
def test_matmul_of_computed_operands(adj_x, adj_y, dtype, rng):
    model = Model()
    inputs = [model.main.input(dtype, [None] * rank, ACTIVATION_QUANTIZATION.get(dtype)) for rank in (4, 3)]
    model.main.output(model.main.op("BATCH_MATMUL", inputs, adj_x=adj_x, adj_y=adj_y))
    runs = []
    for batch, rows, depth, columns in [(3, 1, 70, 37), (1, 50, 33, 7), (1, 13, 900, 150), (2, 2, 1, 1)]:
        left = (batch, 1, *((depth, rows) if adj_x else (rows, depth)))
        right = (batch, *((columns, depth) if adj_y else (depth, columns)))
        runs.append([random_array(rng, dtype, shape) for shape in (left, right)])
    PLUGINS[0].assert_matches(model.build(), runs)


@pytest.mark.parametrize(("precision", "tolerance"), [("exact", 3e-6), ("reduced", 1e-2)])
@pytest.mark.parametrize("layer", GEMM_LAYERS, ids=str)
def test_precision(layer, precision, tolerance):
    Plugin("xnnpack", settings={"precision": precision}).assert_layer_matches(layer, FLOAT, tolerance)


@pytest.mark.parametrize("depth", [16, 128, 512])
@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 6), (100, 101)])
def test_winograd_is_within_default_precision(depth, low, high, rng):
    layer = replace(make_convolution(32, 3, depth), shapes=[(1, 20, 20, depth)])
    Plugin("xnnpack").assert_matches(layer.build(rng), [[random_array(rng, "float32", layer.shapes[0], low, high)]])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("precision", ["default", "reduced"])
@pytest.mark.parametrize("layer", GEMM_LAYERS[4:], ids=str)
def test_non_finite_value_affects_only_overlapping_windows(layer, precision, value, rng):
    runs = [[random_array(rng, "float32", layer.shapes[0])] for _ in range(3)]
    for (image,) in runs[:2]:
        image.flat[rng.integers(0, image.size, 12)] = value
    tolerance = 1e-2 if precision == "reduced" else 1e-5
    Plugin("xnnpack", settings={"precision": precision}).assert_matches(layer.build(rng), runs, tolerance)


@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("layer", [GEMM_LAYERS[2], GEMM_LAYERS[6], DEPTHWISE[6]], ids=str)
def test_cached_weights_give_identical_results(layer, storage, rng, tmp_path):
    plugin = Plugin("xnnpack", settings={"cache_dir": str(tmp_path)})
    model = tenon.Model.from_bytes(layer.build(rng, storage))
    arrays = [random_array(rng, storage.activations, layer.shapes[0])]
    (packed,) = run(plugin.compile(model).create_session(), arrays)
    entries = {path: path.stat().st_ino for path in tmp_path.glob("*.tenon-cache")}
    session = plugin.compile(model).create_session()
    np.testing.assert_array_equal(run(session, arrays)[0], packed)
    assert get_accelerators(session) == {"xnnpack"}
    assert entries
    assert {path: path.stat().st_ino for path in entries} == entries  # A miss would have replaced them.


def test_invalid_option_value_is_rejected(rng):
    with pytest.raises(tenon.Error, match="option kernels is 'quick'; expected fastest, avx2 or library"):
        Plugin("xnnpack", {"kernels": "quick"}).compile(tenon.Model.from_bytes(GEMM_LAYERS[0].build(rng)))
