#!/bin/bash
# Installs the last commit in each way that users do, outside the checkout, and trains with it: by
# `cmake --install`, from the .deb, from a wheel, and by pip from git.
#
#   check-install.sh PYTHON
set -euo pipefail

python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
source="git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH KEEL_LIBRARY

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$folder/log" 2>&1 || { cat "$folder/log" && false; }
}

# check_prefix NAME PREFIX
check_prefix() (
    mkdir "$folder/$1" && cd "$folder/$1"
    quietly "$checkout/tests/install/use-prefix.sh" "$2"
    echo "ok   $1"
)

# check_pip NAME REQUIREMENT
check_pip() (
    echo "Installing $2"
    mkdir "$folder/$1" && cd "$folder/$1"
    "$python" -m venv venv
    PATH=$PWD/venv/bin:/usr/bin:/bin
    pip install --quiet "$2"
    cp "$checkout/examples/fluid/mlp.py" .
    python "$checkout/tests/python/installed.py"
    echo "ok   $1"
)

echo "Building the last commit"
git -C "$checkout" archive --prefix=source/ HEAD | tar -xC "$folder"
quietly make -C "$folder/source" BUILD=build SANITIZE=
quietly cmake --install "$folder/source/build" --prefix "$folder/prefix"
quietly cpack --config "$folder/source/build/CPackConfig.cmake" -B "$folder"
rm -rf "$folder/source"
check_prefix cmake "$folder/prefix"

# apt finds the dependencies, and the system is left as it is.
quietly apt-get install --simulate "$folder"/keel_*.deb
dpkg --extract "$folder"/keel_*.deb "$folder/root"
check_prefix deb "$folder/root/usr"

"$python" -m venv "$folder/builder"
"$folder/builder/bin/pip" wheel --quiet --no-deps --wheel-dir "$folder" "$source"
check_pip wheel "$folder"/keel_train-*.whl
check_pip git "$source"
