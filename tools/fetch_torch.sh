#!/bin/sh
# Installs one version of PyTorch beside .venv's, once, and prints the folder for PYTHONPATH.
# Usage: fetch_torch.sh VERSION. Run from the root, after `make setup`.
set -eu

tag=$(.venv/bin/python -c 'import sys; print(sys.implementation.cache_tag)')
folder=${XDG_CACHE_HOME:-$HOME/.cache}/standfast/torch-$1-$tag

if [ ! -d "$folder" ]; then
  echo "Installing PyTorch $1 in $folder (several GB)" >&2
  rm -rf "$folder.partial"
  .venv/bin/python -m pip --disable-pip-version-check install --quiet --no-cache-dir \
    --no-warn-conflicts --target "$folder.partial" "torch==$1" >&2
  mv "$folder.partial" "$folder"
fi
echo "$folder"
