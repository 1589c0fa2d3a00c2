"""Runs the `tenon` command of the build that the module comes from."""

import json
import subprocess
from pathlib import Path

import tenon

BUILD = Path(tenon.__file__).parents[2]


def call(*arguments, code=0):
    """Returns standard output, or standard error if the expected exit `code` is nonzero."""
    done = subprocess.run([BUILD / "bin" / "tenon", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def call_json(*arguments):
    return json.loads(call(*arguments, "--json"))


def save_model(directory, content):
    path = directory / "model.tflite"
    path.write_bytes(content)
    return path
