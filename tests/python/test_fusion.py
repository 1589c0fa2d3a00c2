"""Each pattern is fused however it is spelled, and gives NumPy's result. Patterns that only resemble one stay right."""

import math
import os

import numpy as np
import pytest
from every_accelerator import create_session, run_session
from models.builder import Model, Quantization
from respelling import BATCH, Respeller, count_operators

SEED_FACTOR = int(os.environ.get("TENON_TEST_SEED_FACTOR", "1"))  # Multiplies the number of seeds.
ATTENTION_NAMES = {"tenon.attention", "tenon.grouped_attention"}


def for_seeds(count):
    return pytest.mark.parametrize("seed", range(count * SEED_FACTOR))


def make_respeller(seed):
    return Respeller(seed, is_dynamic=seed % 3 == 1, composite_name="odml.pattern" if seed % 4 == 3 else None)


def compute_softmax(scores):
    exponentials = np.exp(scores - scores.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def add_stored_input(g, array, *orders):
    """An input that holds `array` in one of the axis `orders`, transposed back."""
    order = g.choose(*orders)
    return g.transpose(g.add_input(array.transpose(order)), np.argsort(order))


def repeat_heads(g, value, group):
    batch, head_count, *matrix = value.shape
    shape = (batch, head_count * group, *matrix)
    form = g.choose("tile", "gather", "copies", "slices", "ones", "tile" if g.is_dynamic else "broadcast")
    if form == "gather":
        return g.add_node("GATHER", [value, np.int32(np.arange(head_count).repeat(group))], shape, axis=1)
    if form == "slices":
        heads = [g.slice_axis(value, 1, head, head + 1) for head in range(head_count)]
        return g.concatenate([head for head in heads for _ in range(group)], 1)
    value = g.reshape(value, (batch, head_count, 1, *matrix))
    repeated_shape = (batch, head_count, group, *matrix)
    if form == "tile":
        value = g.add_node("TILE", [value, np.int32([1, 1, group, 1, 1])], repeated_shape)
    elif form == "copies":
        value = g.concatenate([value] * group, 2)
    elif form == "ones":
        value = g.multiply(value, np.ones((group, 1, 1), np.float32))
    else:
        value = g.add_node("BROADCAST_TO", [value, np.int32(repeated_shape)], repeated_shape)
    return g.reshape(value, shape)


def add_softmax(g, scores, beta):
    if beta != 1 or g.choose(True, True, False):
        return g.add_node("SOFTMAX", [scores], beta=beta)
    exponentials = g.add_node("EXP", [g.add_node("SUB", [scores, g.reduce_rows("REDUCE_MAX", scores)])])
    return g.add_node("DIV", [exponentials, g.reduce_rows("SUM", exponentials)])


def zero_masked_rows(g, scores, weights):
    is_masked = g.add_node("EQUAL", [scores, -math.inf], dtype="bool")
    if g.choose(True, False):
        return g.add_node("SELECT_V2", [g.reduce_rows("REDUCE_ALL", is_masked), 0.0, weights], dtype="float32")
    has_key = g.reduce_rows("REDUCE_ANY", g.add_node("LOGICAL_NOT", [is_masked]))
    return g.add_node("SELECT_V2", [g.add_node("LOGICAL_NOT", [has_key]), 0.0, weights], dtype="float32")


def add_mask(g, scores, form, is_kept, masked_score, align):
    """`align` converts a mask of rank 4 to the layout of `scores`."""
    if form == "added":
        return g.add(scores, align(g.add_input(np.where(is_kept, 0, masked_score).astype(np.float32))))
    if form == "kept":
        return g.add_node("SELECT_V2", [align(g.add_input(is_kept)), scores, masked_score], dtype="float32")
    if form == "filled":
        return g.add_node("SELECT_V2", [align(g.add_input(~is_kept)), masked_score, scores], dtype="float32")
    return g.add(scores, np.zeros(scores.shape[-2:], np.float32)) if form == "zeros" else scores


@for_seeds(150)
def test_attention_is_fused(seed):
    g = make_respeller(seed)
    batch = BATCH if g.is_dynamic else g.choose(1, BATCH)
    key_heads, group, query_count, key_count = g.choose(1, 2, 4), g.choose(1, 3), g.choose(1, 5, 6), g.choose(6, 11)
    heads, depth, value_depth = key_heads * group, g.choose(4, 6), g.choose(4, 8)
    q = g.make_array(batch, heads, query_count, depth)
    k, v = g.make_array(batch, key_heads, key_count, depth), g.make_array(batch, key_heads, key_count, value_depth)
    scale, cap, is_safe = 0.4, g.choose(0, 0, 1.5), g.choose(False, False, True)
    mask_form = g.choose("none", "zeros", "added", "added", "kept", "filled")
    is_kept = g.random.random((g.choose(1, batch), 1, g.choose(1, query_count), key_count)) < 0.6
    is_kept[..., 0] = True
    is_kept[0, 0, 0] &= not is_safe
    is_kept |= mask_form in ("none", "zeros")
    masked_score = -math.inf if is_safe else g.choose(-math.inf, -1e9)

    scores = q.astype(np.float64) @ k.repeat(group, 1).swapaxes(-1, -2) * scale
    scores = np.where(is_kept, cap * np.tanh(scores / cap) if cap else scores, -1e9)
    expected = compute_softmax(scores) * is_kept.any(-1, keepdims=True) @ v.repeat(group, 1)

    query = add_stored_input(g, q, (0, 1, 2, 3), (0, 2, 1, 3), (2, 0, 1, 3))
    key, value = (add_stored_input(g, each, (0, 1, 2, 3), (0, 2, 1, 3), (0, 1, 3, 2)) for each in (k, v))
    grouping = g.choose("repeated", "repeated", "rows", "broadcast")
    if grouping == "repeated":
        key, value = repeat_heads(g, key, group), repeat_heads(g, value, group)
    scale_on = g.choose("query", "key", "both", "scores", "scores" if cap else "beta")
    if scale_on in ("query", "both"):
        query = g.scale(query, scale if scale_on == "query" else math.sqrt(scale))
    if scale_on in ("key", "both"):
        key = g.scale(key, scale if scale_on == "key" else math.sqrt(scale))

    def align(mask):
        if grouping == "broadcast":
            return g.reshape(mask, (mask.shape[0], 1, *mask.shape[1:]))
        return g.concatenate([mask] * group, 2) if grouping == "rows" and mask.shape[2] > 1 else mask

    if grouping == "rows":
        query = g.reshape(query, (batch, key_heads, group * query_count, depth))
    elif grouping == "broadcast":
        query = g.reshape(query, (batch, key_heads, group, query_count, depth))
        key, value = (g.reshape(each, (batch, key_heads, 1, *each.shape[2:])) for each in (key, value))

    def multiply(left, right):
        if grouping == "broadcast" or g.choose(True, False):
            return g.multiply_matrices(left, right)
        flattened = (g.reshape(each, (math.prod(each.shape[:2]), *each.shape[2:])) for each in (left, right))
        return g.reshape(g.multiply_matrices(*flattened), (*left.shape[:3], right.shape[3]))

    product = g.respell(multiply(query, g.swap_last_axes(key)))
    if scale_on == "scores":
        product = g.scale(product, scale)
    if cap:
        product = g.scale(g.add_node("TANH", [g.scale(product, 1 / cap)]), cap)
    product = g.respell(add_mask(g, product, mask_form, is_kept, masked_score, align))
    weights = add_softmax(g, product, scale if scale_on == "beta" else 1.0)
    if is_safe:
        weights = zero_masked_rows(g, product, weights)
    result = g.reshape(multiply(g.respell(weights), value), expected.shape)
    order = g.choose((0, 1, 2, 3), (0, 2, 1, 3))

    counts = g.verify([g.transpose(result, order)], [expected.transpose(order)])
    assert sum(counts.pop(name, 0) for name in ATTENTION_NAMES) == 1
    # Only a mask may need an operator of its own.
    assert counts.pop("LOGICAL_NOT", 0) == (mask_form == "filled")
    assert counts.pop("MUL", 0) == (mask_form == "added" and scale_on == "beta")
    assert not counts


@pytest.mark.parametrize(
    "variation",
    ["softmax over queries", "weights are an output", "mask before cap", "activation on scores", "weights scaled"],
)
@for_seeds(4)
def test_variation_of_attention_is_not_fused(seed, variation):
    g = make_respeller(seed)
    q, k, v, mask = (g.make_array(BATCH, 2, 4, 4) for _ in range(4))
    scores = g.multiply_matrices(g.add_input(q), g.swap_last_axes(g.add_input(k)))
    expected = q @ k.swapaxes(-1, -2)
    if variation == "mask before cap":
        scores, expected = g.add_node("TANH", [g.add(scores, g.add_input(mask))]), np.tanh(expected + mask)
    if variation == "activation on scores":
        scores = g.add_node("ADD", [scores, g.add_input(mask)], fused_activation_function="RELU")
        expected = np.maximum(expected + mask, 0)
    if variation == "softmax over queries":
        weights = g.swap_last_axes(g.add_node("SOFTMAX", [g.swap_last_axes(scores)], beta=1.0))
        expected = compute_softmax(expected.swapaxes(-1, -2)).swapaxes(-1, -2)
    else:
        weights, expected = g.add_node("SOFTMAX", [scores], beta=1.0), compute_softmax(expected)
    if variation == "weights scaled":
        weights, expected = g.multiply(weights, g.add_input(mask)), expected * mask
    output_count = 2 if variation == "weights are an output" else 1
    outputs = [g.multiply_matrices(weights, g.add_input(v)), weights]
    assert not ATTENTION_NAMES & set(g.verify(outputs[:output_count], [expected @ v, expected][:output_count]))


@pytest.mark.parametrize("indices", [[0, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 1]])
@for_seeds(4)
def test_attention_with_other_head_order_is_right(seed, indices):
    g = make_respeller(seed)
    batch = BATCH if g.is_dynamic else g.choose(1, BATCH)
    q, k, v = g.make_array(batch, 4, 3, 4), g.make_array(batch, 2, 5, 4), g.make_array(batch, 2, 5, 4)
    value_indices = g.choose(indices, [0, 0, 1, 1])
    key, value = (
        g.add_node("GATHER", [g.add_input(array), np.int32(order)], (batch, 4, 5, 4), axis=1)
        for array, order in ((k, indices), (v, value_indices))
    )
    bias, is_kept = g.make_array(4, 3, 5), np.arange(5) <= np.arange(3)[:, None]
    scores = g.add(g.multiply_matrices(g.add_input(q), g.swap_last_axes(key)), g.add_input(bias))
    scores = g.add(scores, g.add_input(np.float32(np.where(is_kept, 0, -np.inf))))
    result = g.multiply_matrices(g.add_node("SOFTMAX", [scores], beta=1.0), g.scale(value, 3.0))
    weights = compute_softmax(np.where(is_kept, q @ k[:, indices].swapaxes(-1, -2) + bias, -np.inf))
    assert ATTENTION_NAMES & set(g.verify([result], [weights @ v[:, value_indices] * 3]))


@pytest.mark.parametrize("forms", [("kept", "kept"), ("kept", "filled"), ("added", "kept"), ("kept", "added")])
def test_selection_among_several_masks_discards_a_nan_key(forms):
    g = make_respeller(0)
    q, k, v = g.make_array(1, 2, 3, 4), g.make_array(1, 2, 5, 4), g.make_array(1, 2, 5, 4)
    is_kept = (np.arange(5) != 2).reshape(1, 1, 1, 5)
    expected = compute_softmax(np.where(is_kept, q @ k.swapaxes(-1, -2), -np.inf)) @ v
    k[:, :, 2] = np.nan
    scores = g.multiply_matrices(g.add_input(q), g.swap_last_axes(g.add_input(k)))
    for form in forms:
        scores = add_mask(g, scores, form, is_kept, -1e30, lambda mask: mask)
    counts = g.verify([g.multiply_matrices(g.add_node("SOFTMAX", [scores], beta=1.0), g.add_input(v))], [expected])
    assert bool(ATTENTION_NAMES & set(counts)) == ("added" not in forms)


@pytest.mark.filterwarnings("ignore:.*failed to resize")  # A plugin may decline sizes that enlarge the scores.
@pytest.mark.parametrize("accelerator", ["xnnpack", "reference"])
def test_grouped_attention_is_fused_with_unrelated_symbols(accelerator):
    model = Model()
    graph = model.main
    query, key, value = (graph.input("float32", [None, None, head_count, 4]) for head_count in (6, 2, 2))
    mask = graph.input("float32", [None, 1, None, None])
    order, heads = graph.constant([0, 2, 1, 3]), graph.constant([0, 0, 0, 1, 1, 1])
    key, value = (graph.op("GATHER", [graph.op("TRANSPOSE", [each, order]), heads], axis=1) for each in (key, value))
    scores = graph.op("BATCH_MATMUL", [graph.op("TRANSPOSE", [query, order]), key], adj_y=True)
    weights = graph.op("SOFTMAX", [graph.op("ADD", [scores, mask])], beta=1.0)
    graph.output(graph.op("TRANSPOSE", [graph.op("BATCH_MATMUL", [weights, value]), order]))
    session = create_session(model.build(), accelerator)
    random = np.random.default_rng(0)
    # The batches of the query, the key and the mask, then the counts of queries and of mask rows.
    for sizes in [(2, 2, 2, 3, 3), (2, 1, 1, 5, 1), (1, 1, 3, 2, 2), (1, 2, 1, 1, 4), (2, 2, 2, 0, 0), (1, 1, 1, 1, 1)]:
        query_batch, key_batch, mask_batch, query_count, mask_row_count = sizes
        shapes = [(query_batch, query_count, 6, 4), *[(key_batch, 9, 2, 4)] * 2, (mask_batch, 1, mask_row_count, 9)]
        q, k, v, m = (random.normal(size=shape).astype(np.float32) for shape in shapes)
        probabilities = compute_softmax(q.transpose(0, 2, 1, 3) @ k.repeat(3, 2).transpose(0, 2, 3, 1) + m)
        expected = (probabilities @ v.repeat(3, 2).transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
        np.testing.assert_allclose(run_session(session, q, k, v, m), expected, atol=1e-5, err_msg=str(sizes))
    assert count_operators(session.plan()) == {"tenon.grouped_attention": 1}


def divide_by_root(g, value, radicand):
    return g.choose(
        lambda: g.multiply(value, g.add_node("RSQRT", [radicand])),
        lambda: g.multiply(value, g.add_node("POW", [radicand, -0.5])),
        lambda: g.add_node("DIV", [value, g.add_node("SQRT", [radicand])]),
        lambda: g.multiply(value, g.add_node("DIV", [1.0, g.add_node("SQRT", [radicand])])),
    )()


def add_variance(g, x, mean):
    form = g.choose("centred", "difference", "moments")
    if form == "centred":
        return g.average_rows(g.square(g.add_node("SUB", [x, mean])))
    if form == "difference":
        return g.average_rows(g.add_commutative("SQUARED_DIFFERENCE", x, mean))
    return g.add_commutative("MAXIMUM", g.add_node("SUB", [g.average_rows(g.square(x)), g.square(mean)]), 0.0)


@for_seeds(80)
def test_norm_is_fused(seed):
    g = make_respeller(seed)
    array = g.make_array(*g.choose((BATCH, 12), (BATCH, 3, 12), (1, BATCH, 2, 12))) + 0.5
    is_centred, epsilon = g.choose(True, False), 0.05
    scale = g.make_array(12) if g.choose(True, False) else None
    bias = g.make_array(12) if is_centred and g.choose(True, False) else None
    centred = array - array.mean(-1, keepdims=True) * is_centred
    expected = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + epsilon)
    expected = expected * (1 if scale is None else scale) + (0 if bias is None else bias)

    x = g.add_input(array)
    if not is_centred:
        result = divide_by_root(g, x, g.add(g.average_rows(g.square(x)), epsilon))
    else:
        mean = g.average_rows(x)
        variance = g.add(add_variance(g, x, mean), epsilon)
        if g.choose(True, False):
            result = divide_by_root(g, g.add_node("SUB", [x, mean]), variance)
        else:
            factor = g.add_node("RSQRT", [variance])
            if scale is not None and g.choose(True, False):
                factor, scale = g.multiply(factor, scale), None
            result = g.add(g.multiply(x, factor), g.negate(g.multiply(mean, factor)))
    result = g.reshape(result, result.shape) if g.choose(True, False) else result
    if scale is not None:
        result = g.multiply(result, scale) if g.choose(True, False) else g.add(result, g.multiply(result, scale - 1))
    if bias is not None:
        result = g.add(result, bias)
    assert g.verify([result], [expected]) == {"tenon.layer_norm" if is_centred else "tenon.rms_norm": 1}


@pytest.mark.parametrize(
    "variation", ["other axis", "misaligned", "other tensor", "epsilon outside", "negative epsilon"]
)
@for_seeds(3)
def test_variation_of_norm_is_not_fused(seed, variation):
    g = Respeller(seed)
    array, other = g.make_array(6, 6) + 3, g.make_array(6, 6)
    x = g.add_input(array)
    axis = 0 if variation == "other axis" else 1
    keep_dims = variation != "misaligned"
    mean = g.add_node("MEAN", [g.square(x), np.int32([axis])], (), keep_dims=keep_dims)
    expected_mean = (array**2).mean(axis, keepdims=keep_dims)
    epsilon = -0.1 if variation == "negative epsilon" else 0.1
    if variation == "other tensor":
        x, array = g.add_input(other), other
    if variation == "epsilon outside":
        result = g.add_node("DIV", [x, g.add(g.add_node("SQRT", [mean]), epsilon)])
        expected = array / (np.sqrt(expected_mean) + epsilon)
    else:
        result, expected = divide_by_root(g, x, g.add(mean, epsilon)), array / np.sqrt(expected_mean + epsilon)
    assert "tenon.rms_norm" not in g.verify([result], [expected])


def test_norm_with_two_readers_is_fused_without_its_scale():
    g = Respeller(0)
    array, scale = g.make_array(3, 8), g.make_array(8)
    x = g.add_input(array)
    normalized = divide_by_root(g, x, g.add(g.average_rows(g.square(x)), 0.1))
    expected = array / np.sqrt((array**2).mean(-1, keepdims=True) + 0.1)
    counts = g.verify([normalized, g.multiply(normalized, scale)], [expected, expected * scale])
    assert counts == {"tenon.rms_norm": 1, "MUL": 1}


def split_pairs(g, x, is_interleaved):
    if not is_interleaved:
        return g.split_in_two(x, -1)
    if g.choose(True, False):
        return tuple(g.slice_axis(x, -1, begin, x.shape[-1], 2) for begin in (0, 1))
    half_shape = (*x.shape[:-1], x.shape[-1] // 2)
    return tuple(g.reshape(half, half_shape) for half in g.split_in_two(g.reshape(x, (*half_shape, 2)), -1))


def join_pairs(g, first, second, is_interleaved):
    if not is_interleaved:
        return g.concatenate([first, second], -1)
    if g.choose(True, False):
        pairs = g.add_node("PACK", [first, second], (*first.shape, 2), axis=-1, values_count=2)
    else:
        pairs = g.concatenate([g.reshape(half, (*half.shape, 1)) for half in (first, second)], -1)
    return g.reshape(pairs, (*first.shape[:-1], 2 * first.shape[-1]))


@pytest.mark.parametrize("is_rotation", [True, False])
@for_seeds(40)
def test_only_a_rotation_is_fused_as_rotary_embedding(seed, is_rotation):
    g = make_respeller(seed)
    is_interleaved, is_partial, has_full_tables = (g.choose(True, False) for _ in range(3))
    array = g.make_array(BATCH, 5, 3, 12 if is_partial else 8)
    cos, sin = (g.make_array(5, 8 if has_full_tables else 4) for _ in range(2))
    first, second = (slice(0, 8, 2), slice(1, 8, 2)) if is_interleaved else (slice(0, 4), slice(4, 8))
    cos_a, cos_b, sin_a, sin_b = (
        table[:, None, part if has_full_tables else slice(None)] for table in (cos, sin) for part in (first, second)
    )
    expected = array.copy()
    expected[..., first] = array[..., first] * cos_a + array[..., second] * sin_a * (-1 if is_rotation else 1)
    expected[..., second] = array[..., second] * cos_b + array[..., first] * sin_b

    whole = g.transpose(g.add_input(array), (0, 2, 1, 3))
    x = g.slice_axis(whole, -1, 0, 8) if is_partial else whole
    cos_table, sin_table = g.add_input(cos), g.choose(g.add_input, g.add_constant)(sin)
    a, b = split_pairs(g, x, is_interleaved)
    if has_full_tables:
        swapped = join_pairs(g, g.negate(b) if is_rotation else b, a, is_interleaved)
        result = g.add(g.multiply(x, cos_table), g.multiply(swapped, sin_table))
    else:
        rotated_a = g.add_node("SUB" if is_rotation else "ADD", [g.multiply(a, cos_table), g.multiply(b, sin_table)])
        result = join_pairs(g, rotated_a, g.add(g.multiply(b, cos_table), g.multiply(a, sin_table)), is_interleaved)
    if is_partial:
        result = g.concatenate([result, g.slice_axis(whole, -1, 8, 12)], -1)
    counts = g.verify([g.transpose(result, (0, 2, 1, 3))], [expected])
    if is_rotation:
        assert counts == {"tenon.rotary_embedding": 1} | ({"CONCATENATION": 1} if is_partial else {}) | {
            op: counts[op] for op in ("SLICE", "STRIDED_SLICE") if is_partial and op in counts
        }
    else:
        assert "tenon.rotary_embedding" not in counts


def compute_tanh_gelu(x, cubic=0.044715):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + cubic * x**3)))


