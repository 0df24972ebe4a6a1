#!/bin/sh
# Makes .venv, with the requirements and this checkout's package in it. Run from the root.
# Usage: make_venv.sh [PYTHON]. Without PYTHON a working .venv keeps the interpreter that it has.
set -eu

venv=$PWD/.venv
python=${1:-}

identify() {
  "$1" -c 'import sys; print(sys.prefix, sys.version)'
}

site_packages() {
  "$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

create() {
  if ! "$1" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "$1 is not Python 3.10 or later. Name one with PYTHON=." >&2
    exit 1
  fi
  echo "Creating .venv with $1"
  "$1" -m venv --clear "$venv"

  # --system-site-packages would miss a PyTorch that is itself in a virtual environment. The file's
  # name sorts last, so that this environment's own packages win.
  "$1" - "$(site_packages)/zz_inherited.pth" <<'PYTHON'
import importlib.util, pathlib, site, sys

torch = importlib.util.find_spec("torch")
if torch and torch.origin:
    home = pathlib.Path(torch.origin).parents[1]
    print(f"Using the PyTorch in {home}")
    folders = dict.fromkeys([str(home), *site.getsitepackages()])
    pathlib.Path(sys.argv[1]).write_text("".join(f"{folder}\n" for folder in folders))
PYTHON
  identify "$1" >"$venv/made-with"
}

if [ -n "$python" ] && ! command -v "$python" >/dev/null; then
  echo "PYTHON=$python: no such program." >&2
  exit 1
fi
if ! "$venv/bin/python" -c 'import importlib.util as u; assert u.find_spec("pip")' 2>/dev/null; then
  create "${python:-python3}"
elif [ -n "$python" ]; then
  case $(identify "$python") in
  "$(cat "$venv/made-with" 2>/dev/null)" | "$(identify "$venv/bin/python")") ;;
  *) create "$python" ;;
  esac
fi

wanted=$({ pwd && cat pyproject.toml tools/requirements.txt; } | cksum)
[ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ] || exit 0

echo "Installing Python packages (PyTorch is a large download, if it is missing)"
pip() { "$venv/bin/python" -m pip --disable-pip-version-check "$@"; }
pip install --quiet --requirement tools/requirements.txt
# Only the entry points and a path: the native parts come from build/.
pip install --quiet --no-build-isolation --no-deps --editable . \
  --config-settings wheel.cmake=false --config-settings editable.mode=inplace
# The file that pip wrote also imports a hook, which would slow the start of every rank.
for file in "$(site_packages)"/*_standfast.pth; do
  echo "$PWD/python" >"$file"
done
echo "$wanted" >"$venv/installed"
