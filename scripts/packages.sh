#!/bin/sh
# The system packages that each job needs, by their Debian and Ubuntu names.
#
#   packages.sh list GROUP...      prints them
#   packages.sh explain GROUP...   says which are missing, and changes nothing
#   packages.sh install GROUP...   also installs them; on other systems it lists them
set -eu

libraries="libyaml-dev libjansson-dev zlib1g-dev libxxhash-dev libjpeg-dev libpng-dev libwebp-dev"
libraries="$libraries libexpat1-dev libutf8proc-dev libprotobuf-c-dev"
# For several machines, and for a GPU.
stand_ins="openmpi-bin pocl-opencl-icd opencl-c-headers oclgrind"
# For the .deb and the man page.
packaging="dpkg-dev file man-db"

packages_of() {
    case $1 in
    libraries) echo "$libraries" ;;
    build) echo "gcc libc6-dev cmake pkg-config protobuf-c-compiler $libraries" ;;
    demo) echo "dataset-fashion-mnist" ;;
    test) echo "libcmocka-dev locales strace python3-pytest python3-numpy python3-pil python3-onnx $stand_ins $packaging" ;;
    lint) echo "clang-format-14 clang-tidy-14 python3-venv" ;;
    install) echo "git python3-venv $packaging" ;;
    ci) echo "ninja-build" ;;
    other-builds) echo "clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" ;;
    fuzz) echo "clang libclang-rt-dev llvm" ;;
    peers) echo "python3-venv python3-dev g++ libtcmalloc-minimal4" ;;
    *) echo "$0: no group of packages is called $1" >&2 && exit 2 ;;
    esac
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

apt_get() {
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    else
        sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    fi
}

action=$1
shift
wanted=
for group; do wanted="$wanted $(packages_of "$group")"; done

if [ "$action" = list ]; then
    echo "$wanted"
    exit
fi
if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages:$wanted" >&2
    exit
fi

missing=
for package in $wanted; do is_installed "$package" || missing="$missing $package"; done
[ -n "$missing" ] || exit 0
echo "Missing packages:$missing" >&2

if [ "$action" = install ]; then
    echo "Installing them with apt-get." >&2
    # One dead source in the system's list need not stop the installation.
    apt_get update || true
    # shellcheck disable=SC2086
    apt_get install --yes --no-install-recommends $missing >/dev/null && exit
fi
echo "To install them: sudo apt-get install$missing" >&2
exit 1
