"""The OpenVINO plugin on its CPU device, from the wheel that the test requirements install."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from command import call_json
from layers import FLOAT, Layer, Storage, window
from litert_comparison import random_array
from models.builder import Model

OPENVINO = Plugin("openvino", settings={"threads": 2})
CONVOLUTION = Layer(
    "CONV_2D", [(1, 6, 7, 4), (2, 9, 5, 4)], (6, 3, 3, 4), window("SAME", 1, 2, "RELU"), fixes_channels=True
)


def get_library_path():
    return next(Path(sysconfig.get_path("platlib"), "openvino", "libs").glob("libopenvino_c.so*"))


def build_operator(op, shape, *constants, **options):
    model = Model()
    graph = model.main
    graph.output(graph.op(op, [graph.input("float32", shape), *map(graph.constant, constants)], **options))
    return model.build()


def test_conforms_on_a_subset():
    filters = [
        "op/*/float32/fused.RELU6",
        "op/PRELU/float32",
        "op/GATHER/float32",
        "op/STRIDED_SLICE/float32",
        "op/RESIZE_NEAREST_NEIGHBOR/float32",
        "buffers/CONV_2D",
        "chain/padded-conv/float32",
        "static/PADV2/float32",
        "composite",
        "resize/tenon.attention/float/grow",
        "invalid",
    ]
    arguments = [argument for each in filters for argument in ("--filter", each)]
    report = call_json("conform", "openvino", "--option", f"library={get_library_path()}", *arguments)
    assert report["conforms"]
    assert report["passed"] > 40


@pytest.mark.parametrize("storage", [FLOAT, Storage("float32", "int4")], ids=str)
def test_dynamic_convolution_matches_reference(storage):
    OPENVINO.assert_layer_matches(CONVOLUTION, storage)
    assert "openvino" not in sys.modules


def test_partition_that_needs_sizes_is_compiled_for_each(rng):
    weights, bias = random_array(rng, "float32", (3, 2, 2, 4)), random_array(rng, "float32", (3,))
    model = Model()
    graph = model.main
    operands = [graph.input("float32", [1, None, None, 4]), graph.constant(weights), graph.constant(bias)]
    output = graph.tensor("float32")
    graph.custom("Convolution2DTransposeBias", operands, [output], np.int32([1, 2, 2]).tobytes())
    graph.output(output)
    runs = [[random_array(rng, "float32", (1, side, 3, 4))] for side in (2, 3, 2, 4, 5, 6, 3)]
    OPENVINO.assert_matches(model.build(), runs)


def test_isolated_plugin_matches_reference():
    isolated = Plugin("openvino", {"library": str(get_library_path())}, {"isolate": True})
    isolated.assert_layer_matches(CONVOLUTION, FLOAT)


@pytest.mark.parametrize(
    ("value", "accelerator"), [(np.nan, "reference"), (np.inf, "reference"), (-np.inf, "openvino")]
)
def test_input_that_openvino_gets_wrong_falls_back(value, accelerator):
    session = OPENVINO.compile(tenon.Model.from_bytes(build_operator("SOFTMAX", [1, 3], beta=1.0))).create_session()
    (output,) = run(session, [np.float32([[0, value, 0]])])
    np.testing.assert_allclose(output, [[0.5, 0, 0.5]] if value < 0 else np.full((1, 3), np.nan), atol=1e-6)
    assert get_accelerators(session) == {accelerator}


def test_long_sum_falls_back_at_that_size_only():
    session = OPENVINO.compile(tenon.Model.from_bytes(build_operator("SUM", [None], [0]))).create_session()
    for length, accelerator in [(1_000_000, "reference"), (100, "openvino")]:
        np.testing.assert_allclose(run(session, [np.full(length, 0.1, np.float32)])[0], 0.1 * length, rtol=1e-5)
        assert get_accelerators(session) == {accelerator}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot load OpenVINO's library"),
        ("int unrelated;", "reports no OpenVINO version"),
        (
            'int ov_get_openvino_version(const char** v) { v[0] = "2031.1.0-7"; return 0; } void ov_version_free() {}',
            "version is 2031.1.0-7; expected 2026.5",
        ),
    ],
)
def test_unusable_library_is_refused(tmp_path, source, message):
    path = tmp_path / "libopenvino_c.so"
    if source:
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=source, text=True, check=True)
    plugin = Plugin("openvino", {"library": str(path)}, {"strict": True})
    with pytest.raises(tenon.Error, match=message):
        plugin.compile(tenon.Model.from_bytes(build_operator("ABS", [2])))


def test_auto_does_not_load_openvino(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(build_operator("ABS", [2]))
    script = "import sys, tenon; model = tenon.Model(sys.argv[1]).compile(); print(open('/proc/self/maps').read())"
    assert "libopenvino" not in subprocess.check_output([sys.executable, "-c", script, path], text=True)
