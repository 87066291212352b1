#!/bin/sh
# isolate.sh NAME COMMAND...
# Runs COMMAND in network, mount, PID, UTS, IPC and cgroup namespaces of its own. When COMMAND ends,
# the kernel takes its processes, mounts and network away. Cgroups last, so this removes them.
set -eu
name=$1
shift

# Prints the folder of this process's cgroup in each hierarchy.
own_cgroups() {
  while IFS=: read -r _ controllers path; do
    hierarchy=${controllers#name=}
    folder=/sys/fs/cgroup/${hierarchy:-unified}${path%/}
    if [ -d "$folder" ]; then echo "$folder"; fi
  done </proc/self/cgroup
}

remove_cgroups() {
  for parent in $parents; do
    # A cgroup stays busy for a moment after its last process has died.
    for _ in $(seq 100); do
      [ -d "$parent/$name" ] || break
      find "$parent/$name" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
    done
  done
}

# The new cgroups lie beneath the caller's, so its limits hold for the node too.
enter_cgroups() {
  for parent in $parents; do
    mkdir "$parent/$name"
    for file in cpuset.cpus cpuset.mems; do
      if [ -f "$parent/$file" ]; then cat "$parent/$file" >"$parent/$name/$file"; fi
    done
    echo 0 >"$parent/$name/cgroup.procs"
  done
}

# Mounted anew in a cgroup namespace, each hierarchy shows only the node's part.
remount_cgroups() {
  mounts=$(grep -E '^[^ ]+ /sys/fs/cgroup/[^ ]+ cgroup2? ' /proc/mounts)
  umount --lazy /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  echo "$mounts" | while read -r _ folder type options _; do
    mkdir "$folder"
    mount -t "$type" -o "$(echo "$options" | sed 's/,release_agent=[^,]*//')" "$type" "$folder"
  done
}

furnish() {
  remount_cgroups
  for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
  # No namespace covers these settings, and the kubelet overwrites them. It gets copies.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    copy=/run/${setting##*/}
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
  done
  # The kubelet needs shared mounts. unshare has already cut them off from the machine's.
  mount --make-rshared /
}

if [ $$ -eq 1 ]; then
  furnish
  # The shell stays as process 1, to reap orphans.
  "$@"
else
  parents=$(own_cgroups)
  trap remove_cgroups EXIT
  (
    enter_cgroups
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
      /bin/sh "$0" "$name" "$@"
  )
fi
