"""The command escapes tensor, operator and signature names in all of its output."""

import json
import re

import pytest
from command import call, save_model
from models.builder import Model

NAMES = {
    "terminal codes": b"a\x1b[2J\x1b]0;title\x07\r\nb",
    "eight-bit and direction codes": "a\u009b2J\u202eb".encode(),
    "broken UTF-8": b"a\xff\xc0\x9bb",
    "markup": b'"]; injected [label=<b>\\',
    "format fields": b"{}{0}%s%n",
    "a path": b"../../outside",
    "a zero": b"../a\0b",
}
TERMINAL_CONTROL_PATTERN = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]")
DOT_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def build_model_with_name(name, is_runnable=True):
    model = Model()
    graph = model.main
    x = graph.input("float32", [None], name=name)
    y = graph.tensor("float32", [None], name=name + b"y")
    if is_runnable:
        graph.node("NEG", [graph.op("CUMSUM", [x, graph.constant(0)], graph.tensor("float32", name=name + b"t"))], [y])
    else:
        graph.custom(name, [x], [y])
    graph.output(y)
    model.signature(name, graph, {name: x}, {name: y})
    return model


@pytest.fixture(params=NAMES.values(), ids=NAMES)
def name(request):
    return request.param


@pytest.fixture
def fixed_model(name, tmp_path):
    model = build_model_with_name(name)
    model.main.table.tensors[0].shapeSignature = None
    return save_model(tmp_path, model.build())


def test_names_are_escaped_in_text_output(name, fixed_model, tmp_path):
    texts = [call(*verb, fixed_model) for verb in (["inspect"], ["plan", "--all"], ["run"])]
    texts += [call("run", fixed_model, *flag, code=1) for flag in (["--shape", "other=1"], ["--signature", "other"])]
    for is_runnable in True, False:
        model = save_model(tmp_path, build_model_with_name(name, is_runnable).build())
        texts += [call("inspect", model), call("run", model, code=1)]
    assert not TERMINAL_CONTROL_PATTERN.search("".join(texts))


def test_names_are_escaped_in_json_and_traces(name, fixed_model, tmp_path):
    for verb in "inspect", "plan", "run":
        text = call(verb, fixed_model, "--json")
        assert text.isascii()
        assert json.dumps(name.decode(errors="replace"))[1:-1] in json.dumps(json.loads(text))
    trace = tmp_path / "trace.json"
    assert not TERMINAL_CONTROL_PATTERN.search(
        call("bench", fixed_model, "--time-ms", 0, "--operators", "--trace", trace)
    )
    assert json.loads(trace.read_text(encoding="ascii"))["traceEvents"]


def test_names_are_escaped_in_dot(fixed_model, tmp_path):
    dot = call("plan", "--dot", fixed_model)
    benign_model = build_model_with_name(b"benign")
    assert DOT_STRING.sub("", dot) == DOT_STRING.sub(
        "", call("plan", "--dot", save_model(tmp_path, benign_model.build()))
    )
    assert not TERMINAL_CONTROL_PATTERN.search(dot)


def test_output_files_stay_in_output_directory(fixed_model, tmp_path):
    output_directory = tmp_path / "deep" / "inside"
    call("run", fixed_model, "--output-dir", output_directory)
    assert [file.parent for file in tmp_path.rglob("*.npy")] == [output_directory]
