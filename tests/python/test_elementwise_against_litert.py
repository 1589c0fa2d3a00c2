"""Every elementwise operator, in every type that LiteRT takes for it."""

from dataclasses import replace

import pytest
from litert_comparison import OpCase, Operand, quantized, unquantized
from models.builder import Quantization

ONE_INPUT = [[(3, 37)], [(1, 7)], [(0, 2)], [(5, 411)]]
SAME_SHAPES = [[(3, 37)] * 2, [(1, 1)] * 2, [(5, 411)] * 2]
BROADCASTS = [[(2, 3, 19)] * 2, [(2, 1, 19), (1, 3, 1)], [(1, 1, 1), (2, 3, 40)], [(4, 5, 3), (1, 1, 3)]]
BY_CHANNEL = [[(2, 3, 19), (1, 19)], [(2, 3, 4), (3, 1)]]

FLOAT, HALF, DOUBLE, BOOL, INT32 = unquantized("float32", "float16", "float64", "bool", "int32")
SIGNED = unquantized("int8", "int16", "int32", "int64")
UNSIGNED = unquantized("uint8", "uint16", "uint32", "uint64")
SMALL = unquantized("int32", "int64", low=-1000, high=1000)
POSITIVE = Operand("float32", low=0.01, high=9)
Q8, QU8, Q16 = QUANTIZED = quantized("int8", "uint8", "int16")
POSITIVE_QUANTIZED = quantized("int8", "int16", low=20)


def unary(op, operands, **options):
    return [OpCase(op, [x], x, ONE_INPUT, options) for x in operands]


def binary(op, operands, runs=BROADCASTS, output=None, **options):
    return [OpCase(op, [x, x], output or x, runs, options) for x in operands]


def rescaled(op, dtypes, runs=BROADCASTS, **options):
    """Each of the three operands has its own scale."""
    operands = zip(quantized(*dtypes), quantized(*dtypes, largest=3), quantized(*dtypes, largest=7), strict=True)
    return [OpCase(op, [a, b], output, runs, options) for a, b, output in operands]


def converted(op, sources, targets):
    return [OpCase(op, [source], target, ONE_INPUT) for source in sources for target in targets]


def fixed_output(op, x, scale, zero_point, steps=1):
    return OpCase(op, [x], Operand(x.dtype, Quantization(scale, zero_point)), ONE_INPUT, steps=steps)


UNARY = [
    *unary("ABS", [FLOAT, Operand("int16", low=-999), SMALL[0], Q8, Q16]),
    *unary("NEG", [FLOAT, HALF, *SIGNED]),
    *unary("SIGN", [FLOAT, DOUBLE, INT32]),
    *[case for op in ["CEIL", "SQUARE", "ELU"] for case in unary(op, [FLOAT])],
    *[case for op in ["FLOOR", "ROUND", "SIN", "COS", "TANH", "LOGISTIC"] for case in unary(op, [FLOAT, HALF])],
    *[case for op in ["LOG", "SQRT", "RSQRT"] for case in unary(op, [POSITIVE, POSITIVE_QUANTIZED[0]])],
    *unary("SQRT", POSITIVE_QUANTIZED[1:]),
    *unary("LOG", [Q8]),
    *unary("EXP", [FLOAT, Q8]),
    *unary("ELU", [Q8]),
    *unary("LOGICAL_NOT", [BOOL]),
    *[case for op in ["RELU", "RELU6"] for case in unary(op, [FLOAT, *QUANTIZED])],
    *[case for op in ["RELU_0_TO_1", "RELU_N1_TO_1", "HARD_SWISH"] for case in unary(op, [FLOAT, Q8, QU8])],
    *unary("LEAKY_RELU", [FLOAT, *QUANTIZED], alpha=0.3),
    *unary("GELU", [FLOAT, HALF, Q8, QU8]),
    fixed_output("GELU", Q16, 1 / 8192, 0, steps=2),  # LiteRT interpolates in a table.
    *unary("GELU", [FLOAT, Q8], approximate=True),
    fixed_output("LOGISTIC", Q8, 1 / 256, -128),
    fixed_output("LOGISTIC", QU8, 1 / 256, 0),
    fixed_output("TANH", Q8, 1 / 128, 0),
    fixed_output("TANH", QU8, 1 / 128, 128),
    *unary("FAKE_QUANT", [FLOAT], min=-1.3, max=2.9, num_bits=8),
    *[OpCase("BUCKETIZE", [x], INT32, ONE_INPUT, {"boundaries": [-2, 0, 0.5, 300]}) for x in [FLOAT, DOUBLE, *SMALL]],
    *[case for op in ["REAL", "IMAG", "COMPLEX_ABS"] for case in converted(op, unquantized("complex64"), [FLOAT])],
    *[case for op in ["REAL", "IMAG", "COMPLEX_ABS"] for case in converted(op, unquantized("complex128"), [DOUBLE])],
]

COMPARISONS = ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]
OFTEN_EQUAL = [*unquantized("int32", "int64", low=-2, high=2), *quantized("int8", "uint8", low=0, high=4)]
STABLEHLO = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]

