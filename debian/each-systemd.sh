#!/bin/sh
# Usage, as root: each-systemd.sh try-restart|stop SUFFIX...
# Applies the verb to phased's units in the system's manager and in each user's.
# Running commands outlive both verbs. No manager's failure may fail the package's scripts.
set -u
verb=$1
shift

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    for suffix; do deb-systemd-invoke "$verb" "phased@*.$suffix"; done
fi

user_systemctl() {
    timeout 30 setpriv --reuid "$(stat -c %u "$runtime")" --regid "$(stat -c %g "$runtime")" \
        --clear-groups env -i XDG_RUNTIME_DIR="$runtime" /bin/systemctl --user "$@"
}

for runtime in /run/user/*; do
    [ -S "$runtime/systemd/private" ] || continue
    user_systemctl daemon-reload
    for suffix; do user_systemctl "$verb" "phased.$suffix"; done
done
exit 0
