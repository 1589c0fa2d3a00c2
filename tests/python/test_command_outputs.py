"""The command replaces its own earlier outputs, and no other file."""

import json
import resource
import subprocess

import numpy as np
import pytest
import small_models
from command import BUILD, call, save_model

WRITERS = ["y.npy", "y.raw", "trace.json", "profile.json", "report.xml"]


def get_arguments(directory, name):
    """A command that writes `name` in `directory`."""
    model = save_model(directory, small_models.identity("bfloat16" if name == "y.raw" else "float32", [2], None))
    return {
        "trace.json": ["bench", model, "--time-ms", 0, "--trace", directory / name],
        "profile.json": ["tune", model, "--time-ms", 0, "--accelerators", "xnnpack", "--output", directory / name],
        "report.xml": ["conform", "xnnpack", "--filter", "op/ABS", "--junit", directory / name],
    }.get(name, ["run", model, "--output-dir", directory])


@pytest.mark.parametrize("name", WRITERS)
def test_replaces_only_its_own_output(tmp_path, name):
    path, arguments = tmp_path / name, get_arguments(tmp_path, name)
    call(*arguments)
    call(*arguments)

    earlier = path.rename(tmp_path / "earlier")
    content = earlier.read_bytes()
    for target in earlier, tmp_path / "absent":
        path.symlink_to(target)
        assert "symbolic link" in call(*arguments, code=1)
        path.unlink()
    assert earlier.read_bytes() == content
    assert not (tmp_path / "absent").exists()

    path.write_text('{"traceEvents": [], "name": "notes"}')
    assert "is not overwritten" in call(*arguments, code=1)
    assert json.loads(path.read_text())["name"] == "notes"


def test_keeps_an_array_that_numpy_saved(tmp_path):
    np.save(tmp_path / "y.npy", np.float32([3, 4]))
    assert "is not overwritten" in call(*get_arguments(tmp_path, "y.npy"), code=1)
    assert np.load(tmp_path / "y.npy").tolist() == [3, 4]


def test_keeps_an_earlier_output_that_is_the_input(tmp_path):
    arguments = get_arguments(tmp_path, "y.npy")
    call(*arguments)
    assert "is an input of this run" in call(*arguments, "--input", tmp_path / "y.npy", code=1)


def test_does_not_write_through_a_hard_link(tmp_path):
    arguments = get_arguments(tmp_path, "y.npy")
    call(*arguments)
    (tmp_path / "backup.npy").hardlink_to(tmp_path / "y.npy")
    expected = np.load(tmp_path / "y.npy").tolist()
    call(*arguments, "--seed", 1)
    assert np.load(tmp_path / "backup.npy").tolist() == expected != np.load(tmp_path / "y.npy").tolist()


def test_failed_write_keeps_the_earlier_output(tmp_path):
    arguments = get_arguments(tmp_path, "y.npy")
    call(*arguments)
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = subprocess.run(
        [BUILD / "bin" / "tenon", *arguments, "--seed", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "cannot write" in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_writes_to_a_pipe(tmp_path):
    assert "traceEvents" in call(*get_arguments(tmp_path, "trace.json")[:-1], "/dev/stdout")
