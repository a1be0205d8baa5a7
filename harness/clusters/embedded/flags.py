"""The embedded control plane's command lines. Paths are relative to its private folder."""

from harness.clusters.config import NODE_GRACE_SECONDS, TOLERATION_SECONDS, ClusterConfig
from harness.host.ports import LOOPBACK
from harness.versions import numbers

EGRESS_CONFIG, EGRESS_SOCKET = "egress.json", "egress.sock"
FRONT_PROXY_AUTHORITY = "front-proxy-ca.crt"
ETCD_DATA = "etcd-data"
# A socket file needs no port, and keeps other users of the machine out of an etcd that has no login.
ETCD_SOCKETS = ("etcd:0", "etcd-peer:0")
_ETCD, _ETCD_PEER = (f"unix://{name}" for name in ETCD_SOCKETS)
_CLIENT = [
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=2000",
    "--kube-api-burst=4000",
]


def etcd() -> list[str]:
    return [
        f"--data-dir={ETCD_DATA}",
        f"--listen-client-urls={_ETCD}",
        f"--advertise-client-urls={_ETCD}",
        f"--listen-peer-urls={_ETCD_PEER}",
        f"--initial-advertise-peer-urls={_ETCD_PEER}",
        f"--initial-cluster=default={_ETCD_PEER}",
        "--heartbeat-interval=20",  # even a lone member waits for an election, but each tick costs while it idles
        "--election-timeout=100",
        "--unsafe-no-fsync",
        "--snapshot-count=10000",
    ]


def api_server(config: ClusterConfig, port: int, etcd_version: str) -> list[str]:
    gates = {} if allows_watch_list(etcd_version) else {"WatchList": False}
    return [
        f"--etcd-servers={_ETCD}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",  # it would refuse a loopback address
        f"--egress-selector-config-file={EGRESS_CONFIG}",
        "--kubelet-preferred-address-types=InternalIP",  # or a simulated node's name would be looked up in DNS
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--token-auth-file=tokens.csv",
        # How it tells the server behind an APIService who is calling.
        "--proxy-client-cert-file=front-proxy.crt",
        "--proxy-client-key-file=front-proxy.key",
        f"--requestheader-client-ca-file={FRONT_PROXY_AUTHORITY}",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--service-account-key-file=server.key",
        "--service-account-signing-key-file=server.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged=true",
        f"--default-not-ready-toleration-seconds={TOLERATION_SECONDS}",
        f"--default-unreachable-toleration-seconds={TOLERATION_SECONDS}",
        "--disable-admission-plugins=TaintNodesByCondition",  # simulated nodes are born Ready
        *(["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"] if config.strict_owners else []),
        *_gates(gates | dict(config.feature_gates)),
        *config.api_server_flags,
    ]


def egress_selector() -> dict[str, object]:
    """The content of EGRESS_CONFIG, which sends the API server's calls into the cluster to our socket."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS_SOCKET}}}
    return {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }


def allows_watch_list(etcd_version: str) -> bool:
    """An older etcd can't report its progress, and then WatchList breaks every watch that gives no resourceVersion."""
    version = numbers(etcd_version)
    return version >= (3, 5, 13) or (3, 4, 31) <= version < (3, 5)


def controller_manager(config: ClusterConfig) -> list[str]:
    return [
        *_CLIENT,
        "--controllers=" + ",".join(["*", *(f"-{name}" for name in config.disable_controllers)]),
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=server.key",
        "--cluster-signing-cert-file=ca.crt",
        "--cluster-signing-key-file=ca.key",
        "--flex-volume-plugin-dir=volume-plugins",  # the default is created under /usr
        f"--node-monitor-grace-period={NODE_GRACE_SECONDS}s",
        "--node-monitor-period=500ms",
        "--node-eviction-rate=100",
        *_gates(dict(config.feature_gates)),
    ]


def scheduler(config: ClusterConfig) -> list[str]:
    return [*_CLIENT, *_gates(dict(config.feature_gates))]


def _gates(gates: dict[str, bool]) -> list[str]:
    return [f"--feature-gates={name}={str(on).lower()}" for name, on in gates.items()]
