"""Builds a graph in which each step is written in one of its equivalent forms, chosen at random."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from every_accelerator import create_session
from models.builder import Model, Tensor

# No other extent is a multiple of this one, so a shape shows which of its axes hold the batch.
BATCH = 7


@dataclass(frozen=True)
class Value:
    tensor: Tensor
    shape: tuple[int, ...]

    @property
    def rank(self):
        return len(self.shape)


class Respeller:
    """With `is_dynamic`, the batch is symbolic. With `composite_name`, the graph is the body of that composite."""

    def __init__(self, seed, *, is_dynamic=False, composite_name=None):
        self.random = np.random.default_rng(seed)
        self.is_dynamic = is_dynamic
        self.model = Model()
        self.graph = self.model.subgraph("body") if composite_name else self.model.main
        self._composite_name = composite_name
        self._arrays = []

    def choose(self, *options):
        return options[self.random.integers(len(options))]

    def make_array(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def add_input(self, array):
        name = f"input{len(self._arrays)}"
        self._arrays.append(np.ascontiguousarray(array))
        return Value(self.graph.input(array.dtype.name, self._get_signature(array.shape), name=name), array.shape)

    def add_constant(self, values, dtype=None):
        return Value(self.graph.constant(values, dtype), np.shape(values))

    def add_node(self, op, inputs, shape=None, dtype=None, **options):
        """`shape` defaults to that of the broadcast inputs. Inputs that are not values become constants."""
        values = [each if isinstance(each, Value) else self.add_constant(each) for each in inputs]
        if shape is None:
            shape = np.broadcast_shapes(*(value.shape for value in values))
        output = self.graph.tensor(dtype or values[0].tensor.dtype)
        return Value(self.graph.op(op, [value.tensor for value in values], output, **options), tuple(shape))

    def add_commutative(self, op, left, right):
        return self.add_node(op, self.choose([left, right], [right, left]))

    def multiply(self, left, right):
        return self.add_commutative("MUL", left, right)

    def add(self, left, right):
        return self.add_commutative("ADD", left, right)

    def scale(self, value, factor):
        return self.multiply(value, factor) if self.choose(True, False) else self.add_node("DIV", [value, 1 / factor])

    def negate(self, value):
        return self.choose(
            lambda: self.add_node("NEG", [value]),
            lambda: self.multiply(value, -1.0),
            lambda: self.add_node("SUB", [0.0, value]),
        )()

    def square(self, value):
        return self.choose(
            lambda: self.add_node("SQUARE", [value]),
            lambda: self.multiply(value, value),
            lambda: self.add_node("POW", [value, 2.0]),
        )()

    def reshape(self, value, shape):
        for target in self.choose([shape], [shape], [(math.prod(shape),), shape], [(1, *shape), shape]):
            sizes = np.int32([-1 if size is None else size for size in self._get_signature(target)])
            value = self.add_node("RESHAPE", [value, sizes], target)
        return value

    def transpose(self, value, permutation):
        first = self.random.permutation(value.rank)
        for step in self.choose([permutation], [permutation], [first, np.argsort(first)[list(permutation)]]):
            value = self.add_node("TRANSPOSE", [value, np.int32(step)], [value.shape[axis] for axis in step])
        return value

    def swap_last_axes(self, value):
        return self.transpose(value, [*range(value.rank - 2), value.rank - 1, value.rank - 2])

    def respell(self, value):
        """The same value, perhaps after reshapes or transposes that cancel."""
        form = self.choose("same", "same", "same", "reshape", "transpose")
        if form == "reshape":
            return self.reshape(value, value.shape)
        if form == "transpose":
            permutation = self.random.permutation(value.rank)
            return self.transpose(self.transpose(value, permutation), np.argsort(permutation))
        return value

    def slice_axis(self, value, axis, begin, end, step=1):
        shape = list(value.shape)
        shape[axis] = len(range(begin, end, step))

        def make_vector(others, entry):
            return np.int32([entry if index == axis % value.rank else others for index in range(value.rank)])

        if step == 1 and self.choose(True, False):
            return self.add_node("SLICE", [value, make_vector(0, begin), make_vector(-1, end - begin)], shape)
        mask = (1 << value.rank) - 1 - (1 << axis % value.rank)
        bounds = [make_vector(0, begin), make_vector(0, end), make_vector(1, step)]
        return self.add_node("STRIDED_SLICE", [value, *bounds], shape, begin_mask=mask, end_mask=mask)

    def split_in_two(self, value, axis):
        half = value.shape[axis] // 2
        if self.choose(True, False):
            return self.slice_axis(value, axis, 0, half), self.slice_axis(value, axis, half, 2 * half)
        outputs = [self.graph.tensor("float32") for _ in range(2)]
        self.graph.node("SPLIT", [self.graph.constant(axis), value.tensor], outputs, num_splits=2)
        shape = list(value.shape)
        shape[axis] = half
        return tuple(Value(output, tuple(shape)) for output in outputs)

    def concatenate(self, values, axis):
        shape = list(values[0].shape)
        shape[axis] = sum(value.shape[axis] for value in values)
        return self.add_node("CONCATENATION", values, shape, axis=axis)

    def reduce_rows(self, op, value):
        """Reduces the last axis, which remains with extent 1."""
        kept_shape = (*value.shape[:-1], 1)
        axes = np.int32([self.choose(-1, value.rank - 1)])
        if self.choose(True, False):
            return self.add_node(op, [value, axes], kept_shape, keep_dims=True)
        return self.reshape(self.add_node(op, [value, axes], value.shape[:-1]), kept_shape)

    def average_rows(self, value):
        if self.choose(True, False):
            return self.reduce_rows("MEAN", value)
        return self.scale(self.reduce_rows("SUM", value), 1 / value.shape[-1])

    def multiply_matrices(self, left, right):
        """`left @ right`, with each operand perhaps stored transposed, and perhaps as the transposed product."""
        is_swapped = self.choose(False, False, True)
        shape = [*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]]
        operands, adjoints = [], []
        for operand in (right, left) if is_swapped else (left, right):
            is_stored_transposed = self.choose(False, True)
            operands.append(self.swap_last_axes(operand) if is_stored_transposed else operand)
            adjoints.append(is_stored_transposed != is_swapped)
        if is_swapped:
            shape[-2:] = shape[-1], shape[-2]
        product = self.add_node("BATCH_MATMUL", operands, shape, adj_x=adjoints[0], adj_y=adjoints[1])
        return self.swap_last_axes(product) if is_swapped else product

    def verify(self, outputs, expected_arrays):
        """Compares the outputs with `expected_arrays`, and returns the counts of the composites and other operators."""
        self.graph.output(*(output.tensor for output in outputs))
        if self._composite_name:
            main = self.model.main
            inputs = [
                main.input(array.dtype.name, self._get_signature(array.shape), name=f"input{index}")
                for index, array in enumerate(self._arrays)
            ]
            results = [main.tensor("float32") for _ in outputs]
            options = {"name": self._composite_name, "decomposition_subgraph_index": self.graph.index}
            main.node("STABLEHLO_COMPOSITE", inputs, results, **options)
            main.output(*results)
        content = self.model.build()
        declarations = {
            f"input{index}": "[" + ",".join("n" if size is None else str(size) for size in signature) + "]"
            for index, array in enumerate(self._arrays)
            if None in (signature := self._get_signature(array.shape))
        }
        for accelerator in ("xnnpack", "reference"):
            session = create_session(content, accelerator, declarations=declarations)
            actual_arrays = session.run(dict(enumerate(self._arrays))).values()
            for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
                assert actual.shape == expected.shape
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, err_msg=accelerator)
        return count_operators(session.plan())

    def _get_signature(self, shape):
        return [None if self.is_dynamic and size % BATCH == 0 else size for size in shape]


def count_operators(plan):
    """Each composite counts once, under its name. Reshapes are free and do not count."""
    nodes = [node for partition in plan["partitions"] for node in partition["nodes"]]
    counts = Counter(node["op"] for node in nodes if node["composite"] is None and node["op"] != "RESHAPE")
    composites = {node["composite"]["index"]: node["composite"]["name"] for node in nodes if node["composite"]}
    return counts + Counter(composites.values())
