#!/usr/bin/env bash
# Installs Tenon as a CMake tree and as a wheel, and uses each from outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
# Beside build/, and with its compiler and flags, so that ccache has nearly every object already.
wheel_build=$root/build-wheel
trap 'rm -rf "$work" "$wheel_build"' EXIT
unset PYTHONPATH TENON_PLUGIN_PATH LD_LIBRARY_PATH

fail() {
  echo "packaging: $*" >&2
  exit 1
}

# The machine's libstdc++.so.6 may be GCC 16's, so a run proves nothing. These are the newest versions in Debian 12's.
check_runtime_versions() {
  local maximum actual
  for maximum in GLIBCXX_3.4.30 CXXABI_1.3.13 GCC_12.0.0; do
    actual=$(find "$1" -type f \( -name '*.so*' -o -perm -u+x \) -exec readelf --version-info {} + 2>/dev/null |
      grep -Eo "\b${maximum%%_*}_[0-9.]+" | sort --version-sort | tail -n 1)
    printf '%s\n' "$actual" "$maximum" | sort --version-sort --check=quiet ||
      fail "$1 requires $actual, but Debian 12 has at most $maximum"
  done
}

# `--accelerators xnnpack` fails if the plugin is not found.
check_command() {
  local command=$1 tree=$2
  "$command" run examples/detector.tflite --shape image=1x1088x1920x3 --accelerators xnnpack >run.txt
  grep -q 1x68x120x5 run.txt || fail "$command gave the wrong shapes"
  "$command" run examples/detector.tflite --shape image=1x32x32x3 --accelerators xnnpack --isolate >run.txt
  grep -q xnnpack run.txt || fail "$command cannot isolate a plugin"
  "$command" plugins >plugins.txt
  for directory in "$root"/plugins/*/; do
    grep -qF "$tree/lib/tenon/libtenon_$(basename "$directory").so" plugins.txt || fail "$tree lacks $directory"
  done
  find "$tree" -type f \( -name '*.so*' -o -perm -u+x \) -exec readelf --dynamic {} + >links.txt 2>/dev/null || true
  if grep -F "$root" links.txt || grep -rF "$root" "$tree/lib/cmake"; then fail "$tree refers to the checkout"; fi
  check_runtime_versions "$tree"
}

check_cmake_tree() {
  cmake --install "$root/build" --prefix installed >/dev/null
  mv installed moved
  check_command moved/bin/tenon "$work/moved"
  cmake -S examples -B examples-build -G Ninja -DCMAKE_PREFIX_PATH="$work/moved" --log-level=WARNING >/dev/null
  cmake --build examples-build >/dev/null
  ctest --test-dir examples-build --output-on-failure --no-tests=error
}

check_wheel() {
  CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
    "$root/tools/dev" python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir wheels "$root" \
    --config-settings=build-dir="$wheel_build" \
    --config-settings=cmake.define.CMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache \
    --config-settings=cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
  rm -rf "$wheel_build"
  "$root/tools/dev" python -m venv venv
  venv/bin/pip install --quiet wheels/*.whl
  check_command venv/bin/tenon "$(echo "$work"/venv/lib/python*/site-packages/tenon)"
  venv/bin/python examples/detect.py examples/detector.tflite xnnpack >run.txt
  grep -q '(1, 68, 120, 5)' run.txt || fail "the module gave the wrong shapes"
}

"$root/tools/dev" build product
cd "$work"
cp -r "$root/docs/examples" examples
check_cmake_tree
check_wheel
echo "The install tree and the wheel work."
