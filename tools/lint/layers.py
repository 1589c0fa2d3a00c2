"""Checks that includes follow the order of the layers, and that only core/platform includes POSIX headers."""

import re
from pathlib import Path

# Each layer of core may include those before it. All but "errors" are directories.
CORE_LAYERS = [
    "include",
    "errors",
    "platform",
    "base",
    "shape",
    "graph",
    "ops",
    "load",
    "infer",
    "rewrite",
    "batch",
    "backend",
    "export",
    "reference",
    "cache",
    "isolation",
    "plugin",
    "selection",
    "place",
    "run",
    "options",
    "session",
    "tune",
    "api",
]
# The files of core/base that precede core/platform, which needs them to report errors.
ERROR_LAYER_STEMS = {"errors", "text"}
# The public headers that only define value types, and that every layer may include.
VALUE_TYPE_HEADERS = {"result.h", "data_type.h", "limits.h", "options.h", "custom_operator.h", "description.h"}
# The Python binding must cooperate with the interpreter's signal handling and shutdown.
POSIX_DIRECTORIES = [Path("core/platform"), Path("core/api/python")]

PROJECT_INCLUDE = re.compile(r'^#include ["<]((?:core|plugins|tools|tests|tenon)/[^">]+)', re.MULTILINE)
POSIX_INCLUDE = re.compile(
    r"^#include <((?:sys|linux|net|netinet|arpa)/[^>]+|csignal|(?:dirent|dlfcn|elf|fcntl|fnmatch|glob|grp|link|malloc"
    r"|netdb|poll|pthread|pwd|sched|semaphore|signal|spawn|syslog|termios|unistd)\.h)>",
    re.MULTILINE,
)


def get_layer_index(path: Path) -> int:
    directory = path.parts[1]
    if directory not in CORE_LAYERS:
        raise SystemExit(f"{path}: core/{directory} is not a layer. Add it to CORE_LAYERS in tools/lint/layers.py.")
    return CORE_LAYERS.index("errors" if directory == "base" and path.stem in ERROR_LAYER_STEMS else directory)


def may_include(source: Path, header: Path) -> bool:
    top, directory = source.parts[:2]
    is_plugin_api = header.parts[0] == "tenon" and header.parts[1].startswith("plugin")
    if top == "plugin_api":
        return is_plugin_api
    if top == "plugins":
        return is_plugin_api or header.parts[:2] == (top, directory)
    if top != "core":
        return header.parts[0] != "tests" or top == "tests"
    layer_index = get_layer_index(source)
    if header.parts[0] == "core":
        return get_layer_index(header) <= layer_index
    if is_plugin_api:
        return layer_index >= CORE_LAYERS.index("backend")
    may_use_whole_api = directory == "include" or layer_index >= CORE_LAYERS.index("options")
    return header.parts[0] == "tenon" and (may_use_whole_api or header.name in VALUE_TYPE_HEADERS)


def find_violations(source: Path) -> list[str]:
    text = source.read_text()
    violations = [
        f"{source}: must not include {header}"
        for header in PROJECT_INCLUDE.findall(text)
        if not may_include(source, Path(header))
    ]
    if source.parts[0] == "core" and not any(map(source.is_relative_to, POSIX_DIRECTORIES)):
        violations += [
            f"{source}: must not include the POSIX header <{header}>. Wrap the call in core/platform."
            for header in POSIX_INCLUDE.findall(text)
        ]
    return violations


def check(files: list[Path]) -> bool:
    violations = [violation for source in files for violation in find_violations(source)]
    for violation in violations:
        print(violation)
    return not violations
