# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PIP_DISABLE_PIP_VERSION_CHECK=1

step() {
  printf '\n== %s\n' "$*" >&2
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  fi
  step "Installing ${missing[*]}"
  if ((EUID != 0)); then
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes .venv, with the packages of scripts/requirements.txt.
make_venv() {
  install_packages ca-certificates python3-dev python3-venv
  if cmp -s scripts/requirements.txt .venv/requirements.txt; then
    return
  fi
  step "Installing Python packages into .venv"
  if [[ ! -x .venv/bin/pip ]]; then
    /usr/bin/python3 -m venv .venv
  fi
  .venv/bin/pip install --quiet -r scripts/requirements.txt
  # TensorFlow.js's converter, whose own requirements clash with those and serve other formats.
  .venv/bin/pip install --quiet --no-deps tensorflowjs==4.22.0
  # TensorFlow Serving's client, which would add the GPU build of TensorFlow.
  .venv/bin/pip install --quiet --no-deps tensorflow-serving-api==2.19.1
  cp scripts/requirements.txt .venv/requirements.txt
}

# Makes .venv-wheel, with what building a wheel needs. It stands in for pip's temporary environment,
# whose changing path would defeat ccache.
make_wheel_tools() {
  local python=${PYTHON:-/usr/bin/python3} wanted
  install_packages ca-certificates python3-dev python3-venv
  wanted=$(
    "$python" -c 'import sys; print("#", sys.executable, sys.version_info)'
    /usr/bin/python3 -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")'
    printf '%s\n' 'auditwheel>=6' patchelf
  )
  if cmp -s <(echo "$wanted") .venv-wheel/requirements.txt; then
    return
  fi
  step "Installing Python packages into .venv-wheel"
  "$python" -m venv --clear .venv-wheel
  .venv-wheel/bin/pip install --quiet -r <(echo "$wanted")
  echo "$wanted" >.venv-wheel/requirements.txt
}

build_packages() {
  grep -v '^#' scripts/packages.txt
}

install_build_packages() {
  local packages
  mapfile -t packages < <(build_packages)
  install_packages "${packages[@]}"
}

# arm_apt FOLDER ARGUMENT...: apt-get for arm64, with a state of its own in FOLDER, so that the
# machine's does not change.
arm_apt() {
  mkdir -p "$1"/{lists,archives}/partial
  touch "$1/status"
  apt-get -qq -y --no-install-recommends -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
    -o "Dir::State=$1" -o "Dir::State::status=$1/status" -o "Dir::Cache=$1" \
    -o "APT::Sandbox::User=$(id -un)" "${@:2}"
}

# unpack_arm_packages FOLDER SYSROOT PACKAGE...: unpacks them and all that they need.
unpack_arm_packages() {
  local archive link
  arm_apt "$1" install --download-only "${@:3}"
  mkdir -p "$2"
  for archive in "$1"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$2"
  done
  find "$2" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$2$(readlink "$link")" "$link"
  done
}

# Builds the named targets.
build() {
  install_build_packages
  step "Building"
  cmake -G Ninja -B build --log-level=WARNING
  ninja -C build -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}

# build_sanitized address|thread TARGET...: builds in build/address, under ASan and UBSan and with
# what libFuzzer needs, or in build/thread under TSan.
build_sanitized() {
  local flags="-O1 -gline-tables-only -DNDEBUG -fno-sanitize-recover=all" fuzzers=OFF
  if [[ $1 == address ]]; then
    flags+=" -fsanitize=address,undefined,fuzzer-no-link -D_GLIBCXX_ASSERTIONS"
    fuzzers=ON
  else
    flags+=" -fsanitize=thread"
  fi
  install_build_packages
  install_packages libclang-rt-19-dev
  step "Building in build/$1"
  cmake -G Ninja -B "build/$1" --log-level=WARNING -DKILN_BUILD_FUZZERS=$fuzzers \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags"
  ninja -C "build/$1" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}"
  # libprotobuf and LLVM are not instrumented, so ASan cannot follow their containers and pools.
  export ASAN_OPTIONS=detect_container_overflow=0:allow_user_poisoning=0
  export UBSAN_OPTIONS=print_stacktrace=1
}
