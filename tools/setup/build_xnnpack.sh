#!/usr/bin/env bash
# Builds the oldest XNNPACK that can reshape a runtime, as static libraries, into PREFIX.
# Usage: build_xnnpack.sh PREFIX
set -euo pipefail

prefix=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

readonly cpuinfo_version=0.0~git20250327.39ea79a-1
readonly pthreadpool_version=0.0~git20240616.560c60d-1
readonly xnnpack_version=0.0~git20241108.4ea82e5-2
readonly xnnpack_commit=4ea82e595b36106653175dcb04b2aa532660d0d8

# clang builds the AMX and AVX512-FP16 kernels, which XNNPACK turns off under GCC.
readonly c_compiler=clang-22 cxx_compiler=clang++-22
if ! command -v "$c_compiler" >/dev/null; then
  echo "Building XNNPACK requires $c_compiler. Install the packages in tools/setup/packages/build.txt." >&2
  exit 1
fi

debian_mirror() {
  # shellcheck disable=SC2016  # The $(...) fields are apt's.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | head -n 1
}

# A private apt state leaves the machine's own sources and lists as they are.
fetch_debian_sources() {
  mkdir -p "$work"/apt/{lists,cache/archives}/partial
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $1 trixie main" >"$work/apt/sources.list"
  local private=(-qq -o "Dir::Etc::SourceList=$work/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$work/apt/lists" -o "Dir::Cache=$work/apt/cache" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${private[@]}" update
  apt-get "${private[@]}" source --download-only \
    "cpuinfo=$cpuinfo_version" "pthreadpool=$pthreadpool_version" "xnnpack=$xnnpack_version"
  # Each .dsc holds its archives' checksums, which dpkg-source verifies.
  sha256sum --check --quiet <<SUMS
25c4bef2785f33862cc86a5e4aefa5cfd79d4c89f33b4dec81cf9a99a26a36d8  cpuinfo_$cpuinfo_version.dsc
1b6eb6ebe011708beba5d870fbdce4385dee69ab37ca82fc63198acfb84935fa  pthreadpool_$pthreadpool_version.dsc
defa47997f0e383e3d6298967be0a9f4cca4ce743a64b1814fafce0fc3efe1e7  xnnpack_$xnnpack_version.dsc
SUMS
  for name in cpuinfo pthreadpool xnnpack; do
    dpkg-source --no-copy --extract "$name"_*.dsc "$name" >/dev/null 2>&1
  done
}

fetch_upstream_sources() {
  git init --quiet xnnpack
  git -C xnnpack fetch --quiet --depth 1 https://github.com/google/XNNPACK.git "$xnnpack_commit"
  git -C xnnpack checkout --quiet FETCH_HEAD
}

install_project() {
  local name=$1
  shift
  cmake -S "$name" -B "$name-build" -G Ninja --log-level=WARNING -Wno-author -Wno-unused-cli -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.10 \
    -DCMAKE_C_COMPILER="$c_compiler" -DCMAKE_CXX_COMPILER="$cxx_compiler" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_INSTALL_LIBDIR=lib "$@"
  cmake --build "$name-build"
  cmake --install "$name-build" >/dev/null
}

cd "$work"
xnnpack_options=(-DXNNPACK_LIBRARY_TYPE=static -DXNNPACK_BUILD_TESTS=OFF -DXNNPACK_BUILD_BENCHMARKS=OFF
  -DXNNPACK_BUILD_ALL_MICROKERNELS=OFF -DXNNPACK_ENABLE_KLEIDIAI=OFF)
if mirror=$(debian_mirror) && [[ -n $mirror ]]; then
  fetch_debian_sources "$mirror"
  install_project cpuinfo -DCPUINFO_LIBRARY_TYPE=static -DCPUINFO_LOG_LEVEL=none -DCPUINFO_BUILD_TOOLS=OFF \
    -DCPUINFO_BUILD_UNIT_TESTS=OFF -DCPUINFO_BUILD_MOCK_TESTS=OFF -DCPUINFO_BUILD_BENCHMARKS=OFF
  install_project pthreadpool -DPTHREADPOOL_LIBRARY_TYPE=static -DPTHREADPOOL_BUILD_TESTS=OFF \
    -DPTHREADPOOL_BUILD_BENCHMARKS=OFF
  install_project xnnpack "${xnnpack_options[@]}" -DXNNPACK_USE_SYSTEM_LIBS=ON \
    -DCPUINFO_SOURCE_DIR="$prefix" -DPTHREADPOOL_SOURCE_DIR="$prefix"
else
  # Upstream's build downloads and installs its own pinned cpuinfo and pthreadpool.
  fetch_upstream_sources
  install_project xnnpack "${xnnpack_options[@]}"
fi
touch "$prefix/complete"
