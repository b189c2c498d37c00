#!/bin/sh
# Prints the path of a Python that has Paddle 1.8.5: KEEL_PADDLE_PYTHON, or else one that it
# installs in FOLDER. Where it cannot, it says why and prints nothing, and Paddle's tests skip.
#
#   paddle-python.sh FOLDER
set -eu

if [ -n "${KEEL_PADDLE_PYTHON:-}" ]; then
    echo "$KEEL_PADDLE_PYTHON"
    exit
fi

give_up() {
    echo "Paddle is left out: $1. KEEL_PADDLE_PYTHON may name a Python that has it." >&2
    exit
}

folder=$(realpath -m "$1")
if [ ! -e "$folder/installed" ]; then
    [ "$(uname -m)" = x86_64 ] || give_up "it was built for x86-64 alone"
    command -v micromamba >/dev/null || give_up "its Python 3.7 is installed with micromamba"
    echo "Installing Python 3.7 and Paddle 1.8.5 in $1." >&2
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge python=3.7 pip >&2 ||
        give_up "Python 3.7 did not install"
    # Later releases of protobuf refuse Paddle's generated modules.
    "$folder/bin/python" -m pip install --quiet paddlepaddle==1.8.5 'protobuf<3.21' >&2 ||
        give_up "it did not install"
    touch "$folder/installed"
fi
echo "$folder/bin/python"
