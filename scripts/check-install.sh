#!/bin/bash
# Installs the last commit in the two ways that users do, each into a clean virtual environment
# outside the checkout, and trains a model with each of the package's fronts.
#
#   check-install.sh PYTHON
set -euo pipefail

python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
source="git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH KEEL_LIBRARY

# check NAME REQUIREMENT
check() (
    echo "Installing $2"
    mkdir "$folder/$1" && cd "$folder/$1"
    "$python" -m venv venv
    PATH=$PWD/venv/bin:/usr/bin:/bin
    pip install --quiet "$2"
    cp "$checkout/examples/fluid/mlp.py" .
    python "$checkout/tests/python/installed.py"
    echo "ok   $1"
)

"$python" -m venv "$folder/builder"
"$folder/builder/bin/pip" wheel --quiet --no-deps --wheel-dir "$folder" "$source"
check wheel "$folder"/keel_train-*.whl
check git "$source"
