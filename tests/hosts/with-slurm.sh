#!/bin/sh
# Usage, as root: with-slurm.sh COMMAND...
# Runs the command beside a Slurm cluster of two nodes, n1 and n2, with two processors each. All of
# it lives in namespaces of its own: it has no network but loopback, and ends with the command.
set -eu

if [ "${1-}" != --inside ]; then
    exec setpriv --pdeathsig KILL unshare --mount --net --uts --pid --fork --kill-child \
        --mount-proc "$0" --inside "$@"
fi
shift
[ $$ = 1 ] # the mounts below must never be the machine's

isolate() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /sys/fs/cgroup
    hostname localhost
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # Slurm resolves no name while 127.0.0.1 is the only address
}

configure() {
    mkdir /run/munge "$cluster" "$cluster/controller" "$cluster/n1" "$cluster/n2"
    mungekey --create --keyfile="$cluster/munge.key"
    echo CgroupPlugin=cgroup/v1 >"$cluster/cgroup.conf"
    cat >"$SLURM_CONF" <<END
ClusterName=phased
SlurmUser=root
SlurmctldHost=localhost(127.0.0.1)
SlurmctldLogFile=$cluster/controller.log
StateSaveLocation=$cluster/controller
SlurmdLogFile=$cluster/%n.log
SlurmdPidFile=$cluster/%n.pid
SlurmdSpoolDir=$cluster/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=256 Port=17001
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=256 Port=17002
PartitionName=all Nodes=n1,n2 Default=YES
END
}

start() {
    munged --force --key-file="$cluster/munge.key" --seed-file="$cluster/munge.seed" \
        --log-file="$cluster/munge.log"
    slurmctld
    slurmd -N n1
    slurmd -N n2
    for _ in $(seq 300); do
        [ "$(sinfo --noheader --states=idle --format=%D)" != 2 ] || return 0
        sleep 0.2
    done
    echo "$0: the nodes did not come up" >&2
    tail "$cluster"/*.log >&2
    return 1
}

cluster=/run/cluster
export SLURM_CONF="$cluster/slurm.conf" PATH="$PATH:/usr/sbin"
isolate
configure
start
"$@" # not by exec: as process 1, this shell reaps the orphans
