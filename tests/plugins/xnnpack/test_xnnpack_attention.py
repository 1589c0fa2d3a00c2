"""The attention step agrees with `reference` on each layout, tile shape and kind of mask, and skips masked keys."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from litert_comparison import assert_close, random_array
from models.builder import Model

MASK_FILLS = [-np.inf, np.finfo(np.float32).min, -1e30, -1e9, -1e4]
# One query takes a narrow tile, and 37 take wide ones and then narrow ones.
QUERY_COUNTS = [1, 37]


@pytest.fixture(params=[("fastest", 1), ("avx2", 3)], ids=str)
def plugin(request):
    kernels, thread_count = request.param
    return Plugin("xnnpack", {"kernels": kernels}, {"threads": thread_count})


def build_custom_attention(key_head_count=2, group_size=3, depth=20, **options):
    """Operands are [batch, tokens, heads, channels]."""
    model = Model()
    graph = model.main
    head_counts = [key_head_count * group_size, key_head_count, key_head_count]
    inputs = [graph.input("float32", [None, None, head_count, depth]) for head_count in head_counts]
    inputs.append(graph.input("float32", [None] * 4))
    output = graph.tensor("float32")
    graph.custom("odml.scaled_dot_product_attention", inputs, [output], options)
    graph.output(output)
    return model.build()


def build_plain_attention(shapes, mask_type="float32", transposes_keys=False, transposes_values=False, fill=0.0):
    """Operands are [batch, heads, tokens, channels], or have their last two axes swapped."""
    model = Model()
    graph = model.main
    query, key, value = (graph.input("float32", shape) for shape in shapes[:3])
    mask = graph.input(mask_type, shapes[3])
    scores = graph.op("MUL", [graph.op("BATCH_MATMUL", [query, key], adj_y=not transposes_keys), graph.constant(0.3)])
    if mask_type == "bool":
        scores = graph.op("SELECT_V2", [mask, scores, graph.constant(np.float32(fill))], graph.tensor("float32"))
    else:
        scores = graph.op("ADD", [scores, mask])
    weights = graph.op("SOFTMAX", [scores], beta=1.0)
    graph.output(graph.op("BATCH_MATMUL", [weights, value], adj_y=transposes_values))
    return model.build()


def make_operands(rng, query_count, key_count, batch=1, key_head_count=2, group_size=3, depth=20):
    key_shape = (batch, key_count, key_head_count, depth)
    shapes = [(batch, query_count, key_head_count * group_size, depth), key_shape, key_shape]
    return [random_array(rng, "float32", shape, -2, 2) for shape in shapes]


def make_visibility(query_count, key_count, context_length, window=10**9, sink_count=0):
    """A causal mask for the last queries of the context, with a sliding window and leading keys that stay visible."""
    keys, positions = np.arange(key_count), np.arange(context_length - query_count, context_length)[:, None]
    return ((keys <= positions) & ((keys > positions - window) | (keys < sink_count)))[None, None]


def make_additive(visibility, fill=-np.inf):
    return np.where(visibility, 0, fill).astype(np.float32)


@pytest.mark.parametrize("options", [{}, {"scale": 0.7, "logit_cap": 2.5}], ids=str)
@pytest.mark.parametrize("heads", [(1, 1, 7), (2, 3, 20), (3, 4, 64), (1, 2, 401)], ids=str)
def test_sizes(heads, options, plugin, rng):
    runs = []
    for batch, query_count, key_count in (1, 1, 1), (1, 1, 333), (2, 2, 65), (1, 9, 3), (2, 33, 130), (1, 131, 70):
        mask = random_array(rng, "float32", (batch, 1, query_count, key_count), -9, 0)
        runs.append([*make_operands(rng, query_count, key_count, batch, *heads), mask])
    plugin.assert_matches(build_custom_attention(*heads, **options), runs)


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
def test_mask_broadcasts_along_each_axis(query_count, plugin, rng):
    operands, full_shape = make_operands(rng, query_count, 150, batch=2), (2, 6, query_count, 150)
    runs = []
    for keeps_axis in np.ndindex(2, 2, 2, 2):
        bias = random_array(rng, "float32", np.where(keeps_axis, full_shape, 1), -3, 0)
        runs.append([*operands, bias + make_additive(rng.random(bias.shape) < 0.7, -1e30)])
    plugin.assert_matches(build_custom_attention(), runs)


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
@pytest.mark.parametrize("mask_type", ["float32", "bool"])
@pytest.mark.parametrize(("transposes_keys", "transposes_values"), list(np.ndindex(2, 2)))
def test_cache_layouts(transposes_keys, transposes_values, mask_type, query_count, plugin, rng):
    query = random_array(rng, "float32", (1, 3, query_count, 19))
    key, value = random_array(rng, "float32", (1, 3, 600, 19)), random_array(rng, "float32", (1, 3, 600, 35))
    visibility = make_visibility(query_count, 600, 411, window=300, sink_count=2)
    mask = visibility if mask_type == "bool" else make_additive(visibility)

    def arrange(values):
        key_operand = key.swapaxes(2, 3).copy() if transposes_keys else key
        return [query, key_operand, values.swapaxes(2, 3).copy() if transposes_values else values, mask]

    shapes = [array.shape for array in arrange(value)]
    content = build_plain_attention(shapes, mask_type, bool(transposes_keys), bool(transposes_values), -1e30)
    plugin.assert_matches(content, [arrange(value)])

    session = plugin.compile(tenon.Model.from_bytes(content)).create_session()
    expected = run(session, arrange(value))[0].copy()
    value[:, :, 411:] = np.nan
    np.testing.assert_array_equal(run(session, arrange(value))[0], expected)


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
@pytest.mark.parametrize("fill", MASK_FILLS)
def test_masked_keys_are_never_read(fill, query_count, plugin, rng):
    """NaN in a key or value that was read would reach the output."""
    query, key, value = make_operands(rng, query_count, 900)
    visibility = make_visibility(query_count, 900, 700, window=90)
    visibility[..., 10:13] = True
    arrays = [query, key, value, make_additive(visibility, fill)]
    model = tenon.Model.from_bytes(build_custom_attention())
    expected = run(model.compile(accelerators=["reference"]).create_session(), arrays)[0]
    for unused_keys in np.s_[:10], np.s_[270:500], np.s_[700:]:
        key[:, unused_keys] = value[:, unused_keys] = np.nan
    assert_close(run(plugin.compile(model).create_session(), arrays)[0], expected, 1e-5, 0, "")


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min, -1e30, -1e9, np.nan])
def test_fully_masked_rows(fill, query_count, plugin, rng):
    operands = make_operands(rng, query_count, 300)
    visibility = make_visibility(query_count, 300, 100)
    visibility[:, :, ::5] = False
    masks = [make_additive(visibility, fill), np.full(visibility.shape, fill, np.float32)]
    plugin.assert_matches(build_custom_attention(), [[*operands, mask] for mask in masks])


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
@pytest.mark.parametrize("fill", [-np.inf, -1e30, -2.0])
def test_fully_masked_rows_of_a_boolean_mask(fill, query_count, plugin, rng):
    operands = [array.swapaxes(1, 2).copy() for array in make_operands(rng, query_count, 200, group_size=1)]
    visibility = make_visibility(query_count, 200, 100)
    visibility[:, :, ::5] = False
    arrays = [*operands, visibility]
    plugin.assert_matches(build_plain_attention([array.shape for array in arrays], "bool", fill=fill), [arrays])


@pytest.mark.parametrize("query_count", QUERY_COUNTS)
@pytest.mark.parametrize(("fill", "visible_key"), [(-1e4, -3e4), (-1e30, -np.inf), (-20, -20)])
def test_masked_keys_count_if_their_scores_outweigh_the_mask(fill, visible_key, query_count, plugin, rng):
    query, key, value = make_operands(rng, query_count, 300)
    query[...], key[...] = 0, 0
    query[..., 0], key[:, :100, :, 0] = 1, visible_key
    mask = make_additive(np.arange(300) < 100, fill).reshape(1, 1, 1, 300)
    plugin.assert_matches(build_custom_attention(scale=1.0), [[query, key, value, mask]])


@pytest.mark.parametrize("query_count", [1, 70])
@pytest.mark.parametrize(("precision", "tolerance"), [("default", 1e-5), ("reduced", 2e-3)])
def test_non_finite_and_huge_operands(precision, tolerance, query_count, plugin, rng):
    plugin.settings["precision"] = precision
    runs = []
    for operand, value in (0, np.nan), (0, np.inf), (1, np.nan), (1, np.inf), (2, np.nan), (2, -np.inf), (3, np.nan):
        runs.append([*make_operands(rng, query_count, 200), np.zeros((1, 1, query_count, 200), np.float32)])
        runs[-1][operand].flat[rng.integers(runs[-1][operand].size)] = value
    query, key, value, mask = runs[0]
    runs.append([np.zeros_like(query), key, np.abs(value) * 1e38, mask])
    plugin.assert_matches(build_custom_attention(), runs, tolerance)


@pytest.mark.parametrize("depth", [7, 64, 130])
def test_reduced_precision(depth, plugin, rng):
    plugin.settings["precision"] = "reduced"
    query, key, value = make_operands(rng, 150, 301, depth=depth)
    masks = [make_additive(make_visibility(150, 301, 280, window)) for window in (301, 77)]
    # Operands of one magnitude give the largest integer sums.
    runs = [[np.abs(np.sign(array)) for array in (query, key, value)] + masks[:1]]
    runs += [[query, key, value, mask] for mask in masks]
    plugin.assert_matches(build_custom_attention(depth=depth), runs, 2e-3)


def test_layers_that_share_a_mask(plugin, rng):
    """The mask is broadcast along the keys in the second run, and the layers have different numbers of keys."""
    model = Model()
    graph = model.main
    hidden = graph.input("float32", [1, None, 2, 8])
    keys, mask = [graph.input("float32", [1, None, 2, 8]) for _ in range(3)], graph.input("float32", [1, 1, None, None])
    for key in keys:
        query, hidden = hidden, graph.tensor("float32")
        graph.custom("odml.scaled_dot_product_attention", [query, key, key, mask], [hidden], {})
    graph.output(hidden)

    def make_run(key_counts, visibility):
        operands = [random_array(rng, "float32", (1, count, 2, 8)) for count in (20, *key_counts)]
        return [*operands, make_additive(visibility, -1e30)]

    runs = [make_run([200] * 3, make_visibility(20, 200, context_length)) for context_length in (30, 170)]
    runs.append(make_run([5, 300, 70], rng.random((1, 1, 20, 1)) < 0.5))
    plugin.assert_matches(model.build(), runs)


@pytest.mark.parametrize("query_count", [1, 20])
def test_long_sums_keep_their_accuracy(query_count, plugin):
    value = np.full((1, 100_003, 1, 4), 0.1, np.float32)
    arrays = [value[:, :query_count], value, value, np.zeros((1, 1, 1, 1), np.float32)]
    session = plugin.compile(tenon.Model.from_bytes(build_custom_attention(1, 1, 4))).create_session()
    np.testing.assert_allclose(run(session, arrays)[0], 0.1, rtol=8.5e-6)
    assert get_accelerators(session) == {"xnnpack"}


def test_hidden_value_does_not_affect_reduced_precision(rng):
    model = Model()
    graph = model.main
    query, key, value, mask = (graph.input("float32", [1, 1, 64, 64]) for _ in range(4))
    scores = graph.op("ADD", [graph.op("BATCH_MATMUL", [query, key], adj_y=True), mask])
    graph.output(graph.op("BATCH_MATMUL", [graph.op("SOFTMAX", [scores], beta=1.0), value]))
    arrays = list(rng.normal(size=(4, 1, 1, 64, 64)).astype(np.float32) / 2)
    arrays[2][..., 6, :], arrays[3][..., 6] = 1e6, -np.inf
    Plugin("xnnpack", settings={"precision": "reduced"}).assert_matches(model.build(), [arrays], 2e-3)
