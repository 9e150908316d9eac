# The first process of the node's private namespaces: it hides what the node
# would otherwise leave on the machine, and then runs its arguments.
set -eu

for dir in /run /var/log /var/lib; do
	mount -n -t tmpfs -o mode=755 tmpfs "$dir"
done

# The kubelet sets these, and no namespace keeps them from the machine.
mkdir /run/sysctl
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
	kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	copy=/run/sysctl/${name##*/}
	cat "/proc/sys/$name" >"$copy"
	mount -n --bind "$copy" "/proc/sys/$name"
done

busybox ip link set lo up
for address in $SORSA_NODE_ADDRESSES; do
	busybox ip address add "$address/32" dev lo
done
# kube-proxy rewrites a packet for a Service only if there is a route for it.
busybox ip route add 10.96.0.0/16 dev lo src "${SORSA_NODE_ADDRESSES%% *}"

# Not exec: the shell stays to reap the orphans that it inherits.
"$@"
exit
