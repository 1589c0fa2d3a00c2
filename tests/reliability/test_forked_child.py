"""A child that is forked after its parent has used a plugin gets right results, and exits."""

import subprocess
import sys

import numpy as np
import pytest
from accelerators import PLUGINS
from models.builder import Model

SCRIPT = """
import os, signal, sys
import numpy as np
import tenon

model, accelerator = tenon.Model(sys.argv[1]), sys.argv[2]

def compile_model(**options):
    return model.compile(accelerators=[accelerator], threads=2, on_event=lambda event: None, **options)

def check_result(session, row_count=200):
    (output,) = session.run({"x": np.ones((row_count, 64), np.float32)}).values()
    assert (output == 2).all()

compiled, strictly_compiled = compile_model(), compile_model(strict=True)
sessions = [compiled.create_session() for _ in range(3)]
strict_session = strictly_compiled.create_session()
for session in [*sessions, strict_session]:
    check_result(session)

if (child := os.fork()) == 0:
    signal.alarm(120)
    check_result(sessions[0])
    check_result(sessions[1], row_count=900)
    check_result(compiled.create_session())
    check_result(compile_model().create_session())
    try:
        check_result(strict_session)
    except tenon.Error as error:
        print(error)
    del sessions, session, strict_session, compiled, strictly_compiled
    sys.exit(0)
assert os.waitpid(child, 0)[1] == 0
check_result(strict_session)
"""


@pytest.mark.parametrize("accelerator", [*PLUGINS, "openvino"])
def test_child_runs_inherited_and_new_sessions(accelerator, tmp_path):
    model = Model()
    graph = model.main
    x = graph.input("float32", [None, 64], name="x")
    graph.output(graph.op("FULLY_CONNECTED", [x, graph.constant(2 * np.eye(64, dtype=np.float32)), None]))
    path = tmp_path / "model.tflite"
    path.write_bytes(model.build())
    strict_error = subprocess.check_output([sys.executable, "-c", SCRIPT, path, accelerator], text=True)
    if accelerator in ("opencl", "openvino"):
        assert "do not work after fork()" in strict_error
    else:
        assert strict_error == ""
