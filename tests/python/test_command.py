"""The subcommands of `tenon`: what they print, and how they fail."""

import json
import re

import pytest
import small_models
from command import call, call_json, save_model
from models.builder import Model
from small_models import DETECTOR

SMALL = ["--shape", "image=1x32x48x3", "--threads", "1"]


def test_inspect_shows_expressions_then_sizes():
    symbolic = call_json("inspect", DETECTOR, "--declare", "image=[1,h<=2000,w,3]")["outputs"][0]
    assert (symbolic["shape"], symbolic["bytes"]) == ([1, "(h+7)//8", "(w+7)//8", 5], None)
    text = call("inspect", DETECTOR, "--shape", "image=1x1088x1920x3")
    assert re.search(r"stride16 +float32 +1x68x120x5 +163200 bytes", text)


def test_fixed_dimension_changes_only_once_declared(tmp_path):
    model = save_model(tmp_path, small_models.identity(shape=[1]))
    assert "--declare 'x=[_]'" in call("run", model, "--shape", "x=5", code=1)
    assert call_json("run", model, "--shape", "x=5", "--declare", "x=[_]")["outputs"][0]["bytes"] == 20


def test_plan_reports_reasons():
    text = call("plan", DETECTOR, "--accelerators", "xnnpack", *SMALL)
    assert re.search(r"LOCAL_RESPONSE_NORMALIZATION +node 2 +xnnpack: \w", text)
    assert re.search(r"in +image +float32 +1x32x48x3 +18432 bytes, aligned to", text)
    assert "from axis 1 of input 'image'" in text
    partitions = call_json("plan", DETECTOR, "--accelerators", "xnnpack")["partitions"]
    assert [(p["accelerator"], p["kind"]) for p in partitions] == [
        (a, "resizable") for a in ("xnnpack", "reference", "xnnpack")
    ]
    assert [node["source"] for node in partitions[1]["nodes"]] == [[2]]


def test_options_reach_the_placement():
    plan = call_json("plan", DETECTOR, "--exclude-operators", "LOGISTIC,MAX_POOL_2D", "--exclude-nodes", "0")
    accelerated = [node for p in plan["partitions"] if p["accelerator"] != "reference" for node in p["nodes"]]
    assert [node["op"] for node in accelerated] == ["CONV_2D"] * 3
    assert "LOCAL_RESPONSE_NORMALIZATION" in call("plan", DETECTOR, "--accelerators", "xnnpack", "--strict", code=1)


def test_large_plan_is_grouped(tmp_path):
    model = Model()
    x = model.main.input("float32", [1, None, None, 4])
    for _ in range(300):
        x = model.main.op("LOCAL_RESPONSE_NORMALIZATION", [model.main.op("TANH", [x])], radius=1, bias=1.0, beta=0.5)
    model.main.output(x)
    arguments = ["plan", save_model(tmp_path, model.build()), "--accelerators", "xnnpack"]
    text = call(*arguments)
    assert len(text.splitlines()) < 20
    assert "nodes 1, 3, 5 and 297 more" in text
    assert call(*arguments, "--all").count("\nPartition ") == 600


def test_plan_gives_each_reason_once_and_says_in_which_body(tmp_path):
    text = call("plan", DETECTOR, "--accelerators", "xnnpack", "--exclude-operators", "LOGISTIC,MAX_POOL_2D")
    assert re.findall(r"^  (.*?) +nodes .* excluded it$", text, re.MULTILINE) == ["MAX_POOL_2D, LOGISTIC"]
    text = call("plan", save_model(tmp_path, small_models.loop()), "--accelerators", "xnnpack")
    assert re.search(r"ADD +node 0 in WHILE \(node 0\), body 1 +xnnpack: ", text)


def test_plan_says_how_to_see_requirements():
    assert "give each input a --shape" in call("plan", DETECTOR)
    assert "give each input a --shape" not in call("plan", DETECTOR, *SMALL)


def test_dot_has_colours_and_symbolic_edges():
    dot = call("plan", DETECTOR, "--dot", "--accelerators", "xnnpack", "--declare", "image=[1,h,w,3]")
    assert len(set(re.findall(r'fillcolor="(#\w+)"', dot))) == 2
    assert re.search(r'-> output0 \[label=" \[1, \(h\+7\)//8, \(w\+7\)//8, 5\]"', dot)


