"""Zeros, huge values, infinities and NaN: `reference` against NumPy, and each plugin against `reference`."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from accelerators import PLUGINS, run
from models.builder import Model, Quantization

LARGEST = np.finfo(np.float32).max
FEW_MAGNITUDES = [0, 1e-30, 1e-10, 0.5, 1, 3, 20, 90, 1e4, 1e10, 1e20, 1e38, LARGEST]
MANY_MAGNITUDES = [*FEW_MAGNITUDES, *np.geomspace(1e-30, 1e38, 150)]
NON_FINITE = [np.nan, np.inf, -np.inf]
SIDE = 8  # Each value, or pair of them, gets a batch of its own, of this many rows, columns and channels.


@dataclass
class Operator:
    build: Callable  # From a graph and its inputs to the output tensor.
    compute_expected: Callable | None = None  # The same function in NumPy.
    arity: int = 1
    tolerance: float = 1e-4  # Relative to the largest finite output of the batch.
    channel_count: int = SIDE


def make_weights(*shape):
    """Small and positive, so that no order of summing overflows or cancels."""
    return np.random.default_rng(0).uniform(0.001, 0.002, shape).astype(np.float32)


def make_builder(op, *constants, **options):
    return lambda graph, *inputs: graph.op(op, [*inputs, *map(graph.constant, constants)], **options)


def make_dynamic_range_layer(op, weights, is_per_channel, **options):
    def build(graph, x):
        quantization = Quantization(np.full(len(weights) if is_per_channel else 1, 2e-5))
        stored = graph.constant(np.int8(weights * 5e4), quantization=quantization)
        return graph.op(op, [x, stored] if op == "BATCH_MATMUL" else [x, stored, None], **options)

    return Operator(build, tolerance=0.1)  # Each value may be rounded to a 255th of the largest.


def build_requantization(graph, x):
    quantized = graph.op("QUANTIZE", [x], graph.tensor("int8", (), Quantization(0.1, 3)))
    return graph.op("DEQUANTIZE", [quantized], graph.tensor("float32"))


def build_transposed_convolution(graph, x, weights=None, **options):
    filter_tensor = weights or graph.constant(make_weights(SIDE, 3, 3, SIDE))
    output_shape = graph.op("SHAPE", [x], graph.tensor("int32"))
    return graph.op("TRANSPOSE_CONV", [output_shape, filter_tensor, x], graph.tensor("float32"), **STRIDES, **options)


def build_rms_norm(graph, x):
    mean_square = graph.op("MEAN", [graph.op("MUL", [x, x]), graph.constant([3])], keep_dims=True)
    return graph.op("MUL", [x, graph.op("RSQRT", [graph.op("ADD", [mean_square, graph.constant(1e-5)])])])


def extract_windows(x, size, before=0):
    """With the window's rows and columns as the last two axes. If `before` is not 0, it pads with as many zeros."""
    padded = np.pad(x, [(0, 0), (before, before), (before, before), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))


def convolve(x, weights):
    return np.einsum("nhwcyx,oyxc->nhwo", extract_windows(x, 3, 1), weights)


def compute_log_softmax(x):
    shifted = x - x.max(3, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(3, keepdims=True))


STRIDES = {"stride_h": 1, "stride_w": 1, "padding": "SAME"}
POOL = {**STRIDES, "padding": "VALID", "filter_height": 2, "filter_width": 2}
ACTIVATIONS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
ELEMENTWISE = {
    "ABS": np.abs,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "EXP": np.exp,
    "FLOOR": np.floor,
    "GELU": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOG": np.log,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "NEG": np.negative,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "ROUND": np.rint,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": np.sign,
    "SIN": np.sin,
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "TANH": np.tanh,
}
BINARY = {
    "ADD": np.add,
    "ADD_N": np.add,
    "ATAN2": np.arctan2,
    "DIV": np.divide,
    "FLOOR_DIV": lambda a, b: np.floor(a / b),
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "POW": np.power,
    "PRELU": lambda x, alpha: np.where(x >= 0, x, x * alpha),
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "SUB": np.subtract,
}
REDUCTIONS = {"MEAN": np.mean, "SUM": np.sum, "REDUCE_MAX": np.max, "REDUCE_MIN": np.min}
FILTER, MATRIX = make_weights(16, 3, 3, SIDE), make_weights(4, SIDE)
FUSED = {  # Each takes the option fused_activation_function.
    "AVERAGE_POOL_2D": ([], POOL, lambda x: extract_windows(x, 2).mean((4, 5))),
    "L2_POOL_2D": ([], POOL, lambda x: np.sqrt((extract_windows(x, 2) ** 2).mean((4, 5)))),
    "MAX_POOL_2D": ([], POOL, lambda x: extract_windows(x, 2).max((4, 5))),
    "CONV_2D": ([FILTER, make_weights(16)], STRIDES, lambda x: convolve(x, FILTER) + make_weights(16)),
    "DEPTHWISE_CONV_2D": (
        [FILTER[:1], make_weights(SIDE)],
        {**STRIDES, "depth_multiplier": 1},
        lambda x: np.einsum("nhwcyx,yxc->nhwc", extract_windows(x, 3, 1), FILTER[0]) + make_weights(SIDE),
    ),
    "FULLY_CONNECTED": ([MATRIX, make_weights(4)], {"keep_num_dims": True}, lambda x: x @ MATRIX.T + make_weights(4)),
    "ADD": ([make_weights(SIDE)], {}, lambda x: x + make_weights(SIDE)),
    "MUL": ([make_weights(SIDE)], {}, lambda x: x * make_weights(SIDE)),
}

