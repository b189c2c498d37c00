#!/bin/sh
# Unpacks the arm64 builds of Keel's libraries into the folder given. They come from the system's
# apt sources through a private package list, so this needs no root and changes nothing else.
set -eu

sysroot=$(realpath --canonicalize-missing "$1")
packages=$("$(dirname "$0")/packages.sh" list libraries)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial"
cd "$work"

apt_get() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

echo "Fetching for arm64:$packages"
apt_get update || true # a source without arm64 packages need not stop the download
# libjpeg-dev is empty, and the package that it stands for differs between systems.
jpeg=$(apt_get install --simulate libjpeg-dev | awk '/^Inst libjpeg.*-dev / { print $2 }')
# shellcheck disable=SC2086
if ! apt_get download $packages $jpeg; then
    echo "apt's sources have no such arm64 packages; on Ubuntu, add the ports archive." >&2
    exit 1
fi

for package in *.deb; do dpkg-deb --extract "$package" root; done
# Without these links the static libraries are used, and qemu needs only the C library.
find root -name '*.so' -type l -delete
rm -rf "$sysroot"
mkdir -p "$(dirname "$sysroot")"
mv root "$sysroot"
touch "$sysroot" # the packages left their own date on it, which make would go by
