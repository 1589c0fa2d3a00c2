#!/usr/bin/env bash
# Installs the given build, moves it, and follows docs/writing-a-plugin.md in an empty directory: each block that the guide
# says to save is saved, and each `sh` block is run.
set -euo pipefail

guide=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/docs/writing-a-plugin.md
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset TENON_PLUGIN_PATH LD_LIBRARY_PATH

cmake --install "$1" --prefix "$work/installed" >/dev/null
mv "$work/installed" "$work/moved"
export TENON=$work/moved XDG_CACHE_HOME=$work/cache
mkdir "$work/empty"
cd "$work/empty"

awk '
  !fenced && match($0, /as `[^`]+`:$/) { file = substr($0, RSTART + 4, RLENGTH - 6) }
  /^```/ && fenced { if (file) print "END_OF_FILE"; fenced = copying = 0; file = ""; next }
  /^```/ { fenced = 1; copying = file || $0 == "```sh"; if (file) print "cat >" file " <<\"END_OF_FILE\""; next }
  copying' "$guide" >"$work/steps.sh"
bash -euo pipefail "$work/steps.sh"

for plugin in build/libtenon_{acme,acme_cpp}.so libtenon_acme.so npu-build/libtenon_example_npu.so; do
  exported=$(nm --dynamic --defined-only --format=just-symbols "$plugin")
  if [[ $exported != tenon_plugin_entry ]]; then
    echo "$plugin exports: $exported" >&2
    exit 1
  fi
done
