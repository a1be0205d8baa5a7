# What the locally built node image needs on top of the harness's own kind configuration.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
featureGates:
  # The kubelet then carries on when it may not raise a limit or lower an OOM score.
  KubeletInUserNamespace: true
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    imageRepository: offline.invalid
    etcd:
      local:
        imageTag: ETCD_TAG # build.py fills it in
  - |
    kind: InitConfiguration
    skipPhases: [preflight, addon/coredns]
  - |
    kind: KubeletConfiguration
    cgroupDriver: cgroupfs
    cgroupRoot: /
    oomScoreAdj: 0
