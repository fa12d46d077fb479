# shellcheck shell=bash
# Installs what only CI needs: Wasmtime, Chromium and the linters.
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/setup.sh"

need_python_packages() {
  local installed=.tools/python/requirements.txt
  cmp -s .ci/requirements.txt "$installed" && return
  need_packages python3-venv ca-certificates
  step "Installing the Python packages"
  python3 -m venv .tools/python
  .tools/python/bin/pip install --quiet --disable-pip-version-check -r .ci/requirements.txt
  cp .ci/requirements.txt "$installed"
}

need_build_packages
need_clang_packages
# Before version 22, clang-tidy spends most of its time on system headers.
need_packages clang-format-19 clang-tidy-22 llvm-19 shellcheck chromium git
need_python_packages
need_npm_packages .ci/linters
