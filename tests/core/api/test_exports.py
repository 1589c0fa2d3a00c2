"""libtenon exports exactly the functions that its public headers declare, and the other binaries export no C++."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD_DIRECTORY = Path(os.environ["TENON_BUILD_DIRECTORY"])
HEADER_DIRECTORY = Path(__file__).parents[3] / "core" / "include" / "tenon"

# The start of a type at namespace scope, or the declaration of a function that is defined elsewhere.
DECLARATION = re.compile(
    r"^(?:class|struct) (?:\[\[\w+\]\] )?(?P<type>\w+)[^;\n]*\{"
    r"|^(?P<indent>  )?(?:\w[\w:<>,&* ]* )?(?P<function>~?\w+|operator=)"
    r"\((?:[^;()]|\([^()]*\))*\)(?: const| noexcept)?;",
    re.MULTILINE,
)


def list_exported_functions(path):
    """Returns one qualified name for each overload."""
    lines = subprocess.check_output(["nm", "--dynamic", "--demangle", "--defined-only", path], text=True).splitlines()
    # A constructor has several symbols with one signature. A name with "@" is a copy of a system library's variable.
    signatures = {line.split(maxsplit=2)[2] for line in lines if "@" not in line}
    return sorted(re.split(r"[(\[]", signature)[0] for signature in signatures)


def list_declared_functions(header):
    names = []
    type_name = None
    for match in DECLARATION.finditer(header.read_text()):
        if match["type"]:
            type_name = match["type"]
        elif header.name == "c_api.h":
            names.append(match["function"])
        else:
            names.append(
                f"tenon::{type_name}::{match['function']}" if match["indent"] else f"tenon::{match['function']}"
            )
    return names


def test_library_exports_exactly_the_declared_functions():
    declared = sorted(name for header in HEADER_DIRECTORY.iterdir() for name in list_declared_functions(header))
    assert list_exported_functions(BUILD_DIRECTORY / "lib" / "libtenon.so") == declared


@pytest.mark.parametrize(
    "pattern", ["bin/tenon", "lib/tenon-conform", "lib/tenon/tenon-plugin-host", "python/tenon/_native*.so"]
)
def test_program_or_module_exports_only_its_entry_point(pattern):
    (path,) = BUILD_DIRECTORY.glob(pattern)
    assert set(list_exported_functions(path)) <= {"PyInit__native"}
