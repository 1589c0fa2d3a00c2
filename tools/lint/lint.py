"""Checks the listed files, or the whole project: formatting, include order of the layers, clang-tidy, ruff and mypy."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import layers
import tidy

ROOT = Path(__file__).resolve().parents[2]
C_FAMILY = {".c", ".cc", ".cl", ".h", ".hpp"}


def list_project_files() -> list[Path]:
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True)
    return [path for name in listed.split("\0") if (path := Path(name)).is_file()]


def run_tool(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *map(str, files)], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--fix", action="store_true", help="format the files instead of checking them")
    arguments = parser.parse_args()
    chosen = [file.resolve().relative_to(ROOT) for file in arguments.files]
    os.chdir(ROOT)
    files = chosen or list_project_files()
    native = [file for file in files if file.suffix in C_FAMILY]
    python = [file for file in files if file.suffix in {".py", ".pyi"}]
    module = [sys.executable, "-m"]
    if arguments.fix:
        return 0 if run_tool(["clang-format-22", "-i"], native) and run_tool([*module, "ruff", "format"], python) else 1

    results = {
        "clang-format": run_tool(["clang-format-22", "--dry-run", "--Werror"], native),
        "layers": layers.check(native),
        "ruff format": run_tool([*module, "ruff", "format", "--check", "--quiet"], python),
        "ruff": run_tool([*module, "ruff", "check", "--quiet"], python),
        "mypy": run_tool([*module, "mypy"], [file for file in python if file.parts[0] != "tests"]),
        "clang-tidy": tidy.check(native),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint failed: {', '.join(failed)}" if failed else f"lint passed on {len(native) + len(python)} files")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