OPERATORS = {
    **{op: Operator(make_builder(op), function) for op, function in ELEMENTWISE.items()},
    **{op: Operator(make_builder(op), function, arity=2) for op, function in BINARY.items()},
    **{
        f"{op}, axes {axes}": Operator(make_builder(op, list(axes)), lambda x, f=function, axes=axes: f(x, axes))
        for (op, function), axes in itertools.product(REDUCTIONS.items(), [(3,), (1, 2)])
    },
    **{
        f"{op}, {activation}": Operator(
            make_builder(op, *constants, **options, fused_activation_function=activation),
            lambda x, f=function, bounds=bounds: np.clip(f(x), *bounds),
        )
        for (op, (constants, options, function)), (activation, bounds) in itertools.product(
            FUSED.items(), ACTIVATIONS.items()
        )
    },
    "REDUCE_PROD": Operator(make_builder("REDUCE_PROD", [3]), lambda x: x.prod(3)),
    "CUMSUM": Operator(make_builder("CUMSUM", 2), lambda x: x.cumsum(2)),
    "GELU, approximate": Operator(
        make_builder("GELU", approximate=True),
        lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    ),
    "LEAKY_RELU": Operator(make_builder("LEAKY_RELU", alpha=0.25), lambda x: np.where(x > 0, x, x / 4)),
    "SOFTMAX": Operator(make_builder("SOFTMAX", beta=1.0), lambda x: np.exp(compute_log_softmax(x))),
    "SOFTMAX, with beta": Operator(make_builder("SOFTMAX", beta=2.0), lambda x: np.exp(compute_log_softmax(2 * x))),
    "LOG_SOFTMAX": Operator(make_builder("LOG_SOFTMAX"), compute_log_softmax),
    "L2_NORMALIZATION": Operator(
        make_builder("L2_NORMALIZATION"), lambda x: x / np.linalg.norm(x, axis=3, keepdims=True), channel_count=19
    ),
    "BATCH_MATMUL": Operator(make_builder("BATCH_MATMUL", MATRIX.T), lambda x: x @ MATRIX.T),
    "TRANSPOSE_CONV, RELU6": Operator(
        lambda graph, x: build_transposed_convolution(graph, x, fused_activation_function="RELU6"),
        lambda x: np.clip(convolve(x, make_weights(SIDE, 3, 3, SIDE)[:, ::-1, ::-1]), 0, 6),
    ),
    "QUANTIZE": Operator(build_requantization),
    "RESIZE_BILINEAR": Operator(make_builder("RESIZE_BILINEAR", [11, 11])),
    "FULLY_CONNECTED, dynamic range": make_dynamic_range_layer("FULLY_CONNECTED", MATRIX, False, keep_num_dims=True),
    "FULLY_CONNECTED, asymmetric dynamic range": make_dynamic_range_layer(
        "FULLY_CONNECTED", MATRIX, True, keep_num_dims=True, asymmetric_quantize_inputs=True
    ),
    "BATCH_MATMUL, dynamic range": make_dynamic_range_layer("BATCH_MATMUL", MATRIX.T.copy(), False),
    "CONV_2D, dynamic range": make_dynamic_range_layer("CONV_2D", FILTER, False, **STRIDES),
    "CONV_2D, per-channel dynamic range": make_dynamic_range_layer("CONV_2D", FILTER, True, **STRIDES),
}


def build_model(build, arrays):
    model = Model()
    graph = model.main
    graph.output(build(graph, *(graph.input(array.dtype.name, [None, *array.shape[1:]]) for array in arrays)))
    return model.build()


def make_inputs(operator, values):
    """Returns each combination of `values`, and inputs with a batch for each that holds it among ordinary values."""
    operands = np.float32(list(itertools.product(values, repeat=operator.arity)))
    batch_shape = (SIDE, SIDE, operator.channel_count) if operator.arity == 1 else (2, 2, 2)
    arrays = np.full((operator.arity, len(operands), *batch_shape), 0.75, np.float32)
    arrays[:, :, 1, 1, 1] = operands.T
    return operands, arrays