BINARY = [
    *[case for op in ["ADD", "SUB", "MUL"] for case in binary(op, [FLOAT, *SMALL])],
    *[
        case
        for op in ["ADD", "SUB", "MUL"]
        for case in binary(op, [FLOAT, SMALL[0]], fused_activation_function="RELU6")
    ],
    *[case for op in ["ADD", "SUB", "MUL"] for case in rescaled(op, ["int8", "uint8", "int16"])],
    *rescaled("ADD", ["int8"], fused_activation_function="RELU_N1_TO_1"),
    *binary("ADD", [HALF, Operand("int16", low=-999, high=999)]),
    *binary("MUL", [HALF, Operand("complex64"), *unquantized("int16", "uint32", low=0, high=99)]),
    *binary("SQUARED_DIFFERENCE", [FLOAT, SMALL[0]]),
    *rescaled("SQUARED_DIFFERENCE", ["int8"]),
    *[case for op in ["MAXIMUM", "MINIMUM"] for case in binary(op, [FLOAT, HALF, *SIGNED, UNSIGNED[0], *QUANTIZED])],
    *binary("PRELU", [FLOAT], BY_CHANNEL),
    *rescaled("PRELU", ["int8", "uint8"], BY_CHANNEL),
    *binary("ATAN2", [FLOAT, HALF, DOUBLE], SAME_SHAPES),
    *binary("ADD_N", [FLOAT, SMALL[0]], SAME_SHAPES),
    *[
        OpCase(op, [x, replace(x, low=low, high=high)], x, BROADCASTS)
        for op, operands in {"DIV": [INT32], "FLOOR_DIV": SIGNED[:3], "FLOOR_MOD": SIGNED}.items()
        for x in [FLOAT, *operands]
        for low, high in [(1, 9), (-9, -2)]
    ],
    OpCase("DIV", [Q8, replace(Q8, low=20)], Q8, BROADCASTS),
    OpCase("DIV", [QU8, replace(QU8, low=140)], QU8, BROADCASTS),
    OpCase("FLOOR_DIV", [Q8, replace(Q8, low=1, high=9)], Q8, BROADCASTS, steps=0),
    OpCase("POW", [POSITIVE, FLOAT], FLOAT, BROADCASTS),
    *[OpCase("POW", [FLOAT, exponent], FLOAT, ONE_INPUT) for exponent in [2.0, 3.0, 0.5]],
    *binary("POW", [Operand("int32", low=0, high=9)]),
    *[case for op in COMPARISONS for case in binary(op, [FLOAT, HALF, *OFTEN_EQUAL], output=BOOL)],
    *[case for op in ["EQUAL", "GREATER_EQUAL", "LESS"] for case in binary(op, SIGNED[1:2], output=BOOL)],
    *[case for op in ["EQUAL", "NOT_EQUAL", "LOGICAL_AND", "LOGICAL_OR"] for case in binary(op, [BOOL])],
    *binary("BITWISE_XOR", SIGNED[:3] + UNSIGNED[:3]),
    *[OpCase("RIGHT_SHIFT", [x, replace(x, low=0, high=40)], x, BROADCASTS) for x in SIGNED[:3] + UNSIGNED[:3]],
    *[case for op in STABLEHLO for case in binary(op, [FLOAT, HALF, DOUBLE, *SIGNED, *UNSIGNED], SAME_SHAPES)],
    *binary("STABLEHLO_AND", [BOOL, *SIGNED[:3]], SAME_SHAPES),
    *[OpCase("STABLEHLO_SHIFT_LEFT", [x, replace(x, low=0, high=7)], x, SAME_SHAPES) for x in SIGNED[:3]],
]

SELECTED = [FLOAT, HALF, BOOL, *SIGNED, UNSIGNED[2], *QUANTIZED]
SELECTS = [
    *[OpCase("SELECT", [BOOL, x, x], x, [[(3, 37)] * 3, [(0, 2)] * 3]) for x in SELECTED],
    OpCase("SELECT", [BOOL, FLOAT, FLOAT], FLOAT, [[(5,), (5, 5), (5, 5)]]),
    *[OpCase("SELECT_V2", [BOOL, x, x], x, [[a, b, (1, 1, 1)] for a, b in BROADCASTS]) for x in SELECTED],
]

CAST_TYPES = [FLOAT, HALF, DOUBLE, BOOL, *SIGNED, *UNSIGNED[:3], Operand("complex64")]
CONVERSIONS = [
    *converted("CAST", CAST_TYPES, CAST_TYPES),
    *converted("CAST", [Operand("float32", low=-1e10, high=1e10)], SIGNED + UNSIGNED[:3]),
    *converted("CAST", QUANTIZED, [FLOAT]),
    *converted("BITCAST", [FLOAT], [INT32, UNSIGNED[0], SIGNED[1]]),
    *converted("QUANTIZE", [FLOAT], quantized("int8", "uint8", "int16", largest=3)),
    *converted("QUANTIZE", [Q8, QU8], quantized("int8", "uint8", "int16", largest=3)),
    *converted("QUANTIZE", [Q16], [Q8, Q16, Operand("int32", Quantization(1e-5))]),
    *converted("QUANTIZE", [Operand("int32", Quantization(1e-5), -500_000, 500_000)], [Q8, Q16]),
    *converted("DEQUANTIZE", [HALF, *QUANTIZED], [FLOAT]),
]


@pytest.mark.parametrize("case", UNARY + BINARY + SELECTS + CONVERSIONS, ids=str)
def test_matches_litert(case, rng):
    case.assert_matches_litert(rng)
