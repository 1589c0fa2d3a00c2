"""Compares one operator with LiteRT, on values that the test chooses."""

from dataclasses import dataclass

import numpy as np
from litert_comparison import assert_matches_litert, random_array
from models.builder import Model, Quantization

QUANTIZATIONS = {"int8": Quantization(0.5, -3), "uint8": Quantization(0.25, 100), "int16": Quantization(0.125)}


@dataclass
class RuntimeInput:
    """An input of the graph, with every dimension left open. Other operands are constants."""

    values: np.ndarray
    quantization: Quantization | None = None


def random_input(rng, type_name, shape):
    """A name such as "qint8" is a quantized type."""
    dtype = type_name.removeprefix("q")
    return RuntimeInput(random_array(rng, dtype, shape), QUANTIZATIONS[dtype] if type_name != dtype else None)


def add_operand(graph, operand):
    if isinstance(operand, RuntimeInput):
        return graph.input(operand.values.dtype.name, [None] * operand.values.ndim, operand.quantization)
    return graph.constant(operand)


def get_runtime_values(operands):
    return [each.values for each in operands if isinstance(each, RuntimeInput)]


def assert_model_matches(model, operands):
    assert_matches_litert(model.build(), [get_runtime_values(operands)], steps=0)


def assert_operator_matches(op, operands, outputs, model=None, /, **options):
    """Each of `outputs` is a type's name, or a RuntimeInput whose type, rank and quantization it shares."""
    model = model or Model()
    graph = model.main
    results = [
        graph.tensor(each)
        if isinstance(each, str)
        else graph.tensor(each.values.dtype.name, [None] * each.values.ndim, each.quantization)
        for each in outputs
    ]
    graph.node(op, [add_operand(graph, each) for each in operands], results, **options)
    graph.output(*results)
    assert_model_matches(model, operands)