def add_tanh_gelu(g, x, cubic=0.044715):
    polynomial = g.choose(
        lambda: g.add(x, g.scale(g.add_node("POW", [x, 3.0]), cubic)),
        lambda: g.add(x, g.multiply(g.scale(x, cubic), g.square(x))),
        lambda: g.multiply(x, g.add(g.scale(g.square(x), cubic), 1.0)),
    )()
    if g.choose(True, False, False):
        return g.multiply(x, g.add_node("LOGISTIC", [g.scale(polynomial, 2 * math.sqrt(2 / math.pi))]))
    shifted = g.add(g.add_node("TANH", [g.scale(polynomial, math.sqrt(2 / math.pi))]), 1.0)
    return g.multiply(g.scale(x, 0.5), shifted) if g.choose(True, False) else g.scale(g.multiply(x, shifted), 0.5)


@pytest.mark.parametrize("cubic", [0.044715, 0.045])
@for_seeds(12)
def test_only_gelu_becomes_a_gelu_node(seed, cubic):
    g = make_respeller(seed)
    array = g.make_array(BATCH, 9) * 2
    counts = g.verify([add_tanh_gelu(g, g.add_input(array), cubic)], [compute_tanh_gelu(array, cubic)])
    assert counts == {"GELU": 1} if cubic == 0.044715 else "GELU" not in counts


