# shellcheck shell=bash
# What the scripts share. Sourcing this file moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export PATH="$PWD/.tools/bin:$PWD/.tools/python/bin:$PATH"

step() { printf '\n== %s\n' "$*"; }

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian, so these packages or their equivalents must be installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  step "Installing ${missing[*]}"
  # One unreachable source makes the update fail although the others have what is needed.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# need_program PROGRAM PACKAGE accepts a program from any source, such as a newer Node.
need_program() { command -v "$1" >/dev/null || need_packages "$2"; }

need_build_packages() {
  need_packages g++ cmake ninja-build pkg-config capnproto libcapnp-dev libboost-dev libcli11-dev \
    libfmt-dev libssl-dev libxxhash-dev nlohmann-json3-dev libgmock-dev libgtest-dev wabt
}

need_clang_packages() { need_packages clang-19 lld-19 libclang-rt-19-dev; }

# Installs the locked npm packages of a folder, unless that very lock is installed.
need_npm_packages() {
  local lock=$1/package-lock.json installed=$1/node_modules/.installed-lock.json
  cmp -s "$lock" "$installed" && return
  need_program node nodejs
  need_program npm npm
  need_packages ca-certificates
  step "Installing the npm packages of $1"
  (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier)
  cp "$lock" "$installed"
}

# Links the pinned Deno and Bun into .tools/bin, where the tests look first.
need_engines() {
  need_program node nodejs
  need_npm_packages scripts/engines
  local modules=../../scripts/engines/node_modules
  mkdir -p .tools/bin
  (cd .tools/bin && ln -sf "$modules"/@deno/*/deno . && ln -sf "$modules"/@oven/*/bin/bun .)
}

# build FOLDER [NINJA TARGET]...
build() {
  step "Building in $1"
  # Always, so that it finds what was installed since the last time.
  cmake -B "$1" -G Ninja --log-level=WARNING
  ninja -C "$1" -j "$(nproc)" "${@:2}"
}

need_wasi_packages() { need_packages clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32; }

# Unpacks a Debian source package under .tools, unless that is done, and prints its folder. The
# machine's own list of sources is left as it is.
need_source() {
  local folder=$PWD/.tools/sources/$1 work list options
  if [[ ! -d $folder ]]; then
    need_packages dpkg-dev >&2
    step "Fetching the source of $1" >&2
    mkdir -p "${folder%/*}"
    work=$(mktemp -d "$folder.XXXXXX")
    mkdir -p "$work/lists/partial" "$work/parts"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
      grep -qs debian "$list" || continue
      sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"$work/parts/${list##*/}"
    done
    options=(-qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$work/parts"
      -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update >&2 || true
    (cd "$work" && apt-get "${options[@]}" source "$1" >&2) || return
    mv -T "$work/$1"-*/ "$folder" || [[ -d $folder ]] # Another run may have been first.
    rm -rf "$work"
  fi
  echo "$folder"
}

# A Rust compiler with the standard library for Wasm: rustup's if there is one, or else Debian's.
need_rust() {
  local libraries
  libraries=$(rustc --target wasm32-unknown-unknown --print target-libdir 2>/dev/null) || true
  [[ -d $libraries ]] && return
  command -v rustup >/dev/null && rustup target add wasm32-unknown-unknown && return
  need_packages rustc libstd-rust-dev-wasm32 lld-14
  PATH=/usr/bin:$PATH
}

# build_sanitized [NINJA TARGET]...
build_sanitized() {
  CC=clang-19 CXX=clang++-19 cmake -B build-fuzz -G Ninja --log-level=WARNING \
    -DSTAGECRAFT_BUILD_FUZZERS=ON -DSTAGECRAFT_FUZZ_BRIEFLY="${FUZZ_RUNS:+ON}" \
    -DCMAKE_CXX_FLAGS_RELEASE=-O1
  build build-fuzz "$@"
}
