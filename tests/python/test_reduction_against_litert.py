"""Every reduction, in every type that LiteRT takes for it, and on axes long enough to be split."""

import itertools

import numpy as np
import pytest
import tenon
from litert_comparison import OpCase, Operand, quantized, run_all, unquantized

RUNS = [[(2, 3, 4, 37)], [(1, 1, 1, 1)], [(3, 131, 1, 5)], [(1, 2, 1, 2100)]]
WITH_EMPTY = [*RUNS, [(2, 0, 3, 4)]]
SHORT = [[(2, 3, 2, 2)], [(1, 1, 1, 1)]]
AXES = [[-1], [1, 2], [0, 3], [0, 1, 2, 3]]

FLOAT, BOOL, INT32, INT64 = unquantized("float32", "bool", "int32", "int64")
SMALL = unquantized("int32", "int64", low=-9, high=9)
QUANTIZED = quantized("int8", "uint8", "int16")


def reductions(op, operands, runs=WITH_EMPTY):
    return [
        OpCase(op, [x, axes], x, runs, {"keep_dims": len(axes) == 2}) for x, axes in itertools.product(operands, AXES)
    ]


def segments(op, operands):
    ids = [[2, 0, -1], [2, 2, 0]]
    return [OpCase(op, [x, ids, 4], x, [[(2, 3, 19)], [(2, 3, 1)]]) for x in operands]


CASES = [
    *reductions("SUM", [FLOAT, *SMALL]),
    *reductions("SUM", QUANTIZED, SHORT),
    *reductions("MEAN", [FLOAT, *SMALL]),
    *reductions("MEAN", QUANTIZED, RUNS),
    *reductions("REDUCE_PROD", [Operand("float32", low=0.99, high=1.01), *SMALL]),
    *[case for op in ["REDUCE_MAX", "REDUCE_MIN"] for case in reductions(op, [FLOAT, INT32, INT64, *QUANTIZED])],
    *[case for op in ["REDUCE_ANY", "REDUCE_ALL"] for case in reductions(op, [BOOL])],
    *[
        OpCase(op, [x, axis], indices, RUNS, {"output_type": indices.dtype.upper()})
        for op in ["ARG_MAX", "ARG_MIN"]
        for x in [FLOAT, BOOL, SMALL[0], *QUANTIZED[:2]]
        for axis, indices in [(-1, INT64), (1, INT32)]
    ],
    *[
        OpCase("CUMSUM", [x, axis], x, RUNS, {"exclusive": exclusive, "reverse": reverse})
        for x, axis, exclusive, reverse in itertools.product([FLOAT, *SMALL], [1, -1], [False, True], [False, True])
    ],
    *[OpCase("SEGMENT_SUM", [x, [0, 0, 1, 2]], x, [[(4, 19)], [(4, 1)]]) for x in [FLOAT, SMALL[0]]],
    *[case for op in ["SUM", "PROD", "MAX", "MIN"] for case in segments("UNSORTED_SEGMENT_" + op, [FLOAT, SMALL[0]])],
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_litert(case, rng):
    case.assert_matches_litert(rng)


@pytest.mark.parametrize(("shape", "axis"), [((3_000_000,), 0), ((1_000_000, 3), 0), ((3, 500, 1500), 1)])
def test_long_sums_are_accurate_and_do_not_depend_on_threads(shape, axis, rng):
    values = rng.uniform(100, 101, shape).astype(np.float32)
    content = OpCase("SUM", [FLOAT, axis], FLOAT, [[shape]]).build()
    alone, shared = (
        run_all(tenon.Interpreter(model_content=content, accelerators=["reference"], num_threads=threads), [[values]])
        for threads in [1, 3]
    )
    np.testing.assert_allclose(alone[0][0], values.sum(axis, np.float64), rtol=1e-6)
    np.testing.assert_array_equal(alone, shared)
