"""Long sums against exact results. Equal terms are the worst case, because their rounding errors do not cancel."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import FLOAT, Layer, Storage, window
from litert_comparison import assert_close, random_array
from models.builder import Model, Quantization

TERM = np.float32(0.1)


@pytest.fixture(params=["fastest", "library"])
def plugin(request):
    return Plugin("xnnpack", {"kernels": request.param})


def run_model(plugin, model, *arrays):
    """Returns the output, and the accelerators that computed it."""
    session = plugin.compile(tenon.Model.from_bytes(model.build())).create_session()
    (output,) = run(session, arrays)
    return output, get_accelerators(session)


def assert_accurate(plugin, build_output, arrays, expected):
    model = Model()
    inputs = [model.main.input("float32", array.shape) for array in arrays]
    model.main.output(build_output(model.main, *inputs))
    actual, accelerators = run_model(plugin, model, *arrays)
    assert accelerators == {"xnnpack"}
    assert_close(actual, np.broadcast_to(expected, actual.shape).astype(np.float32), 1e-5, 0, "")


@pytest.mark.parametrize("op", ["MEAN", "SUM"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1, 600, 900, 3), (1, 2)),
        ((50_000, 37), (0,)),
        ((2, 1_000_003), (1,)),
        ((40_000, 5, 7), (0, 2)),
        ((300, 2, 300, 9), (0, 2)),
        ((2, 3, 1, 2, 3, 2, 5), (0, 4, 6)),
    ],
    ids=str,
)
def test_reduction(op, shape, axes, plugin):
    x = np.full(shape, TERM)
    x[..., ::2] *= 3
    expected = (np.mean if op == "MEAN" else np.sum)(x, axes, np.float64)
    assert_accurate(plugin, lambda graph, x: graph.op(op, [x, graph.constant(axes)]), [x], expected)


@pytest.mark.parametrize("beta", [1.0, -0.5])
def test_softmax_over_millions_of_classes(beta, plugin):
    x = np.full((1, 2_000_003), TERM)
    x[0, :2] = 1, -1
    powers = np.exp(beta * x.astype(np.float64))
    assert_accurate(plugin, lambda graph, x: graph.op("SOFTMAX", [x], beta=beta), [x], powers / powers.sum())


def test_average_pool_with_a_large_window(plugin):
    options = window("VALID", 1, 1, filter_height=500, filter_width=500)
    x = np.full((1, 501, 501, 3), TERM)
    assert_accurate(plugin, lambda graph, x: graph.op("AVERAGE_POOL_2D", [x], **options), [x], TERM)


def test_normalization_of_a_long_row(plugin):
    x = np.full((1, 2_000_003), TERM)
    assert_accurate(plugin, lambda graph, x: graph.op("L2_NORMALIZATION", [x]), [x], x.size**-0.5)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(("row_count", "column_count"), [(1, 1), (1, 20), (7, 20)])
@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "BATCH_MATMUL"])
def test_deep_gemm(op, row_count, column_count, is_constant, plugin):
    depth = 50_001
    left = np.full((row_count, depth), TERM)
    right = np.ones((column_count, depth) if op == "FULLY_CONNECTED" else (depth, column_count), np.float32)

    def build_output(graph, x, weights=None):
        return graph.op(op, [x, graph.constant(right) if is_constant else weights])

    assert_accurate(plugin, build_output, [left] if is_constant else [left, right], float(TERM) * depth)


@pytest.mark.parametrize(
    ("op", "input_shape", "filter_shape", "term_count"),
    [
        ("CONV_2D", (1, 8, 8, 2000), (8, 3, 3, 2000), 18_000),
        ("CONV_2D", (1, 50, 60, 3), (2, 50, 50, 3), 7500),
        ("DEPTHWISE_CONV_2D", (1, 101, 110, 4), (1, 101, 101, 4), 10_201),
        ("DEPTHWISE_CONV_2D", (1, 4000, 4, 4), (1, 4000, 3, 4), 12_000),
    ],
    ids=str,
)
def test_deep_convolution(op, input_shape, filter_shape, term_count, plugin):
    def build_output(graph, x):
        return graph.op(op, [x, graph.constant(np.ones(filter_shape, np.float32)), None], **window("VALID", 1, 1))

    assert_accurate(plugin, build_output, [np.full(input_shape, TERM)], float(TERM) * term_count)


def test_attention_over_many_keys(plugin):
    def build_output(graph, queries, keys, values):
        scores = graph.op("SOFTMAX", [graph.op("BATCH_MATMUL", [queries, keys], adj_y=True)], beta=1.0)
        return graph.op("BATCH_MATMUL", [scores, values])

    arrays = [np.full((1, count, 8), TERM) for count in (4, 100_003, 100_003)]
    assert_accurate(plugin, build_output, arrays, TERM)


@pytest.mark.parametrize(("depth", "accelerator"), [(60_000, "xnnpack"), (140_000, "reference")])
@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "CONV_2D"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_quantized_sums_never_wrap(dtype, op, depth, accelerator, plugin):
    """Every activation and weight is 1, stored as far from its zero point as it can be."""
    zero_point, weight_zero_point = (-128, 0) if dtype == "int8" else (0, 128 if dtype == "uint8" else 0)
    shape = (1, depth) if op == "FULLY_CONNECTED" else (1, 1, 1, depth)
    model = Model()
    graph = model.main
    is_float = dtype == "float32"
    x = graph.input(dtype, shape, None if is_float else Quantization(1 / 255, zero_point))
    weights = graph.constant(
        np.full((4, *shape[1:]), weight_zero_point + 127),
        "int8" if is_float else dtype,
        Quantization(1 / 127, weight_zero_point),
    )
    output = graph.tensor(dtype, [None], None if is_float else Quantization(depth / 200, zero_point))
    graph.output(graph.op(op, [x, weights, None], output, **({} if len(shape) == 2 else window("VALID", 1, 1))))
    actual, accelerators = run_model(plugin, model, np.full(shape, 1 if is_float else zero_point + 255, dtype))
    np.testing.assert_allclose(actual, depth if is_float else zero_point + 200, rtol=1e-2)
    assert accelerators == {accelerator}


def test_bias_that_cancels_a_sum_above_2_to_the_24(plugin):
    depth, expected = 20_001, np.int8([[-21, 0, 7, 33]])
    model = Model()
    graph = model.main
    x = graph.input("int8", [1, depth], Quantization(1.0))
    weights = graph.constant(np.full((4, depth), 127), "int8", Quantization(1.0))
    bias = graph.constant(expected[0].astype(np.int32) - depth * 127 * 127, "int32", Quantization(1.0))
    graph.output(graph.op("FULLY_CONNECTED", [x, weights, bias]))
    actual, accelerators = run_model(plugin, model, np.full((1, depth), 127, np.int8))
    np.testing.assert_array_equal(actual, expected)
    assert accelerators == {"xnnpack"}


@pytest.mark.parametrize("op", ["MEAN", "AVERAGE_POOL_2D"])
def test_8_bit_mean_whose_sum_exceeds_32_bits(op, plugin):
    x = np.full((1, 4200, 4200, 1), 251, np.uint8)
    model = Model()
    graph = model.main
    image = graph.input("uint8", x.shape, Quantization(1.0))
    if op == "MEAN":
        graph.output(graph.op(op, [image, graph.constant([1, 2])]))
    else:
        graph.output(graph.op(op, [image], **window("VALID", 1, 1, filter_height=4200, filter_width=4200)))
    actual, accelerators = run_model(plugin, model, x)
    assert (actual.item(), accelerators) == (251, {"xnnpack"})


@pytest.mark.parametrize("storage", [FLOAT, Storage("int8", "int8")], ids=str)
@pytest.mark.parametrize("side", [3, 21])
def test_channels_unknown_at_compile(side, storage, plugin, rng):
    """The second shape makes the convolution grouped."""
    layer = Layer(
        "CONV_2D", [(1, 22, 23, channels) for channels in (4, 8, 4)], (6, side, side, 4), window("SAME", 1, 1)
    )
    runs = [[random_array(rng, storage.activations, shape)] for shape in layer.shapes]
    plugin.assert_matches(layer.build(rng, storage), runs, may_decline=side == 21)
