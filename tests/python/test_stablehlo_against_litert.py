"""StableHLO's padding, windowed reductions, gathers and scatters."""

import numpy as np
import pytest
from models.builder import Model
from single_operator import RuntimeInput, assert_operator_matches, random_input

TYPES = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8"]
BODIES = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]


def model_with_body(op, dtype):
    """Subgraph 1 applies `op` to two scalars, or without one gives the second."""
    model = Model()
    body = model.subgraph("body")
    arguments = [body.input(dtype, []), body.input(dtype, [])]
    body.output(body.op(op, arguments) if op else arguments[1])
    return model


@pytest.mark.parametrize("seed", range(40))
def test_pad(seed):
    rng = np.random.default_rng(seed)
    dtype = rng.choice(TYPES)
    data = random_input(rng, dtype, (5, 6, 5))
    low, high = rng.integers(-2, 4, (2, 3)).tolist()
    options = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": rng.integers(0, 3, 3).tolist()}
    assert_operator_matches("STABLEHLO_PAD", [data, random_input(rng, dtype, ())], [data], **options)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("function", ["ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"])
def test_reduce_window(rng, dtype, function):
    data = RuntimeInput(rng.integers(0, 5, (5, 9, 4)).astype(dtype))
    operands = [data, np.array(function != "ANY", dtype), *np.int64([[2, 3, 1], [1, 2, 1], [3, 1, 1]])]
    assert_operator_matches("REDUCE_WINDOW", operands, [data], reduce_function=function)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("body", "dtype"),
    [(body, dtype) for body in [*BODIES, "ADD", "MUL", "MAXIMUM", "MINIMUM"] for dtype in ["float32", "int32"]]
    + [("LOGICAL_AND", "bool"), ("LOGICAL_OR", "bool")],
)
def test_stablehlo_reduce_window(seed, body, dtype):
    rng = np.random.default_rng(seed)
    data = random_input(rng, dtype, (7, 8))
    lists = ["window_dimensions", "window_strides", "base_dilations", "window_dilations"]
    options = {name: rng.integers(1, 4, 2).tolist() for name in lists}
    options |= {"padding": rng.integers(-1, 3, 4).tolist(), "body_subgraph_index": 1}
    operands = [data, random_input(rng, dtype, ())]
    assert_operator_matches("STABLEHLO_REDUCE_WINDOW", operands, [data], model_with_body(body, dtype), **options)


# For an operand of shape [4,5,3]: the indices' shape, then window axes, collapsed axes, indexed axes, the index
# vector's axis, the window's size, and the shape of all the windows together.
WINDOWS = [
    ((2, 3, 2), [2, 3], [0], [1, 0], 2, [1, 2, 2], (2, 3, 2, 2)),
    ((2, 6), [0], [0, 1], [0, 1], 0, [1, 1, 3], (3, 6)),
    ((4, 1), [0, 2], [1], [1], 1, [4, 1, 2], (4, 4, 2)),
    ((3, 1), [0, 1, 2], [], [0, 1, 2], 0, [2, 3, 2], (2, 3, 2, 1)),
]


@pytest.mark.parametrize(("dtype", "index_type"), [("float32", "int32"), ("int8", "int64"), ("int64", "int32")])
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_gather(rng, dtype, index_type, window):
    index_shape, *values, shape = window
    names = ["offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim", "slice_sizes"]
    data = random_input(rng, dtype, (4, 5, 3))
    operands = [data, RuntimeInput(rng.integers(0, 7, index_shape, index_type))]
    assert_operator_matches(
        "STABLEHLO_GATHER", operands, [RuntimeInput(np.empty(shape, dtype))], **dict(zip(names, values, strict=True))
    )


@pytest.mark.parametrize(
    ("body", "dtype"),
    [(body, dtype) for body in BODIES for dtype in ["float32", "int32"]]
    + [(None, dtype) for dtype in [*TYPES, "float16", "uint16", "uint32", "uint64", "bool"]],
)
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_scatter(rng, body, dtype, window):
    index_shape, *values, _, updates_shape = window
    names = ["update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims", "index_vector_dim"]
    options = dict(zip(names, values, strict=True)) | {"update_computation_subgraph_index": 1}
    data = random_input(rng, dtype, (4, 5, 3))
    operands = [data, RuntimeInput(rng.integers(0, 5, index_shape, np.int32)), random_input(rng, dtype, updates_shape)]
    assert_operator_matches("STABLEHLO_SCATTER", operands, [data], model_with_body(body, dtype), **options)