@pytest.mark.parametrize("activation", ["silu", "lone silu", "gelu", "spelled gelu", "relu"])
@for_seeds(6)
def test_gated_activation_is_fused(seed, activation):
    g = make_respeller(seed)
    gate_array, up_array = g.make_array(BATCH, 2, 9), g.make_array(BATCH, 2, 9)
    gate = g.add_input(gate_array)
    if activation.endswith("silu"):
        factors, expected = [gate, g.add_node("LOGISTIC", [gate])], gate_array / (1 + np.exp(-gate_array))
    elif activation == "relu":
        factors, expected = [g.add_node("RELU", [gate])], np.maximum(gate_array, 0)
    else:
        gelu = g.add_node("GELU", [gate], approximate=True) if activation == "gelu" else add_tanh_gelu(g, gate)
        factors, expected = [gelu], compute_tanh_gelu(gate_array)
    if activation != "lone silu":
        factors, expected = [*factors, g.add_input(up_array)], expected * up_array
    result, *others = (factors[index] for index in g.random.permutation(len(factors)))
    for factor in others:
        result = g.multiply(g.reshape(result, result.shape), factor)
    assert g.verify([result], [expected]) == {"tenon.gated_activation": 1}


@for_seeds(60)
def test_transposes_cancel_around_axis_independent_operators(seed):
    g = Respeller(seed, is_dynamic=seed % 2 == 1)
    order = g.random.permutation(4)
    array = g.make_array(BATCH, 4, 6, 8)
    x, expected = g.transpose(g.add_input(array), order), array.transpose(order)
    for _ in range(4):
        axis = g.choose(*(axis for axis in range(4) if order[axis] != 0))
        extent = x.shape[axis]
        step = g.choose("tanh", "bias", "concatenate", "centre", "pad")
        if step == "tanh":
            x, expected = g.add_node("TANH", [x]), np.tanh(expected)
        elif step == "bias":
            bias = g.make_array(extent, *[1] * (3 - axis))
            x, expected = g.add(x, bias), expected + bias
        elif step == "concatenate":
            x = g.concatenate([g.slice_axis(x, axis, 1, extent), g.slice_axis(x, axis, 0, 1)], axis)
            expected = np.roll(expected, -1, axis)
        elif step == "centre":
            x = g.add_node("SUB", [x, g.add_node("MEAN", [x, np.int32([axis])], (), keep_dims=True)])
            expected = expected - expected.mean(axis, keepdims=True)
        elif (extent + 2) % BATCH != 0:
            padding = np.int32([[2 * (index == axis), 0] for index in range(4)])
            expected = np.pad(expected, padding)
            x = g.add_node("PAD", [x, padding], expected.shape)
    inverse = np.argsort(order)
    assert "TRANSPOSE" not in g.verify([g.transpose(x, inverse)], [expected.transpose(inverse)])


