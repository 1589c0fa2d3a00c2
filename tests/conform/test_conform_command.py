"""The output, report files and exit code of `tenon conform`."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

PLUGIN = os.environ["FAULT_INJECTION_PLUGIN"]


def run_conform(*arguments, switches=""):
    command = [os.environ["TENON_COMMAND"], "conform", *map(str, arguments)]
    environment = os.environ | {"TENON_TEST_SWITCHES": switches}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_stdout_contains_only_json_when_plugin_prints():
    result = run_conform(PLUGIN, "--filter", "op/RELU", "--json", switches="prints-to-stdout")
    report = json.loads(result.stdout)
    assert result.returncode == 0
    assert "opening the device" in result.stderr
    assert report["conforms"]
    assert report["passed"] + report["declined"] == len(report["checks"])
    assert (report["failed"], report["crashed"]) == (0, 0)
    assert set(report["support"]["RELU"]) == {"float32", "int8"}


def test_failure_reports_rule_graph_shapes_and_repeat_command():
    result = run_conform(PLUGIN, "--filter", "op/CONV_2D/float32", "--seed", 7, switches="ignores-dilation")
    fields = dict(
        line.split(maxsplit=1) for line in result.stdout.splitlines() if line.startswith("  ") and " " in line.strip()
    )
    assert result.returncode == 1
    assert fields["rule"].startswith("4.1")
    assert "dilation_w_factor=3" in result.stdout
    assert fields["shapes"].startswith("[2,9,13,4]")
    again = run_conform(*shlex.split(fields["repeat"])[2:], switches="ignores-dilation")
    assert again.returncode == 1
    assert fields["found"] in again.stdout


def test_junit_distinguishes_crashes_from_failures(tmp_path):
    file = tmp_path / "results.xml"
    run_conform(
        PLUGIN,
        "--filter",
        "resize/RELU/float",
        "--filter",
        "op/ABS",
        "--junit",
        file,
        switches="divides-by-count requirements-only-grow",
    )
    suite = ElementTree.parse(file).getroot()[0]
    assert [case.get("name") for case in suite if case.find("error") is not None] == ["resize/RELU/float/empty"]
    for count, tag in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        assert int(suite.get(count)) == len(suite.findall(tag)) > 0


def test_reports_crash_of_isolated_plugin():
    result = run_conform(PLUGIN, "--isolate", "--filter", "resize/RELU/float", "--json", switches="divides-by-count")
    crashed = [check["id"] for check in json.loads(result.stdout)["checks"] if check["outcome"] == "crashed"]
    assert crashed == ["resize/RELU/float/empty"]


def test_list_runs_nothing():
    assert run_conform("absent", "--list", "--filter", "plugin/cost").stdout == "1.1  plugin/load\n8.5  plugin/cost\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["absent"], 1, "there is no accelerator 'absent'"),
        ([Path(__file__)], 1, "not a shared library"),
        ([f"{PLUGIN}:3"], 1, "device index 3 is out of range"),
        (["reference"], 1, "is not a plugin"),
        ([PLUGIN, "--option", "colour=red"], 1, "the plugin takes no options"),
        ([PLUGIN, "--filter", "NO_SUCH_OP"], 1, "no check matches 'NO_SUCH_OP'"),
        ([PLUGIN, "--junit", "/dev/null/results.xml"], 1, "cannot write"),
        ([PLUGIN, "--option", "colour"], 2, "expected KEY=VALUE"),
        ([PLUGIN, "--seed", "-1"], 2, "--seed"),
    ],
)
def test_reports_invalid_arguments(arguments, code, message):
    result = run_conform(*arguments)
    assert result.returncode == code
    assert message in result.stderr
