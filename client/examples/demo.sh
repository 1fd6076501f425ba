#!/bin/sh
# Runs demo.json on a daemon of its own, and leaves no process or file behind.
set -eu

phasectl=$(realpath "${1:?usage: demo.sh PHASECTL}")
plan=$(dirname "$(realpath "$0")")/demo.json
scratch=$(mktemp -d)

export PHASE_STATE_DIR="$scratch/state"
unset PHASE_SOCKET

clean_up() {
    "$phasectl" shutdown || true
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

cd "$scratch"
printf '$ cat demo.json\n'
cat "$plan"
printf '\n$ phasectl submit demo.json\n'
"$phasectl" submit "$plan"
printf '\n$ phasectl status\n'
"$phasectl" status
printf '\n$ phasectl shutdown\n'
