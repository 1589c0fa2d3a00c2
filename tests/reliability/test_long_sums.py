"""Long float32 sums stay within 1e-5 of the output's scale, on every accelerator, against NumPy in float64."""

import numpy as np
import pytest
import tenon
from accelerators import PLUGINS
from models.builder import Model

VALID = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
IMAGE = (1, 1080, 1920, 1)


def make_values(*shape):
    """Nearly constant, so that the rounding errors of a sequential sum all have the same sign."""
    values = np.full(shape, 240 / 255, np.float32)
    values.flat[::97] = 0.1
    return values


def compute_log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def make_pool(op, shape, function):
    return op, [shape], {**VALID, "filter_height": shape[1], "filter_width": shape[2]}, function


def make_product(rows, depth, columns):
    weights = make_values(columns, depth)
    return "FULLY_CONNECTED", [(rows, depth), weights, None], {}, lambda x: x @ weights.T


def make_convolution(op, height, width, channels, outputs=1):
    """The window covers the whole image."""
    weights = make_values(
        outputs if op == "CONV_2D" else 1, height, width, channels * (1 if op == "CONV_2D" else outputs)
    )
    if op == "CONV_2D":
        return op, [(1, height, width, channels), weights, None], VALID, lambda x: (x * weights).sum((1, 2, 3))
    options = {**VALID, "depth_multiplier": outputs}
    return (
        op,
        [(1, height, width, channels), weights, None],
        options,
        lambda x: (x.repeat(outputs, 3) * weights).sum((1, 2)),
    )


def make_transposed_convolution(width):
    weights = make_values(1, 1, width, 1)
    operands = [np.int32([1, 1, 2 * width - 1, 1]), weights, (1, 1, width, 1)]
    return "TRANSPOSE_CONV", operands, VALID, lambda x: np.convolve(x.ravel(), weights.ravel())


COUNT = 200_000
ZEROS = np.zeros(COUNT, np.int32)
# An operator, its operands, its options, and its function in NumPy. A tuple is the shape of an input.
CASES = {
    "mean over pixels": lambda: ("MEAN", [(1, 1080, 640, 3), [1, 2]], {}, lambda x: x.mean((1, 2))),
    "sum over a row": lambda: ("SUM", [(4_000_000,), [0]], {}, np.sum),
    "sum over columns": lambda: ("SUM", [(100_000, 20), [0]], {}, lambda x: x.sum(0)),
    "sum over separate axes": lambda: ("SUM", [(1000, 2, 1000), [0, 2]], {}, lambda x: x.sum((0, 2))),
    "cumulative sum": lambda: ("CUMSUM", [(COUNT,), 0], {}, np.cumsum),
    "segment sum": lambda: ("SEGMENT_SUM", [(COUNT,), ZEROS], {}, np.sum),
    "unsorted segment sum": lambda: ("UNSORTED_SEGMENT_SUM", [(COUNT,), ZEROS, 1], {}, np.sum),
    "scatter": lambda: ("SCATTER_ND", [ZEROS[:, None], (COUNT,), [1]], {}, np.sum),
    "sparse lookup": lambda: (
        "EMBEDDING_LOOKUP_SPARSE",
        [ZEROS, np.zeros((COUNT, 2), np.int32), [1, COUNT], (COUNT,), np.float32([[1]])],
        {"combiner": "SUM"},
        np.sum,
    ),
    "softmax": lambda: ("SOFTMAX", [(1, 2_000_000)], {"beta": -1.0}, lambda x: np.exp(compute_log_softmax(-x))),
    "log softmax": lambda: ("LOG_SOFTMAX", [(1, 2_000_000)], {}, compute_log_softmax),
    "L2 norm": lambda: ("L2_NORMALIZATION", [(1, 2_000_000)], {}, lambda x: x / np.linalg.norm(x)),
    "average pool": lambda: make_pool("AVERAGE_POOL_2D", IMAGE, np.mean),
    "average pool over a row": lambda: make_pool("AVERAGE_POOL_2D", (1, 1, COUNT, 1), np.mean),
    "average pool of many channels": lambda: make_pool("AVERAGE_POOL_2D", (1, 40, 40, 600), lambda x: x.mean((1, 2))),
    "L2 pool": lambda: make_pool("L2_POOL_2D", IMAGE, lambda x: np.sqrt(np.mean(x * x))),
    "product of one row": lambda: make_product(1, 300_003, 5),
    "product of many rows": lambda: make_product(70, 16_400, 17),
    "deep product": lambda: make_product(7, 500_000, 2),
    "product of many columns": lambda: make_product(9, 2000, 300),
    "batched product": lambda: ("BATCH_MATMUL", [(2, 7, 50_000), (2, 50_000, 3)], {}, np.matmul),
    "convolution of many channels": lambda: make_convolution("CONV_2D", 3, 3, 20_000, 2),
    "convolution of many taps": lambda: make_convolution("CONV_2D", 150, 150, 3, 2),
    "depthwise convolution": lambda: make_convolution("DEPTHWISE_CONV_2D", 100, 100, 11),
    "depthwise convolution with a multiplier": lambda: make_convolution("DEPTHWISE_CONV_2D", 30, 30, 200, 3),
    "transposed convolution": lambda: make_transposed_convolution(3000),
}


