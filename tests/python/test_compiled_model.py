"""tenon.compiled_model, beside ai_edge_litert.compiled_model."""

import dataclasses
import enum
import gc
import importlib
import inspect
import weakref

import numpy as np
import pytest
import small_models
import tenon
from ai_edge_litert import compiled_model as litert
from models.builder import Model
from tenon import compiled_model
from tenon.environment import LogSeverity

DEFAULT_KEY = "<placeholder signature>"
MODULES = [
    *("compiled_model", "tensor_buffer", "environment", "options", "hardware_accelerator", "cpu_kernel_mode"),
    *("cpu_options", "gpu_options", "qualcomm_options", "intel_openvino_options", "apple_coreai_options"),
]


@pytest.fixture(params=[litert, compiled_model], ids=["litert", "tenon"])
def api(request):
    """A test that takes this shows that LiteRT behaves in the same way."""
    return request.param


def build_sum_and_difference():
    """Two signatures name the same subgraph's tensors, each in an order of its own."""
    model = Model()
    graph = model.main
    a, b = graph.input("float32", [None, 2], name="a"), graph.input("float32", [None, 2], name="b")
    total, difference = (graph.op(op, [a, b], graph.tensor("float32", [None, 2], name=op)) for op in ("ADD", "SUB"))
    graph.output(total, difference)
    model.signature("z", graph, {"q": b, "r": a}, {"o": difference, "p": total})
    model.signature("a", graph, {"r": b, "q": a}, {"p": difference, "o": total})
    return model.build()


def make_buffer(api, values):
    return api.TensorBuffer.create_from_host_memory(np.float32(values))


def read_all(buffer):
    details = buffer.get_tensor_details()
    return buffer.read(int(np.prod(details["shape"])), details["dtype"]).reshape(details["shape"])


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in parameters if p.kind is not p.VAR_KEYWORD]


@pytest.mark.parametrize("module_name", MODULES)
def test_has_every_public_class_of_litert(module_name):
    actual_module = importlib.import_module(f"tenon.{module_name}")
    for name, expected in inspect.getmembers(importlib.import_module(f"ai_edge_litert.{module_name}"), inspect.isclass):
        if not expected.__module__.startswith("ai_edge_litert"):
            continue
        actual = getattr(actual_module, name)
        if issubclass(expected, enum.Enum):
            assert dict(actual.__members__) == dict(expected.__members__)
            continue
        if dataclasses.is_dataclass(expected):
            assert [p[0] for p in list_parameters(actual)] == [p[0] for p in list_parameters(expected)]
            assert name == "Options" or vars(actual()) == vars(expected())
        for member_name, member in inspect.getmembers(expected):
            if not member_name.startswith("_") and not hasattr(dict, member_name):
                actual_member = getattr(actual() if name == "Options" else actual, member_name)
                if inspect.isroutine(member) and name != "Options":
                    assert list_parameters(actual_member) == list_parameters(member)


def describe_model(model):
    keys = list(model.get_signature_list())
    return {
        "signatures": list(model.get_signature_list().items()),
        "by_index": [model.get_signature_by_index(index) for index in range(model.get_num_signatures())],
        "indices": [model.get_signature_index(key) for key in [*keys, "", "unknown"]],
        "inputs": [list(model.get_input_tensor_details(key).items()) for key in keys],
        "outputs": [list(model.get_output_tensor_details(key).items()) for key in keys],
        "input_requirements": model.get_input_buffer_requirements(0),
        "input_buffers": [buffer.get_tensor_details() for buffer in model.create_input_buffers(0)],
    }


@pytest.mark.parametrize(
    ("content", "shape"),
    [
        (small_models.DETECTOR.read_bytes(), [1, 64, 48, 3]),
        (small_models.affine(), [5, 3]),
        (small_models.quantized(), [7, 2]),
        (small_models.counter(), [1]),
        (build_sum_and_difference(), [3, 2]),
    ],
    ids=["detector", "affine", "quantized", "counter", "two_signatures"],
)
def test_descriptions_match_litert_before_and_after_a_resize(content, shape):
    actual, expected = compiled_model.CompiledModel.from_buffer(content), litert.CompiledModel.from_buffer(content)
    assert describe_model(actual) == describe_model(expected)
    assert actual.get_output_buffer_requirements(0) == expected.get_output_buffer_requirements(0)
    for model in actual, expected:
        model.resize_input_tensor(0, shape)
    assert describe_model(actual) == describe_model(expected)


