"""Writes a graph with static shapes as Google's PyTorch converter does, simplifications included."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from models.builder import Graph, Model, Tensor


class StaticGraph:
    """Each method adds an operator and stores the shape of its result. A number as an operand becomes a constant."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self.model, self.graph = model, graph
        self._reshape_sources: dict[int, Tensor] = {}

    def get_shape(self, tensor: Tensor) -> list[int]:
        return list(self.graph.table.tensors[tensor.index].shape)

    def add_op(
        self, op: str, inputs: Sequence[Tensor | None], shape: Sequence[int], dtype: str = "float32", /, **options: Any
    ) -> Tensor:
        return self.graph.op(op, inputs, self.graph.tensor(dtype, shape), **options)

    def add_elementwise(self, op: str, *operands: Tensor | float, dtype: str | None = None) -> Tensor:
        """The result has the last operand's type, unless `dtype` is set."""
        inputs = [operand if isinstance(operand, Tensor) else self.graph.constant(operand) for operand in operands]
        shape = np.broadcast_shapes(*map(self.get_shape, inputs))
        return self.add_op(op, inputs, shape, dtype or inputs[-1].dtype)

    def add_reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Consecutive reshapes become one, and one that changes nothing is left out."""
        x = self._reshape_sources.get(x.index, x)
        if self.get_shape(x) == list(shape):
            return x
        result = self.add_op("RESHAPE", [x, self.graph.constant(np.array(shape, np.int32))], shape, x.dtype)
        self._reshape_sources[result.index] = x
        return result

    def add_transpose(self, x: Tensor, permutation: list[int]) -> Tensor:
        """One that moves only axes of extent 1 becomes a reshape."""
        extents = self.get_shape(x)
        shape, moved = [extents[axis] for axis in permutation], [axis for axis in permutation if extents[axis] > 1]
        if moved == sorted(moved):
            return self.add_reshape(x, shape)
        return self.add_op("TRANSPOSE", [x, self.graph.constant(permutation)], shape, x.dtype)

    def add_slice(self, x: Tensor, begin: int, size: int) -> Tensor:
        """Along the last axis."""
        *leading, extent = self.get_shape(x)
        if size == extent:
            return x
        begins, shape = [*[0] * len(leading), begin], [*leading, size]
        return self.add_op("SLICE", [x, self.graph.constant(begins), self.graph.constant(shape)], shape, x.dtype)

    def add_concatenation(self, inputs: list[Tensor], axis: int) -> Tensor:
        shape = self.get_shape(inputs[0])
        shape[axis] = sum(self.get_shape(x)[axis] for x in inputs)
        return self.add_op("CONCATENATION", inputs, shape, inputs[0].dtype, axis=axis) if inputs[1:] else inputs[0]

    def add_matmul(self, a: Tensor, b: Tensor, adj_y: bool = False) -> Tensor:
        shape = [*self.get_shape(a)[:-1], self.get_shape(b)[-2 if adj_y else -1]]
        return self.add_op("BATCH_MATMUL", [a, b], shape, adj_y=adj_y)

    def add_softmax(self, x: Tensor) -> Tensor:
        return self.add_op("SOFTMAX", [x], self.get_shape(x), beta=1.0)

    def add_composite(
        self, name: str, inputs: list[Tensor], attributes: Mapping[str, float], decompose: Callable[..., Tensor]
    ) -> Tensor:
        """`decompose` gets a StaticGraph for the body and its inputs, and returns the output."""
        body = StaticGraph(self.model, self.model.subgraph(f"{name}.impl"))
        output = decompose(body, *(body.graph.input(x.dtype, self.get_shape(x)) for x in inputs))
        body.set_outputs([output])
        options = {"name": name, "composite_attributes": bytes(flexbuffers.Dumps(dict(attributes)))}
        return self.add_op(
            "STABLEHLO_COMPOSITE",
            inputs,
            body.get_shape(output),
            decomposition_subgraph_index=body.graph.index,
            **options,
        )

    def set_outputs(self, outputs: Sequence[Tensor]) -> None:
        """Also removes the operators that no output depends on."""
        self.graph.output(*outputs)
        live_tensors, live_operators = {tensor.index for tensor in outputs}, []
        for operator in reversed(self.graph.table.operators):
            if live_tensors.intersection(operator.outputs):
                live_tensors.update(operator.inputs)
                live_operators.append(operator)
        self.graph.table.operators = live_operators[::-1]
