#!/bin/sh
# with-cron.sh CRONTAB ENVIRONMENT: runs Debian's cron on root's CRONTAB, with a fast clock.
# It needs mount and pid namespaces of its own, in which it hides the machine's crontabs.
set -eu
[ $$ = 1 ] || exec unshare --mount --pid --kill-child --mount-proc "$0" "$@"

for folder in /run /dev/shm /var/spool/cron /etc/cron.d; do
    mount -t tmpfs none $folder
done
mount --bind /dev/null /etc/crontab
mount --bind "$2" /etc/environment
install -D -m 600 "$1" /var/spool/cron/crontabs/root
faketime -f '+0 x60' /usr/sbin/cron -f