@for_seeds(12)
def test_dense_layer_absorbs_its_scale_and_residual(seed):
    g = Respeller(seed, is_dynamic=seed % 2 == 1)
    array, weights, bias, scale = g.make_array(BATCH, 2, 8), g.make_array(8, 8), g.make_array(8), g.make_array(8)
    x = g.add_input(array)
    dense = g.add_node("FULLY_CONNECTED", [g.add_node("TANH", [x]), weights, bias], (BATCH * 2, 8))
    if g.choose(True, False):
        scaled = g.reshape(g.multiply(dense, scale), x.shape)
    else:
        scaled = g.multiply(g.reshape(dense, x.shape), scale)
    expected = (np.tanh(array) @ weights.T + bias) * scale + array
    assert g.verify([g.add(scaled, x)], [expected]) == {"TANH": 1, "tenon.convolution_add": 1}


@pytest.mark.parametrize(("inner_scale", "has_transpose"), [(0.5, False), (4.0, True)])
def test_quantized_transposes_cancel_only_if_they_keep_the_scale(inner_scale, has_transpose):
    model = Model()
    graph = model.main
    order = graph.constant([1, 0])
    x = graph.input("int8", [2, 3], Quantization(0.5))
    x = graph.op("TRANSPOSE", [x, order], graph.tensor("int8", (), Quantization(inner_scale)))
    graph.output(
        graph.op("DEQUANTIZE", [graph.op("TRANSPOSE", [graph.op("RELU", [x]), order])], graph.tensor("float32"))
    )
    session = create_session(model.build())
    stored = np.int8([[-9, 3, 9], [17, 23, 31]])
    expected = np.maximum(np.round(stored * 0.5 / inner_scale) * inner_scale, 0)
    np.testing.assert_array_equal(run_session(session, stored), expected)
    assert ("TRANSPOSE" in count_operators(session.plan())) == has_transpose


