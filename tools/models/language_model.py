"""Builds tiny language models with random weights, operator for operator as litert-torch exports a Llama model.

content = build_language_model(Configuration(form="export_hf", is_mask_boolean=True))
"""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.builder import Blockwise, Graph, Model, Quantization, Tensor
from models.static_graph import StaticGraph

_EPSILON = 1e-5
_BLOCK_SIZE = 32
_SWAP_HEADS_AND_POSITIONS = [0, 2, 1, 3]


@dataclass(frozen=True)
class Configuration:
    """Models that differ only in `form`, `is_mask_boolean` and the lengths compute the same logits."""

    # "generative" has attention composites, a built-in causal mask and caches of [1, positions, heads, depth].
    # "export_hf" has plain attention, a `mask` input, and transposed caches.
    form: Literal["generative", "export_hf"] = "generative"
    weights: Literal["float32", "int8", "int4"] = "int8"
    is_mask_boolean: bool = False
    layer_count: int = 2
    head_count: int = 6
    cache_head_count: int = 2
    head_depth: int = 16
    hidden_width: int = 128
    vocabulary_size: int = 272
    cache_length: int = 80
    prefill_lengths: tuple[int, ...] = (8,)

    @property
    def width(self) -> int:
        return self.head_count * self.head_depth

    @property
    def group_size(self) -> int:
        return self.head_count // self.cache_head_count


class _DeduplicatingModel(Model):
    """Stores equal constants once, so that signatures share their weights."""

    def __init__(self) -> None:
        super().__init__()
        self._buffer_indices: dict[bytes, int] = {}

    def buffer(self, content: bytes) -> int:
        if content not in self._buffer_indices:
            self._buffer_indices[content] = super().buffer(content)
        return self._buffer_indices[content]


def _generate_weights(name: str, *shape: int) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)


def _decompose_rms_norm(body: StaticGraph, x: Tensor, gain: Tensor) -> Tensor:
    rows = body.get_shape(x)[:-1]
    mean = body.add_op("MEAN", [body.add_elementwise("MUL", x, x), body.graph.constant([len(rows)])], rows)
    scale = body.add_elementwise("RSQRT", body.add_reshape(body.add_elementwise("ADD", mean, _EPSILON), [*rows, 1]))
    return body.add_elementwise("MUL", body.add_elementwise("MUL", x, scale), gain)


