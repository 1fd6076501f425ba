#!/bin/sh
# Usage, as root: with-systemd.sh COMMAND...
# Runs the command, as root, on a small machine whose process 1 is a real systemd. It has a journal,
# an account `tester` that can have a user manager, and an account `homeless` with no home. All of it
# lives in namespaces and a cgroup of its own, has no network, and ends with the command.
set -eu

outside() {
    cgroup=$(mktemp -d "$(findmnt -nft cgroup2 -o TARGET)/phased-test.XXXXXX")
    trap remove_cgroup EXIT
    trap 'exit 1' HUP INT TERM
    chmod 755 "$cgroup"
    (
        echo 0 >"$cgroup/cgroup.procs"
        exec unshare --mount --pid --net --uts --ipc --cgroup --fork --kill-child --mount-proc \
            "$0" --inside
    ) </dev/null &
    init=$(await pgrep --parent $!)
    await inside test -e /run/phased-test # until then, /run may still be the machine's
    await inside test -S /run/systemd/private
    inside systemctl start default.target
    inside "$@"
}

inside() {
    # shellcheck disable=SC2016 # for the inner shell
    sh -c 'mkdir -p "$0" && echo 0 >"$0/cgroup.procs" && exec "$@"' "$cgroup/init.scope" \
        nsenter --target "$init" --mount --pid --net --uts --ipc --cgroup --wdns="$PWD" "$@"
}

await() {
    for _ in $(seq 1200); do
        ! "$@" || return 0
        sleep 0.05
    done
    echo "$0: gave up on: $*" >&2
    return 1
}

remove_cgroup() {
    echo 1 >"$cgroup/cgroup.kill"
    await grep -q 'populated 0' "$cgroup/cgroup.events"
    find "$cgroup" -depth -type d -delete
}

# As process 1, systemd would tune the kernel and write to the console, which are the machine's.
isolate() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs -o mode=755 tmpfs /var/log
    mount -t tmpfs -o mode=755 tmpfs /var/lib
    mount --bind -o ro /proc/sys /proc/sys
    mount -o remount,bind,ro /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup # shows only our own
    mkdir -p /run/dev /run/etc/changes /run/etc/work
    mount -t tmpfs -o mode=755 tmpfs /run/dev
    cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /run/dev
    ln -s /proc/self/fd /run/dev/fd
    mount --move /run/dev /dev
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/changes,workdir=/run/etc/work overlay /etc
}

add_accounts() {
    sed -i -e '1i tester:x:4242:4242::/run/home:/bin/sh' \
        -e '1i homeless:x:4243:4243::/nonexistent:/bin/sh' /etc/passwd
    sed -i -e '1i tester:x:4242:' -e '1i homeless:x:4243:' /etc/group
    install -d -o 4242 -g 4242 -m 700 /run/home /run/user/4242
}

# These are the only units that it sees: none of the machine's is started.
add_units() {
    mkdir -p "$units" /run/systemd/journald.conf.d /var/log/journal
    printf '[Journal]\nReadKMsg=no\nAudit=\n' >/run/systemd/journald.conf.d/test.conf
    for target in sysinit basic sockets shutdown; do
        echo '[Unit]' >"$units/$target.target"
    done
    printf '[Unit]\nRequires=journal.service\nAfter=journal.service\n' >"$units/default.target"
    cat >"$units/journal.service" <<END
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald
ExecStartPost=journalctl --flush
StandardOutput=null
END
    cat >"$units/user@.service" <<END
[Service]
Type=notify
User=%i
Slice=user-%i.slice
Environment=XDG_RUNTIME_DIR=/run/user/%i
ExecStart=env -u SYSTEMD_UNIT_PATH /lib/systemd/systemd --user
Delegate=
KillMode=mixed
END
}

if [ "${1-}" != --inside ]; then
    outside "$@"
    exit
fi
[ $$ = 1 ] # the mounts below must never be the machine's

units=/run/systemd/system
isolate
add_accounts
add_units
touch /run/phased-test
exec env -i container=phased-test SYSTEMD_UNIT_PATH=$units SYSTEMD_GENERATOR_PATH=/run/none \
    SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none \
    setpriv --bounding-set -sys_time,-sys_module,-sys_boot,-sys_rawio,-syslog,-audit_control,-mknod \
    /lib/systemd/systemd --system --log-target=journal