def test_plan_reports_which_accelerator_fuses_a_composite():
    model = Model()
    graph = model.main
    x = graph.input("float32", [2, 8])
    mean = graph.op("MEAN", [graph.op("SQUARE", [x]), graph.constant([1])], keep_dims=True)
    graph.output(graph.op("MUL", [x, graph.op("RSQRT", [graph.op("ADD", [mean, graph.constant(0.1)])])]))
    for accelerator, is_fused in (("xnnpack", True), ("reference", False)):
        nodes = create_session(model.build(), accelerator).plan()["partitions"][0]["nodes"]
        assert [node["composite"] for node in nodes] == [{"index": 0, "name": "tenon.rms_norm", "fused": is_fused}] * 5
        assert [node["source"] for node in nodes] == [[0], [1], [2], [3], [4]]


def test_duplicate_nodes_are_merged():
    g = Respeller(0)
    array = g.make_array(3, 4)
    x = g.add_input(array)
    first, second, third = (g.add_node("SIN", [g.add_node("ADD", [x, offset])]) for offset in (1.0, 1.0, 2.0))
    counts = g.verify(
        [g.concatenate([first, second, third], 0)], [np.sin(np.concatenate([array + 1] * 2 + [array + 2]))]
    )
    assert counts == {"ADD": 2, "SIN": 2, "CONCATENATION": 1}


def test_vendor_composite_keeps_its_label():
    g = Respeller(0, composite_name="acme.silu")
    array = g.make_array(3, 4)
    x = g.add_input(array)
    assert g.verify([g.multiply(x, g.add_node("LOGISTIC", [x]))], [array / (1 + np.exp(-array))]) == {"acme.silu": 1}


def test_norm_is_fused_although_the_shape_of_an_inner_tensor_is_read():
    g = Respeller(0, is_dynamic=True)
    array = g.make_array(BATCH, 8)
    x = g.add_input(array)
    squares = g.square(x)
    result = divide_by_root(g, x, g.add(g.average_rows(squares), 0.1))
    ones = g.add_node("FILL", [g.add_node("SHAPE", [squares], (2,), "int32"), 1.0], x.shape, "float32")
    expected = array / np.sqrt((array**2).mean(-1, keepdims=True) + 0.1)
    assert g.verify([result, ones], [expected, np.ones_like(array)])["tenon.rms_norm"] == 1
