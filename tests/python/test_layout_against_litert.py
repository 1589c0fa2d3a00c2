"""The operators that rearrange elements, in every type that LiteRT has for them."""

from dataclasses import dataclass, field

import numpy as np
import pytest
import tenon
from litert_comparison import assert_matches_litert, run_all
from models.builder import Model, Quantization
from single_operator import (
    RuntimeInput,
    add_operand,
    assert_model_matches,
    assert_operator_matches,
    get_runtime_values,
    random_input,
)

COMMON = ["float32", "int32", "int64", "int8", "uint8", "qint8", "quint8"]
WIDE = [*COMMON, "int16", "qint16"]
ALL = [*WIDE, "bool", "float16"]


@dataclass
class Row:
    """Among the operands, a tuple is the shape of random data, and anything else is a constant."""

    op: str
    types: list
    operands: list
    options: dict = field(default_factory=dict)
    outputs: int = 1


ROWS = [
    Row("RESHAPE", [*ALL, "complex64"], [(2, 3, 4), [4, -1]]),
    Row("RESHAPE", ["float32"], [(2, 3)], {"new_shape": [-1, 1, 2]}),
    Row("RESHAPE", ["float32"], [(1, 1)], {"new_shape": [0]}),
    Row("RESHAPE", ["float32"], [(0, 3, 4), [0, -1]]),
    Row("SQUEEZE", ALL, [(1, 3, 1, 2)]),
    Row("SQUEEZE", ["float32"], [(1, 3, 1)], {"squeeze_dims": [-1]}),
    Row("EXPAND_DIMS", ALL, [(3, 2), np.int64(-2)]),
    Row("TRANSPOSE", ALL, [(2, 67, 70), [2, 0, -2]]),
    Row("TRANSPOSE", ["float32", "int8"], [(2, 3, 1, 4, 2, 3), [5, 0, 3, 4, 2, 1]]),
    Row("TRANSPOSE", ["float32", "uint8"], [(1, 40, 41, 3), [0, 3, 1, 2]]),
    Row("SLICE", [*ALL, "uint32"], [(4, 5, 6), [1, 0, 2], [2, -1, 3]]),
    Row("SLICE", ["float32"], [(2, 3, 2, 3, 2), np.int64([0, 1, 1, 0, 0]), np.int64([-1, 2, 1, 2, -1])]),
    Row("STRIDED_SLICE", [*ALL, "uint32"], [(5, 6), [1, -1], [4, 0], [2, -2]]),
    Row("STRIDED_SLICE", ["float32"], [(5, 6), [1, -2], [3, -4], [2, -1]], {"offset": True}),
    Row("CONCATENATION", [*ALL, "uint32"], [(2, 1, 3), (2, 0, 3), (2, 4, 3)], {"axis": -2}),
    Row("PACK", [*WIDE, "uint32"], [(2, 3), (2, 3), (2, 3)], {"axis": -1, "values_count": 3}),
    Row("SPLIT", WIDE, [-1, (2, 3, 6)], {"num_splits": 3}, 3),
    Row("SPLIT_V", WIDE, [(2, 7, 3), [2, -1, 0], 1], {"num_splits": 3}, 3),
    Row("UNPACK", ["float32", "int32", "qint8", "quint8", "qint16", "bool"], [(4, 2, 3)], {"num": 2, "axis": -2}, 2),
    Row("PAD", [*WIDE, "bool"], [(2, 3, 4, 2), [[0, 0], [1, 2], [3, 0], [0, 1]]]),
    Row("PAD", ["float32"], [(2, 1, 2, 0, 2), np.int64([[1, 0], [0, 0], [0, 2], [1, 1], [0, 1]])]),
    Row("PADV2", [*WIDE, "bool"], [(2, 3), [[1, 2], [3, 0]], ()]),
    *[
        Row("MIRROR_PAD", WIDE, [(3, 4, 3), [[2, 1], [0, 3], [1, 2]]], {"mode": mode})
        for mode in ["REFLECT", "SYMMETRIC"]
    ],
    Row("TILE", [*COMMON, "bool"], [(2, 1, 3), [2, 3, 2]]),
    Row("TILE", ["float32"], [(2,) * 8, np.int64([2, 1, 2, 2, 1, 2, 2, 2])]),
    Row("BROADCAST_TO", [*ALL, "complex64"], [(3, 1, 2, 1), [2, 3, 4, 2, 5]], {"op_version": 2}),
    Row("REVERSE_V2", [*WIDE, "bool"], [(2, 3, 4, 2), [1, 2]]),
    *[
        Row("REVERSE_SEQUENCE", ["float32", "uint8", "int16", "int32", "int64"], [(3, 2, 3, 2), [3, 1, 2]], axes)
        for axes in [{"seq_dim": 0, "batch_dim": 2}, {"seq_dim": 2, "batch_dim": 0}]
    ],
    Row("SPACE_TO_DEPTH", COMMON, [(2, 6, 9, 2)], {"block_size": 3}),
    Row("DEPTH_TO_SPACE", COMMON, [(2, 3, 2, 18)], {"block_size": 3}),
    Row("SPACE_TO_BATCH_ND", WIDE, [(2, 5, 2, 3), [3, 2], [[4, 0], [1, 3]]]),
    Row("SPACE_TO_BATCH_ND", ["float32"], [(2, 1, 3), [4], [[1, 2]]]),
    Row("BATCH_TO_SPACE_ND", WIDE, [(12, 3, 3, 2), [3, 2], [[4, 0], [1, 3]]]),
    Row("BATCH_TO_SPACE_ND", ["float32"], [(8, 1, 3), [4], [[1, 2]]]),
    Row("MATRIX_DIAG", ["float32", "int32", "int64", "int8", "uint8", "int16"], [(2, 1, 3)]),
    Row("MATRIX_SET_DIAG", WIDE, [(2, 4, 3), (2, 3)]),
    Row("DILATE", [*WIDE, "float64", "uint16", "uint32", "uint64"], [(3, 2, 4), [2, 1, 3], ()]),
]


