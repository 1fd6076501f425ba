#!/bin/bash
# Usage: page.sh NAME.SECTION BUILD VERSION
# Prints a man page, put together from --help, the manual and phase.h, so that it cannot go stale.
set -euo pipefail
page=$1 build=$2 version=$3 docs=${0%/*}/..

begin() {
    printf '%s\n' "'\\\" t" ".TH ${page%.*} ${page##*.} \"\" \"phased $version\"" .nh '.ad l' \
        '.SH NAME' "${page%.*} \\- $1" '.SH DESCRIPTION'
}

from_help() {
    "$build/$1" "${@:2}" --help | awk -f "$docs/man/help.awk"
}

# Without its title, and with only the text of its links.
from_manual() {
    sed -E '1d; s/\[([^]]+)\]\([^)]+\)/\1/g; s/^## (.*)/# \U\1/; s/^###/##/' "$docs/$1" |
        lowdown -Tman --out-no-smarty --parse-no-metadata --parse-no-super --parse-no-autolink
}

case $page in
phasectl.1)
    begin "run commands, schedules and plans on phased"
    from_help phasectl
    echo .SH COMMANDS
    for command in $("$build/phasectl" complete '' | sed 1d | cut -f1); do
        echo ".SS $command"
        from_help phasectl "$command"
    done
    ;;
phased.1)
    begin "Node.js's event loop as a service"
    from_help phased
    from_manual man/phased.md
    ;;
libphase.3)
    begin "C callbacks in the order of Node.js's event loop"
    from_manual library.md
    printf '%s\n' '.SH THE HEADER' .EX
    sed 's/\\/\\e/g; s/-/\\-/g; s/^/\\\&/' "$docs/../client/include/phase.h"
    echo .EE
    ;;
phase-plan.5)
    begin "jobs for phasectl submit, in JSON"
    from_manual reference/plans.md
    ;;
esac

echo .SH SEE ALSO
printf '.BR %s\n' 'phasectl (1),' 'phased (1),' 'libphase (3),' 'phase-plan (5),' 'systemctl (1)' |
    grep -v " ${page%.*} "