def test_output_buffers_follow_each_resize():
    model = compiled_model.CompiledModel.from_file(small_models.DETECTOR)
    session = tenon.Model(small_models.DETECTOR).compile(accelerators=["xnnpack"]).create_session()
    for height, width in (64, 48), (200, 120), (16, 16):
        image = np.random.default_rng(0).random((1, height, width, 3), np.float32)
        model.resize_input_tensor_by_name(DEFAULT_KEY, "image", image.shape)
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(image)
        model.run_by_index(0, inputs, outputs)
        for index, expected in enumerate(session.run({"image": image}).values()):
            assert model.get_output_buffer_requirements(index)["buffer_size"] == expected.nbytes
            np.testing.assert_array_equal(read_all(outputs[index]), expected)


def test_small_output_buffer_is_rejected_with_the_required_size():
    model = compiled_model.CompiledModel.from_buffer(small_models.affine())
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    model.run_by_index(0, inputs, outputs)
    larger_inputs = [make_buffer(compiled_model, np.ones((4, 3)))] * 2
    for small_outputs in outputs, model.create_output_buffers(0):
        with pytest.raises(RuntimeError, match=r"has 12 bytes.* requires 48"):
            model.run_by_index(0, larger_inputs, small_outputs)
    inputs[0].write(np.float32([1, 1, 1]))
    model.run_by_index(0, inputs, outputs)
    assert read_all(outputs[0]).tolist() == [[1, 2, 3]]


def test_invalid_stored_shapes_fail_only_in_a_run():
    model = compiled_model.CompiledModel.from_buffer(small_models.windowed())
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    with pytest.raises(RuntimeError, match="MAX_POOL_2D"):
        model.run_by_index(0, inputs, outputs)
    model.resize_input_tensor(0, [1, 5, 4, 1])
    assert model.create_output_buffers(0)[0].get_tensor_details()["shape"] == [1, 3, 2, 1]


def test_dynamic_dimensions_follow_the_input_buffers(api):
    model = api.CompiledModel.from_buffer(build_sum_and_difference())
    total, difference = make_buffer(api, np.zeros(8)), make_buffer(api, np.zeros(8))
    for row_count in 3, 1, 4:
        a, b = make_buffer(api, np.full((row_count, 2), 5)), make_buffer(api, np.full((row_count, 2), row_count))
        model.run_by_name("z", {"r": a, "q": b, "unknown": a}, {"p": total, "o": difference})
        assert difference.read(2 * row_count, np.float32).tolist() == [5 - row_count] * 2 * row_count
        model.run_by_name("a", {"r": a, "q": b}, {"o": total, "p": difference})
        assert difference.read(2 * row_count, np.float32).tolist() == [row_count - 5] * 2 * row_count
        assert model.get_output_tensor_details("z")["p"]["shape"] == [row_count, 2]


def test_fixed_dimension_is_resized_only_without_strict(api):
    model = api.CompiledModel.from_buffer(small_models.affine((1, 3)))
    model.run_by_index(0, model.create_input_buffers(0), model.create_output_buffers(0))
    for name in "ab":
        with pytest.raises(RuntimeError):
            model.resize_input_tensor_by_name("f", name, [2, 3])
        model.resize_input_tensor_by_name("f", name, [2, 3], strict=False)
    output = make_buffer(api, np.zeros((2, 3)))
    model.run_by_index(0, [make_buffer(api, np.ones((2, 3)))] * 2, [output])
    assert read_all(output).tolist() == [[2, 4, 6]] * 2


def test_data_dependent_output_buffer_takes_the_size_of_each_result():
    model = compiled_model.CompiledModel.from_buffer(small_models.nonzero())
    model.resize_input_tensor(0, [4])
    assert model.get_output_tensor_details(DEFAULT_KEY)["y"]["shape"] == [-1, 1]
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for values in [0, 1, 0, 0], [1, 1, 0, 1], [0, 0, 0, 0]:
        inputs[0].write(np.array(values, bool))
        model.run_by_index(0, inputs, outputs)
        assert read_all(outputs[0]).tolist() == np.argwhere(values).tolist()
        assert model.get_output_tensor_details(DEFAULT_KEY)["y"]["shape"] == [sum(values), 1]