@pytest.mark.parametrize(
    ("row", "type_name"), [pytest.param(row, name, id=f"{row.op}-{name}") for row in ROWS for name in row.types]
)
def test_operator(rng, row, type_name):
    operands = [random_input(rng, type_name, each) if isinstance(each, tuple) else each for each in row.operands]
    data = next(each for each in operands if isinstance(each, RuntimeInput))
    assert_operator_matches(row.op, operands, [data] * row.outputs, **row.options)


def test_concatenation_requantizes(rng):
    model = Model()
    graph = model.main
    inputs = [graph.input("uint8", [None], Quantization(scale, 100)) for scale in [0.1, 0.37]]
    graph.output(graph.op("CONCATENATION", inputs, graph.tensor("uint8", (), Quantization(0.3, 120))))
    assert_matches_litert(model.build(), [list(rng.integers(0, 256, (2, 50), np.uint8))])


def test_int4_is_sliced_and_joined(rng):
    model = Model()
    graph = model.main
    table = graph.constant(rng.integers(-8, 8, (4, 6)), "int4", Quantization(0.5))
    part = graph.op("SLICE", [table, graph.input("int32", [2]), graph.constant([2, 4])])
    joined = graph.op("CONCATENATION", [part, part], axis=1)
    graph.output(graph.op("DEQUANTIZE", [joined], graph.tensor("float32")))
    assert_matches_litert(model.build(), [[np.int32([1, 1])]])


def random_index(rng, shape):
    """A NumPy index, with bounds on both sides of the valid range."""

    def entry():
        if rng.random() < 0.3:
            return int(rng.integers(-min(shape), min(shape)))
        begin, end = (None if rng.random() < 0.4 else int(rng.integers(-7, 8)) for _ in range(2))
        return slice(begin, end, int(rng.choice([-3, -1, 1, 1, 2])))

    index = [entry() for _ in range(rng.integers(1, len(shape) + 1))]
    for extra in [None] * rng.integers(3) + [...] * rng.integers(2):
        index.insert(rng.integers(len(index) + 1), extra)
    return tuple(index)


def encoded(index):
    """The operands and masks of the STRIDED_SLICE that means the same."""
    slices = [each if isinstance(each, slice) else slice(each if isinstance(each, int) else 0, 0, 1) for each in index]
    flags = {
        "begin_mask": [each.start is None for each in slices],
        "end_mask": [each.stop is None for each in slices],
        "ellipsis_mask": [each is ... for each in index],
        "new_axis_mask": [each is None for each in index],
        "shrink_axis_mask": [isinstance(each, int) for each in index],
    }
    bounds = np.int32([[each.start or 0, each.stop or 0, each.step] for each in slices]).T.copy()
    return bounds, {name: sum(bit << entry for entry, bit in enumerate(bits)) for name, bits in flags.items()}


@pytest.mark.parametrize("seed", range(300))
def test_random_strided_slice(seed):
    rng = np.random.default_rng(seed)
    data = random_input(rng, "float32", rng.integers(1, 7, rng.integers(1, 5)))
    index = random_index(rng, data.values.shape)
    bounds, masks = encoded(index)
    operands = [data, *(RuntimeInput(each) if rng.random() < 0.25 else each for each in bounds)]
    model = Model()
    model.main.output(model.main.op("STRIDED_SLICE", [add_operand(model.main, each) for each in operands], **masks))

    [[actual]] = run_all(tenon.Interpreter(model_content=model.build()), [get_runtime_values(operands)])
    np.testing.assert_array_equal(actual, data.values[index], strict=True)
    # LiteRT fails on some empty slices, and misreads an ellipsis that stands for no axes.
    named_axes = sum(isinstance(each, int | slice) for each in index)
    if actual.size and (... not in index or named_axes < data.values.ndim):
        assert_model_matches(model, operands)