def test_random_data_is_seeded_and_announced(tmp_path):
    def result(seed):
        assert f"random data, seed {seed}" in call("run", DETECTOR, *SMALL, "--seed", seed, "--output-dir", tmp_path)
        return (tmp_path / "stride8.npy").read_bytes()

    assert result(1) == result(1) != result(2)


def test_names_are_escaped(tmp_path):
    names = ["../up", "/root", "..", "a/b", "a_b", 'q"]; \\N &lt; \x1b[2J\n', "x" * 300]
    model = save_model(tmp_path, small_models.identity(shape=[2], outputs=names, name="a=b"))
    report = call_json("run", model, "--shape", "a=b=2", "--output-dir", tmp_path / "in" / "here")
    assert [output["name"] for output in report["outputs"]] == names
    assert [file.parent.name for file in tmp_path.rglob("*.npy")] == ["here"] * len(names)
    for arguments in ["inspect"], ["run"], ["plan", "--all"], ["plan", "--dot"]:
        assert "\x1b" not in call(*arguments, model)
    assert r'label="q\"]; \\N &amp;lt; ' in call("plan", "--dot", model)


def test_plugins_are_listed():
    plugins = {plugin["name"]: plugin for plugin in call_json("plugins")}
    assert plugins["xnnpack"]["devices"][0]["kind"] == "cpu"
    assert "built in" in call("plugins")


def test_bench_compares_and_traces(tmp_path):
    arguments = ["bench", DETECTOR, *SMALL, "--shape", "image=1x16x16x3", "--time-ms", 0, "--operators"]
    arguments += ["--accelerators", "xnnpack", "--versus", "reference", "--trace", tmp_path / "trace.json"]
    results = call_json(*arguments)["results"]
    assert [(result["accelerators"], len(result["partitions"])) for result in results] == [
        ("xnnpack", 3),
        ("reference", 1),
    ]
    for result in results:
        assert (result["steady"]["calls"], result["varying"]["calls"]) == (3, 4)
        assert {share["operators"]: share["nodes"] for share in result["operators"]}["CONV_2D"] == 4
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["cat"] for event in events if event["ph"] == "X"} == {"xnnpack", "reference"}
    assert "varying p99" in call(*arguments)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "name a subcommand"),
        (["fly"], 2, "fly"),
        (["run"], 2, "MODEL"),
        (["run", DETECTOR, "--shape", "1x2"], 1, "the rank must be 4"),
        (["run", DETECTOR, "--shape", "image=1xx"], 2, "1x224x224x3"),
        (["run", DETECTOR, "--threads", "-1"], 2, "--threads"),
        (["run", DETECTOR, "--seed", "-1"], 2, "--seed"),
        (["run", DETECTOR, "--precision", "half"], 2, "reduced"),
        (["plan", DETECTOR, "--json", "--dot"], 2, "excludes"),
        (["run", "missing.tflite"], 1, "missing.tflite"),
        (["run", __file__], 1, "cannot load"),
        (["run", DETECTOR], 1, "axis 1 of input 'image' is not set"),
        (["run", DETECTOR, "--shape", "data=1"], 1, "The inputs are: 'image'"),
        (["run", DETECTOR, *SMALL, "--shape", "image=1x8x8x3"], 1, "twice"),
        (["run", DETECTOR, *SMALL, "--accelerators", "nonesuch"], 1, "nonesuch"),
        (["run", DETECTOR, *SMALL, "--output-dir", __file__], 1, "cannot create the directory"),
    ],
)
def test_failure_is_one_message_and_a_code(arguments, code, message):
    assert message in call(*arguments, code=code)


def test_tune_never_writes_over_the_model(tmp_path):
    model = save_model(tmp_path, small_models.affine())
    assert "is not a profile" in call("tune", model, "--shape", "a=1x3", "--shape", "b=1x3", "--output", model, code=1)
    assert model.read_bytes() == small_models.affine()


@pytest.mark.parametrize(
    ("size", "cause"), [(1, "does not store the extent of output 0"), (2, "differ from the shapes stored in the model")]
)
def test_opaque_operator_of_unknown_size_asks_for_a_shape_rule(tmp_path, size, cause):
    message = call("inspect", save_model(tmp_path, small_models.custom()), "--shape", f"x={size}", code=1)
    assert cause in message
    assert "tenon.operators/1" in message
