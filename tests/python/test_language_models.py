"""Tiny language models, spelled as the real exports are, over prefill and decode."""

import functools
import importlib

import numpy as np
import pytest
from models.language_model import Configuration, build_language_model
from models.litertlm import pack_chat_model

CONFIGURATIONS = {
    "generative_float32": Configuration("generative", "float32"),
    "generative_int8": Configuration("generative", "int8"),
    "generative_int4": Configuration("generative", "int4"),
    "export_hf_float32": Configuration("export_hf", "float32"),
    "export_hf_int8": Configuration("export_hf", "int8"),
    "export_hf_boolean_mask": Configuration("export_hf", "int8", is_mask_boolean=True),
}
TOKENS = np.random.default_rng(0).integers(0, 256, 21, dtype=np.int32)
CALLS = [("prefill_8", 0, 8), ("prefill_8", 8, 16), *(("decode", i, i + 1) for i in range(16, len(TOKENS)))]

build_cached = functools.cache(build_language_model)
for_each_configuration = pytest.mark.parametrize("config", CONFIGURATIONS.values(), ids=CONFIGURATIONS)


def make_feed(config, begin, end):
    positions = np.arange(begin, end, dtype=np.int32)
    feed = {"tokens": TOKENS[None, begin:end], "input_pos": positions}
    if config.form == "export_hf":
        is_visible = (np.arange(config.cache_length) <= positions[:, None])[None, None]
        feed["mask"] = is_visible if config.is_mask_boolean else np.where(is_visible, 0, -1e30).astype(np.float32)
    return feed


def run_compiled_model(package, config, content=None, **options):
    """Each cache buffer is an input and an output of both signatures. Returns the logits, and then the caches."""
    api = importlib.import_module(f"{package}.compiled_model")
    model = api.CompiledModel.from_buffer(content or build_cached(config), **options)
    details = {name: d for name, d in sorted(model.get_input_tensor_details("decode").items()) if "cache" in name}
    caches = {name: model.create_input_buffer_by_name("decode", name) for name in details}
    for name, buffer in caches.items():
        buffer.write(np.zeros(details[name]["shape"], np.float32))
    logits_buffer, logits = model.create_output_buffer_by_name("decode", "logits"), []
    for key, begin, end in CALLS:
        feed = make_feed(config, begin, end)
        inputs = {name: api.TensorBuffer.create_from_host_memory(array) for name, array in feed.items()}
        model.run_by_name(key, inputs | caches, caches | ({"logits": logits_buffer} if key == "decode" else {}))
        if key == "decode":
            logits.append(logits_buffer.read(config.vocabulary_size, np.float32))
    return [np.stack(logits), *(caches[name].read(np.prod(d["shape"]), np.float32) for name, d in details.items())]


def run_interpreter(package, config, **options):
    """Each call's cache outputs are the next call's inputs."""
    api = importlib.import_module(f"{package}.interpreter")
    interpreter = api.Interpreter(model_content=build_cached(config), **options)
    runners = {key: interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()}
    details = sorted(runners["decode"].get_input_details().items())
    caches, logits = {name: np.zeros(d["shape"], np.float32) for name, d in details if "cache" in name}, []
    for key, begin, end in CALLS:
        outputs = runners[key](**make_feed(config, begin, end), **caches)
        caches = {name: outputs[name] for name in caches}
        if key == "decode":
            logits.append(outputs["logits"].ravel())
    return [np.stack(logits), *(cache.ravel() for cache in caches.values())]


def assert_close(actual, expected, config):
    """Dynamic-range operators quantize their activations, and each runtime rounds them in its own way."""
    tolerance = 1e-5 if config.weights == "float32" else 0.05
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert np.linalg.norm(actual_array - expected_array) <= tolerance * np.linalg.norm(expected_array)


@for_each_configuration
@pytest.mark.parametrize("run", [run_compiled_model, run_interpreter])
def test_matches_litert_and_reference(config, run):
    actual = run("tenon", config)
    assert_close(actual, run("ai_edge_litert", config), config)
    assert_close(actual, run("tenon", config, accelerators=["reference"]), config)


@for_each_configuration
def test_in_place_and_copied_caches_give_equal_results(config):
    expected = run_interpreter("tenon", config, accelerators=["xnnpack"])
    for actual_array, expected_array in zip(run_compiled_model("tenon", config), expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)


def test_both_forms_compute_the_same_logits():
    generative, export_hf = CONFIGURATIONS["generative_float32"], CONFIGURATIONS["export_hf_float32"]
    assert_close(run_compiled_model("tenon", generative)[:1], run_compiled_model("tenon", export_hf)[:1], generative)


def test_litertlm_gives_the_results_of_its_model():
    config = CONFIGURATIONS["export_hf_int8"]
    packed = pack_chat_model(build_cached(config), config.vocabulary_size)
    expected = run_compiled_model("tenon", config)
    np.testing.assert_array_equal(run_compiled_model("tenon", config, packed)[0], expected[0])
