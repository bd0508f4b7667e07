#!/usr/bin/env bash
# Run evalrunner and its peers on one workload, and print a line of JSON for each result. Run install.sh first.
#
#   EVALRUNNER=PATH_OF_THE_EXECUTABLE run.sh evalrunner,pydantic,promptfoo,inspect A1,A2k,A20k,B,C,D
#
# It needs root, two cores, iproute2 and GNU time. Everything runs in a network namespace that has only loopback,
# because promptfoo tries to reach its own server even with telemetry off.
set -euo pipefail
export PEERS=${PEERS:-$HOME/.cache/eval-peers}
ulimit -n "$(ulimit -Hn)"
exec unshare -n bash -c 'ip link set lo up && exec taskset -c 1 "$@"' - \
    "$PEERS/mock/bin/python" "$(dirname "$(realpath "$0")")/bench.py" "$@"
