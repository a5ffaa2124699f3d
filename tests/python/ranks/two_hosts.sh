# Joins this network namespace, which must be a fresh one, to a second, and passes its arguments to
# mpirun with one rank in each. To mpirun they are two hosts. With no arguments it only joins them.
set -eu
near=192.0.2.1 far=192.0.2.2

# As mpirun's stand-in for ssh.
if [ "${1:-}" = $far ]; then
  shift
  exec nsenter --target "$FAR_PROCESS" --net --uts sh -c "$*"
fi

unshare --net --uts sleep infinity >/dev/null 2>&1 &
export FAR_PROCESS=$!
while [ "$(cat /proc/$FAR_PROCESS/comm)" != sleep ]; do sleep 0.01; done

ip link add wire type veth peer name wire netns $FAR_PROCESS
bring_up() { echo "hostname $1 && ip link set lo up && ip address add $1/24 dev wire && ip link set wire up"; }
sh -c "$(bring_up $near)"
sh "$0" $far "$(bring_up $far)"

[ $# = 0 ] || mpirun --host $near,$far --mca plm_rsh_agent "sh $0" --mca btl self,tcp "$@"
