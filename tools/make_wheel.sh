#!/bin/sh
# Makes a wheel in dist/ that carries the native libraries which it links. Run from the root.
# Usage: make_wheel.sh [PYTHON]. The wheel is for that interpreter's version.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

"${1:-python3}" -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
# Debian 12's patchelf is older than auditwheel allows.
pip install --quiet 'auditwheel>=6.4,<7' patchelf

echo "Compiling, which takes some minutes"
pip wheel --quiet --no-deps --wheel-dir "$work/plain" .
# This sees only what is linked, so libfabric and libpmix remain the host's.
auditwheel repair --wheel-dir dist "$work"/plain/*.whl
