"""The operators that make tensors from sizes or seeds, and RFFT2D."""

import numpy as np
import pytest
import tenon
from litert_comparison import OpCase, Operand, assert_matches_litert, random_array, run_all, unquantized
from models.builder import Model

FLOAT, INT32, INT64 = unquantized("float32", "int32", "int64")
SIZES = unquantized("int32", "int64", low=1, high=5)
FILLED = unquantized("float32", "float16", "bool", "int8", "int16", "int32", "int64")
ANY_SHAPES = [[(2, 3)], [(0, 7)]]
SEEDS = {"seed": 2**40 + 7, "seed2": -3}
THRICE = [[]] * 3  # Each run continues the stream.

CASES = [
    *[OpCase("SHAPE", [FLOAT], x, ANY_SHAPES, {"out_type": x.dtype.upper()}) for x in [INT32, INT64]],
    OpCase("RANK", [FLOAT], INT32, ANY_SHAPES),
    *[OpCase("BROADCAST_ARGS", [x, np.ones(3, x.dtype)], x, [[(2,)], [(4,)]]) for x in SIZES],
    *[OpCase("FILL", [sizes, x], x, [[(2,), ()], [(2,), ()], [(3,), ()]]) for x in FILLED for sizes in SIZES],
    *[OpCase("ZEROS_LIKE", [x], x, ANY_SHAPES) for x in [FLOAT, INT32, INT64]],
    *[
        OpCase(
            "RANGE",
            [*unquantized(dtype, low=-9, high=0), *unquantized(dtype, low=0, high=40), step],
            Operand(dtype),
            [[(), ()]] * 4,
        )
        for dtype, step in [("int32", 3), ("int64", np.int64(2)), ("float32", 0.1)]
    ],
    *[
        OpCase("ONE_HOT", [indices, 4, x, x], x, [[(2, 5), (), ()], [(1, 1), (), ()]], {"axis": axis})
        for x in unquantized("float32", "bool", "int8", "uint8", "int32", "int64")
        for indices, axis in zip(unquantized("int32", "int64", low=-1, high=4), [-1, 1], strict=True)
    ],
    *[OpCase(op, [[5, 14]], FLOAT, THRICE, SEEDS) for op in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]],
    *[OpCase("MULTINOMIAL", [FLOAT, 7], x, [[(3, 11)]] * 3, SEEDS) for x in [INT32, INT64]],
    *[
        OpCase("RFFT2D", [FLOAT, lengths], Operand("complex64"), [[(3, 1, 400)], [(2, 5, 7)], [(1, 8, 16)]])
        for lengths in [[1, 512], [8, 16], [4, 2], [2, 4]]
    ],
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_litert(case, rng):
    case.assert_matches_litert(rng)


@pytest.mark.parametrize("dtype", ["uint32", "int64"])
@pytest.mark.parametrize(("algorithm", "words"), [("DEFAULT", 2), ("PHILOX", 3), ("THREEFRY", 2)])
def test_random_bits_match_litert(algorithm, words, dtype, rng):
    model = Model()
    graph = model.main
    outputs = [graph.tensor("uint64", [words]), graph.tensor(dtype, [3, 5])]
    graph.node("STABLEHLO_RNG_BIT_GENERATOR", [graph.input("uint64", [words])], outputs, algorithm=algorithm)
    graph.output(*outputs)
    about_to_carry = np.full(words, 2**32 - 2, np.uint64)
    assert_matches_litert(model.build(), [[random_array(rng, "uint64", [words])], [about_to_carry]])


def test_without_seeds_every_run_and_session_differs():
    content = OpCase("RANDOM_UNIFORM", [[8]], FLOAT, THRICE).build()
    draws = [outputs[0] for _ in range(2) for outputs in run_all(tenon.Interpreter(model_content=content), THRICE)]
    assert len(np.unique(draws, axis=0)) == 6
