"""Runs a model through LiteRT's built-in kernels and through Tenon, and compares the outputs."""

from dataclasses import dataclass, field

import numpy as np
import tenon
from ai_edge_litert import interpreter as litert
from models.builder import Model, Quantization


def create_litert_interpreter(content):
    resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def run_all(interpreter, runs):
    """The outputs for each list of input arrays. It allocates only when shapes change, so state carries over."""
    results, shapes = [], None
    for arrays in runs:
        indices = [detail["index"] for detail in interpreter.get_input_details()]
        if shapes != [array.shape for array in arrays]:
            shapes = [array.shape for array in arrays]
            for index, shape in zip(indices, shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
        for index, array in zip(indices, arrays, strict=True):
            if array.size:  # LiteRT refuses to set an empty tensor.
                interpreter.set_tensor(index, array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()])
    return results


def assert_close(actual, expected, tolerance, steps, message):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    if np.issubdtype(expected.dtype, np.inexact):
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        relative = max(tolerance, float(np.finfo(expected.dtype).eps))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=relative * scale, err_msg=message)
    elif steps:
        np.testing.assert_allclose(actual.astype(np.int64), expected, rtol=0, atol=steps, err_msg=message)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=message)


def assert_matches_litert(content, runs, *, tolerance=1e-5, steps=1):
    """Runs each list of input arrays in order, on the reference kernels and then on the default accelerators.

    Floats may differ by `tolerance` times the output's largest value, and quantized outputs by `steps`.
    """
    oracle = create_litert_interpreter(content)
    expected = run_all(oracle, runs)
    is_quantized = [detail["quantization_parameters"]["scales"].size > 0 for detail in oracle.get_output_details()]
    for name, keywords in {"reference": {"accelerators": ["reference"]}, "default": {}}.items():
        actual = run_all(tenon.Interpreter(model_content=content, **keywords), runs)
        for run, outputs in enumerate(zip(actual, expected, strict=True)):
            for output, (actual_output, expected_output) in enumerate(zip(*outputs, strict=True)):
                where = f"{name} accelerators, run {run}, output {output}"
                assert_close(actual_output, expected_output, tolerance, steps if is_quantized[output] else 0, where)


def random_array(rng, dtype, shape, low=None, high=None):
    """Uniform over [low, high]: by default from -4 to 4 for floats, and over the whole type for integers."""
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    real, imaginary = rng.uniform(-4 if low is None else low, 4 if high is None else high, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real, dtype)


@dataclass
class Operand:
    """An input that gets random stored values, or an output."""

    dtype: str
    quantization: Quantization | None = None
    low: float | None = None
    high: float | None = None


@dataclass
class OpCase:
    """One operator. Inputs that are not Operands are constants; each run gives the Operands' shapes."""

    op: str
    inputs: list
    output: Operand
    runs: list
    options: dict = field(default_factory=dict)
    steps: int = 1

    def __str__(self):
        def describe_operand(operand):
            return ("q" if operand.quantization else "") + operand.dtype if isinstance(operand, Operand) else operand

        parts = [self.op, *map(describe_operand, self.inputs), describe_operand(self.output), *self.options.values()]
        return "-".join(str(part).replace(" ", "") for part in parts)

    def build(self):
        model = Model()
        graph = model.main
        ranks = map(len, self.runs[0])
        inputs = [
            graph.input(each.dtype, [None] * next(ranks), each.quantization)
            if isinstance(each, Operand)
            else graph.constant(each)
            for each in self.inputs
        ]
        output = graph.tensor(self.output.dtype, [None], self.output.quantization)
        graph.output(graph.op(self.op, inputs, output, **self.options))
        return model.build()

    def random_runs(self, rng):
        runtime_inputs = [each for each in self.inputs if isinstance(each, Operand)]
        return [
            [
                random_array(rng, each.dtype, shape, each.low, each.high)
                for each, shape in zip(runtime_inputs, shapes, strict=True)
            ]
            for shapes in self.runs
        ]

    def assert_matches_litert(self, rng):
        assert_matches_litert(self.build(), self.random_runs(rng), steps=self.steps)


def unquantized(*dtypes, **bounds):
    return [Operand(dtype, **bounds) for dtype in dtypes]


def quantized(*dtypes, largest=4.0, **bounds):
    """Operands whose real values reach about `largest` either way, with a zero point wherever LiteRT takes one."""
    zero_points = {"int8": -3, "uint8": 121, "int16": 0}
    steps = {"int8": 128, "uint8": 128, "int16": 32768}
    return [Operand(dtype, Quantization(largest / steps[dtype], zero_points[dtype]), **bounds) for dtype in dtypes]
