#!/usr/bin/env bash
# `node.sh outside FOLDER` makes that folder and runs a cluster of one node in it, until standard input closes.
# It needs root and cgroup v1, and KUBECONFIG must name a file in the folder.
# It has namespaces of its own and no route out. The file `pid` names a process that is in them.
set -euo pipefail
NODE=10.240.0.1 PODS=10.241.0.0/24 SERVICES=10.242.0.0/24

hierarchies() { awk -F: '$2 { print $2 }' /proc/self/cgroup; }

outside() {
    mkdir "$1" # It is removed at the end, and so must be new.
    cd "$1"
    # Below the caller's own cgroups, whose limits therefore hold for the Pods too.
    mapfile -t groups < <(awk -F: -v name="cluster-check-$$" \
        '$2 { sub("name=", "", $2); print "/sys/fs/cgroup/" $2 $3 "/" name }' /proc/self/cgroup)
    trap remove EXIT
    trap : HUP INT TERM
    mkdir "${groups[@]}"
    (
        for group in "${groups[@]}"; do
            for file in cpuset.cpus cpuset.mems; do
                if [ -e "$group/$file" ]; then cat "$group/../$file" >"$group/$file"; fi
            done
            echo "$BASHPID" >"$group/cgroup.procs"
        done
        echo "$BASHPID" >pid
        # The kernel ends every process, mount and interface in them when the first process ends.
        exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc bash "$0" inside
    )
}

remove() {
    rm -rf --one-file-system "$PWD" || true
    for group in "${groups[@]}"; do
        # A cgroup stays busy for a moment after its last process has ended.
        for _ in {1..30}; do [ ! -d "$group" ] || find "$group" -depth -type d -delete || sleep 1; done
    done
}

inside() {
    mounts
    hostname node
    ip link set lo up
    ip link add node type bridge
    ip address add "$NODE/32" dev node
    ip link set node up
    ip route add default dev node # which leads nowhere, but lets packets for a Service reach kube-proxy's rules
    configure
    servers </dev/null &
    read -r || true
}

mounts() {
    # The kubelet sets these for the whole machine unless they have these values. So it gets copies.
    mount --bind /proc/sys/net /proc/sys/net
    mount --rbind -o ro /proc/sys /proc/sys
    mkdir sysctl
    while read -r name value; do
        echo "$value" >"sysctl/${name##*/}"
        mount --bind "sysctl/${name##*/}" "/proc/sys/$name"
    done <<-END
		kernel/keys/root_maxbytes 25000000
		kernel/keys/root_maxkeys 1000000
		kernel/panic 10
		kernel/panic_on_oops 1
		vm/overcommit_memory 1
		vm/panic_on_oom 0
	END
    umount --lazy /sys
    mount -t sysfs -o ro none /sys
    mount -t tmpfs none /sys/fs/cgroup
    for each in $(hierarchies); do
        mount --mkdir -t cgroup -o "${each/name=/none,name=}" none "/sys/fs/cgroup/${each#name=}"
    done
    mount -t tmpfs none /run
    mkdir lib log
    mount --bind lib /var/lib
    mount --bind log /var/log
    mount --make-rshared /
}

configure() {
    # One key signs the service accounts' tokens, and is the administrator's.
    openssl req -x509 -newkey rsa:2048 -noenc -subj /O=system:masters/CN=admin -keyout admin.key -out admin.crt 2>log/openssl.log
    kubectl config set-cluster node --server="https://$NODE:6443" --certificate-authority="$PWD/tls/apiserver.crt"
    kubectl config set-credentials admin --client-certificate=admin.crt --client-key=admin.key
    kubectl config set-context node --cluster=node --user=admin
    kubectl config use-context node
    mkdir cni hosts
    cat >cni/pods.conf <<-END
		{"cniVersion": "1.0.0", "name": "pods", "type": "ptp",
		 "ipam": {"type": "host-local", "subnet": "$PODS", "routes": [{"dst": "0.0.0.0/0"}]}}
	END
    cat >containerd.toml <<-END
		version = 2
		disabled_plugins = ["io.containerd.internal.v1.opt"]
		[plugins."io.containerd.grpc.v1.cri"]
		cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
		disable_apparmor = true
		restrict_oom_score_adj = true
		sandbox_image = "localhost/pause:1"
	END
    cat >kubelet.yaml <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {x509: {clientCAFile: admin.crt}}
		clusterDNS: [$NODE]
		clusterDomain: cluster.local
		evictionHard: {nodefs.available: 1Gi}
		failCgroupV1: false
		failSwapOn: false
		imageGCHighThresholdPercent: 100
		oomScoreAdj: 0
		protectKernelDefaults: true
		resolvConf: ""
		volumePluginDir: /var/lib/plugins
	END
}

start() { "$@" &>"log/$1.log" & }

servers() {
    start containerd --config=containerd.toml
    start etcd --unsafe-no-fsync
    start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NODE --cert-dir=tls \
        --client-ca-file=admin.crt --authorization-mode=RBAC --service-cluster-ip-range=$SERVICES \
        --service-account-{key-file,signing-key-file}=admin.key --service-account-issuer=node \
        --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
        --kubelet-preferred-address-types=InternalIP
    until kubectl get --raw=/readyz &>/dev/null; do sleep 2; done
    local client=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
    start kube-controller-manager "${client[@]}" --flex-volume-plugin-dir=/var/lib/plugins
    start kube-scheduler "${client[@]}" --pod-max-in-unschedulable-pods-duration=5s # It can miss a claim's binding.
    start kubelet --kubeconfig="$KUBECONFIG" --config=kubelet.yaml --node-ip=$NODE
    start kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr=$PODS --oom-score-adj=0 --conntrack-max-per-core=0 \
        --conntrack-tcp-timeout-{established,close-wait}=0
    # For CoreDNS. It knows the Services' names, and asks no other server.
    start dnsmasq --no-daemon --conf-file= --no-hosts --no-resolv --local=/#/ --hostsdir="$PWD/hosts"
    kubectl get services --watch --no-headers --output=custom-columns=:.spec.clusterIP,:.metadata.name |
        while read -r address name; do
            echo "$address $name.default.svc.cluster.local" >"hosts/$name"
            kill -HUP "$!" # or it would keep a removed Service's address too
        done
}

"$@"
