"""Properties of the onednn plugin that the conformance suite does not check."""

import os
import subprocess
import sys

import numpy as np
import pytest
from against_reference import Plugin
from layers import FLOAT, Layer, Storage, window
from litert_comparison import random_array

SPLIT = Plugin("onednn", {"split": "always"})
INT8 = Storage("int8", "int8", per_channel=True)
ARITHMETICS = {
    "float32": (Plugin("onednn", settings={"precision": "exact"}), FLOAT, 3e-6),
    "split bfloat16": (SPLIT, FLOAT, 1e-5),
    "bfloat16": (Plugin("onednn", settings={"precision": "reduced"}), FLOAT, 1e-2),
    "int8": (Plugin("onednn"), INT8, None),
}
IMAGES = [(1, 17, 13, 9), (3, 1, 2, 9), (0, 4, 4, 9), (2, 8, 8, 9)]
DENSE = Layer("FULLY_CONNECTED", [(rows, 101) for rows in (1, 8, 9, 64, 70, 900)], (300, 101))
LAYERS = [
    DENSE,
    Layer("CONV_2D", IMAGES, (70, 3, 3, 9), window("SAME", 1, 1, "RELU6")),
    Layer("CONV_2D", IMAGES, (5, 2, 4, 9), window("SAME", 2, 3, dilation_h_factor=3, dilation_w_factor=2)),
]


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_layer(layer, arithmetic):
    plugin, storage, tolerance = ARITHMETICS[arithmetic]
    plugin.assert_layer_matches(layer, storage, tolerance, may_decline=storage == INT8)  # It needs VNNI.


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, np.finfo(np.float32).max])
def test_splitting_keeps_extreme_values(value, rng):
    x = random_array(rng, "float32", (3, 101))
    x[1, 50] = value
    SPLIT.assert_matches(DENSE.build(rng), [[x]], 4e-5)  # A single partial product keeps 15 bits.


def test_a_resize_never_repacks_weights(tmp_path):
    SPLIT.assert_resizes_never_read_weights(DENSE, FLOAT, tmp_path)


def run_script(script, rng, directory, **environment):
    """Runs `script` in a new process, with `model` set to DENSE, and returns its stdout."""
    (directory / "dense.tflite").write_bytes(DENSE.build(rng))
    start = f"import os, numpy as np, tenon\nmodel = tenon.Model({str(directory / 'dense.tflite')!r})\n"
    return subprocess.check_output([sys.executable, "-c", start + script], env=os.environ | environment, text=True)


RESIZING = """
threads = len(os.listdir("/proc/self/task"))
session = model.compile(accelerators=["onednn"], threads=1).create_session()
print("compiled", flush=True)
for rows in (1, 33, 500):
    session.run({"t0": np.ones((rows, 101), np.float32)})
print(len(os.listdir("/proc/self/task")) - threads, "new threads")
"""


def test_openmp_starts_no_threads(rng, tmp_path):
    assert run_script(RESIZING, rng, tmp_path, OMP_NUM_THREADS="4").splitlines()[-1] == "0 new threads"


def test_a_resize_generates_no_code(rng, tmp_path):
    compiling, running = run_script(RESIZING, rng, tmp_path, DNNL_VERBOSE="2").split("compiled\n")
    assert ",create:" in compiling
    assert ",exec," in running
    assert ",create:" not in running


def test_auto_does_not_load_the_library_at_default_precision(rng, tmp_path):
    script = 'session = model.compile().create_session()\nprint(open("/proc/self/maps").read())'
    maps = run_script(script, rng, tmp_path)
    assert "libtenon_xnnpack" in maps
    assert "libdnnl" not in maps
