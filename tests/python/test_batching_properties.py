"""A random graph, compiled with `batched`, gives each sample its own result."""

import math

import numpy as np
import pytest
from models.builder import Model
from per_sample import assert_matches_each_sample, flatten_sample


class RandomGraph:
    """Each `add_` method takes a tensor and its shape for one sample, and returns another such pair."""

    def __init__(self, rng, graph, values):
        self.rng, self.graph, self.values = rng, graph, values

    def grow(self):
        tensor, shape = self.values[-1] if self.rng.random() < 0.7 else self.choose(self.values)
        methods = [self.add_broadcast, self.add_reshape, self.add_shape_reshape]
        if len(shape) < 5:
            methods += [self.add_pack]
        if shape:
            methods += [self.add_transpose, self.add_mean, self.add_concatenation, self.add_slice, self.add_pad]
            methods += [self.add_gather, self.add_softmax, self.add_layer, self.add_ragged_sum]
        if len(shape) > 1:
            methods += [self.add_gram_matrix, self.add_space_to_batch, self.add_reverse_sequence]
        tensor, shape = self.choose(methods)(tensor, shape)
        if math.prod(shape) < 2000:
            self.values.append((tensor, tuple(map(int, shape))))

    def choose(self, items):
        return items[self.rng.integers(len(items))]

    def choose_axis(self, shape):
        return int(self.rng.integers(len(shape)))

    def make_weights(self, shape):
        return self.graph.constant(self.rng.uniform(-0.5, 0.5, shape), "float32")

    def make_integers(self, values):
        return self.graph.constant(np.int32(values))

    def add_broadcast(self, tensor, shape):
        def broadcasts(other):
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

        weights_shape = tuple(self.choose([extent, 1 if extent > 1 else 2]) for extent in shape)
        candidates = [value for value in self.values if broadcasts(value[1])]
        other, other_shape = self.choose([*candidates, (self.make_weights(weights_shape), weights_shape)])
        return self.graph.op("SUB", [other, tensor]), np.broadcast_shapes(shape, other_shape)

    def add_reshape(self, tensor, shape):
        target, rest = [], math.prod(shape)
        for _ in range(self.rng.integers(4)):
            target.append(self.choose([factor for factor in range(1, 7) if rest % factor == 0]))
            rest //= target[-1]
        axis = self.rng.integers(len(target) + 1)
        operand = self.make_integers([*target[:axis], self.choose([rest, -1]), *target[axis:]])
        return self.graph.op("RESHAPE", [tensor, operand]), [*target[:axis], rest, *target[axis:]]

    def add_shape_reshape(self, tensor, shape):
        if not shape:
            return tensor, shape
        extents = self.graph.op("SHAPE", [tensor], self.graph.tensor("int32"), out_type="INT32")
        reversed_extents = self.graph.op("REVERSE_V2", [extents, self.make_integers([0])])
        return self.graph.op("RESHAPE", [tensor, reversed_extents]), shape[::-1]

    def add_pack(self, tensor, shape):
        axis = self.choose_axis((*shape, 1))
        packed = self.graph.op("PACK", [self.make_weights(shape), tensor], axis=axis, values_count=2)
        return packed, (*shape[:axis], 2, *shape[axis:])

    def add_transpose(self, tensor, shape):
        permutation = self.rng.permutation(len(shape))
        return self.graph.op("TRANSPOSE", [tensor, self.make_integers(permutation)]), np.take(shape, permutation)

    def add_mean(self, tensor, shape):
        axes, keep_dims = tuple({self.choose_axis(shape), self.choose_axis(shape)}), self.choose([False, True])
        mean = self.graph.op("MEAN", [tensor, self.make_integers(axes)], keep_dims=keep_dims)
        return mean, np.zeros(shape).mean(axes, keepdims=keep_dims).shape

    def add_concatenation(self, tensor, shape):
        axis = self.choose_axis(shape)
        other = self.choose([tensor, self.make_weights(shape)])
        joined = self.graph.op("CONCATENATION", [other, tensor], axis=axis)
        return joined, (*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])

    def add_slice(self, tensor, shape):
        begin = [self.choose([0, extent // 2]) for extent in shape]
        strides = [self.choose([1, 1, 2]) for _ in shape]
        operands = [tensor, *map(self.make_integers, (begin, shape, strides))]
        sliced = np.zeros(shape)[tuple(map(slice, begin, shape, strides))]
        return self.graph.op("STRIDED_SLICE", operands), sliced.shape

    def add_pad(self, tensor, shape):
        padding = self.rng.random((len(shape), 2)) < 0.3
        return self.graph.op("PAD", [tensor, self.make_integers(padding)]), shape + padding.sum(1)

    def add_gather(self, tensor, shape):
        axis = self.choose_axis(shape)
        gathered = self.graph.op(
            "GATHER", [tensor, self.make_integers(self.rng.integers(shape[axis], size=2))], axis=axis
        )
        return gathered, (*shape[:axis], 2, *shape[axis + 1 :])

    def add_softmax(self, tensor, shape):
        return self.graph.op("SOFTMAX", [tensor], beta=1.0), shape

    def add_layer(self, tensor, shape):
        keeps_rank = self.choose([False, True])
        result = self.graph.op(
            "FULLY_CONNECTED", [tensor, self.make_weights((3, shape[-1])), None], keep_num_dims=keeps_rank
        )
        return self.graph.op("TANH", [result]), (*shape[:-1], 3) if keeps_rank else (math.prod(shape[:-1]), 3)

    def add_gram_matrix(self, tensor, shape):
        product = self.graph.op("BATCH_MATMUL", [tensor, tensor], adj_y=True)
        return self.graph.op("TANH", [product]), (*shape[:-1], shape[-2])

    def add_space_to_batch(self, tensor, shape):
        operands = [tensor, self.make_integers([2]), self.make_integers([[0, shape[1] % 2]])]
        return self.graph.op("SPACE_TO_BATCH_ND", operands), (2 * shape[0], (shape[1] + 1) // 2, *shape[2:])

    def add_reverse_sequence(self, tensor, shape):
        """It has no batching rule."""
        lengths = self.make_integers(self.rng.integers(shape[1] + 1, size=shape[0]))
        return self.graph.op("REVERSE_SEQUENCE", [tensor, lengths], seq_dim=1, batch_dim=0), shape

    def add_ragged_sum(self, tensor, shape):
        """Sums the elements over a threshold, whose count differs between samples."""
        graph = self.graph
        is_selected = graph.op("GREATER", [tensor, graph.constant(0.0123)], graph.tensor("bool"))
        selected = graph.op("GATHER_ND", [tensor, graph.op("WHERE", [is_selected], graph.tensor("int64"))])
        total = graph.op("TANH", [graph.op("SUM", [selected, self.make_integers([0])])])
        return graph.op("ADD", [tensor, total]), shape


@pytest.mark.parametrize("seed", range(100))
def test_random_graph_matches_each_sample(seed):
    rng = np.random.default_rng(seed)
    model = Model()
    graph = model.main
    shapes = [(1, 4, 6), (1, 6), (4, 1)]  # The last input is shared.
    values = [
        (graph.input("float32", [shape[0], *(None if seed % 2 and size > 1 else size for size in shape[1:])]), shape)
        for shape in shapes
    ]
    random_graph = RandomGraph(rng, graph, values[::-1])
    for _ in range(12):
        random_graph.grow()
    graph.output(*(flatten_sample(graph, tensor) for tensor, _ in random_graph.values[-6:]))

    def make_inputs(batch_size):
        return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in [(batch_size, 4, 6), (batch_size, 6), (4, 1)]]

    assert_matches_each_sample(model.build(), make_inputs, shared=[2])
