#!/usr/bin/env bash
# Runs a command beside a one-node SLURM, which lives in namespaces of its own: it has loopback
# only, leaves the machine's /etc/slurm alone, and ends with the command.
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
shift

ip link set lo up
# getaddrinfo returns no IPv4 address unless the host has one besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

# Job steps do not inherit SLURM_CONF, so the config has to be in its usual place.
mount -t tmpfs -o mode=755 slurm /etc/slurm
mkdir /etc/slurm/{state,spool,munge}
head -c 128 /dev/urandom >/etc/slurm/munge/key
chmod 600 /etc/slurm/munge/key

host=$(hostname -s)
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=offtrace
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/etc/slurm/munge/socket
StateSaveLocation=/etc/slurm/state
SlurmdSpoolDir=/etc/slurm/spool
SlurmctldPidFile=/etc/slurm/slurmctld.pid
SlurmdPidFile=/etc/slurm/slurmd.pid
SlurmctldLogFile=/etc/slurm/slurmctld.log
SlurmdLogFile=/etc/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
# Kills a job that uses more memory than it asked for, without touching the machine's cgroups.
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
$(slurmd -C | head -n 1) NodeAddr=127.0.0.1
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

munged --force --key-file /etc/slurm/munge/key --socket /etc/slurm/munge/socket \
    --pid-file /etc/slurm/munge/pid --log-file /etc/slurm/munge/log --seed-file /etc/slurm/munge/seed
slurmctld
slurmd
for _ in $(seq 60); do
    if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
        "$@"
        exit
    fi
    sleep 1
done
echo "SLURM did not start" >&2
tail /etc/slurm/*.log >&2
exit 1