def assert_accurate(actual, expected):
    np.testing.assert_allclose(actual.ravel(), np.ravel(expected), rtol=0, atol=1e-5 * np.abs(expected).max())


def run_operator(op, operands, options, accelerator="reference", model=None):
    """Returns the inputs and the output."""
    model = model or Model()
    graph = model.main
    tensors = [
        graph.input("float32", each) if isinstance(each, tuple) else None if each is None else graph.constant(each)
        for each in operands
    ]
    graph.output(graph.op(op, tensors, graph.tensor("float32"), **options))
    inputs = [make_values(*each) for each in operands if isinstance(each, tuple)]
    compiled = tenon.Model.from_bytes(model.build()).compile(accelerators=[accelerator], threads=1)
    return inputs, next(iter(compiled.create_session().run(dict(enumerate(inputs))).values()))


@pytest.mark.parametrize("accelerator", ["reference", *PLUGINS])
@pytest.mark.parametrize("name", CASES)
def test_long_sum_is_accurate(name, accelerator):
    op, operands, options, compute_expected = CASES[name]()
    inputs, actual = run_operator(op, operands, options, accelerator)
    assert_accurate(actual, compute_expected(*(x.astype(np.float64) for x in inputs)))


def make_model_with_adding_body():
    model = Model()
    body = model.subgraph("body")
    body.output(body.op("ADD", [body.input("float32", []), body.input("float32", [])]))
    return model, body.index


def test_reduce_window_is_accurate():
    model, body = make_model_with_adding_body()
    options = {"window_dimensions": [COUNT], "body_subgraph_index": body}
    (x,), actual = run_operator("STABLEHLO_REDUCE_WINDOW", [(COUNT,), 5.0], options, model=model)
    assert_accurate(actual, 5 + x.sum(dtype=np.float64))


def test_stablehlo_scatter_is_accurate():
    model, body = make_model_with_adding_body()
    options = {
        "inserted_window_dims": [0],
        "scatter_dims_to_operand_dims": [0],
        "index_vector_dim": 1,
        "update_computation_subgraph_index": body,
    }
    (x,), actual = run_operator("STABLEHLO_SCATTER", [[5.0, 7.0], ZEROS[:, None], (COUNT,)], options, model=model)
    assert_accurate(actual, [5 + x.sum(dtype=np.float64), 7])


def test_range_is_accurate():
    _, actual = run_operator("RANGE", [0.0, 20_000.0, 0.1], {})
    assert_accurate(actual, np.arange(COUNT) / 10)
