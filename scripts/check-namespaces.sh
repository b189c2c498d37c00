#!/bin/bash
# Trains across three hosts that are network namespaces, joined by a bridge and to nothing else. So
# mpirun starts its daemons remotely, and the ranks speak TCP. It needs root, iproute2 and Open MPI.
#
#   check-namespaces.sh KEEL DATA      DATA is any that `--model cnn` takes, with 2,000 samples or more
set -euo pipefail

subnet=198.18.0 # set aside for tests, by RFC 2544

# on HOST COMMAND...: Open MPI tells hosts apart by their names.
on() {
    # shellcheck disable=SC2016
    ip netns exec "$SPACES-$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "host$1" "${@:2}"
}

# mpirun calls this script in place of ssh.
if [ "${1:-}" = --as-ssh ]; then
    on "${2##*.}" sh -c "${*:3}"
    exit
fi

[ $# = 2 ] || { echo "usage: $0 KEEL DATA" >&2 && exit 2; }
self=$(realpath "$0") keel=$(realpath "$1") data=$(realpath "$2")
export SPACES=keel-$$
work=$(mktemp -d)
cd "$work"

clean_up() {
    for space in "$SPACES"-{1,2,3,switch}; do
        [ -e "/run/netns/$space" ] || continue
        ip netns pids "$space" | xargs --no-run-if-empty kill -KILL || true
        ip netns delete "$space"
    done
    rm -rf "$work"
}
trap clean_up EXIT

fail() {
    cat log >&2
    echo "FAILED: $1" >&2
    exit 1
}

build_network() {
    ip netns add "$SPACES-switch"
    ip -n "$SPACES-switch" link add name lan up type bridge
    for host in 1 2 3; do
        ip netns add "$SPACES-$host"
        ip -n "$SPACES-switch" link add "port$host" type veth peer name eth0 netns "$SPACES-$host"
        ip -n "$SPACES-switch" link set "port$host" master lan up
        ip -n "$SPACES-$host" address add "$subnet.$host/24" dev eth0
        ip -n "$SPACES-$host" link set eth0 up
        ip -n "$SPACES-$host" link set lo up
    done
}

# train_on HOST,HOST... OPTION...: a rank for each host listed.
train_on() {
    on 1 timeout --kill-after 5 100 mpirun --allow-run-as-root --bind-to none \
        --host "$subnet.${1//,/,$subnet.}" -x KEEL_RANK_TIMEOUT=10 \
        --mca plm_rsh_agent "$self --as-ssh" --mca plm_rsh_no_tree_spawn 1 \
        --mca pml ob1 --mca btl self,vader,tcp "$keel" train --threads 1 "${@:2}" >log 2>&1 </dev/null
}

has_ranks() {
    for pid in $(for host in 1 2 3; do ip netns pids "$SPACES-$host"; done); do
        [ "/proc/$pid/exe" -ef "$keel" ] && return
    done
    return 1
}

job=(--model cnn --data "$data" --val none --batch 100 --group 16 --device cpu --log-every 1)

# check_weights RUN STEPS
check_weights() {
    "$keel" train "${job[@]}" --steps "$2" --out "alone-$2" >log 2>&1 || fail "one process"
    cmp {"$1","alone-$2"}/weights.safetensors || fail "the weights differ after $2 steps"
}

build_network

train_on 1,2,2,3 "${job[@]}" --steps 5 --out run || fail "four ranks on three hosts"
grep 'sent per step' log
echo "host 3's interface sent $(on 3 cat /sys/class/net/eth0/statistics/tx_bytes) bytes in 5 steps"
check_weights run 5
echo "ok: four ranks on three hosts give the weights of one process"

train_on 1,2,3 --resume --out run --log-every 1 &
until grep -q '^step 8:' log; do
    kill -0 $! 2>/dev/null || fail "three ranks ended before step 8"
    sleep 0.1
done
ip -n "$SPACES-switch" link set port3 down
cut_at=$SECONDS status=0
while has_ranks; do
    ((SECONDS - cut_at < 60)) || fail "ranks are still running"
    sleep 0.5
done
grep '^keel: no answer from rank 2 ' log || fail "no message names the lost rank"
echo "ok: with host 3's link down, every rank ended within $((SECONDS - cut_at)) s"

# mpirun itself waits for its daemon on that host.
ip -n "$SPACES-switch" link set port3 up
wait $! || status=$?
[ $status = 1 ] || fail "mpirun's exit code is $status"

train_on 1,2 --resume --out run --steps 20 || fail "resuming on two hosts"
check_weights run 20
echo "ok: the other two hosts resumed it, to the weights of one process"
