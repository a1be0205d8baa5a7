# kind applies this file, so it must hold an object, though this image has no cni add-on.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-cni-add-on, namespace: kube-system}
