"""The odml.* custom operators: attention, and the two updates of a key-value cache."""

import numpy as np
import pytest
import tenon
from ai_edge_litert import interpreter as litert
from ai_edge_litert import pywrap_genai_ops
from every_accelerator import create_session, run_session
from litert_comparison import run_all
from models.builder import Model


def add_custom_node(graph, name, arrays, output_shapes, options):
    inputs = [graph.input(array.dtype.name, array.shape) for array in arrays]
    outputs = [graph.tensor("float32", shape) for shape in output_shapes]
    graph.custom(name, inputs, outputs, options)
    graph.output(*outputs)
    return inputs, outputs


def build_custom_model(name, arrays, output_shapes, options):
    model = Model()
    add_custom_node(model.main, name, arrays, output_shapes, options)
    return model.build()


def assert_same_outputs(oracle, content, runs):
    actual_runs = run_all(tenon.Interpreter(model_content=content), runs)
    for actual, expected in zip(actual_runs, run_all(oracle, runs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)


def create_genai_interpreter(content):
    return litert.InterpreterWithCustomOps([pywrap_genai_ops.GenAIOpsRegisterer], model_content=content)


def make_floats(rng, *shapes):
    return [rng.uniform(-2, 2, shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("options", [{}, {"scale": 0.75}, {"scale": 0.5, "logit_cap": 1.5}])
@pytest.mark.parametrize("mask_shapes", [[], [(1, 1, 3, 5)]])
def test_attention(rng, key_heads, options, mask_shapes):
    arrays = make_floats(rng, (1, 3, 4, 8), (1, 5, key_heads, 8), (1, 5, key_heads, 8), *mask_shapes)
    content = build_custom_model("odml.scaled_dot_product_attention", arrays, [(1, 3, 4, 8)], options)
    assert_same_outputs(litert.Interpreter(model_content=content), content, [arrays])


def test_attention_over_a_batch_of_long_sequences(rng):
    query, key, value, mask = arrays = make_floats(rng, (2, 600, 2, 4), (2, 500, 2, 4), (2, 500, 2, 3), (2, 1, 1, 500))
    mask[:, :, :, 100:] = -np.inf
    weights = np.exp(np.einsum("bqhc,bkhc->bhqk", query, key, dtype=float) / 2 + mask)
    expected = np.einsum("bhqk,bkhc->bqhc", weights / weights.sum(-1, keepdims=True), value)
    content = build_custom_model("odml.scaled_dot_product_attention", arrays, [expected.shape], {})
    np.testing.assert_allclose(run_session(create_session(content), *arrays), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [([(1, 5, 3, 8), (1, 5, 3, 8)], "divides"), ([(1, 5, 2, 8), (1, 5, 2, 8), (1, 1, 3, 4)], "expected 5 on axis 3")],
)
def test_attention_rejects_mismatched_shapes(rng, shapes, message):
    content = build_custom_model("odml.scaled_dot_product_attention", make_floats(rng, (1, 3, 4, 8), *shapes), [()], {})
    with pytest.raises(tenon.Error, match=message):
        create_session(content)


def test_external_cache_update(rng):
    cache, update = (1, 6, 2, 4), (1, 3, 2, 4)
    runs = [
        [*make_floats(rng, cache, cache), np.int32(positions), *make_floats(rng, update, update)]
        for positions in ([0, 1, 2], [1, 3, 5], [4, 5, 0])
    ]
    content = build_custom_model("odml.update_external_kv_cache", runs[0], [cache, cache], {})
    assert_same_outputs(create_genai_interpreter(content), content, runs)
    runs[0][2][2] = 6
    with pytest.raises(tenon.Error, match=r"position 6 is outside the range \[0, 6\)"):
        run_session(create_session(content), *runs[0])


def make_cache_update(rng, first_position, count):
    return [np.arange(first_position, first_position + count), *make_floats(rng, (1, count, 2, 4), (1, count, 2, 4))]


def test_implicit_cache_evicts_its_oldest_entries(rng):
    runs = [make_cache_update(rng, position, 2) for position in (0, 2, 4, 6, 5)]
    options = {"kv_cache_max": 5, "num_layers": 2, "layer_index": 1}
    content = build_custom_model("odml.update_kv_cache", runs[0], [(1, 5, 2, 4)] * 2, options)
    assert_same_outputs(create_genai_interpreter(content), content, runs)
    with pytest.raises(RuntimeError, match="position 0 is outside"):
        run_all(tenon.Interpreter(model_content=content), [*runs, runs[0]])


def test_signatures_share_the_implicit_cache_of_a_layer(rng):
    model = Model()
    updates = {"prefill": make_cache_update(rng, 0, 3), "decode": make_cache_update(rng, 3, 1)}
    for graph, (key, arrays) in zip([model.main, model.subgraph("decode")], updates.items(), strict=True):
        inputs, outputs = add_custom_node(graph, "odml.update_kv_cache", arrays, [()] * 2, {"kv_cache_max": 4})
        model.signature(key, graph, dict(zip("pkv", inputs, strict=True)), {"keys": outputs[0], "values": outputs[1]})
    interpreter = tenon.Interpreter(model_content=model.build())
    for key, arrays in updates.items():
        caches = interpreter.get_signature_runner(key)(**dict(zip("pkv", arrays, strict=True)))
    np.testing.assert_array_equal(caches["keys"], np.concatenate([arrays[1] for arrays in updates.values()], axis=1))