def _decompose_attention(body: StaticGraph, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    _, length, head_count, depth = body.get_shape(query)
    _, cache_length, cache_head_count, _ = body.get_shape(key)

    def repeat_heads(cache: Tensor) -> Tensor:
        heads = body.add_transpose(cache, _SWAP_HEADS_AND_POSITIONS)
        heads = body.add_reshape(heads, [1, cache_head_count, 1, cache_length, depth])
        shape = [1, cache_head_count, head_count // cache_head_count, cache_length, depth]
        repeated = body.add_op("BROADCAST_TO", [heads, body.graph.constant(shape)], shape, op_version=2)
        return body.add_reshape(repeated, [1, head_count, cache_length, depth])

    def merge_batch(x: Tensor) -> Tensor:
        return body.add_reshape(x, body.get_shape(x)[1:])

    key, value = repeat_heads(key), repeat_heads(value)
    query = body.add_transpose(body.add_elementwise("MUL", query, depth**-0.25), _SWAP_HEADS_AND_POSITIONS)
    key = body.add_transpose(body.add_elementwise("MUL", key, depth**-0.25), [0, 1, 3, 2])
    scores = body.add_elementwise("ADD", body.add_matmul(merge_batch(query), merge_batch(key)), mask)
    heads = body.add_matmul(merge_batch(body.add_softmax(scores)), merge_batch(value))
    return body.add_transpose(body.add_reshape(heads, [1, head_count, length, depth]), _SWAP_HEADS_AND_POSITIONS)


class _Step(StaticGraph):
    """One signature: `length` tokens through every layer. A subclass spells the attention of one form."""

    def __init__(self, model: Model, graph: Graph, key: str, config: Configuration, length: int) -> None:
        super().__init__(model, graph)
        self.key, self.config, self.length = key, config, length
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.tokens = self.add_input("tokens", "int32", [1, length])
        self.positions = self.add_input("input_pos", "int32", [length])
        self._start_indices: dict[int, Tensor] = {}  # By the axis of positions.
        self._first_position = self.add_reshape(self.add_slice(self.positions, 0, 1), [])

    def add_attention(self, x: Tensor, layer: int) -> Tensor:
        raise NotImplementedError

    def add_input(self, name: str, dtype: str, shape: list[int]) -> Tensor:
        self.inputs[name] = self.graph.input(dtype, shape, name=f"{self.key}_{name}")
        return self.inputs[name]

    def add_weights(self, values: np.ndarray) -> Tensor:
        if self.config.weights == "float32":
            return self.graph.constant(values)
        is_blockwise = self.config.weights == "int4"
        blocks = values.reshape(len(values), -1, _BLOCK_SIZE if is_blockwise else values.shape[1])
        scales = (np.abs(blocks).max(axis=2) / (7 if is_blockwise else 127)).astype(np.float16)
        stored = np.clip(np.round(blocks / scales[:, :, None]), -127, 127).astype(np.int8).reshape(values.shape)
        quantization = Blockwise(self.graph.constant(scales), _BLOCK_SIZE) if is_blockwise else Quantization(scales)
        return self.graph.constant(stored, self.config.weights, quantization)

    def add_linear(self, x: Tensor, weights: Tensor) -> Tensor:
        shape = [*self.get_shape(x)[:-1], self.get_shape(weights)[0]]
        return self.add_op("FULLY_CONNECTED", [x, weights, None], shape, op_version=5, keep_num_dims=True)

    def add_projection(self, x: Tensor, name: str, width: int) -> Tensor:
        return self.add_linear(x, self.add_weights(_generate_weights(name, width, self.get_shape(x)[-1])))

    def add_rms_norm(self, x: Tensor, name: str) -> Tensor:
        gain = self.graph.constant(1 + _generate_weights(name, self.config.width))
        return self.add_composite("odml.rms_norm", [x, gain], {"epsilon": _EPSILON}, _decompose_rms_norm)

    def add_rotary_angles(self) -> Tensor:
        frequencies = 1e4 ** -np.linspace(0, 1, self.config.head_depth // 2, endpoint=False, dtype=np.float32)
        positions = self.add_elementwise("CAST", self.add_reshape(self.positions, [1, self.length, 1]), dtype="float32")
        return self.add_elementwise("MUL", positions, self.graph.constant(frequencies[None, None]))

    def split_halves(self, x: Tensor) -> tuple[Tensor, Tensor]:
        half = self.config.head_depth // 2
        return self.add_slice(x, 0, half), self.add_slice(x, half, half)

    def update_cache(self, name: str, update: Tensor, axis: int) -> Tensor:
        if axis not in self._start_indices:
            starts = [self._first_position if i == axis else self.graph.constant(0) for i in range(4)]
            self._start_indices[axis] = self.add_op("PACK", starts, [4], "int32", values_count=4)
        shape = self.get_shape(update)
        shape[axis] = self.config.cache_length
        operands = [self.add_input(name, "float32", shape), update, self._start_indices[axis]]
        self.outputs[name] = self.add_op("DYNAMIC_UPDATE_SLICE", operands, shape)
        return self.outputs[name]

    def add_feed_forward(self, x: Tensor, layer: int) -> Tensor:
        gate = self.add_projection(x, f"gate{layer}", self.config.hidden_width)
        gate = self.add_elementwise("MUL", gate, self.add_elementwise("LOGISTIC", gate))
        hidden = self.add_elementwise("MUL", gate, self.add_projection(x, f"up{layer}", self.config.hidden_width))
        return self.add_projection(hidden, f"down{layer}", self.config.width)

    def write_signature(self) -> None:
        """Only `decode` has logits."""
        config, length = self.config, self.length
        embeddings = self.add_weights(_generate_weights("embeddings", config.vocabulary_size, config.width))
        x = self.add_op(
            "EMBEDDING_LOOKUP", [self.add_reshape(self.tokens, [length]), embeddings], [length, config.width]
        )
        x = self.add_reshape(x, [1, length, config.width])
        for layer in range(config.layer_count):
            heads = self.add_attention(self.add_rms_norm(x, f"attention_norm{layer}"), layer)
            x = self.add_elementwise("ADD", x, self.add_projection(heads, f"output{layer}", config.width))
            x = self.add_elementwise("ADD", x, self.add_feed_forward(self.add_rms_norm(x, f"norm{layer}"), layer))
        if self.key == "decode":
            self.outputs["logits"] = self.add_linear(self.add_rms_norm(x, "final_norm"), embeddings)
        self.set_outputs(list(self.outputs.values()))
        self.model.signature(
            self.key, self.graph, dict(sorted(self.inputs.items())), dict(sorted(self.outputs.items()))
        )


class _GenerativeStep(_Step):
    def __init__(self, model: Model, graph: Graph, key: str, config: Configuration, length: int) -> None:
        super().__init__(model, graph, key, config, length)
        angles = self.add_rotary_angles()
        self._cos, self._sin = self.add_elementwise("COS", angles), self.add_elementwise("SIN", angles)
        self._mask = self._gather_mask()

    def _gather_mask(self) -> Tensor:
        """Rows of a constant causal mask, with PyTorch's indexing rules: negative wraps, and out of range is NaN."""
        length, capacity, positions = self.length, self.config.cache_length, self.positions
        is_negative = self.add_elementwise("LESS", positions, 0, dtype="bool")
        rows = self.add_elementwise("SELECT", is_negative, self.add_elementwise("ADD", positions, capacity), positions)
        rows = self.add_reshape(rows, [length, 1])
        is_above = self.add_elementwise("GREATER_EQUAL", rows, 0, dtype="bool")
        is_below = self.add_elementwise("LESS_EQUAL", rows, capacity - 1, dtype="bool")
        is_valid = self.add_elementwise("LOGICAL_AND", is_above, is_below)
        is_valid = self.add_op("REDUCE_ALL", [is_valid, self.graph.constant([1])], [length], "bool")
        table = np.triu(np.full((capacity, capacity), np.finfo(np.float32).min), 1)[:, None, None]
        mask = self.add_op("GATHER_ND", [self.graph.constant(table), rows], [length, 1, 1, capacity])
        mask = self.add_reshape(mask, [1, 1, length, capacity])
        return self.add_elementwise("SELECT_V2", self.add_reshape(is_valid, [1, 1, length, 1]), mask, np.nan)

    def _rotate(self, x: Tensor) -> Tensor:
        low, high = self.split_halves(self.add_transpose(x, _SWAP_HEADS_AND_POSITIONS))
        add = self.add_elementwise
        halves = [
            add("SUB", add("MUL", low, self._cos), add("MUL", high, self._sin)),
            add("ADD", add("MUL", high, self._cos), add("MUL", low, self._sin)),
        ]
        return self.add_transpose(self.add_concatenation(halves, 3), _SWAP_HEADS_AND_POSITIONS)

    def add_attention(self, x: Tensor, layer: int) -> Tensor:
        config, length, depth = self.config, self.length, self.config.head_depth
        group_count, group_depth = config.cache_head_count, config.group_size * depth
        # One projection gives each group's queries, key and value.
        parts = [
            _generate_weights(f"{name}{layer}", group_count * width, config.width).reshape(group_count, width, -1)
            for name, width in (("query", group_depth), ("key", depth), ("value", depth))
        ]
        groups = self.add_linear(x, self.add_weights(np.concatenate(parts, axis=1).reshape(-1, config.width)))
        groups = self.add_reshape(groups, [1, length, group_count, group_depth + 2 * depth])
        query = self.add_slice(groups, 0, group_depth)
        key, value = self.add_slice(groups, group_depth, depth), self.add_slice(groups, group_depth + depth, depth)
        query = self._rotate(self.add_reshape(query, [1, length, config.head_count, depth]))
        key = self.update_cache(f"kv_cache_k_{layer}", self._rotate(key), axis=1)
        value = self.update_cache(f"kv_cache_v_{layer}", value, axis=1)
        operands, attributes = [query, key, value, self._mask], {"scale": depth**-0.5}
        heads = self.add_composite("odml.scaled_dot_product_attention", operands, attributes, _decompose_attention)
        return self.add_reshape(heads, [1, length, config.width])


class _ExportHfStep(_Step):
    def __init__(self, model: Model, graph: Graph, key: str, config: Configuration, length: int) -> None:
        super().__init__(model, graph, key, config, length)
        angles = self.add_concatenation([self.add_rotary_angles()] * 2, 2)
        self._cos, self._sin = self.add_elementwise("COS", angles), self.add_elementwise("SIN", angles)
        mask = self.add_input(
            "mask", "bool" if config.is_mask_boolean else "float32", [1, 1, length, config.cache_length]
        )
        self._mask = self.add_concatenation([mask] * config.group_size, 2)

    def _project_heads(self, x: Tensor, name: str, head_count: int, permutation: list[int]) -> Tensor:
        heads = self.add_projection(x, name, head_count * self.config.head_depth)
        heads = self.add_reshape(heads, [1, self.length, head_count, self.config.head_depth])
        return self.add_transpose(heads, permutation)

    def _rotate(self, x: Tensor) -> Tensor:
        add = self.add_elementwise
        cos_term = add("MUL", x, self._cos)
        low, high = self.split_halves(x)
        return add("ADD", cos_term, add("MUL", self.add_concatenation([add("MUL", high, -1.0), low], 3), self._sin))

    def add_attention(self, x: Tensor, layer: int) -> Tensor:
        config, length, depth = self.config, self.length, self.config.head_depth
        query = self._project_heads(x, f"query{layer}", config.head_count, _SWAP_HEADS_AND_POSITIONS)
        key = self._project_heads(x, f"key{layer}", config.cache_head_count, _SWAP_HEADS_AND_POSITIONS)
        value = self._project_heads(x, f"value{layer}", config.cache_head_count, [0, 2, 3, 1])
        query = self._rotate(query)
        key = self.update_cache(f"kv_cache_k_{layer}", self._rotate(key), axis=2)
        value = self.update_cache(f"kv_cache_v_{layer}", value, axis=3)
        query = self.add_elementwise("MUL", query, depth**-0.5)
        query = self.add_reshape(query, [1, config.cache_head_count, config.group_size * length, depth])
        scores = self.add_matmul(query, key, adj_y=True)
        if config.is_mask_boolean:
            scores = self.add_elementwise("SELECT_V2", self._mask, scores, -10000.0)
        else:
            scores = self.add_elementwise("ADD", scores, self._mask)
        heads = self.add_matmul(self.add_softmax(scores), value, adj_y=True)
        heads = self.add_reshape(heads, [1, config.head_count, length, depth])
        heads = self.add_transpose(heads, _SWAP_HEADS_AND_POSITIONS)
        return self.add_reshape(heads, [1, length, config.width] if length > 1 else [1, config.width])


def build_language_model(config: Configuration) -> bytes:
    """Returns a .tflite file with the signature `prefill_<length>` for each prefill length, and then `decode`."""
    model = _DeduplicatingModel()
    lengths = {f"prefill_{length}": length for length in config.prefill_lengths} | {"decode": 1}
    graphs = [model.main, *map(model.subgraph, list(lengths)[1:])]
    step_class = _GenerativeStep if config.form == "generative" else _ExportHfStep
    for graph, (key, length) in zip(graphs, lengths.items(), strict=True):
        step_class(model, graph, key, config, length).write_signature()
    return model.build()
