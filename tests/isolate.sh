#!/usr/bin/env bash
# Runs a command as root in namespaces and cgroups of its own, where a kubelet, containerd and
# kube-proxy can run and change nothing outside. Its network has no route out. Needs cgroup v1.
set -euo pipefail

# Each hierarchy's folder, mount options, and our place in it.
hierarchies() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    case $controllers in
      '') ;;
      name=*) echo "${controllers#name=} none,$controllers $path" ;;
      *) echo "$controllers $controllers $path" ;;
    esac
  done </proc/self/cgroup
}

clean_up() {
  rm -rf "$scratch"
  # A cgroup stays busy for a moment after its last process has gone.
  for _ in {1..50}; do
    find "${groups[@]}" -depth -type d -delete 2>/dev/null || true
    ls -d "${groups[@]}" 2>/dev/null | grep -q . || return 0
    sleep 0.2
  done
  echo "could not remove the cgroups ${groups[*]}" >&2
}

outside() {
  scratch=$(mktemp -d) groups=()
  while read -r folder _ path; do
    groups+=("/sys/fs/cgroup/$folder$path/oarlock-$$")
  done < <(hierarchies)
  trap clean_up EXIT
  (
    for group in "${groups[@]}"; do
      mkdir "$group"
      for file in cpuset.cpus cpuset.mems; do
        [[ ! -e $group/$file ]] || cat "$group/../$file" >"$group/$file"
      done
      echo "$BASHPID" >"$group/cgroup.procs"
    done
    export OARLOCK_ISOLATED=$scratch
    exec unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc \
      --propagation private "$0" "$@"
  )
}

inside() {
  local scratch=$OARLOCK_ISOLATED
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r folder options _; do
    mkdir "/sys/fs/cgroup/$folder"
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/$folder"
    for controller in ${folder//,/ }; do
      [[ -e /sys/fs/cgroup/$controller ]] || ln -s "$folder" "/sys/fs/cgroup/$controller"
    done
  done < <(hierarchies)
  mount -t tmpfs tmpfs /run
  for folder in lib log; do
    mkdir "$scratch/$folder"
    mount --bind "$scratch/$folder" "/var/$folder"
  done

  # These settings are the whole machine's. The kubelet insists on some, and gets plain files for them.
  for folder in kernel vm fs; do
    mount --bind -o ro "/proc/sys/$folder" "/proc/sys/$folder"
  done
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} kernel/keys/root_max{keys,bytes}; do
    cat "/proc/sys/$setting" >"$scratch/${setting##*/}"
    mount --bind "$scratch/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /

  ip link set lo up
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
  # Not exec: as process 1, this shell reaps what the containers leave.
  TMPDIR=$scratch "$@"
  exit
}

if [[ $$ == 1 && -n ${OARLOCK_ISOLATED:-} ]]; then inside "$@"; else outside "$@"; fi
