#!/bin/bash
# Uses an installed Keel as a stranger would, in the current folder: trains and predicts with the
# command, and builds and runs the C example by find_package and by pkg-config.
#
#   use-prefix.sh PREFIX
set -euxo pipefail

prefix=$1
here=$(dirname "$0")
export PATH=$prefix/bin:$PATH
unset LD_LIBRARY_PATH
test "$(command -v keel)" = "$prefix/bin/keel"

{
    echo x,y,side
    for x in {-9..9}; do
        for y in {1..9}; do printf '%s\n' "$x,$y,above" "$x,-$y,below"; done
    done
} >points.csv
printf '%s\n' x,y 1,-7 -2,8 >new.csv
keel train --model mlp --set hidden=16 --data points.csv --batch 16 --epochs 10 --threads 1 --out run
keel predict run new.csv >predictions.csv
test "$(tail -n 2 predictions.csv | grep -oE 'above|below' | xargs)" = "below above"

cp "$here/CMakeLists.txt" "$here/../../examples/spirals.c" .
cmake -S . -B by-cmake -DCMAKE_PREFIX_PATH="$prefix"
grep -F "keel_DIR:PATH=$prefix/" by-cmake/CMakeCache.txt
cmake --build by-cmake
by-cmake/spirals

# Keel's file alone is in sight, so it cannot lean on the packages that building Keel needs.
export PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR
PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix"/lib* -name keel.pc)")
test "keel $(pkg-config --modversion keel)" = "$(keel --version)"
read -ra flags < <(pkg-config --cflags --libs keel)
cc spirals.c "${flags[@]}" -lm -o by-pkg-config
LD_LIBRARY_PATH=$(pkg-config --variable=libdir keel) ./by-pkg-config