def test_signatures_share_variables(api):
    model = api.CompiledModel.from_buffer(small_models.counter())
    x, y = make_buffer(api, [2]), make_buffer(api, [0])
    for key, expected in ("add", 12), ("read", 24), ("add", 14), ("read", 28):
        model.run_by_name(key, {"x": x}, {"y": y})
        assert y.read(1, np.float32) == expected


def test_one_buffer_is_both_input_and_output_and_two_may_alternate():
    model = compiled_model.CompiledModel.from_buffer(small_models.affine())
    zeros, first, second = (make_buffer(compiled_model, [[value] * 3]) for value in (0, 1, 0))
    for source, target in (first, first), (first, first), (first, second), (second, first):
        model.run_by_name("f", {"a": source, "b": zeros}, {"y": target})
    assert read_all(first).tolist() == [[1, 16, 81]]


def test_omitted_input_keeps_its_buffer():
    model = compiled_model.CompiledModel.from_buffer(small_models.affine())
    ones, output = make_buffer(compiled_model, [[1, 1, 1]]), model.create_output_buffer_by_name("f", "y")
    with pytest.raises(RuntimeError, match="input 'b' has no buffer"):
        model.run_by_name("f", {"a": ones}, {"y": output})
    model.run_by_name("f", {"a": ones, "b": ones}, {"y": output})
    model.run_by_name("f", {"a": make_buffer(compiled_model, [[2, 2, 2]])}, {"y": output})
    assert read_all(output).tolist() == [[3, 6, 9]]


def test_aligned_host_memory_is_shared_and_other_memory_is_copied(api):
    model = api.CompiledModel.from_buffer(small_models.affine())
    shared, result = tenon.allocate_array((1, 3), np.float32), tenon.allocate_array((1, 3), np.float32)
    copied = tenon.allocate_array(4, np.float32)[1:].reshape(1, 3)
    *inputs, output = map(api.TensorBuffer.create_from_host_memory, (shared, copied, result))
    shared[:], copied[:] = 1, 100
    model.run_by_index(0, inputs, [output])
    assert result.tolist() == [[1, 2, 3]]


def test_buffer_reads_and_writes_a_prefix(api):
    buffer = make_buffer(api, [1, 2, 3, 4])
    buffer.write(np.float32([5, 0, 6, 0])[::2])
    result = buffer.read(3, np.float32)
    buffer.write(np.float32([0]))
    assert result.tolist() == [5, 6, 3]


@pytest.mark.parametrize("type_name", ["int16", "float64", "uint64", "complex64"])
def test_buffer_accepts_its_own_type(type_name):
    model = compiled_model.CompiledModel.from_buffer(small_models.identity(type_name, (2,)))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(np.array([3, 4], type_name))
    model.run_by_index(0, inputs, outputs)
    assert read_all(outputs[0]).tolist() == [3, 4]


def run_with_destroyed_buffer(api, model):
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    model.run_by_index(0, inputs, outputs)
    inputs[0].destroy()
    model.run_by_index(0, inputs, outputs)


def open_in_closed_environment(api, model):
    with api.Environment.create() as environment:
        pass
    api.CompiledModel.from_buffer(small_models.affine(), environment=environment)