def find_mismatches(operands, actual, expected, tolerance, unclamped=None):
    """The tolerance is relative to each batch of `unclamped`, which defaults to `expected`."""
    actual, expected = (array.reshape(len(operands), -1) for array in (actual, expected))
    unclamped = expected if unclamped is None else unclamped.reshape(expected.shape)
    scale = np.abs(np.where(np.isfinite(unclamped), unclamped, 0)).max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        is_close = np.isclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)
    return operands[~is_close.all(axis=1)].tolist()


@pytest.mark.parametrize("name", [name for name, operator in OPERATORS.items() if operator.compute_expected])
def test_reference_matches_numpy(name):
    operator = OPERATORS[name]
    operands, arrays = make_inputs(operator, [-3, -1, -0.5, 0, 0.5, 1, 3, *NON_FINITE])
    with np.errstate(all="ignore"):
        expected = operator.compute_expected(*arrays.astype(np.float64))
    actual = run(build_model(operator.build, arrays), "reference", arrays)
    assert find_mismatches(operands, actual, expected, operator.tolerance) == []


@pytest.mark.parametrize("accelerator", PLUGINS)
@pytest.mark.parametrize("name", OPERATORS)
def test_plugin_matches_reference(name, accelerator):
    operator = OPERATORS[name]
    magnitudes = np.float32(MANY_MAGNITUDES if operator.arity == 1 else FEW_MAGNITUDES)
    operands, arrays = make_inputs(operator, [*magnitudes, *-magnitudes, *NON_FINITE])
    content = build_model(operator.build, arrays)
    actual, expected = (run(content, each, arrays) for each in (accelerator, "reference"))
    unclamped = None
    if name.startswith("CONV_2D, RELU"):
        exact = run(content, accelerator, arrays, precision="exact")
        assert find_mismatches(operands, exact, expected, operator.tolerance) == []
        # Winograd's error follows the convolution's own scale, which the activation after it does not reduce.
        unclamped = run(build_model(OPERATORS["CONV_2D, NONE"].build, arrays), "reference", arrays)
    assert find_mismatches(operands, actual, expected, operator.tolerance, unclamped) == []


@pytest.mark.parametrize("accelerator", ["reference", *PLUGINS])
def test_rms_norm_of_non_finite_rows_matches_numpy(accelerator):
    operands, arrays = make_inputs(Operator(build_rms_norm, channel_count=19), NON_FINITE)
    with np.errstate(all="ignore"):
        expected = arrays[0] / np.sqrt((arrays[0] ** 2).mean(3, keepdims=True) + 1e-5)
    assert (
        find_mismatches(operands, run(build_model(build_rms_norm, arrays), accelerator, arrays), expected, 1e-4) == []
    )


@pytest.mark.parametrize("accelerator", PLUGINS)
@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("op", ["CONV_2D", "TRANSPOSE_CONV"])
def test_non_finite_weights_match_reference_at_the_border(op, is_constant, accelerator):
    weights = make_weights(SIDE, 3, 3, SIDE)
    weights[:3, 0, 0, 1] = NON_FINITE
    arrays = [np.ones((1, 5, 5, SIDE), np.float32), *([] if is_constant else [weights])]

    def build(graph, x, filter_tensor=None):
        filter_tensor = filter_tensor or graph.constant(weights)
        if op == "TRANSPOSE_CONV":
            return build_transposed_convolution(graph, x, filter_tensor)
        return graph.op(op, [x, filter_tensor, None], **STRIDES)

    actual, expected = (run(build_model(build, arrays), each, arrays) for each in (accelerator, "reference"))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(("op", "function"), [("ARG_MAX", np.argmax), ("ARG_MIN", np.argmin)])
@pytest.mark.parametrize(("shape", "axis"), [((200, 9), 1), ((200, 700), 1), ((9, 200), 0)])
def test_arg_extreme_matches_numpy(op, function, shape, axis, rng):
    x = rng.standard_normal(shape, np.float32)
    x.flat[rng.integers(x.size, size=600)] = rng.choice(NON_FINITE, 600)
    content = build_model(lambda graph, x: graph.op(op, [x, graph.constant(axis)], graph.tensor("int32")), [x])
    np.testing.assert_array_equal(run(content, "reference", [x]), function(x, axis))


@pytest.mark.parametrize(("op", "sign"), [("UNSORTED_SEGMENT_MAX", -1), ("UNSORTED_SEGMENT_MIN", 1)])
def test_segment_extreme_keeps_infinity_and_nan(op, sign):
    x = sign * np.float32([np.inf, np.nan, 1])
    actual = run(build_model(make_builder(op, [0, 2, 2], 3), [x]), "reference", [x])
    np.testing.assert_array_equal(actual, sign * np.float32([np.inf, LARGEST, np.nan]))  # Segment 1 is empty.


def test_complex_abs_matches_numpy():
    x = np.complex64([complex(*parts) for parts in itertools.product([1, *NON_FINITE], repeat=2)])
    content = build_model(lambda graph, x: graph.op("COMPLEX_ABS", [x], graph.tensor("float32")), [x])
    np.testing.assert_allclose(run(content, "reference", [x]), np.hypot(x.real, x.imag), rtol=1e-6)
