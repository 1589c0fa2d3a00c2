"""The normalized GEMM: int16 products at reduced precision, and Winograd's inner product at the default one."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Model

# Relative to the largest output of each row. That of `reduced` is what bfloat16 achieves on random operands.
TOLERANCES = {"default": 1e-5, "reduced": 4e-3}
PLUGINS = [
    Plugin("xnnpack", {"kernels": kernels}, {"precision": precision, "threads": threads})
    for precision in TOLERANCES
    for kernels, threads in [("fastest", 3), ("avx2", 1)]
]
DEPTH, COLUMNS = 384, 256

pytestmark = pytest.mark.parametrize("plugin", PLUGINS, ids=str)


def get_tolerance(plugin):
    return TOLERANCES[plugin.settings["precision"]]


def multiply(plugin, rows, weights):
    model = Model()
    graph = model.main
    operands = [graph.input("float32", [None, weights.shape[1]]), graph.constant(weights, "float32")]
    graph.output(graph.op("FULLY_CONNECTED", operands))
    session = plugin.compile(tenon.Model.from_bytes(model.build())).create_session()
    (product,) = run(session, [rows.astype(np.float32)])
    assert get_accelerators(session) == {"xnnpack"}
    return product


def multiply_in_float64(rows, weights):
    rows, weights = (operand.astype(np.float32).astype(np.float64) for operand in (rows, weights))
    with np.errstate(invalid="ignore"):
        return np.einsum("ik,jk->ij", rows, weights)


def assert_each_row_is_accurate(plugin, rows, weights):
    actual, expected = multiply(plugin, rows, weights), multiply_in_float64(rows, weights)
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    actual, expected = np.where(is_finite, actual, 0), np.where(is_finite, expected, 0)
    excess = np.abs(actual - expected).max(1) - get_tolerance(plugin) * np.abs(expected).max(1)
    assert np.flatnonzero(~(excess <= 0)).tolist() == []


def make_convolution(filter_shape, size, stride=1):
    shapes = [(2, *size, filter_shape[3]), (1, 1, 2, filter_shape[3])]
    return Layer("CONV_2D", shapes, filter_shape, window("SAME", stride, stride, "RELU"), fixes_channels=True)


LAYERS = [
    Layer("FULLY_CONNECTED", [(rows, 128) for rows in (*range(1, 10), 61)], (256, 128)),
    Layer("FULLY_CONNECTED", [(13, 777)], (269, 777)),
    Layer("FULLY_CONNECTED", [(300, 61)], (55, 61)),
    Layer("BATCH_MATMUL", [(2, 7, 191)], (191, 283), channel_axis=1, has_bias=False),
    make_convolution((128, 3, 3, 21), (9, 19), stride=2),
    make_convolution((90, 3, 3, 62), (7, 10)),
    make_convolution((160, 3, 3, 128), (5, 4)),
]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_layer_matches_reference(layer, plugin):
    plugin.assert_layer_matches(layer, FLOAT, 2.5 * get_tolerance(plugin) if "reduced" in str(plugin) else None)


def test_quantized_filter_is_dequantized(plugin):
    plugin.assert_layer_matches(LAYERS[1], Storage(weights="int16"), get_tolerance(plugin))


def test_rows_of_any_magnitude_are_independent(plugin, rng):
    magnitudes = np.array([1, 0, 1e-30, 1e30, 1e-18, 1e18, 1, 1e37, 1e-3, 0, 1e6])[:, None]
    rows = rng.uniform(-1, 1, (len(magnitudes), DEPTH)) * magnitudes
    assert_each_row_is_accurate(plugin, rows, rng.uniform(-0.1, 0.1, (COLUMNS, DEPTH)))


def test_columns_of_any_magnitude_are_independent(plugin, rng):
    rows = rng.normal(size=(64, DEPTH))
    weights = rng.normal(size=(COLUMNS, DEPTH)) * 10 ** rng.uniform(-6, 3, (COLUMNS, 1))
    weights[5] = 0
    actual, expected = multiply(plugin, rows, weights), multiply_in_float64(rows, weights)
    assert np.all(np.abs(actual - expected).max(0) <= get_tolerance(plugin) * np.abs(expected).max(0))


@pytest.mark.parametrize("weight_scale", [1, 1e-6, 0])
def test_outlier_channels_do_not_reduce_accuracy(weight_scale, plugin, rng):
    rows, weights = rng.normal(size=(12, DEPTH)), rng.normal(size=(COLUMNS, DEPTH))
    rows[:, [8, 9, 100]] *= 1e6
    weights[:, [8, 9, 100]] *= weight_scale
    assert_each_row_is_accurate(plugin, rows, weights)


def test_adjacent_outliers_in_a_deep_row_or_column(plugin, rng):
    rows, weights = rng.normal(size=(12, 8192)), rng.normal(size=(COLUMNS, 8192))
    rows[6, :8] *= 1e3
    weights[40, 16:24] *= 30
    assert_each_row_is_accurate(plugin, rows, weights)


@pytest.mark.parametrize("depth", [128, 1000, 1 << 14])
def test_parallel_operands_do_not_overflow(depth, plugin, rng):
    """The sums reach the product of the norms."""
    signs = rng.choice([-1.0, 1.0], depth)
    rows = np.stack([signs, -signs, np.full(depth, 0.1), np.eye(1, depth)[0]])
    weights = np.tile([signs, np.full(depth, 0.7)], (COLUMNS // 2, 1))
    assert_each_row_is_accurate(plugin, rows, weights)


def test_sparse_filter_keeps_small_outputs_accurate(plugin, rng):
    """Like a mel filterbank, whose outputs go to a logarithm."""
    spectrum = rng.uniform(0.5, 1, (6, DEPTH)) * np.logspace(6, -6, DEPTH)
    filterbank = np.maximum(0, 4 - np.abs(np.arange(DEPTH) - 1.5 * np.arange(COLUMNS)[:, None]))
    np.testing.assert_allclose(multiply(plugin, spectrum, filterbank), multiply_in_float64(spectrum, filterbank), 1e-2)


def test_non_finite_inputs_reach_only_their_rows(plugin, rng):
    rows, weights = rng.normal(size=(23, DEPTH)), rng.normal(size=(COLUMNS, DEPTH))
    rows[1, 7], rows[6, -1], rows[11, 0], rows[12, 9], rows[22, 30] = np.nan, np.inf, -np.inf, np.inf, np.inf
    rows[11, 200] = np.inf
    weights[:, 9] = weights[3, -1] = 0
    weights[4, -1] = -1e-9
    assert_each_row_is_accurate(plugin, rows, weights)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_extreme_weight_reaches_only_its_column(value, plugin, rng):
    weights = rng.normal(size=(COLUMNS, DEPTH))
    weights[17, 5] = value
    assert_each_row_is_accurate(plugin, rng.normal(size=(7, DEPTH)), weights)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_pixel_reaches_only_its_windows(value, plugin, rng):
    layer = LAYERS[5]
    image = random_array(rng, "float32", layer.shapes[0])
    image[1, 3, 4, 5] = value
    plugin.assert_matches(layer.build(rng), [[image]], max(get_tolerance(plugin), 1e-2 * ("reduced" in str(plugin))))


@pytest.mark.parametrize("factor", [0.5, 0, np.inf])
@pytest.mark.parametrize("has_reshape", [False, True])
def test_channel_factors_and_residual_are_applied(has_reshape, factor, plugin, rng):
    model = Model()
    graph = model.main
    rows, residual = graph.input("float32", [14, 128]), graph.input("float32", [1, 14, 260])
    weights, bias, factors = (rng.normal(size=shape) for shape in [(260, 128), 260, (1, 1, 260)])
    factors[..., 3] = factor
    result = graph.op("FULLY_CONNECTED", [rows, graph.constant(weights, "float32"), graph.constant(bias, "float32")])
    result = graph.op("MUL", [graph.constant(factors, "float32"), result])
    if has_reshape:
        result, residual = (graph.op("RESHAPE", [each, graph.constant([2, 7, 260])]) for each in (result, residual))
    graph.output(graph.op("ADD", [residual, result], fused_activation_function="RELU"))
    runs = [[random_array(rng, "float32", shape) for shape in [(14, 128), (1, 14, 260)]]]
    plugin.assert_matches(model.build(), runs, get_tolerance(plugin))


@pytest.mark.parametrize("case", ["periodic rows", "periodic weights", "large mean"])
def test_structured_operands_of_great_depth_are_accurate(plugin, rng, case):
    if plugin.settings["precision"] == "reduced":
        pytest.skip("these cases are those of the inner product")
    depth = 4096
    rows, weights = rng.normal(size=(10, depth)), rng.normal(size=(128, depth))
    if case == "periodic rows":
        rows = np.cos(2 * np.pi * np.arange(depth) / 16 + rows[:, :1])
    elif case == "periodic weights":
        weights = np.cos(2 * np.pi * np.outer(np.arange(128), np.arange(depth)) / 256)
    else:
        rows, weights = rows + 10, weights - weights.mean(1, keepdims=True)
    assert_each_row_is_accurate(plugin, rows, weights)