MISUSES = [
    (RuntimeError, lambda api, m: api.CompiledModel.from_file("missing.tflite")),
    (RuntimeError, lambda api, m: api.CompiledModel.from_buffer(b"not a model")),
    (RuntimeError, lambda api, m: api.CompiledModel.from_buffer(small_models.affine(), api.HardwareAccelerator(0))),
    (TypeError, lambda api, m: api.CompiledModel.from_buffer("text")),
    (ValueError, lambda api, m: api.CompiledModel.from_buffer(small_models.affine(), 1, options=api.Options())),
    (ValueError, open_in_closed_environment),
    (ValueError, lambda api, m: api.Environment.create("path", runtime_path="path")),
    (ValueError, lambda api, m: api.Environment.create(api.EnvironmentOptions(), compiler_cache_dir="cache")),
    (RuntimeError, lambda api, m: m.get_input_tensor_details("unknown")),
    (RuntimeError, lambda api, m: m.get_input_buffer_requirements(2)),
    (RuntimeError, lambda api, m: m.get_output_buffer_requirements(0, 1)),
    (RuntimeError, lambda api, m: m.create_input_buffer_by_name("f", "unknown")),
    (RuntimeError, lambda api, m: m.create_output_buffers(1)),
    (RuntimeError, lambda api, m: m.resize_input_tensor(0, [-1, 3])),
    (RuntimeError, lambda api, m: m.resize_input_tensor(0, [3])),
    (ValueError, lambda api, m: m.resize_input_tensor_by_name("unknown", "a", [1, 3])),
    (ValueError, lambda api, m: m.resize_input_tensor_by_name("f", "unknown", [1, 3])),
    (RuntimeError, lambda api, m: m.run_by_index(0, [], m.create_output_buffers(0))),
    (RuntimeError, lambda api, m: m.run_by_index(0, m.create_input_buffers(0), [])),
    (RuntimeError, lambda api, m: m.run_by_index(0, [make_buffer(api, [1, 2, 3])] * 2, m.create_output_buffers(0))),
    (RuntimeError, lambda api, m: m.run_by_name("f", dict(zip("ab", m.create_input_buffers(0), strict=True)), {})),
    (AttributeError, lambda api, m: m.run_by_index(0, [np.zeros(3)] * 2, m.create_output_buffers(0))),
    (ValueError, run_with_destroyed_buffer),
    (AttributeError, lambda api, m: (m.close(), m.get_num_signatures())),
    (RuntimeError, lambda api, m: make_buffer(api, [1]).write(np.zeros(2, np.float32))),
    (RuntimeError, lambda api, m: make_buffer(api, [1]).read(2, np.float32)),
    (ValueError, lambda api, m: make_buffer(api, [1, 2]).write(np.zeros(1, np.float64))),
    (ValueError, lambda api, m: make_buffer(api, [1]).write([1.0])),
    (ValueError, lambda api, m: make_buffer(api, [1]).read(1, "unknown")),
    (ValueError, lambda api, m: api.TensorBuffer.create_from_host_memory(np.zeros(4, np.float32)[::2])),
    (TypeError, lambda api, m: api.AppleCoreAiOptions(compute_unit="GPU")),
    (ValueError, lambda api, m: api.AppleCoreAiOptions(compute_unit=9)),
]


@pytest.mark.parametrize(("exception_type", "misuse"), MISUSES)
def test_misuse_raises_the_same_exception_type(api, exception_type, misuse):
    model = api.CompiledModel.from_buffer(small_models.affine())
    with pytest.raises(exception_type):
        misuse(api, model)


def test_delegation_metrics_follow_the_options():
    def open_model(**arguments):
        return compiled_model.CompiledModel.from_buffer(small_models.affine(), **arguments)

    model = open_model(hardware_accel=litert.HardwareAccelerator.CPU)
    metrics = {"accelerator_name": "xnnpack", "hardware_type": 1, "delegated_node_count": 2, "partition_count": 1}
    assert model.get_delegation_metrics() == {"total_node_count": 2, "accelerators": [metrics]}
    assert model.is_fully_accelerated() and not model.is_non_cpu_fully_accelerated()
    options = litert.Options(cpu_options=litert.CpuOptions(kernel_mode=litert.CpuKernelMode.REFERENCE))
    assert not open_model(options=options).is_fully_accelerated()
    on_npu = compiled_model.CompiledModel.from_buffer(small_models.affine((1, 3)), accelerators=["example_npu"])
    assert on_npu.is_non_cpu_fully_accelerated()
    with pytest.raises(TypeError, match="threads"):
        open_model(threads=2)


def test_environment_sets_the_compile_cache(tmp_path):
    environment = compiled_model.Environment.create(
        compiler_cache_dir=str(tmp_path), min_logger_severity=LogSeverity.SILENT
    )
    model = compiled_model.CompiledModel.from_buffer(
        small_models.affine(), environment=environment, accelerators=["example_npu"]
    )
    model.run_by_index(0, model.create_input_buffers(0), model.create_output_buffers(0))
    assert model.environment is environment
    assert any(tmp_path.iterdir())


def test_close_releases_bound_memory():
    array = tenon.allocate_array((1, 3), np.float32)
    block = weakref.ref(array.base)
    with compiled_model.CompiledModel.from_buffer(small_models.affine()) as model:
        inputs = [compiled_model.TensorBuffer.create_from_host_memory(array)] * 2
        model.run_by_index(0, inputs, model.create_output_buffers(0))
        del array, inputs
        assert block() is not None
    gc.collect()
    assert block() is None
